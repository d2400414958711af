#pragma once

#include "command.h"
#include "definitions/job.h"
#include "engine/report.h"
#include "engine/trigger.h"

// What the commands that plan or run a job share.
namespace inlet::cmd {

/// Options that change tasks, and so show in their lines.
Parameters task_parameters();
void apply_task_options(const Arguments& arguments, Job& job);

/// --discard-history, and with `is_optional` --refresh.
Parameters refresh_parameters(bool is_optional);
/// Has every task ask for a refresh, unless the command takes --refresh and is not given it.
void apply_refresh_options(const Arguments& arguments, Job& job);

/// Options of one run.
Parameters run_parameters();
/// Applies those that concern connections, before a command makes any.
void limit_connections(const Arguments& arguments);
/// Throws a usage error for what is no span of time.
double read_seconds(std::string_view option, const std::string& span);

/// For a run that is part of something larger.
struct RunWatcher {
  /// Stops the run, in place of the context's token.
  const CancelToken* cancel = nullptr;
  std::function<void(const TaskReport&)> on_report = {};
};

/// Runs the job, prints its reports and returns the exit code.
int execute(const Job& job, const Arguments& arguments, Context& context, const Trigger& trigger = {},
            const RunWatcher& watcher = {});
/// For a command that only plans: throws if any of those options is given.
void refuse_run_options(const Arguments& arguments);

/// Prints task lines: all, or none if one cannot be written.
void print_plan(const Job& job, const Context& context);

/// Prints reports as a table.
void print_reports(const std::vector<Json>& reports, const Context& context);

}  // namespace inlet::cmd
