#pragma once

#include <functional>
#include <optional>

#include "engine/report.h"
#include "state/runs.h"

namespace inlet {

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

}  // namespace inlet
