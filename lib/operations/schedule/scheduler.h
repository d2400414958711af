#pragma once

#include <functional>

#include "base/cancel.h"
#include "base/json.h"
#include "connections/connections.h"

namespace inlet::schedule {

struct SchedulerOptions {
  /// Runs at once, not counting those that never end.
  size_t jobs;
  /// Added to the environment of each.
  Options variables;
  std::function<void(const Json&)> log;
};

/// Starts the state file's jobs at their times until it is cancelled, and then stops them. False, at once, if
/// the state file has a scheduler already. Call it on the main thread.
bool run_scheduler(StateFile& state, const Connections& connections, const SchedulerOptions& options,
                   const CancelToken& cancel);

bool has_scheduler(const StateFile& state);

}  // namespace inlet::schedule
