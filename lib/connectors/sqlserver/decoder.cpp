#include "connectors/sqlserver/decoder.h"

#include "base/time.h"
#include "connectors/sql/naming.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {

RowReader::RowReader(Connection& connection, const std::string& query, const Description& description,
                     const LoadContext& context)
    : connection_(connection),
      description_(description),
      context_(context),
      sent_(connection.start_rows(query, context.cancel)),
      cells_(sent_.size()),
      cut_(description.columns.size()) {
  if (sent_.size() < description.columns.size()) refuse_changed();
  for (size_t i = 0; i < description.columns.size(); ++i) {
    const ColumnType& type = description.columns[i].type;
    if (sent_[i].wire != type.wire() || (type.wire() == Wire::decimal && sent_[i].scale != type.type().scale))
      refuse_changed();
    targets_.push_back(target_of(type));
  }
}

RowReader::Target RowReader::target_of(const ColumnType& column) {
  const Type type = column.type();
  switch (type.id) {
    case TypeId::boolean: return Target::boolean;
    case TypeId::int16: return Target::int16;
    case TypeId::int32: return Target::int32;
    case TypeId::int64:
    case TypeId::decimal: return type.is_wide_decimal() ? Target::int128 : Target::int64;
    case TypeId::float32: return Target::float32;
    case TypeId::float64: return Target::float64;
    case TypeId::date: return Target::date;
    case TypeId::timestamp:
    case TypeId::timestamp_ntz: return Target::timestamp;
    default: return column.wire() == Wire::moment ? Target::clock : Target::bytes;
  }
}

bool RowReader::next() {
  Fetched fetched = connection_.fetch(cells_, context_.cancel);
  for (; fetched == Fetched::garbled_row; fetched = connection_.fetch(cells_, context_.cancel))
    reject_garbled();
  return fetched == Fetched::row;
}

std::optional<std::string> RowReader::text(size_t column) const {
  return cells_[column].is_null ? std::nullopt : std::optional(text_of(sent_[column], cells_[column]));
}

template <class T>
void RowReader::append_integer(Column& column, Int128 value) const {
  if (static_cast<T>(value) != value) [[unlikely]] {
    refuse_changed();
  }
  column.append(static_cast<T>(value));
}

size_t RowReader::append(Batch& batch) {
  size_t bytes = 0;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const Cell& cell = cells_[i];
    Column& column = batch.columns[i];
    if (cell.is_null) {
      column.append_null();
      continue;
    }
    const auto ticks = static_cast<int64_t>(cell.number);
    switch (targets_[i]) {
      case Target::boolean: append_integer<uint8_t>(column, cell.number); break;
      case Target::int16: append_integer<int16_t>(column, cell.number); break;
      case Target::int32: append_integer<int32_t>(column, cell.number); break;
      case Target::int64: append_integer<int64_t>(column, cell.number); break;
      case Target::int128: column.append(cell.number); break;
      case Target::float32: column.append(static_cast<float>(cell.real)); break;
      case Target::float64: column.append(cell.real); break;
      case Target::date: column.append(static_cast<int32_t>(floor_div(ticks, ticks_per_day))); break;
      case Target::clock: column.append_bytes(format_clock(ticks, description_.columns[i].type.scale)); break;
      case Target::timestamp:
        column.append(floor_div(ticks, ticks_per_micro));
        cut_[i] += ticks % ticks_per_micro != 0 ? 1 : 0;
        break;
      case Target::bytes:
        column.append_bytes(cell.bytes);
        bytes += cell.bytes.size();
        break;
    }
  }
  return bytes;
}

void RowReader::flush() {
  for (size_t i = 0; i < cut_.size(); ++i) {
    if (cut_[i] > 0)
      context_.findings.changed(description_.schema[i].name, change::digits_cut, std::exchange(cut_[i], 0));
  }
}

void RowReader::refuse_changed() const { throw sql::changing_columns({.name = description_.from}); }

void RowReader::reject_garbled() const {
  sql::RowText row{names_of(description_.schema), {}};
  for (size_t i = 0; i < targets_.size(); ++i) row.values.push_back(text(i));
  context_.findings.reject({row.label(description_.key), "",
                            "its text holds half of a surrogate pair, or a byte that its code page lacks",
                            "correct the value, or cast its column to varbinary in a query", row.json()});
}

}  // namespace inlet::sqlserver
