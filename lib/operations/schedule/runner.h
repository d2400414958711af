#pragma once

#include <memory>
#include <optional>

#include "operations/schedule/attempt.h"

namespace inlet::schedule {

/// What the scheduler lends to each Runner.
struct RunnerServices {
  StateFile& state;
  /// For the jobs' processes.
  Options variables;
  std::function<void(std::string_view event, const Schedule& schedule, const Json& details)> log;
  /// Does not wait.
  std::function<void(const Schedule& schedule, const Recipients& recipients, Notice notice)> notify;
};

/// One schedule within the scheduler: which of its times is due, and the attempts at that run.
class Runner {
 public:
  Runner(Schedule schedule, const RunnerServices& services);

  const Schedule& schedule() const { return schedule_; }
  /// Null unless one is going on.
  const Attempt* attempt() const { return attempt_.get(); }
  bool is_retired() const { return is_retired_; }

  /// Takes the schedule as it is now.
  void update(Schedule schedule);
  /// The schedule is gone. A run that ends by itself may finish.
  void retire();
  /// The run in hand is taken up again at the scheduler's next start.
  void interrupt();

  /// Looks after the attempt, and at the clock. Returns the time of a run that could start now.
  std::optional<int64_t> advance(int64_t now);
  void start();
  /// Says once for each run why it does not start yet.
  void note_waiting(std::string_view reason);

 private:
  bool is_continuous() const { return schedule_.settings.kind == Settings::Kind::continuous; }
  void log_problems() const;
  void find_due(int64_t now);
  void end_attempt(const AttemptEnd& end, double seconds);
  void end_run(std::string_view status, Json details);
  void drop_run();
  void log(std::string_view event, const Json& details = Json::object()) const;
  void tell(Occasion occasion, const Json& details) const;

  Schedule schedule_;
  const RunnerServices& services_;
  ScheduleProgress progress_;
  /// The time of the run in hand, which may be waiting, going on, or between attempts.
  std::optional<int64_t> due_;
  std::unique_ptr<Attempt> attempt_;
  bool has_begun_ = false;
  int64_t failures_ = 0;
  /// On the steady clock.
  double not_before_ = 0;
  std::string waits_for_;
  bool is_retired_ = false;
  bool is_interrupted_ = false;
  /// A continuous job failed for good, and waits for an edit.
  bool is_held_ = false;
};

}  // namespace inlet::schedule
