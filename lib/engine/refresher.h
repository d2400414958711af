#pragma once

#include "engine/load.h"
#include "engine/refresh.h"

namespace inlet {

/// A load's dealings with refreshes: it records the run's request, and says when a pending one is met. For a
/// task that has a Feed it only notes the definition.
class Refresher {
 public:
  enum class Step {
    load,
    refresh,
    /// By a JointRefresh.
    refresh_together,
    /// The position has changed.
    look_again,
    /// Another task of the table does the refresh.
    wait,
  };

  /// The arguments outlive it, and `report` lasts over the task's attempts.
  Refresher(OpenTask& open, const LoadEnvironment& environment, TaskReport& report, const CancelToken& cancel)
      : open_(open), environment_(environment), report_(report), context_{findings_, cancel} {}

  /// For a task that another process holds. False if this run has no request that it could leave there.
  bool leave_request();
  /// Called after each Sink::inspect; see look_past_request. Throws if the task must not go on as it is.
  Step choose(DestinationState& destination);
  /// The request that the step meets.
  const RefreshRequest& request() const { return *request_; }
  /// After a step has failed: whether it has asked for a refresh, which mends that.
  bool mend(const Error& error);

  /// Adds its notes to the position of the step's commit, which moves it alone unless it `has_read` rows.
  void stamp(Position& next, bool has_read) const;
  void committed();

  std::vector<std::string> warnings() const { return findings_.warnings(); }

 private:
  bool is_dry() const { return environment_.run == nullptr; }
  bool is_asked() const;
  bool ask(const DestinationState& destination);
  void note_pending(const DestinationState& destination);
  Step decide(const DestinationState& destination);
  Step follow_first_task();

  OpenTask& open_;
  const LoadEnvironment& environment_;
  TaskReport& report_;
  Findings findings_;
  LoadContext context_;
  /// Tells a request that another run has met from one that was withdrawn.
  std::optional<int64_t> last_when_pending_;

  // As of the last call of choose.
  std::optional<Position> before_;
  std::optional<RefreshRequest> request_;
  /// The id of the request that the next commit meets.
  std::optional<std::string> meets_;
};

}  // namespace inlet
