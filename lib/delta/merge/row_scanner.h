#pragma once

#include "delta/merge/key_table.h"
#include "delta/merge/table_files.h"

namespace inlet::delta {

/// The table as if it had only these columns.
TableSchema project(const TableSchema& table, const std::vector<size_t>& columns);

struct RowGroupId {
  uint32_t file;
  size_t row_group;
};

/// Turns the table's rows into batches of row_column. Not thread-safe.
class RowScanner {
 public:
  /// Whether to give only the first three columns, or all that the plan needs.
  enum Detail { places, all };

  /// The first three must outlive it.
  RowScanner(const Storage& storage, const MergePlan& plan, const std::vector<TableFile>& files,
             Detail detail, const LoadContext& context);

  const Schema& schema() const { return found_schema_; }
  /// Gives no empty batch, and with `wanted` only the rows whose key is in it.
  void scan(RowGroupId id, const KeyIndex* wanted, const std::function<void(const Batch&)>& visit);

 private:
  void point_at(const Batch& batch);
  void pick_rows(const KeyIndex* wanted, uint32_t file, uint64_t first);
  void describe_picked(Batch& batch, uint32_t file, uint64_t first);

  const Storage& storage_;
  const MergePlan& plan_;
  const std::vector<TableFile>& files_;
  LoadContext context_;
  Schema found_schema_;
  /// The table's columns that are read, and the table as if it had no others.
  std::vector<size_t> columns_;
  TableSchema projection_;
  Digester key_digester_;
  Digester content_digester_;
  std::vector<const Column*> table_columns_;
  Column keys_{digest_type()};
  /// The deleted rows of the last file that had a match.
  std::optional<uint32_t> deleted_of_;
  DeletionVector deleted_;
  std::vector<uint32_t> picked_;
  Batch found_;
};

}  // namespace inlet::delta
