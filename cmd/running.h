#pragma once

#include "command.h"
#include "definitions/job.h"
#include "engine/report.h"
#include "engine/trigger.h"

// What the commands that plan or run a job share.
namespace inlet::cmd {

/// Options of one run.
Parameters run_parameters();
/// Applies those that concern connections, before a command makes any.
void limit_connections(const Arguments& arguments);
/// Keeps the whole process to --threads. Returns that number, or 0.
size_t limit_threads(const Arguments& arguments);

void note_if_empty(const Job& job);

/// For a run that is part of something larger.
struct RunWatcher {
  /// Stops the run, in place of the context's token.
  const CancelToken* cancel = nullptr;
  std::function<void(const TaskReport&)> on_report = {};
};

/// Runs the job, prints its reports and returns the exit code.
int execute(const Job& job, const Arguments& arguments, Context& context, const Trigger& trigger = {},
            const RunWatcher& watcher = {});

/// Prints task lines: all, or none if one cannot be written.
void print_plan(const Job& job, const Context& context);

}  // namespace inlet::cmd
