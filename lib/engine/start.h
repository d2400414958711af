#pragma once

#include <string_view>

#include "engine/pass.h"

// What every incremental way of reading does about a gap, a reset, and a table that something else filled.
namespace inlet {

struct Start {
  enum class From { position, nothing, destination };

  /// `destination`: the position is to be worked out by adopting the rows that are there.
  From from = From::position;
  /// The destination's rows are to be replaced, by a refresh or as the task asks of a first load.
  bool truncates = false;
  /// Worth a commit even if no row is new, since that takes the table over or closes its gap.
  bool adopts = false;
  /// A first load, without the user's word, into a table that other tasks load.
  bool joins = false;
};

/// What the user can do when a start is refused.
struct StartHints {
  std::string_view gap;
  std::string_view takeover;
};

/// `has_position` if the destination's position is one of this way of reading. Throws where carrying on could
/// lose or repeat rows.
Start choose_start(const OpenTask& open, const DestinationState& destination, bool has_position,
                   Takeover takeover, const StartHints& hints, Findings& findings);

/// The same, for a task that follows its source's changes.
Start choose_changes_start(const OpenTask& open, const DestinationState& destination, bool has_position,
                           Takeover takeover, Findings& findings);

/// The position after `watermark reset`: the next load starts from nothing, whatever the destination holds.
Position reset_position(const std::string& task);
bool is_reset(const std::optional<Position>& position);

}  // namespace inlet
