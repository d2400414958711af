#pragma once

#include <map>
#include <set>

#include "engine/capture/roster.h"
#include "engine/capture/snapshots.h"
#include "state/lock.h"

namespace inlet::capture {

/// One stream during a run.
class Session {
 public:
  /// `first` has been surveyed. `setting` and `cancel` outlive the session.
  Session(const std::string& id, const Member& first, const Setting& setting, const CancelToken& cancel);

  /// Takes what a member that has just been surveyed knows of the stream's other tables.
  void hear(const Member& member) { roster_.merge(Roster(member.table()->membership.roster)); }

  /// Begins the snapshots that are wanted, reads a round for the tables that follow, and acknowledges what is
  /// durable. `members` are all of the stream's. False if there was no round.
  bool advance(const Members& members, Snapshots& snapshots, double wait_seconds);

 private:
  /// False if the stream has failed; those members have then been told.
  bool attempt(const Members& members, const std::function<void()>& work);
  bool take_lock(const Members& members);
  void check(const Members& members);
  void begin_snapshots(const Members& members, Snapshots& snapshots);
  bool read_round(const Members& members, double wait_seconds);
  void update_roster(const Members& members);
  /// Tells a gateway where the tables stand. False if that has failed.
  bool revise_demand(const Members& members, bool is_urgent);
  /// True once all have had their turn.
  bool tend(const Members& members);
  /// A stream whose first loads have all failed would only make the source keep its log.
  void release_if_unused(const Members& members);

  bool has_expired(int64_t behind_since) const;
  void warn_once(const Members& members, const std::string& warning);
  void acknowledge(const Members& members);
  void detach_expired(const Members& members);

  std::string id_;
  CaptureSpec spec_;
  const Setting& setting_;
  std::string lock_name_;
  std::optional<Lock> lock_;
  SharedStream stream_;
  Roster roster_;
  Json saved_roster_;
  /// Where a run that ends is reading to.
  std::optional<LogPosition> until_;
  bool has_attached_ = false;
  double tend_at_ = 0;
  /// Of the members that have had their turn.
  size_t tended_ = 0;
  double tend_seconds_ = 0;
  LogPosition acknowledged_;
  std::set<std::string> detached_;
  std::set<std::string> warned_;
};

}  // namespace inlet::capture
