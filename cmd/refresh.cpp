#include "context.h"
#include "engine/joint_refresh.h"
#include "jobs.h"
#include "running.h"
#include "task_options.h"
#include "terminal.h"
#include "updating.h"

namespace inlet::cmd {
namespace {

int cancel_refreshes(const Job& job, const Arguments& arguments, Context& context) {
  for (const Parameter& option : refresh_parameters(false) + task_parameters() + run_parameters()) {
    if (arguments.has(option.name))
      throw Error(ErrorKind::usage, fmt::format("--cancel loads nothing, so it takes no {}", option.name));
  }
  context.connections.require(endpoints_of(job));
  std::vector<Json> lines;
  const int code = for_each_task(job, context, [&](const Task& task) {
    const OpenTask open(task, context.connections, context.cancel);
    Findings findings;
    const bool was_pending = withdraw_refresh(*open.sink, open.key, {findings, context.cancel});
    for (const std::string& warning : findings.warnings()) print_warning(warning, open.identity.name);
    lines.push_back(Json::object({{"task", open.identity.name},
                                  {"destination", context.connections.describe(task.destination)},
                                  {"refresh", was_pending ? Json("cancelled") : Json()}}));
  });
  context.print_list(lines, {"task", "refresh", "destination"});
  return code;
}

int refresh_job(const Arguments& arguments, Context& context) {
  if (arguments.has("--cancel")) return cancel_refreshes(read_job(arguments, context), arguments, context);
  const auto adjust = [&](Job& job) {
    apply_task_options(arguments, job);
    apply_refresh_options(arguments, job);
    require_none_left_out(job, context.connections);
  };
  const Json notes = arguments.has("--table")
                         ? Json::object({{"full_refresh_selection", arguments.all("--table")}})
                         : Json::object({{"full_refresh", true}});
  return run_job(arguments, context,
                 {.adjust = adjust,
                  .is_continuous = false,
                  .request = {.cause = "USER_ACTION", .notes = notes},
                  .runs_beside_update = true});
}

}  // namespace

Command refresh_command() {
  return {"refresh",
          "Load a job's tables afresh, and replace their rows in one commit",
          {"inlet refresh Nightly.CopyJob --table orders", "inlet refresh tasks.jsonl --discard-history",
           "inlet refresh --control-table --table orders"},
          job_parameters() + Parameters{{"--cancel", "", "take back the requests that are still pending"}} +
              refresh_parameters(false) + task_parameters() + run_parameters(),
          refresh_job};
}

}  // namespace inlet::cmd
