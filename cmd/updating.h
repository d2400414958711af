#pragma once

#include <functional>
#include <optional>

#include "command.h"
#include "operations/update.h"

// Running a JOB that may be a pipeline, which is then an update.
namespace inlet::cmd {

/// How a command runs its job.
struct JobOrder {
  /// Applies the command's options to the tasks.
  std::function<void(Job&)> adjust;
  /// See UpdateHost.
  std::optional<bool> is_continuous = {};
  std::function<void(const std::string& id)> on_begin = {};
  UpdateRequest request = {};
  /// If the pipeline has an update in progress, the tasks run beside it, unrecorded.
  bool runs_beside_update = false;
};

/// Finds the job of the command line, runs it, and returns the exit code.
int run_job(const Arguments& arguments, Context& context, const JobOrder& order);

/// `arguments` has run_parameters. Returns the exit code, or none if the pipeline has an update in progress.
std::optional<int> try_update(const pipeline::Pipeline& pipeline, const Arguments& arguments,
                              Context& context, const JobOrder& order);
/// Says so, and returns the exit code.
int report_busy_pipeline(const StoredPipeline& pipeline);

}  // namespace inlet::cmd
