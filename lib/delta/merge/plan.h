#pragma once

#include <optional>
#include <string>
#include <vector>

#include "delta/schema.h"

namespace inlet::delta {

/// A merge, by the names of columns. The fields mean what those of the sink's Merge do.
struct MergeSpec {
  static constexpr size_t keys_in_memory_default = 400'000;

  std::vector<std::string> keys;
  std::vector<std::string> order_by = {};
  /// The history columns. `end` is empty for a merge that keeps no history, and `current` is optional.
  std::string start = {};
  std::string end = {};
  std::string current = {};
  int64_t time_micros = 0;
  std::vector<std::string> unversioned = {};
  bool heeds_stored_order = false;
  bool keeps_every_version = false;
  bool ends_all = false;
  bool follows_log = false;
  size_t keys_in_memory = keys_in_memory_default;
  /// Whether a file that loses rows may stay, with a deletion vector.
  bool may_keep_files = true;
  /// Whether many rows are meant to share a key.
  bool keys_repeat = false;

  /// The columns that the merge fills itself, in a table that has these others.
  Schema history_columns(const Schema& columns) const;
};

/// A merge, resolved against the table that it writes. Columns are indexes into the table's schema.
struct MergePlan {
  /// Throws if the table cannot take such a merge.
  MergePlan(const MergeSpec& spec, const TableState& table);

  bool keeps_history() const { return end.has_value(); }
  /// Whether a key's changes are resolved together, and not by keeping the last.
  bool has_timelines() const { return heeds_stored_order || keeps_every_version; }
  /// Whether a change may concern a version that has ended.
  bool places_late_versions() const { return heeds_stored_order && keeps_every_version && !ends_all; }

  TableSchema schema;
  /// The columns that the changes have: all but those that the merge fills.
  std::vector<size_t> inputs;
  Schema input_schema;
  std::vector<size_t> keys;
  /// If the changes give their versions' start, that column.
  std::vector<size_t> order_by;
  /// The columns by which a version differs from the one before. Empty without history.
  std::vector<size_t> versioned;
  std::optional<size_t> start;
  std::optional<size_t> end;
  std::optional<size_t> current;
  int64_t time_micros;
  bool heeds_stored_order;
  bool keeps_every_version;
  bool ends_all;
  bool follows_log;
  size_t keys_in_memory;
  bool keys_repeat;
  bool writes_vectors;
  bool writes_feed;
};

}  // namespace inlet::delta
