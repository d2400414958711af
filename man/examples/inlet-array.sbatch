#!/bin/bash
# Runs a job in eight shares:  sbatch inlet-array.sbatch Nightly.CopyJob
# One of them again:  SHARD=3/8 RUN_ID=slurm-1234 sbatch --array=3 inlet-array.sbatch Nightly.CopyJob
#SBATCH --job-name=inlet
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
#SBATCH --mem=1G
#SBATCH --requeue
#SBATCH --output=inlet-%A-%a.jsonl
#SBATCH --error=inlet-%A-%a.log
set -eu

# Positions are kept at the destination, so each worker can have a state file of its own, off the shared disk.
# Connections then come from INLET_CONNECTION_<NAME>, which sbatch passes on.
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT

# With the array's id as the run's, a share that is requeued does not repeat a full append.
inlet run "$1" --shard "${SHARD:-auto}" --state "$state/state.db" --run-id "${RUN_ID:-slurm-${SLURM_ARRAY_JOB_ID:-0}}"
