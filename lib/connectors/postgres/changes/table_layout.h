#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/postgres/catalog.h"
#include "connectors/postgres/changes/table_facts.h"

namespace inlet::postgres {

/// A TableMark::layout. The log tells nothing of DDL, so it is found by comparing this with the catalog,
/// which is ahead of the log. A new column is therefore taken in early, and is NULL until the log has it; a
/// dropped one stays until the log has passed its end.
class TableLayout {
 public:
  /// Of a snapshot. The table is published.
  TableLayout(std::string server, const TableFacts& facts);
  explicit TableLayout(const Json& json);
  Json to_json() const;

  const std::string& server() const { return server_; }
  const std::vector<ColumnFacts>& columns() const { return columns_; }
  /// The oids of the parts that hold rows.
  std::vector<Oid> leaves() const;
  /// Whether the log may have values of a column that was added and dropped unseen.
  bool has_ghosts() const { return has_ghosts_; }

  /// Takes in what has changed. Throws a gap error if the rows may have changed in a way that the log does
  /// not tell.
  void advance(const CapturedTable& table, const TableFacts& facts, StreamControl& control);
  /// Forgets the columns that `facts` lacks, now that the log has passed them.
  void settle(const TableFacts& facts);

 private:
  struct Part {
    Oid file = 0;
    int64_t attached_by = 0;
  };

  void require_same_table(const TableFacts& facts) const;
  void require_same_parts(const CapturedTable& table, const TableFacts& facts, StreamControl& control) const;
  bool is_rewritten(const TableFacts& facts) const;
  void advance_old_columns(const ColumnChoice& needed, const TableFacts& facts, StreamControl& control);
  void add_new_columns(const ColumnChoice& needed, const TableFacts& facts);
  void require_same_values(const ColumnFacts& column, const ColumnFacts& now, const TableFacts& facts,
                           StreamControl& control) const;
  void remember_table(const TableFacts& facts);

  std::string server_;
  Oid oid_ = 0;
  std::string membership_;
  std::vector<std::string> primary_key_;
  std::vector<ColumnFacts> columns_;
  int last_column_ = 0;
  bool has_ghosts_ = false;
  std::map<Oid, Part> parts_;
};

/// The columns as a scan would describe them.
std::vector<SourceColumn> resolve_columns(StreamControl& control, const std::vector<ColumnFacts>& columns);
/// Whether the values of `from`, unconverted, are read exactly as those of `to`.
bool reads_as(const SourceColumn& from, const SourceColumn& to);

/// The engine adds the advice to refresh.
inline Error gap_error(const std::string& message) { return {ErrorKind::gap, message}; }

}  // namespace inlet::postgres
