#include "context.h"
#include "jobs.h"
#include "running.h"
#include "task_options.h"

namespace inlet::cmd {
namespace {

int plan(const Arguments& arguments, Context& context) {
  Job job = read_job(arguments, context);
  apply_task_options(arguments, job);
  print_plan(job, context);
  return exit_done;
}

}  // namespace

Command plan_command() {
  return {"plan",
          "Print a job's tasks as lines that `inlet run -` reads",
          {R"(inlet plan Nightly.CopyJob | jq -c 'select(.source.schema == "sales")' | inlet run -)"},
          job_parameters() + task_parameters(),
          plan};
}

}  // namespace inlet::cmd
