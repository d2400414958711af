#include "engine/verify/prints.h"

#include <algorithm>

#include "columns/format.h"
#include "delta/merge/sort_key.h"
#include "engine/row_hasher.h"

namespace inlet::verify {
namespace {

template <class T>
void append_all(Column& column, std::span<const T> values) {
  std::ranges::copy(values, column.extend<T>(values.size()));
}

int64_t version_of(const Column& stamps, size_t row) {
  if (stamps.is_null(row)) return INT64_MIN;
  if (has_ordered_versions(stamps.type())) return static_cast<int64_t>(stamps.integer(row));
  return static_cast<int64_t>(hash_bytes(text_of(stamps, row)).low);
}

}  // namespace

bool has_ordered_versions(const Type& stamp) {
  return stamp.width() > 0 && stamp.width() <= sizeof(int64_t) && !stamp.is_float();
}

PrintLayout::PrintLayout(const Shape& shape) : schema{{"key", TypeId::int64}, {"role", TypeId::int8}} {
  const auto add = [&](const char* name, TypeId type) {
    schema.push_back({name, type});
    return schema.size() - 1;
  };
  if (!shape.key.empty()) value = add("value", TypeId::int64);
  if (shape.stamp) version = add("version", TypeId::int64);
  if (shape.merges) sequence = add("sequence", TypeId::int64);
  if (shape.merges && !shape.order.empty()) order = add("order", TypeId::binary);
  shown = schema.size();
  std::ranges::move(shape.shown_fields(), std::back_inserter(schema));
}

void Prints::Collector::add(ColumnViews columns, std::span<const Role> roles,
                            std::span<const int64_t> sequences) {
  if (roles.empty()) return;
  hasher_.fingerprint(columns, roles.size());
  count(roles);
  fill_own(columns, roles, sequences);
  ColumnViews spilled = own_.views();
  size_t next = prints_.layout_.shown;
  for (const size_t place : prints_.shape_.shown()) spilled[next++] = columns[place];
  spill_->add_to(0, spilled);
}

void Prints::Collector::count(std::span<const Role> roles) {
  const std::span<const uint64_t> keys = hasher_.keys();
  const std::span<const uint64_t> values = hasher_.values();
  for (size_t row = 0; row < roles.size(); ++row) {
    uint64_t& balance = balances_[bucket_of(keys[row])];
    switch (roles[row]) {
      case Role::stored:
        balance -= values[row];
        stored_.add(values[row], 1);
        break;
      case Role::due:
      case Role::optional:
        balance += values[row];
        source_.add(values[row], 1);
        break;
      // It may overrule a row that both sides have, which only the closer look can tell.
      case Role::deleted: balance += keys[row] | 1; break;
      case Role::pending: ++pending_; break;
      case Role::excused: break;
    }
  }
}

void Prints::Collector::fill_own(const ColumnViews& columns, std::span<const Role> roles,
                                 std::span<const int64_t> sequences) {
  const Shape& shape = prints_.shape_;
  const PrintLayout& layout = prints_.layout_;
  const size_t rows = roles.size();
  own_.clear();
  append_all(own_.columns[PrintLayout::key], hasher_.keys());
  append_all(own_.columns[PrintLayout::role], roles);
  if (layout.value != PrintLayout::key) append_all(own_.columns[layout.value], hasher_.values());
  for (size_t row = 0; layout.version && row < rows; ++row)
    own_.columns[*layout.version].append(version_of(*columns[*shape.stamp], row));
  if (!layout.sequence) return;
  if (sequences.empty()) {
    std::fill_n(own_.columns[*layout.sequence].extend<int64_t>(rows), rows, 0);
    if (layout.order) std::fill_n(own_.columns[*layout.order].extend_offsets(rows), rows, 0);
  } else {
    append_all(own_.columns[*layout.sequence], sequences);
    if (layout.order) delta::append_sort_keys(columns, shape.order, own_.columns[*layout.order]);
  }
}

void Prints::Collector::finish() {
  prints_.spills_.adopt(std::move(spill_));
  const std::scoped_lock lock(prints_.mutex_);
  for (size_t i = 0; i < buckets; ++i) prints_.balances_[i] += balances_[i];
  for (const auto& [own, all] : {std::pair{&source_, &prints_.source_}, {&stored_, &prints_.stored_}}) {
    all->rows += own->rows;
    all->checksum += own->checksum;
  }
  prints_.pending_ += pending_;
}

bool Prints::agree() const {
  return std::ranges::all_of(balances_, [](uint64_t balance) { return balance == 0; });
}

void Prints::read_suspects(const std::function<void(Batch&)>& visit) const {
  if (agree()) return;
  std::vector<uint32_t> rows;
  spills_.read(0, [&](Batch& batch) {
    const std::span<const uint64_t> keys = batch.columns[PrintLayout::key].values<uint64_t>();
    rows.clear();
    for (uint32_t row = 0; row < keys.size(); ++row) {
      if (balances_[bucket_of(keys[row])] != 0) rows.push_back(row);
    }
    if (rows.empty()) return;
    if (rows.size() < keys.size()) batch.keep(rows);
    visit(batch);
  });
}

}  // namespace inlet::verify
