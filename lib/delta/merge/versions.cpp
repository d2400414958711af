#include "delta/merge/versions.h"

#include <algorithm>

#include "delta/merge/sort_key.h"

namespace inlet::delta {
namespace {

template <class T>
void fill(Column& column, size_t rows, T value) {
  column.clear();
  std::fill_n(column.extend<T>(rows), rows, value);
}

void copy_order_to_start(const MergePlan& plan, size_t count, Batch& rows) {
  Column& start = rows.columns[*plan.start];
  start.clear();
  if (plan.order_by.size() == 1) return start.append_range(rows.columns[plan.order_by[0]], 0, count);
  for (size_t i = 0; i < plan.order_by.size(); ++i)
    start.children()[i].append_range(rows.columns[plan.order_by[i]], 0, count);
  start.end_struct(count);
  for (size_t row = 0; row < count; ++row) {
    if (std::ranges::all_of(start.children(), [&](const Column& field) { return field.is_null(row); }))
      start.set_null(row);
  }
}

}  // namespace

void start_versions(const MergePlan& plan, Batch& rows) {
  if (!plan.start || !plan.end) return;
  const size_t count = rows.columns[plan.inputs[0]].size();
  if (!plan.keeps_every_version) fill(rows.columns[*plan.start], count, plan.time_micros);
  if (plan.heeds_stored_order) copy_order_to_start(plan, count, rows);
  rows.columns[*plan.end].clear();
  rows.columns[*plan.end].append_nulls(count);
  if (plan.current) fill(rows.columns[*plan.current], count, uint8_t{1});
}

void end_versions(const MergePlan& plan, Batch& rows) {
  const size_t count = rows.rows();
  if (plan.end) fill(rows.columns[*plan.end], count, plan.time_micros);
  if (plan.current) fill(rows.columns[*plan.current], count, uint8_t{0});
}

void end_versions(const MergePlan& plan, const MarkedEnds& ends, uint64_t first,
                  std::span<const uint32_t> offsets, Batch& rows) {
  Column& end = rows.columns[plan.end.value()];
  end.clear();
  for (const uint32_t offset : offsets) append_from_sort_key(end, ends.find(first + offset));
  if (!plan.current) return;
  Column& current = rows.columns[*plan.current];
  current.clear();
  for (size_t row = 0; row < end.size(); ++row) current.append<uint8_t>(end.is_null(row) ? 1 : 0);
}

}  // namespace inlet::delta
