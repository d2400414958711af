#pragma once

#include <functional>
#include <optional>
#include <string>

#include "definitions/pipeline/compile.h"
#include "engine/report.h"
#include "engine/trigger.h"
#include "operations/update_request.h"

namespace inlet {

/// One run of the engine. A continuous update makes another whenever its source gains or loses a table.
struct UpdateRun {
  const Job& job;
  Trigger trigger;
  const CancelToken& cancel;
  /// The update's id, which is the run's too.
  std::string id;
  bool is_dry = false;
  /// To be called for each report, one call at a time.
  std::function<void(const TaskReport&)> on_report = {};
};

/// The command that an update runs in.
struct UpdateHost {
  StateFile& state;
  const Connections& connections;
  const CancelToken& cancel;
  /// Whether the update goes on until it is stopped. None leaves that to the spec.
  std::optional<bool> is_continuous;
  /// If set, it is told when the update is in the state file, where others can see it.
  std::function<void(const std::string& id)> on_begin;
  /// Applies the command's own options to the tasks.
  std::function<void(Job&)> adjust;
  std::function<void(const UpdateRun&)> run;
  /// May be called from any thread.
  std::function<void(const std::string&)> warn;
};

enum class UpdateEnd {
  completed,
  /// Some table did, and has said so in its report.
  failed,
  /// Before it was done.
  canceled,
  /// It was continuous.
  stopped,
  /// It did not begin, because the pipeline has an update in progress.
  busy,
};

/// Loads a pipeline's tables, and sends its notifications. A stored pipeline's update is recorded with its
/// events, can be stopped by other processes, and if it is continuous, gives way to a new one when the spec
/// is edited. Throws what fails the update as a whole, after recording it.
UpdateEnd run_update(pipeline::Pipeline pipeline, UpdateRequest request, const UpdateHost& host);

}  // namespace inlet
