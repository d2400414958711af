#pragma once

#include <functional>
#include <optional>

#include "operations/schedule/child.h"
#include "operations/schedule/schedules.h"

namespace inlet::schedule {

/// Set for a process that the scheduler has started, to the schedule's name.
constexpr const char* schedule_variable = "INLET_SCHEDULE";

struct AttemptEnd {
  enum class Status { succeeded, failed, busy, stopped };

  Status status;
  /// Of a failure, as in a report: the first, with `retryable` if any was.
  Json error = {};
  std::vector<std::string> failed_tasks = {};
};

/// One `inlet run` of a schedule's job.
class Attempt {
 public:
  /// All attempts at one `time` are one run, so a full append happens once. `variables` go to the process.
  Attempt(const Schedule& schedule, int64_t time, Options variables);

  const Child& child() const { return child_; }
  double seconds() const { return steady_seconds() - started_; }

  /// Does not wait. Passes on each report, and enforces the schedule's timeout.
  std::optional<AttemptEnd> look(const std::function<void(const Json&)>& on_report);
  /// Asks it to end, and later makes it.
  void stop();

 private:
  void take_report(const Json& report);
  AttemptEnd judge(int wait_status);

  Child child_;
  int64_t timeout_seconds_;
  double started_ = steady_seconds();
  std::optional<double> stopped_at_;
  bool has_timed_out_ = false;
  bool was_cancelled_ = false;
  AttemptEnd failure_{AttemptEnd::Status::failed};
};

}  // namespace inlet::schedule
