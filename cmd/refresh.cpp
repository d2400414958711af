#include "context.h"
#include "engine/joint_refresh.h"
#include "jobs.h"
#include "running.h"

namespace inlet::cmd {
namespace {

int refresh_job(const Arguments& arguments, Context& context) {
  Job job = read_job(arguments, context);
  apply_task_options(arguments, job);
  apply_refresh_options(arguments, job);
  require_none_left_out(job, context.connections);
  return execute(job, arguments, context);
}

}  // namespace

Command refresh_command() {
  return {"refresh",
          "Load a job's tables afresh, and replace their rows in one commit",
          {"inlet refresh Nightly.CopyJob --table orders", "inlet refresh tasks.jsonl --discard-history",
           "inlet refresh --control-table --table orders"},
          job_parameters() + refresh_parameters(false) + task_parameters() + run_parameters(),
          refresh_job};
}

}  // namespace inlet::cmd
