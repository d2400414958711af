# shellcheck shell=bash
_inlet() {
  local at=inlet word
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$at $word" in
      "inlet copy" | \
        "inlet autoload" | \
        "inlet run" | \
        "inlet refresh" | \
        "inlet verify" | \
        "inlet plan" | \
        "inlet cat" | \
        "inlet schema" | \
        "inlet copyjob" | \
        "inlet copyjob validate" | \
        "inlet copyjob init" | \
        "inlet control-table" | \
        "inlet control-table init" | \
        "inlet control-table import" | \
        "inlet control-table export" | \
        "inlet control-table list" | \
        "inlet control-table add" | \
        "inlet control-table set" | \
        "inlet control-table remove" | \
        "inlet pipelines" | \
        "inlet pipelines create" | \
        "inlet pipelines get" | \
        "inlet pipelines update" | \
        "inlet pipelines delete" | \
        "inlet pipelines list-pipelines" | \
        "inlet pipelines list" | \
        "inlet pipelines start-update" | \
        "inlet pipelines get-update" | \
        "inlet pipelines list-updates" | \
        "inlet pipelines list-pipeline-events" | \
        "inlet pipelines stop" | \
        "inlet pipelines schedule" | \
        "inlet pipelines deploy" | \
        "inlet connections" | \
        "inlet connections add" | \
        "inlet connections list" | \
        "inlet connections test" | \
        "inlet connections remove" | \
        "inlet watermark" | \
        "inlet watermark show" | \
        "inlet watermark set" | \
        "inlet watermark reset" | \
        "inlet runs" | \
        "inlet runs list" | \
        "inlet runs show" | \
        "inlet runs retention" | \
        "inlet scheduler" | \
        "inlet scheduler add" | \
        "inlet scheduler set" | \
        "inlet scheduler list" | \
        "inlet scheduler remove" | \
        "inlet files" | \
        "inlet files list" | \
        "inlet queues" | \
        "inlet queues list" | \
        "inlet queues create" | \
        "inlet queues remove" | \
        "inlet table" | \
        "inlet table history" | \
        "inlet table optimize" | \
        "inlet table vacuum" | \
        "inlet work" | \
        "inlet completions") at="$at $word" ;;
    esac
  done
  local current=${COMP_WORDS[COMP_CWORD]} words=
  case $at in
    "inlet") words="copy autoload run refresh verify plan cat schema copyjob control-table pipelines connections watermark runs scheduler files queues table work completions --help" ;;
    "inlet copy") words="--table --to-table --mode --key --to-option --where --exclude-column --watermark --new-files --partition-by --cdc --continuous --plan --query --option --lookback --compression --on-bad-row --strict --detach-after --refresh --discard-history --jobs --threads --max-connections --connection-wait --dry-run --run-id --adopt --allow-duplicates --commit-rows --output --state --lake --no-color --help" ;;
    "inlet autoload") words="--option --options --schema --trigger --to-table --to-option --partition-by --plan --lookback --compression --on-bad-row --strict --detach-after --refresh --discard-history --jobs --threads --max-connections --connection-wait --dry-run --run-id --adopt --allow-duplicates --commit-rows --output --state --lake --no-color --help" ;;
    "inlet run") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --shard --lookback --compression --on-bad-row --strict --detach-after --jobs --threads --max-connections --connection-wait --dry-run --run-id --adopt --allow-duplicates --commit-rows --spread --split --continuous --full-refresh --cause --output --state --lake --no-color --help" ;;
    "inlet refresh") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --cancel --discard-history --lookback --compression --on-bad-row --strict --detach-after --jobs --threads --max-connections --connection-wait --dry-run --run-id --adopt --allow-duplicates --commit-rows --output --state --lake --no-color --help" ;;
    "inlet verify") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --shard --repair --discard-history --examples --on-bad-row --jobs --threads --max-connections --connection-wait --output --state --lake --no-color --help" ;;
    "inlet plan") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --lookback --compression --on-bad-row --strict --detach-after --output --state --lake --no-color --help" ;;
    "inlet cat") words="--table --version --query --option --format --limit --on-bad-row --output --state --lake --no-color --help" ;;
    "inlet schema") words="--table --version --query --option --ddl --name --output --state --lake --no-color --help" ;;
    "inlet copyjob") words="validate init --help" ;;
    "inlet copyjob validate") words="--connect --output --state --lake --no-color --help" ;;
    "inlet copyjob init") words="--table --lakehouse --watermark --mode --key --mappings --output --state --lake --no-color --help" ;;
    "inlet control-table") words="init import export list add set remove --help" ;;
    "inlet control-table init") words="--source --sink --table --watermark --format --to-table --mode --pipeline --trigger --task-id --sql --control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet control-table import") words="--replace --new-ids --force --control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet control-table export") words="--control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet control-table list") words="--table --connections --control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet control-table add") words="--table --path --to-table --to-path --format --connection --source --sink --query --watermark --start --full --mode --key --enable --disable --pipeline --trigger --task-id --control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet control-table set") words="--unset --table --all --connection --source --sink --query --watermark --start --full --mode --key --enable --disable --pipeline --trigger --task-id --control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet control-table remove") words="--table --all --connection --control-table --control --connection-table --output --state --lake --no-color --help" ;;
    "inlet pipelines") words="create get update delete list-pipelines list start-update get-update list-updates list-pipeline-events stop schedule deploy --help" ;;
    "inlet pipelines create") words="--json --allow-duplicate-names --dry-run --output --state --lake --no-color --help" ;;
    "inlet pipelines get") words="--output --state --lake --no-color --help" ;;
    "inlet pipelines update") words="--json --name --continuous --allow-duplicate-names --expected-last-modified --dry-run --catalog --schema --target --channel --edition --budget-policy-id --development --serverless --photon --output --state --lake --no-color --help" ;;
    "inlet pipelines delete") words="--cascade --force --output --state --lake --no-color --help" ;;
    "inlet pipelines list-pipelines") words="--filter --limit --max-results --output --state --lake --no-color --help" ;;
    "inlet pipelines list") words="--filter --limit --max-results --output --state --lake --no-color --help" ;;
    "inlet pipelines start-update") words="--json --full-refresh --validate-only --cause --output --state --lake --no-color --help" ;;
    "inlet pipelines get-update") words="--output --state --lake --no-color --help" ;;
    "inlet pipelines list-updates") words="--max-results --page-token --until-update-id --output --state --lake --no-color --help" ;;
    "inlet pipelines list-pipeline-events") words="--filter --limit --max-results --output --state --lake --no-color --help" ;;
    "inlet pipelines stop") words="--no-wait --timeout --output --state --lake --no-color --help" ;;
    "inlet pipelines schedule") words="--name --cron --timezone --every --continuous --pause --resume --retries --retry-wait --timeout --on-start --on-success --on-failure --full-refresh --no-full-refresh --json --remove --next --after --output --state --lake --no-color --help" ;;
    "inlet pipelines deploy") words="--target --var --dry-run --output --state --lake --no-color --help" ;;
    "inlet connections") words="add list test remove --help" ;;
    "inlet connections add") words="--output --state --lake --no-color --help" ;;
    "inlet connections list") words="--output --state --lake --no-color --help" ;;
    "inlet connections test") words="--output --state --lake --no-color --help" ;;
    "inlet connections remove") words="--output --state --lake --no-color --help" ;;
    "inlet watermark") words="show set reset --help" ;;
    "inlet watermark show") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --output --state --lake --no-color --help" ;;
    "inlet watermark set") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --allow-duplicates --output --state --lake --no-color --help" ;;
    "inlet watermark reset") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --allow-duplicates --release --output --state --lake --no-color --help" ;;
    "inlet runs") words="list show retention --help" ;;
    "inlet runs list") words="--limit --output --state --lake --no-color --help" ;;
    "inlet runs show") words="--output --state --lake --no-color --help" ;;
    "inlet runs retention") words="--output --state --lake --no-color --help" ;;
    "inlet scheduler") words="add set list remove --jobs --output --state --lake --no-color --help" ;;
    "inlet scheduler add") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --source --sink --lookback --compression --on-bad-row --strict --detach-after --jobs --threads --max-connections --connection-wait --adopt --allow-duplicates --commit-rows --cron --timezone --every --continuous --pause --resume --retries --retry-wait --timeout --on-start --on-success --on-failure --output --state --lake --no-color --help" ;;
    "inlet scheduler set") words="--cron --timezone --every --continuous --pause --resume --retries --retry-wait --timeout --on-start --on-success --on-failure --output --state --lake --no-color --help" ;;
    "inlet scheduler list") words="--next --after --output --state --lake --no-color --help" ;;
    "inlet scheduler remove") words="--output --state --lake --no-color --help" ;;
    "inlet files") words="list --help" ;;
    "inlet files list") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --output --state --lake --no-color --help" ;;
    "inlet queues") words="list create remove --help" ;;
    "inlet queues list") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --option --output --state --lake --no-color --help" ;;
    "inlet queues create") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --output --state --lake --no-color --help" ;;
    "inlet queues remove") words="--table --target --var --control-table --control --connection-table --pipeline --trigger --window-start --source --sink --param --option --name --output --state --lake --no-color --help" ;;
    "inlet table") words="history optimize vacuum --help" ;;
    "inlet table history") words="--limit --output --state --lake --no-color --help" ;;
    "inlet table optimize") words="--target-size --dry-run --output --state --lake --no-color --help" ;;
    "inlet table vacuum") words="--retain --force --dry-run --output --state --lake --no-color --help" ;;
    "inlet work") words="--threads --output --state --lake --no-color --help" ;;
    "inlet completions") words="bash zsh fish --output --state --lake --no-color --help" ;;
  esac
  case "$at ${COMP_WORDS[COMP_CWORD - 1]}" in
    "inlet copy --mode") words="append overwrite upsert scd2" ;;
    "inlet copy --compression") words="snappy zstd gzip none" ;;
    "inlet copy --on-bad-row") words="fail quarantine" ;;
    "inlet copy --output") words="json text" ;;
    "inlet autoload --compression") words="snappy zstd gzip none" ;;
    "inlet autoload --on-bad-row") words="fail quarantine" ;;
    "inlet autoload --output") words="json text" ;;
    "inlet run --compression") words="snappy zstd gzip none" ;;
    "inlet run --on-bad-row") words="fail quarantine" ;;
    "inlet run --cause") words="API_CALL USER_ACTION JOB_TASK RETRY_ON_FAILURE SCHEMA_CHANGE SERVICE_UPGRADE INFRASTRUCTURE_MAINTENANCE" ;;
    "inlet run --output") words="json text" ;;
    "inlet refresh --compression") words="snappy zstd gzip none" ;;
    "inlet refresh --on-bad-row") words="fail quarantine" ;;
    "inlet refresh --output") words="json text" ;;
    "inlet verify --on-bad-row") words="fail quarantine" ;;
    "inlet verify --output") words="json text" ;;
    "inlet plan --compression") words="snappy zstd gzip none" ;;
    "inlet plan --on-bad-row") words="fail quarantine" ;;
    "inlet plan --output") words="json text" ;;
    "inlet cat --format") words="jsonl csv table" ;;
    "inlet cat --on-bad-row") words="fail quarantine" ;;
    "inlet cat --output") words="json text" ;;
    "inlet schema --output") words="json text" ;;
    "inlet copyjob validate --output") words="json text github" ;;
    "inlet copyjob init --mode") words="append overwrite upsert scd2" ;;
    "inlet copyjob init --output") words="json text" ;;
    "inlet control-table init --format") words="delta parquet csv json" ;;
    "inlet control-table init --mode") words="append overwrite upsert" ;;
    "inlet control-table init --sql") words="postgres mysql sqlserver sqlite" ;;
    "inlet control-table init --output") words="json text" ;;
    "inlet control-table import --output") words="json text" ;;
    "inlet control-table export --output") words="json text" ;;
    "inlet control-table list --output") words="json text" ;;
    "inlet control-table add --format") words="delta parquet csv json" ;;
    "inlet control-table add --mode") words="append overwrite upsert" ;;
    "inlet control-table add --output") words="json text" ;;
    "inlet control-table set --mode") words="append overwrite upsert" ;;
    "inlet control-table set --output") words="json text" ;;
    "inlet control-table remove --output") words="json text" ;;
    "inlet pipelines create --allow-duplicate-names") words="true false" ;;
    "inlet pipelines create --dry-run") words="true false" ;;
    "inlet pipelines create --output") words="json text" ;;
    "inlet pipelines get --output") words="json text" ;;
    "inlet pipelines update --continuous") words="true false" ;;
    "inlet pipelines update --allow-duplicate-names") words="true false" ;;
    "inlet pipelines update --dry-run") words="true false" ;;
    "inlet pipelines update --development") words="true false" ;;
    "inlet pipelines update --serverless") words="true false" ;;
    "inlet pipelines update --photon") words="true false" ;;
    "inlet pipelines update --output") words="json text" ;;
    "inlet pipelines delete --cascade") words="true false" ;;
    "inlet pipelines delete --force") words="true false" ;;
    "inlet pipelines delete --output") words="json text" ;;
    "inlet pipelines list-pipelines --output") words="json text" ;;
    "inlet pipelines list --output") words="json text" ;;
    "inlet pipelines start-update --full-refresh") words="true false" ;;
    "inlet pipelines start-update --validate-only") words="true false" ;;
    "inlet pipelines start-update --cause") words="API_CALL USER_ACTION JOB_TASK RETRY_ON_FAILURE SCHEMA_CHANGE SERVICE_UPGRADE INFRASTRUCTURE_MAINTENANCE" ;;
    "inlet pipelines start-update --output") words="json text" ;;
    "inlet pipelines get-update --output") words="json text" ;;
    "inlet pipelines list-updates --output") words="json text" ;;
    "inlet pipelines list-pipeline-events --output") words="json text" ;;
    "inlet pipelines stop --no-wait") words="true false" ;;
    "inlet pipelines stop --output") words="json text" ;;
    "inlet pipelines schedule --output") words="json text" ;;
    "inlet pipelines deploy --output") words="json text" ;;
    "inlet connections add --output") words="json text" ;;
    "inlet connections list --output") words="json text" ;;
    "inlet connections test --output") words="json text" ;;
    "inlet connections remove --output") words="json text" ;;
    "inlet watermark show --output") words="json text" ;;
    "inlet watermark set --output") words="json text" ;;
    "inlet watermark reset --output") words="json text" ;;
    "inlet runs list --output") words="json text" ;;
    "inlet runs show --output") words="json text" ;;
    "inlet runs retention --output") words="json text" ;;
    "inlet scheduler --output") words="json text" ;;
    "inlet scheduler add --compression") words="snappy zstd gzip none" ;;
    "inlet scheduler add --on-bad-row") words="fail quarantine" ;;
    "inlet scheduler add --output") words="json text" ;;
    "inlet scheduler set --output") words="json text" ;;
    "inlet scheduler list --output") words="json text" ;;
    "inlet scheduler remove --output") words="json text" ;;
    "inlet files list --output") words="json text" ;;
    "inlet queues list --output") words="json text" ;;
    "inlet queues create --output") words="json text" ;;
    "inlet queues remove --output") words="json text" ;;
    "inlet table history --output") words="json text" ;;
    "inlet table optimize --output") words="json text" ;;
    "inlet table vacuum --output") words="json text" ;;
    "inlet work --output") words="json text" ;;
    "inlet completions --output") words="json text" ;;
  esac
  # With no reply, bash completes file names.
  [[ $words == -* && $current != -* ]] || mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _inlet inlet
# Written by `inlet completions bash`.
