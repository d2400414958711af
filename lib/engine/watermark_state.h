#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/row_hasher.h"
#include "task/sink.h"

namespace inlet {

/// A watermark task's position. Every row below the floor is done; of the others, and of those with no
/// stamp, exactly the remembered ones are.
struct WatermarkState {
  // What the values were read from.
  std::string column;
  std::string server;
  /// A digest, since a query may hold things that do not belong beside a table.
  std::string filter;

  /// The highest value loaded.
  std::optional<std::string> high = {};
  std::optional<WatermarkBound> floor = {};
  std::vector<HashedColumn> hashed = {};
  /// A RowSet's file, or null.
  std::shared_ptr<const ReadFile> remembered = {};
  /// Whether any row has been loaded or passed over. Until then rows with no stamp are loaded too.
  bool started = false;

  /// Counts the task's commits.
  int64_t number = 0;
  /// Digests of the values that a user has put in the task's WatermarkCopy, and that have taken effect.
  std::vector<std::string> obeyed = {};
};

/// The state of a task that has loaded nothing.
WatermarkState initial_state(const SourceIdentity& source, const std::string& column);
/// The same, for a task that is to load only the rows above `value`.
WatermarkState state_above(const SourceIdentity& source, const std::string& column, const std::string& value);

/// "its server", "its query" or "its watermark column" if that is not what the saved state was read from;
/// else empty.
std::string what_changed(const WatermarkState& saved, const SourceIdentity& source,
                         const std::string& column);

/// The position of the commit that follows `state.number`.
Position to_position(const WatermarkState& state, const std::string& task);
/// None if the position is not a watermark's.
std::optional<WatermarkState> watermark_state_of(const std::optional<Position>& position);
/// Only the `number` and what was `obeyed`.
WatermarkState copy_record_of(const std::optional<Position>& position);

}  // namespace inlet
