#include "delta/merge/key_filter.h"

#include <algorithm>

#include "base/error.h"
#include "delta/json_columns.h"
#include "delta/statistics.h"

namespace inlet::delta {
namespace {

/// So many values are kept one by one. Later batches leave only their least and greatest.
constexpr size_t points_max = size_t{1} << 15;
constexpr size_t ranges_max = 4 * points_max;
constexpr size_t texts_max = 4096;
/// As much as statistics hold of a string.
constexpr size_t text_bytes_max = 64;
constexpr Int128 highest_rank = ~null_rank;

/// A rank that no value of the file passes, given its recorded bound.
Int128 bound_of(const Type& type, const Json& recorded, bool is_max) {
  Column value(type);
  append_json_value(value, recorded);
  // Engines disagree on where NaN sorts, so the bounds of floats prove nothing.
  if (value.is_null(0) || !has_bounds(type) || type.is_float()) return is_max ? highest_rank : null_rank;
  // A maximum may be only the start of a string, or cut to milliseconds.
  if (type.is_bytes() && is_max) return last_rank_of(value.bytes(0));
  const Int128 rank = rank_of(value, 0);
  Int128 slack = type.is_timestamp() ? 1000 : 0;
  // delta-rs records decimals as doubles.
  if (type.id == TypeId::decimal) slack = (rank < 0 ? -rank : rank) >> 48;
  return is_max ? rank + slack : rank - slack;
}

}  // namespace

void KeyFilter::Ranks::add(const Column& column, bool is_partition) {
  const bool keeps_points = ranges.size() < points_max;
  const bool empty_is_null = is_partition && column.type().is_bytes();
  Range hull{highest_rank, null_rank};
  for (size_t row = 0; row < column.size(); ++row) {
    const Int128 rank = rank_of(column, row);
    if (rank == null_rank || (empty_is_null && column.bytes(row).empty())) {
      has_null = true;
    } else if (!keeps_points) {
      hull = {std::min(hull.low, rank), std::max(hull.high, rank)};
    } else if (ranges.empty() || ranges.back().low != rank) {
      ranges.push_back({rank, rank});
    }
  }
  if (hull.low <= hull.high) ranges.push_back(hull);
  limit();
}

/// Joins neighbours in pairs.
void KeyFilter::Ranks::limit() {
  if (ranges.size() <= ranges_max) return;
  seal();
  while (ranges.size() > points_max) {
    const size_t count = ranges.size();
    for (size_t i = 0; i < count; i += 2)
      ranges[i / 2] = {ranges[i].low, ranges[std::min(i + 1, count - 1)].high};
    ranges.resize((count + 1) / 2);
  }
}

/// Leaves the ranges rising and apart.
void KeyFilter::Ranks::seal() {
  std::sort(ranges.begin(), ranges.end(), [](const Range& a, const Range& b) { return a.low < b.low; });
  size_t count = 0;
  for (const Range& range : ranges) {
    if (count > 0 && range.low <= ranges[count - 1].high) {
      ranges[count - 1].high = std::max(ranges[count - 1].high, range.high);
    } else {
      ranges[count++] = range;
    }
  }
  ranges.resize(count);
}

bool KeyFilter::Ranks::meets(Range range) const {
  const auto next = std::partition_point(ranges.begin(), ranges.end(),
                                         [&](const Range& own) { return own.high < range.low; });
  return next != ranges.end() && next->low <= range.high;
}

void KeyFilter::Texts::add(std::string_view text) {
  starts.emplace(text.substr(0, text_bytes_max));
  are_too_many |= starts.size() > texts_max;
}

bool KeyFilter::Texts::meets(const Json& low, const Json& high) const {
  if (are_too_many || !low.is_string() || !high.is_string()) return true;
  // A maximum may be only the start of a string, followed by a character that its writer took to be high.
  std::string_view last = std::string_view(high.text()).substr(0, text_bytes_max);
  while (!last.empty() && static_cast<unsigned char>(last.back()) >= 0x7F) last.remove_suffix(1);
  const auto next = starts.lower_bound(std::string_view(low.text()).substr(0, text_bytes_max));
  return next != starts.end() && std::string_view(*next).substr(0, last.size()) <= last;
}

void KeyFilter::add(std::span<const Column* const> table_columns, const Column& deleted) {
  if (plan_.places_late_versions() && !plan_.schema.logical[*plan_.start].type.is_nested()) {
    const Column& starts = *table_columns[plan_.order_by[0]];
    for (size_t row = 0; row < starts.size(); ++row) {
      if (!starts.is_null(row) || deleted.value<uint8_t>(row) == 0)
        lowest_start_ = std::min(lowest_start_, rank_of(starts, row));
    }
  }
  for (size_t key = 0; key < columns_.size(); ++key) {
    const Column& column = *table_columns[plan_.keys[key]];
    columns_[key].add(column, plan_.schema.is_partition(plan_.keys[key]));
    if (column.type().id != TypeId::string) continue;
    for (size_t row = 0; row < column.size() && !texts_[key].are_too_many; ++row) {
      if (!column.is_null(row)) texts_[key].add(column.bytes(row));
    }
  }
}

void KeyFilter::add(const KeyFilter& other) {
  lowest_start_ = std::min(lowest_start_, other.lowest_start_);
  for (size_t key = 0; key < columns_.size(); ++key) {
    const Ranks& theirs = other.columns_[key];
    columns_[key].ranges.insert(columns_[key].ranges.end(), theirs.ranges.begin(), theirs.ranges.end());
    columns_[key].has_null |= theirs.has_null;
    columns_[key].limit();
    texts_[key].are_too_many |= other.texts_[key].are_too_many;
    if (texts_[key].are_too_many) continue;
    for (const std::string& text : other.texts_[key].starts) texts_[key].add(text);
  }
}

void KeyFilter::seal() {
  for (Ranks& column : columns_) column.seal();
}

bool KeyFilter::may_match(const FileAction& file) const {
  const Json stats = file.statistics();
  if (is_all_in_the_past(stats)) return false;
  if (plan_.ends_all) return true;
  for (size_t key = 0; key < columns_.size(); ++key) {
    const bool is_possible = plan_.schema.is_partition(plan_.keys[key])
                                 ? partition_may_match(key, file.partition_values)
                                 : statistics_may_match(key, stats);
    if (!is_possible) return false;
  }
  return true;
}

/// Whether the file holds only versions that have ended, and before any change that could fall among them.
bool KeyFilter::is_all_in_the_past(const Json& stats) const {
  if (!plan_.end || plan_.schema.is_partition(*plan_.end)) return false;
  const Field& end = plan_.schema.physical[*plan_.end];
  if (end.type.is_nested() || stats["nullCount"][end.name] != Json(0)) return false;
  return !plan_.places_late_versions() ||
         bound_of(end.type, stats["maxValues"][end.name], true) < lowest_start_;
}

bool KeyFilter::partition_may_match(size_t key, const Json& values) const {
  const Field& field = plan_.schema.physical[plan_.keys[key]];
  const Json* text = values.find(field.name);
  if (text == nullptr) return true;
  if (text->text().empty()) return columns_[key].has_null;
  Column value(field.type);
  append_json_value(value, *text);
  // Reading the file reports a value that is malformed.
  return value.is_null(0) || columns_[key].meets({rank_of(value, 0), rank_of(value, 0)});
}

bool KeyFilter::statistics_may_match(size_t key, const Json& stats) const {
  const Field& field = plan_.schema.physical[plan_.keys[key]];
  const Json& nulls = stats["nullCount"][field.name];
  if (columns_[key].has_null && nulls != Json(0)) return true;
  if (nulls.is_number() && nulls == stats["numRecords"]) return false;
  const Json& low = stats["minValues"][field.name];
  const Json& high = stats["maxValues"][field.name];
  return columns_[key].meets({bound_of(field.type, low, false), bound_of(field.type, high, true)}) &&
         (field.type.id != TypeId::string || texts_[key].meets(low, high));
}

}  // namespace inlet::delta
