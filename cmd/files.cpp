#include "base/text.h"
#include "connections/url.h"
#include "connectors/delta/connector.h"
#include "context.h"
#include "engine/file_states.h"
#include "jobs.h"
#include "sources.h"
#include "storage/stores/location.h"

namespace inlet::cmd {
namespace {

void list_job(const Arguments& arguments, Context& context, const FileStateVisit& visit) {
  const auto loads_files = [](const Task& task) { return task.read.method == ReadMethod::new_files; };
  const Job job = read_some_tasks(arguments, context, loads_files, "task that loads new files");
  for (const Task& task : job.tasks)
    list_task_files(task, context.state, context.connections, context.cancel, visit);
}

int list_files(const Arguments& arguments, Context& context) {
  // There may be millions.
  constexpr size_t printed_at_once = 10'000;
  std::vector<Json> states;
  const auto flush = [&] {
    context.cancel.check();
    context.print_list(std::exchange(states, {}),
                       {"ingestion_state", "size", "commit_time", "archive_mode", "path"});
  };
  const FileStateVisit visit = [&](const Json& state) {
    states.push_back(state);
    if (states.size() == printed_at_once) flush();
  };

  const Endpoint table = as_lake_table({arguments.text("JOB")}, context);
  const bool is_job =
      has_control_options(arguments) || (arguments.has("JOB") && !is_store(table.location) &&
                                         !is_delta_table(context.connections.resolve(table).location));
  if (!is_job && arguments.has("--table"))
    throw Error(ErrorKind::usage, "--table chooses among the tasks of a job", "name the job too");
  if (is_job) {
    list_job(arguments, context, visit);
  } else if (!arguments.has("JOB")) {
    list_indexed_files(context.state, visit);
  } else if (!list_table_files(table, context.state, context.connections, context.cancel, visit)) {
    throw Error(ErrorKind::config,
                fmt::format("no task loads new files into {}", quote(redact(table.location))));
  }
  flush();
  return exit_done;
}

}  // namespace

Command files_command() {
  Parameters job = job_parameters();
  job[0].help = "a job, or the Delta table that it loads (default: all known on this machine)";
  return {
      .name = "files",
      .summary = "Look at the files that have been loaded",
      .examples = {"inlet files list lake/events",
                   "inlet autoload landing lake/events --options events.json --plan | inlet files list -"},
      .subcommands = {{"list", "List each file's state", {"inlet files list lake/events"}, job, list_files}}};
}

}  // namespace inlet::cmd
