#include "engine/repeat.h"

#include <algorithm>
#include <cmath>

#include "base/time.h"
#include "connectors/salesforce/connector.h"
#include "engine/report_series.h"
#include "engine/retries.h"

namespace inlet {
namespace {

/// Files that come in a rush share a commit.
constexpr double continuous_gap_seconds = 0.1;
/// A source that cannot say when it has news is asked for at most a tenth of the time, within these pauses.
constexpr double poll_seconds_min = 1;
constexpr double poll_seconds_max = 60;

class Repetition {
 public:
  Repetition(Task task, const Trigger& trigger, const LoadEnvironment& environment)
      : task_(std::move(task)),
        trigger_(trigger),
        environment_(environment),
        standby_{std::nullopt, "", FileBacklog(trigger.kind == Trigger::Kind::continuous), trigger.kind} {
    environment_.standby = &standby_;
  }

  TaskReport run(const std::function<void(const TaskReport&)>& on_report) {
    ReportSeries reports(environment_.run, on_report);
    for (;;) {
      const double began = steady_seconds();
      standby_.files.expire();
      const TaskReport report = load();
      if (report.refresh != RefreshStatus::none) task_.refresh.is_requested = false;
      // What a cancelled load has committed counts, but being stopped is no failure.
      const bool is_stopped = environment_.cancel.is_cancelled();
      if (!is_stopped || report.status != TaskStatus::failed || report.rows_written > 0) reports.add(report);
      if (is_stopped || !can_go_on(report)) break;
      try {
        pause(report, began);
      } catch (const Error&) {
        if (!environment_.cancel.is_cancelled()) throw;
        break;
      }
    }
    return reports.total().value_or(TaskReport());
  }

 private:
  TaskReport load() {
    TaskProgress progress;
    Cores::Share core(environment_.cores);
    core.take_when_idle([] { return true; });
    return load_task(task_, environment_, progress);
  }

  bool can_go_on(const TaskReport& report) const {
    if (report.status == TaskStatus::busy) return standby_.lock.has_value();
    return !report.error || will_pass(*report.error, has_worked_);
  }

  void pause(const TaskReport& report, double began) {
    const CancelToken& cancel = environment_.cancel;
    FileBacklog& files = standby_.files;
    if (report.error || report.status == TaskStatus::busy) {
      files.forget();
      return cancel.sleep(back_off_seconds(faults_++));
    }
    faults_ = 0;
    has_worked_ = true;
    // The user's word was for the table as it was then, and not for a later gap.
    if (report.position) environment_.takeover = Takeover::refuse;

    const bool is_continuous = trigger_.kind == Trigger::Kind::continuous;
    const FileRules& rules = task_.read.files;
    const bool is_rationed = !is_continuous && (rules.batch_files_max > 0 || rules.batch_bytes_max > 0);
    if ((!files.waiting.empty() || files.has_more()) && !is_rationed) return;
    if (!is_continuous) {
      const double passed = steady_seconds() - started_;
      cancel.sleep((std::floor((began - started_) / trigger_.seconds) + 1) * trigger_.seconds - passed);
    } else if (files.is_watching()) {
      cancel.sleep(began + continuous_gap_seconds - steady_seconds());
      files.wait(cancel);
    } else if (environment_.connections.database_kind(task_.source) == salesforce::scheme) {
      cancel.sleep(salesforce::poll_seconds_min);
    } else {
      const double cost = report.status == TaskStatus::unchanged ? report.seconds : 0;
      cancel.sleep(std::clamp(10 * cost, poll_seconds_min, poll_seconds_max));
    }
  }

  Task task_;
  Trigger trigger_;
  LoadEnvironment environment_;
  Standby standby_;
  double started_ = steady_seconds();
  int faults_ = 0;
  bool has_worked_ = false;
};

}  // namespace

TaskReport repeat_task(const Task& task, const Trigger& trigger, const LoadEnvironment& environment,
                       const std::function<void(const TaskReport&)>& on_report) {
  return Repetition(task, trigger, environment).run(on_report);
}

}  // namespace inlet
