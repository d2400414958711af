#pragma once

#include "engine/pass.h"
#include "engine/watermark_state.h"

namespace inlet {

struct WatermarkStart {
  WatermarkState state;
  /// As Start has it.
  bool truncates = false;
  /// The state was worked out from the destination's rows, and is worth a commit of its own.
  bool adopted = false;
  /// As Start has it.
  bool joins = false;
};

/// The key by which loaded rows are recognised. A merge uses none, so that it takes a row that has changed
/// without a new stamp.
std::vector<std::string> identifying_key(const PassInput& input);

/// A position that a user has chosen.
struct WatermarkMove {
  WatermarkState state;
  /// Negative if it lies below the saved one. None if that says nothing about the destination's rows.
  std::optional<int> rise;
};

/// The position above `value`, which keeps what is still true of `saved`. Throws a config error for a value
/// that is not one of the column's.
WatermarkMove move_to(const std::string& value, const OpenTask& open, const Schema& schema,
                      const Field& column, const std::optional<WatermarkState>& saved);

/// Where a watermark pass starts: the saved position, or for a task without one, what its definition and the
/// user say. Throws where carrying on could lose or repeat rows.
WatermarkStart find_start(const PassInput& input, const Field& column, Takeover takeover);

}  // namespace inlet
