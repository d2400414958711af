#pragma once

#include <functional>
#include <optional>
#include <string>

#include "task/sink.h"

namespace inlet {

/// A member of the position's state. A null value if there is no such member, or no position.
const Json& note_of(const std::optional<Position>& position, std::string_view name);

/// Gives a position that is about to be committed a new id, and returns it.
Json name_commit(Position& position);
/// After an unknown outcome: whether the task's position is that of the named commit.
bool has_commit(Sink& sink, const std::string& task_key, const Json& commit_id);

/// Commits what `edit` makes of the task's position, and asks it again after a conflict or a lost reply. It
/// gives none if there is nothing to do, or nothing more. Returns whether it ever gave a commit.
bool edit_position(Sink& sink, const std::string& task_key, const LoadContext& context,
                   const std::function<std::optional<Commit>(const DestinationState&)>& edit);

}  // namespace inlet
