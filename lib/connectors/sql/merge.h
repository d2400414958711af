#pragma once

#include <string>
#include <vector>

#include "connectors/sql/merge_text.h"

namespace inlet::sql {

/// A merge in portable SQL. Changes are staged as they come, those that count are copied to a second table,
/// and that is joined to the destination. Not thread-safe.
class Merger {
 public:
  /// The merge and the layout outlive this.
  Merger(const SinkDialect& dialect, const Merge& merge, const Layout& layout);

  /// Those of all staging tables: the loaded ones, and then the merge's own.
  const std::vector<TableColumn>& columns() const { return shape_.columns; }
  /// The key's columns, as indexes into those.
  const std::vector<size_t>& key() const { return shape_.key; }
  /// The columns to index in each staging table that the merge needs. The changes go into the first.
  std::vector<std::vector<size_t>> staging_indexes() const;

  /// A batch of the merge, as rows to stage. It is valid until the next call.
  const Batch& stage(const Batch& changes);

  /// The work that needs no lock on the table, once all changes are staged.
  void prepare(SinkSession& session, const std::vector<NewTable>& staging) const;
  /// The rest of it.
  void apply(SinkSession& session, const std::vector<NewTable>& staging, const TableName& table,
             bool table_has_rows) const;

 private:
  void add_history_columns();
  void add_constant(const char* name, const TableColumn& like, const Column& value);
  void add_constants(Batch& rows, size_t count) const;
  void stage_starts(const Column& deleted);
  void end_all(SinkSession& session, const TableName& spare, const TableName& table) const;

  MergeShape shape_;
  /// The merge's own columns after Merge::change_columns. They travel with the rows, as SQL has no portable
  /// literal.
  std::vector<Column> constants_;
  Batch staged_;
};

}  // namespace inlet::sql
