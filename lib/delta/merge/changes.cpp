#include "delta/merge/changes.h"

#include <algorithm>

#include "delta/merge/sort_key.h"
#include "delta/merge/versions.h"

namespace inlet::delta {
namespace {

/// Short enough that one writer's rows can be shared among workers later.
constexpr uint64_t segment_rows_max = uint64_t{1} << 18;

Schema key_schema(const MergePlan& plan) {
  Schema fields = {{"key", digest_type()},
                   {"place", TypeId::int64},
                   {"sequence", TypeId::int64},
                   {"deleted", TypeId::boolean}};
  if (!plan.order_by.empty())
    fields.push_back(
        {"order", plan.has_timelines() ? TypeId::binary : plan.schema.logical[plan.order_by[0]].type});
  if (plan.keeps_history()) fields.push_back({"content", digest_type()});
  return fields;
}

void mark_removals(const MergePlan& plan, std::span<const Column* const> table_columns, const Column& deleted,
                   Column& sort_keys) {
  for (size_t row = 0; row < deleted.size(); ++row) {
    const auto says_nothing = [&](size_t column) {
      return table_columns[column]->is_null(row) || std::ranges::count(plan.keys, column) > 0;
    };
    if (deleted.value<uint8_t>(row) != 0 &&
        (plan.follows_log || std::ranges::all_of(plan.order_by, says_nothing)))
      sort_keys.set_null(row);
  }
}

}  // namespace

void assign_key_groups(const Column& keys, std::vector<uint32_t>& groups) {
  groups.clear();
  for (const Digest key : keys.values<Digest>()) groups.push_back(static_cast<uint32_t>(key >> 120));
}

ChangeWriter::ChangeWriter(const MergePlan& plan, Changes& changes, const FileDestination& destination,
                           const LoadContext& context)
    : plan_(plan),
      changes_(changes),
      key_digester_(plan.schema, plan.keys, Digester::keys),
      content_digester_(plan.schema, plan.versioned, Digester::contents),
      filter_(plan),
      rows_(std::make_unique<GroupSpill>(plan.input_schema)),
      keys_(std::make_unique<GroupSpill>(key_schema(plan))),
      table_rows_(plan.schema.logical) {
  const auto next_stem = [this, &destination] {
    start_segment();
    return destination.next_stem();
  };
  if (changes.are_data_files) data_.emplace(destination.storage, destination.layout, next_stem, context);
}

void ChangeWriter::start_segment() {
  segments_.push_back(changes_.segments++);
  segment_rows_ = 0;
}

void ChangeWriter::write(const Batch& batch) {
  if (batch.rows() == 0) return;
  std::vector<const Column*> inputs;
  std::vector<const Column*> table_columns(plan_.schema.logical.size());
  for (size_t i = 0; i < plan_.inputs.size(); ++i)
    table_columns[plan_.inputs[i]] = inputs.emplace_back(&batch.columns[i]);
  write_rows(inputs);
  write_keys(batch, table_columns);
  filter_.add(table_columns, batch.columns.back());
  segment_rows_ += batch.rows();
  count_ += batch.rows();
}

void ChangeWriter::insert(const Batch& batch) {
  write_rows(batch.views());
  segment_rows_ += batch.rows();
  inserts_ += batch.rows();
}

void ChangeWriter::write_rows(std::span<const Column* const> inputs) {
  if (!data_) {
    if (segments_.empty() || segment_rows_ >= segment_rows_max) start_segment();
    return rows_->add_to(segments_.back(), inputs);
  }
  table_rows_.clear();
  for (size_t i = 0; i < inputs.size(); ++i)
    table_rows_.columns[plan_.inputs[i]].append_range(*inputs[i], 0, inputs[i]->size());
  start_versions(plan_, table_rows_);
  data_->write(table_rows_);
}

void ChangeWriter::write_keys(const Batch& batch, std::span<const Column* const> table_columns) {
  const size_t rows = batch.rows();
  for (Column* column : {&key_digests_, &content_digests_, &sort_keys_, &places_}) column->clear();
  key_digester_.append(table_columns, rows, key_digests_);
  auto* places = places_.extend<uint64_t>(rows);
  for (size_t row = 0; row < rows; ++row)
    places[row] = (uint64_t{segments_.back()} << 32) + segment_rows_ + row;
  std::vector<const Column*> columns = {&key_digests_, &places_, &batch.columns[plan_.inputs.size()],
                                        &batch.columns.back()};
  if (plan_.has_timelines()) append_sort_keys(table_columns, plan_.order_by, sort_keys_);
  if (plan_.heeds_stored_order) mark_removals(plan_, table_columns, batch.columns.back(), sort_keys_);
  if (!plan_.order_by.empty())
    columns.push_back(plan_.has_timelines() ? &sort_keys_ : table_columns[plan_.order_by[0]]);
  if (plan_.keeps_history()) {
    content_digester_.append(table_columns, rows, content_digests_);
    columns.push_back(&content_digests_);
  }
  assign_key_groups(key_digests_, groups_);
  keys_->add(columns, groups_);
}

void ChangeWriter::finish() {
  std::vector<FileAction> adds = data_ ? data_->finish() : std::vector<FileAction>();
  changes_.rows.adopt(std::move(rows_));
  changes_.keys.adopt(std::move(keys_));
  const std::scoped_lock lock(changes_.mutex);
  for (size_t i = 0; i < adds.size(); ++i) changes_.data_files.emplace(segments_[i], std::move(adds[i]));
  changes_.count += count_;
  changes_.inserts += inserts_;
  changes_.filter.add(filter_);
}

}  // namespace inlet::delta
