#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "connectors/postgres/changes/change_rows.h"
#include "connectors/postgres/changes/slot_reader.h"
#include "connectors/postgres/changes/table_layout.h"

namespace inlet::postgres {

/// A table as it was last looked up.
struct SeenTable {
  TableFacts facts;
  /// As CatalogFacts::position.
  Lsn position = 0;
};

/// One follower during one read. What it throws stops that follower, unless it is the connection's failure.
class TableFeed {
 public:
  /// Both outlive it.
  TableFeed(Follower& follower, StreamControl& control);

  Follower& follower() const { return follower_; }
  Lsn mark() const { return mark_; }
  const TableLayout& layout() const { return layout_; }
  /// Call review first.
  const SeenTable& seen() const { return seen_; }

  /// Compares the table with what it was, and tells the follower of its columns.
  void review(SeenTable table);
  /// Says that all transactions up to here have been given.
  void reach(Lsn position);

  /// Whether the layout explains all of these columns.
  bool knows(const std::vector<LoggedColumn>& columns) const;
  /// Whether it is ready for the changes of a part, which it is from bind to unbind or the next review.
  bool is_bound(Oid part) const { return bindings_.contains(part); }
  void bind(Oid part, const std::vector<LoggedColumn>& columns);
  void unbind(Oid part) { bindings_.erase(part); }

  /// An insert, update or removal in a part that is bound.
  void add(const LogMessage& change, const CommitStamp& commit);
  void truncate(const std::vector<Oid>& parts, const CommitStamp& commit);
  /// Hands over all that was added, and frees the memory.
  void flush();

 private:
  struct Binding {
    size_t width = 0;
    /// For each of the table's columns, its place in a tuple, or npos.
    std::vector<size_t> places = {};
    /// Old rows hold the key.
    bool has_key = true;
  };

  void announce();
  void spread(const Binding& binding, const Tuple& tuple, Tuple& row) const;
  void add_removal(const CommitStamp& commit);
  ChangeRows& rows();

  Follower& follower_;
  StreamControl& control_;
  Lsn mark_;
  TableLayout layout_;
  SeenTable seen_;
  /// What the follower was last told.
  Json told_layout_;
  std::vector<ColumnFacts> told_columns_;
  std::vector<SourceColumn> columns_;
  /// Indexes into the columns.
  std::vector<size_t> key_;
  /// The parts that may hold rows by now.
  std::set<Oid> filled_;
  std::map<Oid, Binding> bindings_;
  std::unique_ptr<ChangeRows> rows_;
  Tuple old_row_;
  Tuple new_row_;
  Tuple key_row_;
};

}  // namespace inlet::postgres
