#pragma once

#include <optional>
#include <string>
#include <vector>

#include "task/sink.h"

// A refresh is asked for by a note in the task's position, so the request outlives any run and any machine.
// The commit that replaces the destination's rows takes the note away.
namespace inlet {

struct RefreshRequest {
  /// The id of the run that asked, or else a random one. A request is recorded once for each id.
  std::string id;
  bool discards_history = false;
  /// The destination's gap, which the request's own commit has cleared there.
  std::string gap = {};
  /// For a table that several tasks load, the keys of them all. The first does the refresh.
  std::vector<std::string> together = {};
  /// The first of those has begun, so the position no longer counts on the table's rows.
  bool has_begun = false;
};

std::optional<RefreshRequest> pending_refresh(const std::optional<Position>& position);
/// Whether the last refresh met the request with this id.
bool has_met_refresh(const std::optional<Position>& position, const std::string& id);
/// When the last refresh was committed.
std::optional<int64_t> last_refresh_micros(const std::optional<Position>& position);

/// None if a refresh may start now; else the warning that says until when it waits.
std::optional<std::string> refresh_delay(const RefreshSpec& spec);

/// The refusal that --discard-history lifts.
Error would_throw_away(std::string_view action, std::string_view rows);
/// Throws if the refresh would lose what the source no longer has, and the user has not agreed to that.
void require_history_given_up(const Task& task, const DestinationState& destination, bool discards_history,
                              std::string_view action = "a refresh");
/// Whether a gap may ask for a refresh without the user.
bool may_refresh_itself(const Task& task, const DestinationState& destination);

/// Commits the request with the task's position, whose state stays as it is otherwise. It needs no lock: a
/// load that is under way meets a conflict. Does nothing if the destination does not exist.
void record_refresh(Sink& sink, const std::string& task_key, const std::string& task_name,
                    const RefreshRequest& request, const LoadContext& context);

/// Takes a pending request back, and says whether there was one. Throws if the task could not go on without
/// the refresh.
bool withdraw_refresh(Sink& sink, const std::string& task_key, const LoadContext& context);

/// Makes a destination look as it did before a request was recorded: it has its gap again, and no position if
/// the request is all that there is. Take what carry_refresh needs first.
void look_past_request(DestinationState& destination);

/// For an ordinary commit: keeps a pending request, and the time of the last refresh.
void carry_refresh(const std::optional<Position>& before, Position& next);
/// For the commit that meets a request.
void mark_refreshed(Position& next, const std::string& id);
/// For a position that the user has chosen, which withdraws a request.
void carry_last_refresh(const std::optional<Position>& before, Position& next);

}  // namespace inlet
