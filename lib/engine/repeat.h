#pragma once

#include <functional>
#include <optional>

#include "engine/file_backlog.h"
#include "engine/load.h"
#include "engine/trigger.h"
#include "state/lock.h"

namespace inlet {

/// What a task that repeats keeps from one load to the next.
struct Standby {
  std::optional<Lock> lock;
  /// OpenTask::id, which changes if a link in a location is pointed elsewhere.
  std::string locked_id;
  FileBacklog files;
  Trigger::Kind trigger;
};

/// Loads an incremental task again and again on this thread, until the run is cancelled or the task meets a
/// fault that will not pass. Calls `on_report` as ReportSeries does. Returns the totals, which are also the
/// task's one report in the history.
TaskReport repeat_task(const Task& task, const Trigger& trigger, const LoadEnvironment& environment,
                       const std::function<void(const TaskReport&)>& on_report);

}  // namespace inlet
