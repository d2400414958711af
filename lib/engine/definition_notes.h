#pragma once

#include <optional>

#include "task/sink.h"

namespace inlet {

// What a position remembers of its task's definition, so that an edit cannot mix two kinds of rows.

/// For every commit that loads or chooses a position: notes what a later run must know of the task as it is
/// now. `before` is none if the commit replaces all rows.
void note_definition(const Task& task, const std::optional<Position>& before, Position& next);

/// For a commit that loads nothing, and so must not pass an edit off as applied.
void carry_definition(const std::optional<Position>& before, Position& next);

/// Throws a gap error if the rows so far were loaded under another filter. For a mirror or a captured table,
/// another mode or key is a config error, so that no automatic refresh follows from an edit.
void require_same_definition(const Task& task, const DestinationState& destination);

/// These two say what the destination's rows were loaded by, or else what the task does now.
bool has_kept_history(const Task& task, const std::optional<Position>& position);
bool has_cleaned_files(const Task& task, const std::optional<Position>& position);

}  // namespace inlet
