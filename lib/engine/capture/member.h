#pragma once

#include <functional>
#include <limits>

#include "engine/capture/snapshot_feed.h"
#include "engine/report_series.h"
#include "engine/trigger.h"

namespace inlet::capture {

constexpr double never = std::numeric_limits<double>::infinity();

/// How one group of captured tasks is run.
struct Setting {
  const LoadEnvironment& environment;
  Trigger trigger;
  /// Tables at once.
  size_t jobs;
  /// How often a run that repeats looks whether a stopped table has been mended.
  double survey_seconds;
  /// For a run that repeats; see repeat_task.
  std::function<void(const TaskReport&)> on_report;

  bool is_dry() const { return environment.run == nullptr; }
};

/// One captured task during a run: what it is to do next, and what it reports. It is used by one thread at a
/// time.
class Member {
 public:
  enum class Phase {
    /// Until the next survey, if that finds a way on.
    stopped,
    wants_snapshot,
    in_snapshot,
    following,
  };

  /// Without `progress` the run leaves the task out, and only looks where it stands. All three outlive it.
  Member(const Task& task, const Setting& setting, TaskProgress* progress);

  const Task& task() const { return task_; }
  bool is_left_out() const { return progress_ == nullptr; }
  Phase phase() const { return phase_; }
  /// Null until a survey has succeeded, and from a snapshot until the next one has.
  const Table* table() const { return is_known_ ? &*table_ : nullptr; }
  /// Both need a survey that has succeeded at some time.
  const std::string& seat() const { return table_->membership.seat; }
  bool has_position() const { return table_->standing.has_value(); }
  /// Whether its last round has reached the end that the run had set itself.
  bool is_current() const { return is_current_; }
  /// Whether it takes no changes although its stream works. None until this run has shown.
  std::optional<bool> is_behind() const { return is_left_out() ? true : is_behind_; }
  /// Whether it has nothing left to do but wait for something that the user would have to do.
  bool has_ended() const;

  /// On the steady clock.
  double survey_at() const { return survey_at_; }
  /// Reads the destination, and decides what comes next.
  void survey();

  /// For a member that wants a snapshot, or any that can run if the run is dry.
  SnapshotOrder begin_snapshot(const std::string& stream, const Json& roster);
  void end_snapshot(const Fed& fed);

  /// For a member that is following: its part in a round. `is_last` if a run that ends need read no further.
  std::unique_ptr<Spool> begin_round(ScratchFile& file) const;
  void end_round(const Spool& spool, const Json& roster, SharedStream& stream, bool is_last);
  /// Makes durable how far it has come without a change, and looks for requests.
  void tend(const Json& roster);

  /// `is_shared` if the stream has failed, and not the table.
  void fail(const Error& error, bool is_shared = false);
  /// Another run is in the way.
  void give_way(const std::string& reason);
  /// For the next report.
  void warn(const std::string& warning);
  /// The report of the whole run.
  TaskReport finish();

 private:
  struct Stop {
    bool is_permanent;
    /// The id of the request for a refresh that has failed.
    std::string request;
    /// The message of a gap, which the task may have to mend by itself.
    std::string gap;
  };

  void inspect();
  /// These record a request for a refresh if there is to be one, and return whether they did.
  bool pass_on_request(const OpenTask& open, const DestinationState& destination);
  bool ask_for_mending(const OpenTask& open, const DestinationState& destination);
  void request_refresh(const OpenTask& open, const RefreshRequest& request);
  void tell_withheld();
  void survey_again();
  void decide(const OpenTask& open, const DestinationState& destination);
  void require_same_source() const;
  bool is_refresh_due() const;
  /// Reports a load, and stops the table if that has not succeeded.
  bool take(Fed fed);
  void stop(TaskReport report, bool is_shared);
  bool may_retry(const TaskReport& report, bool is_shared) const;
  TaskReport blank_report() const;
  void tell(TaskReport report);

  const Task& task_;
  const Setting& setting_;
  TaskProgress* progress_;
  Takeover takeover_;
  std::optional<Table> table_;
  bool is_known_ = false;
  Phase phase_ = Phase::stopped;
  double survey_at_ = 0;
  std::optional<Stop> stop_;
  /// Failures and moved positions since the last success.
  int faults_ = 0;
  int moves_ = 0;
  std::optional<bool> is_behind_;
  bool has_worked_ = false;
  /// The run's own request for a refresh has yet to be recorded.
  bool is_asked_;
  bool is_refreshing_ = false;
  bool has_mended_itself_ = false;
  RefreshStatus refresh_ = RefreshStatus::none;
  /// A gap is no failure if a refresh mends it at once.
  std::optional<TaskReport> withheld_;

  /// How far the stream has been read for it, which may be beyond its standing.
  TableMark mark_;
  bool is_current_ = false;
  double marked_at_ = -never;

  std::vector<std::string> warnings_;
  ReportSeries reports_;
};

using Members = std::vector<Member*>;

/// Calls `work` for each member, on up to Setting::jobs threads. Those of one destination take turns.
void for_each_member(const Members& members, const Setting& setting,
                     const std::function<void(Member&)>& work);

}  // namespace inlet::capture
