#include "engine/stored_rows.h"

#include <algorithm>

#include "base/time.h"
#include "engine/conformer.h"
#include "engine/scan.h"
#include "engine/watermark_value.h"

namespace inlet {
namespace {

Column without_clamped(const Column& column) {
  Column kept(column.type());
  kept.append_range(column, 0, column.size());
  if (column.type().id != TypeId::date && !column.type().is_timestamp()) return kept;
  const int64_t clamped = column.type().is_timestamp() ? timestamp_max : date_max;
  for (size_t row = 0; row < kept.size(); ++row) {
    if (kept.integer(row) >= clamped) kept.set_null(row);
  }
  return kept;
}

void keep_current(Batch& batch, const Column& ends) {
  std::vector<uint32_t> kept;
  for (uint32_t row = 0; row < ends.size(); ++row) {
    if (ends.is_null(row)) kept.push_back(row);
  }
  if (kept.size() < ends.size()) batch.keep(kept);
}

}  // namespace

StoredRows::StoredRows(const OpenTask& open, const Schema& source, const CancelToken& cancel)
    : cancel_(cancel), table_(open.sink->read_back()) {
  reverse_mapping(open.task, source, nullptr);
}

StoredRows::StoredRows(const OpenTask& open, const Schema& source, const Lookup& lookup,
                       const CancelToken& cancel)
    : cancel_(cancel), table_(open.sink->look_up(lookup)) {
  reverse_mapping(open.task, source, &lookup);
  if (!lookup.end.empty()) end_ = require_field(stored_, lookup.end, "history column");
}

void StoredRows::reverse_mapping(const Task& task, const Schema& source, const Lookup* lookup) {
  table_->rule_out_replan();
  stored_ = table_->fetch_schema({});
  const MappedSchema mapped = map_schema(task, source);
  for (size_t i = 0; i < mapped.fields.size(); ++i) {
    if (mapped.origins[i] >= source.size()) continue;
    if (lookup != nullptr && std::ranges::count(lookup->columns, mapped.fields[i].name) == 0) continue;
    const Field& origin = source[mapped.origins[i]];
    const std::optional<size_t> index = find_field(stored_, mapped.fields[i].name);
    if (!index || find_field(reversed_.fields, origin.name)) continue;
    reversed_.fields.push_back({origin.name, origin.type});
    reversed_.origins.push_back(*index);
  }
}

void StoredRows::scan(const std::function<bool(const Batch&)>& take) {
  const Conformer conformer(stored_, reversed_, schema(), {});
  Findings overlooked(overlook_faults());
  Batch converted(schema());
  scan_in_order(*table_, stored_, {overlooked, cancel_}, [&](Batch& batch) {
    converted.clear();
    if (end_) keep_current(batch, batch.columns[*end_]);
    conformer.apply(batch, converted, overlooked);
    return take(converted);
  });
}

Column StoredRows::fetch_highest(size_t column, bool* has_null) {
  Column highest(schema()[column].type);
  scan([&](const Batch& batch) {
    if (has_null != nullptr) *has_null |= batch.columns[column].null_count() > 0;
    keep_highest(highest, without_clamped(batch.columns[column]));
    return true;
  });
  return highest;
}

}  // namespace inlet
