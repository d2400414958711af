#include "delta/merge/row_scanner.h"

#include <algorithm>
#include <set>

#include "delta/merge/sort_key.h"

namespace inlet::delta {
namespace {

/// The columns of a stored row that compare with a change's order.
std::span<const size_t> stored_order(const MergePlan& plan) {
  return plan.start ? std::span(&*plan.start, 1) : std::span(plan.order_by);
}

std::vector<size_t> columns_to_scan(const MergePlan& plan, RowScanner::Detail detail) {
  std::set<size_t> columns(plan.keys.begin(), plan.keys.end());
  if (plan.end) columns.insert(*plan.end);
  if (detail == RowScanner::all) {
    columns.insert(plan.versioned.begin(), plan.versioned.end());
    const std::span<const size_t> order = stored_order(plan);
    if (plan.has_timelines()) columns.insert(order.begin(), order.end());
  }
  return {columns.begin(), columns.end()};
}

Schema row_schema(const MergePlan& plan, RowScanner::Detail detail) {
  Schema fields = {{"key", digest_type()}, {"file", TypeId::int32}, {"position", TypeId::int64}};
  if (detail == RowScanner::places) return fields;
  if (plan.keeps_history() || plan.has_timelines()) fields.push_back({"content", digest_type()});
  if (plan.has_timelines()) fields.insert(fields.end(), {{"order", TypeId::binary}, {"end", TypeId::binary}});
  return fields;
}

}  // namespace

TableSchema project(const TableSchema& table, const std::vector<size_t>& columns) {
  TableSchema schema = table;
  schema.logical.clear();
  schema.physical.clear();
  schema.partitions.clear();
  for (const size_t column : columns) {
    if (table.is_partition(column)) schema.partitions.push_back(schema.logical.size());
    schema.logical.push_back(table.logical[column]);
    schema.physical.push_back(table.physical[column]);
  }
  return schema;
}

RowScanner::RowScanner(const Storage& storage, const MergePlan& plan, const std::vector<TableFile>& files,
                       Detail detail, const LoadContext& context)
    : storage_(storage),
      plan_(plan),
      files_(files),
      context_(context),
      found_schema_(row_schema(plan, detail)),
      columns_(columns_to_scan(plan, detail)),
      projection_(project(plan.schema, columns_)),
      key_digester_(plan.schema, plan.keys, Digester::keys),
      content_digester_(plan.schema, plan.versioned, Digester::contents),
      table_columns_(plan.schema.logical.size()),
      found_(found_schema_) {}

void RowScanner::scan(RowGroupId id, const KeyIndex* wanted, const std::function<void(const Batch&)>& visit) {
  files_[id.file].read(storage_, projection_, id.row_group, context_, [&](Batch& batch, uint64_t first) {
    point_at(batch);
    keys_.clear();
    key_digester_.append(table_columns_, batch.rows(), keys_);
    pick_rows(wanted, id.file, first);
    if (picked_.empty()) return;
    describe_picked(batch, id.file, first);
    visit(found_);
  });
}

void RowScanner::point_at(const Batch& batch) {
  for (size_t i = 0; i < batch.columns.size(); ++i) table_columns_[columns_[i]] = &batch.columns[i];
}

void RowScanner::pick_rows(const KeyIndex* wanted, uint32_t file, uint64_t first) {
  picked_.clear();
  const std::span<const Digest> keys = keys_.values<Digest>();
  const Column* end = plan_.end && !plan_.places_late_versions() ? table_columns_[*plan_.end] : nullptr;
  for (uint32_t row = 0; row < keys.size(); ++row) {
    if (wanted != nullptr && wanted->find(keys[row]) == KeyIndex::absent) continue;
    if (end == nullptr || end->is_null(row)) picked_.push_back(row);
  }
  if (picked_.empty()) return;
  if (deleted_of_ != file) deleted_ = files_[file].fetch_deleted(storage_);
  deleted_of_ = file;
  std::erase_if(picked_, [&](uint32_t row) { return deleted_.contains(first + row); });
}

void RowScanner::describe_picked(Batch& batch, uint32_t file, uint64_t first) {
  found_.clear();
  std::vector<Column>& found = found_.columns;
  found[row_column::key].append_rows(keys_, picked_);
  for (const uint32_t row : picked_) {
    found[row_column::file].append(file);
    found[row_column::position].append<uint64_t>(first + row);
  }
  if (found.size() <= row_column::content) return;
  if (picked_.size() < batch.rows()) batch.keep(picked_);
  point_at(batch);
  content_digester_.append(table_columns_, picked_.size(), found[row_column::content]);
  if (!plan_.has_timelines()) return;
  append_sort_keys(table_columns_, stored_order(plan_), found[row_column::order]);
  if (plan_.end) return append_sort_keys(table_columns_, std::span(&*plan_.end, 1), found[row_column::end]);
  std::fill_n(found[row_column::end].extend_offsets(picked_.size()), picked_.size(), 0);
}

}  // namespace inlet::delta
