#include "context.h"
#include "jobs.h"
#include "running.h"
#include "scheduled_run.h"
#include "task_options.h"
#include "updating.h"

namespace inlet::cmd {
namespace {

int run(const Arguments& arguments, Context& context) {
  const Shard shard = read_shard(arguments);
  if (arguments.has("--split") && !arguments.has("--spread"))
    throw Error(ErrorKind::usage, "--split goes with --spread", "use --threads to share one machine's cores");
  if (arguments.has("--spread") && arguments.get("JOB") == "-")
    throw Error(ErrorKind::usage, "--spread needs stdin for its results", "put the job in a file");
  const JobTurn turn(arguments, context);
  if (turn.is_busy()) return exit_busy;
  JobOrder order{
      .adjust =
          [&](Job& job) {
            apply_task_options(arguments, job);
            keep_share(job, shard);
          },
      .request = {arguments.get("--cause").value_or("USER_ACTION"), arguments.has("--full-refresh")}};
  // Workers may share a state file, in which a pipeline has one update at a time.
  order.runs_beside_update = shard.count > 1;
  if (arguments.has("--continuous")) order.is_continuous = true;
  if (arguments.has("--table")) order.request.notes.set("refresh_selection", arguments.all("--table"));
  return run_job(arguments, context, order);
}

}  // namespace

Command run_command() {
  return {"run",
          "Run a Copy job, a pipeline, a control table or task lines",
          {"inlet run Nightly.CopyJob", "inlet run copyjob-content.json --table orders --dry-run",
           "inlet run --control-table --control @ops --trigger Nightly"},
          job_parameters() + shard_parameters() + task_parameters() + run_parameters() +
              Parameters{{"--spread", "N", "hand the work out in about N lines, for a cluster's launcher"},
                         {.name = "--split",
                          .value = "NAME",
                          .help = "with --spread, divide the rows of this table or glob",
                          .repeats = true},
                         {"--continuous", "", "keep loading what is new, until stopped"},
                         {"--full-refresh", "", "load a pipeline's tables afresh, and lose their history"},
                         {"--cause", "CAUSE", "what to record as an update's cause (default: USER_ACTION)",
                          update_causes()}},
          run};
}

}  // namespace inlet::cmd
