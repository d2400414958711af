#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "columns/type.h"

namespace inlet::mysql::binlog {

struct LayoutColumn {
  std::string name;
  /// As SHOW COLUMNS spells it.
  std::string type;
  /// Empty unless it holds text.
  std::string charset = {};
  bool is_required = false;
  /// AUTO_INCREMENT.
  bool counts = false;
  /// The type was read from an ALTER TABLE, so it is not complete enough to create a column from.
  bool is_altered = false;

  bool operator==(const LayoutColumn&) const = default;
};

/// A table's definition as of a place in the log. It starts as the snapshot's, follows the log's statements,
/// and is saved with the position.
struct Layout {
  static Layout from_json(const Json& json);
  Json to_json() const;

  /// Null if there is none. Case does not count.
  const LayoutColumn* find(std::string_view name) const;
  /// The same as a snapshot has. `prefix` is for Field::declared.
  Schema schema(std::string_view prefix) const;

  bool operator==(const Layout&) const = default;

  std::string server;
  std::string database;
  std::string table;
  /// Of a column that names none.
  std::string charset;
  std::vector<LayoutColumn> columns;
  std::vector<std::string> key;
  /// The destination may still have their values.
  std::vector<std::string> dropped;
};

/// Whether the log's values of a type can be made those that a query gives.
bool is_capturable(std::string_view type);

/// Whether every row shows the same value after its column is redefined. A strict sql_mode refuses some
/// changes that others would make with a loss.
bool keeps_values(const LayoutColumn& before, const LayoutColumn& after, bool is_strict);

}  // namespace inlet::mysql::binlog
