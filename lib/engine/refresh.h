#pragma once

#include <functional>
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

/// The first instant from `now` on at which a refresh may start.
int64_t next_refresh_micros(const RefreshSpec& spec, int64_t now);
/// None if a refresh may start now; else the warning that says until when it waits.
std::optional<std::string> refresh_delay(const RefreshSpec& spec);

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

/// For every commit that loads or chooses a position: notes what a later run must know of the task as it is
/// now. `before` is none if the commit replaces all rows.
void note_definition(const Task& task, const std::optional<Position>& before, Position& next);
/// For a commit that loads nothing, and so must not pass an edit off as applied.
void carry_definition(const std::optional<Position>& before, Position& next);
/// Throws a gap error if the rows so far were loaded under another filter. For a mirror or a captured table,
/// another mode or key is a config error, so that no automatic refresh follows from an edit.
void require_same_definition(const Task& task, const DestinationState& destination);

/// Commits what `edit` makes of the task's position, and asks it again after a conflict or a lost reply. It
/// gives none if there is nothing to do, or nothing more. Returns whether it ever gave a commit.
bool edit_position(Sink& sink, const std::string& task_key, const LoadContext& context,
                   const std::function<std::optional<Commit>(const DestinationState&)>& edit);

}  // namespace inlet
