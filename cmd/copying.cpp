#include "copying.h"

#include "connections/url.h"
#include "context.h"
#include "running.h"
#include "task_options.h"

namespace inlet::cmd {
namespace {

void refuse_run_options(const Arguments& arguments) {
  for (const Parameter& option : run_parameters()) {
    if (!arguments.has(option.name)) continue;
    throw Error(ErrorKind::usage, fmt::format("{} is no part of a plan", option.name),
                "give it to `inlet run`");
  }
}

}  // namespace

Parameters copying_parameters() {
  const Parameters own = {
      {"--to-table", "NAME", "the name that stands for {table}, or a database's [SCHEMA.]TABLE"},
      {.name = "--to-option", .value = "K=V", .help = "an option of the destination", .repeats = true},
      {.name = "--partition-by",
       .value = "COLUMN",
       .help = "partition a new table by this column",
       .repeats = true},
      {"--plan", "", "print the task lines instead of running them"}};
  return own + task_parameters() + refresh_parameters(true) + run_parameters();
}

void read_write_options(const Arguments& arguments, Task& task) {
  task.destination.options = arguments.pairs("--to-option");
  take_write_options(task);
  task.write.partition_by = arguments.all("--partition-by");
}

int run_or_plan(std::string_view command, const CopyRequest& request, const Trigger& trigger,
                const Arguments& arguments, Context& context) {
  Job job{fmt::format("{} {} {}", command, redact(request.model.source.location),
                      redact(request.model.destination.location)),
          compile_copy(request, context.connections, context.cancel)};
  apply_task_options(arguments, job);
  apply_refresh_options(arguments, job);
  if (!arguments.has("--plan")) return execute(job, arguments, context, trigger);
  if (trigger.repeats()) {
    const char* option = arguments.takes("--trigger") ? "--trigger" : "--continuous";
    throw Error(ErrorKind::usage, fmt::format("{} is no part of a plan", option),
                "give --continuous to `inlet run`");
  }
  refuse_run_options(arguments);
  print_plan(job, context);
  return exit_done;
}

}  // namespace inlet::cmd
