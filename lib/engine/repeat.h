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

/// The reports of one task's loads during a run, and their total.
class ReportSeries {
 public:
  /// With `run`, which is for a task that repeats, the total is kept in the history, and `on_report` gets
  /// the first report, each that commits or fails, and one that has a new warning. Both outlive it.
  ReportSeries(RunRecord* run, const std::function<void(const TaskReport&)>& on_report)
      : run_(run), on_report_(on_report) {}

  void add(TaskReport report);
  /// Without `run` it has all the reports' warnings, and otherwise the last one's.
  const std::optional<TaskReport>& total() const { return total_; }

 private:
  bool is_news(const TaskReport& report) const;
  void add_to_total(const TaskReport& report);

  RunRecord* run_;
  const std::function<void(const TaskReport&)>& on_report_;
  std::optional<TaskReport> last_;
  std::optional<TaskReport> total_;
  bool has_loaded_ = false;
  std::optional<int64_t> entry_;
};

/// Whether a task that repeats tries again. Once a load has worked, a disk or a server that fails is expected
/// back.
bool will_pass(const Error& error, bool has_worked);

/// How long to wait after a passing fault that follows so many others.
double back_off_seconds(int64_t earlier_faults);

/// Loads an incremental task again and again on this thread, until the run is cancelled or the task meets a
/// fault that will not pass. Calls `on_report` as ReportSeries does. Returns the totals, which are also the
/// task's one report in the history.
TaskReport repeat_task(const Task& task, const Trigger& trigger, const LoadEnvironment& environment,
                       const std::function<void(const TaskReport&)>& on_report);

}  // namespace inlet
