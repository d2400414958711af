#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "connectors/sql/layout.h"

// What the statements of a merge are made of.
namespace inlet::sql {

/// The staging tables' own columns.
namespace merge_column {
constexpr const char* sequence = "_inlet_sequence";
constexpr const char* deleted = "_inlet_deleted";
/// Whole numbers that statements pass on to each other.
constexpr const char* epoch = "_inlet_epoch";
constexpr const char* rank = "_inlet_rank";
/// Of the types of the history's columns.
constexpr const char* start = "_inlet_start";
constexpr const char* end = "_inlet_end";
constexpr const char* yes = "_inlet_true";
constexpr const char* no = "_inlet_false";
}  // namespace merge_column

struct MergeShape {
  /// Whether a value in this ordering column keeps a delete from being a removal.
  bool orders_deletes(size_t column) const {
    return !merge.follows_log && std::ranges::count(key, column) == 0;
  }

  const Merge& merge;
  const Layout& layout;
  /// Those of the staging tables.
  std::vector<TableColumn> columns;
  /// Indexes into them. If the changes give their versions' start, `order` is that column.
  std::vector<size_t> key = {};
  std::vector<size_t> order = {};
  /// Which of the key's columns are NULL, for each kind of key seen. Each kind gets statements of its own,
  /// since no planner joins well on "equal or both NULL".
  std::set<std::vector<bool>> null_patterns = {};
  bool has_deletes = false;
};

/// Pieces of statements that join a staging table to another table.
class MergeText {
 public:
  using Values = std::vector<std::pair<std::string, std::string>>;
  /// Two values of a column's type.
  struct Comparison {
    const TableColumn& column;
    std::string left;
    std::string right;
  };

  MergeText(const MergeShape& of_merge, const SinkDialect& of_database, const TableName& table,
            const TableName& changes);

  std::string stored(const TableColumn& column) const;
  std::string staged(std::string_view name) const;
  /// The quoted names of the staging tables' columns.
  std::vector<std::string> names() const;
  /// The loaded columns that are no part of the key.
  std::vector<const TableColumn*> value_columns() const;
  /// What tells the keys of a staging table apart, as a list.
  std::string key_list() const;
  /// What sorts a staging table by a column, NULL lowest.
  std::vector<std::string> sort_keys(const TableColumn& column) const;

  /// The keys are equal, and NULL in these columns.
  std::string match(const std::vector<bool>& nulls) const;
  /// Both rows are the same version, as a list of conditions.
  std::vector<std::string> same_contents() const;
  /// The left values sort before the right ones. It is never unknown.
  std::string is_below(const std::vector<Comparison>& values) const;
  Join where(const std::string& condition) const;

  /// Sets the history's columns to end a version.
  Values ending(const std::string& end) const;
  /// Adds the changes that are no deletes to the table. `joined` and `condition` may be empty.
  std::string insert(const std::string& joined, const std::string& condition, bool are_ended = false) const;
  /// INSERT INTO a staging table SELECT the columns of these names, or what `replaced` has in their place.
  std::string copy(const TableName& to, const Values& replaced, const std::string& from) const;
  /// A staging table, as what follows FROM.
  std::string layer(const TableName& table) const;
  /// Another such layer, which has the columns of `from` and these. A WHERE may follow either.
  std::string with(const std::string& from, const Values& added) const;

  const MergeShape& shape;
  const SinkDialect& dialect;

 private:
  const TableName& table_;
  Join join_;
};

/// The statements that keep every version. `staging` is the changes, a table indexed by key and one indexed
/// by merge_column::epoch.
std::vector<std::string> keep_versions(const MergeShape& shape, const SinkDialect& dialect,
                                       const std::vector<NewTable>& staging, const TableName& table,
                                       bool table_has_rows);

}  // namespace inlet::sql
