#include "connectors/odbc/parameters.h"

#include <sqlext.h>

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "connectors/odbc/wide.h"
#include "connectors/postgres/codec.h"

namespace inlet::odbc {
namespace {

/// Longer values need the SQL_LONG types on some databases.
constexpr size_t short_bytes_max = 4000;

SQL_TIMESTAMP_STRUCT time_struct(int64_t micros) {
  const int64_t days = floor_div(micros, micros_per_day);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  const std::chrono::hh_mm_ss clock(std::chrono::microseconds(micros - days * micros_per_day));
  return {static_cast<SQLSMALLINT>(static_cast<int>(date.year())),
          static_cast<SQLUSMALLINT>(static_cast<unsigned>(date.month())),
          static_cast<SQLUSMALLINT>(static_cast<unsigned>(date.day())),
          static_cast<SQLUSMALLINT>(clock.hours().count()),
          static_cast<SQLUSMALLINT>(clock.minutes().count()),
          static_cast<SQLUSMALLINT>(clock.seconds().count()),
          static_cast<SQLUINTEGER>(clock.subseconds().count() * 1000)};
}

template <class T>
int64_t store(char* slot, T value, size_t size = sizeof(T)) {
  std::memcpy(slot, &value, size);
  return static_cast<int64_t>(size);
}

}  // namespace

ParameterArray::ParameterArray(const sql::TableColumn& column, const Connection& connection)
    : type_(column.field.type), family_(connection.family()) {
  const auto as = [&](Wire wire, int sql_type, uint64_t size = 0, int digits = 0) {
    std::tie(wire_, sql_type_, size_, digits_) = std::tuple(wire, sql_type, size, digits);
  };
  // These drivers would make text of a number or a time themselves, and lose digits or the zone on the way.
  const bool takes_text =
      family_ == Family::postgres || family_ == Family::mysql || family_ == Family::sqlite;
  const int text_type = connection.login().is_wide ? SQL_WVARCHAR : SQL_VARCHAR;
  if (type_.id == TypeId::binary) {
    as(Wire::bytes, SQL_VARBINARY);
  } else if (type_.id == TypeId::string || type_.is_nested()) {
    as(connection.text_wire(), text_type);
  } else if (type_.id == TypeId::boolean) {
    as(Wire::bit, SQL_BIT, 1);
  } else if (type_.is_integer()) {
    type_.id == TypeId::int64 ? as(Wire::int64, SQL_BIGINT, 19) : as(Wire::int32, SQL_INTEGER, 10);
  } else if (type_.is_float()) {
    type_.id == TypeId::float32 ? as(Wire::float32, SQL_REAL, 7) : as(Wire::float64, SQL_DOUBLE, 15);
  } else if (takes_text) {
    as(Wire::chars, SQL_VARCHAR);
  } else if (type_.id == TypeId::decimal) {
    as(Wire::chars, SQL_DECIMAL, type_.precision, type_.scale);
  } else if (type_.id == TypeId::date) {
    as(Wire::date, SQL_TYPE_DATE, 10);
  } else {
    const auto digits = static_cast<int>(7 - std::to_string(column.limits.step).size());
    as(Wire::timestamp, SQL_TYPE_TIMESTAMP, digits == 0 ? 19 : 20 + digits, digits);
  }
}

void ParameterArray::spell(const Column& values, size_t row, std::string& out) const {
  if (values.type().id == TypeId::list) return spell_array(values, row, out);
  append_text(out, values, row);
  if (values.type().id == TypeId::timestamp)
    out.replace(out.size() - 1, 1, family_ == Family::mysql ? "" : "+00:00");
}

/// Only PostgreSQL's dialect asks for lists.
void ParameterArray::spell_array(const Column& lists, size_t row, std::string& out) const {
  const Column& elements = lists.children()[0];
  std::vector<std::string> items;
  for (size_t i = lists.offsets()[row]; i < lists.offsets()[row + 1]; ++i) {
    std::string text;
    if (elements.type().id == TypeId::binary) {
      text = "\\x" + to_hex(elements.bytes(i));
    } else if (!elements.is_null(i)) {
      spell(elements, i, text);
    }
    items.push_back(elements.is_null(i) ? "NULL" : postgres::quote_element(text));
  }
  out += '{' + join(items, ",") + '}';
}

void ParameterArray::take(const Column& values) {
  values_ = &values;
  if (width_of(wire_) > 0 || type_.is_bytes()) return;
  spelled_.clear();
  std::string text;
  for (size_t row = 0; row < values.size(); ++row) {
    text.clear();
    if (!values.is_null(row)) spell(values, row, text);
    spelled_.append_bytes(text);
    if (values.is_null(row)) spelled_.set_null(row);
  }
  values_ = &spelled_;
}

size_t ParameterArray::slot_bytes(size_t first, size_t rows) const {
  if (width_of(wire_) > 0) return width_of(wire_);
  size_t longest = 1;
  for (size_t row = first; row < first + rows; ++row) longest = std::max(longest, values_->bytes(row).size());
  return wire_ == Wire::wide ? 2 * longest : longest;
}

/// Returns the value's length.
int64_t ParameterArray::write(size_t row, char* slot) const {
  switch (wire_) {
    case Wire::bit: return store(slot, values_->value<uint8_t>(row));
    case Wire::int32: return store(slot, static_cast<int32_t>(values_->integer(row)));
    case Wire::int64: return store(slot, values_->value<int64_t>(row));
    case Wire::float32: return store(slot, values_->value<float>(row));
    case Wire::float64: return store(slot, values_->value<double>(row));
    case Wire::date:
      return store(slot, time_struct(values_->value<int32_t>(row) * micros_per_day), sizeof(SQL_DATE_STRUCT));
    case Wire::timestamp: return store(slot, time_struct(values_->value<int64_t>(row)));
    default: break;
  }
  const std::string_view bytes = values_->bytes(row);
  const size_t size = wire_ == Wire::wide ? write_widened(slot, bytes) : bytes.copy(slot, bytes.size());
  std::memset(slot + size, 0, terminator_of(wire_));
  return static_cast<int64_t>(size);
}

void ParameterArray::bind(Statement& statement, size_t index, size_t first, size_t rows) {
  Cells& cells = cells_.emplace(wire_, slot_bytes(first, rows), rows);
  for (size_t row = 0; row < rows; ++row)
    cells.lengths[row] =
        values_->is_null(first + row) ? Cells::null_length : write(first + row, cells.slot(row));

  int sql_type = sql_type_;
  if (cells.room > short_bytes_max) {
    sql_type = wire_ == Wire::bytes  ? SQL_LONGVARBINARY
               : wire_ == Wire::wide ? SQL_WLONGVARCHAR
                                     : SQL_LONGVARCHAR;
  }
  const uint64_t size = size_ > 0 ? size_ : wire_ == Wire::wide ? cells.room / 2 : cells.room;
  statement.check(SQLBindParameter(statement.handle(), static_cast<SQLUSMALLINT>(index + 1), SQL_PARAM_INPUT,
                                   c_type_of(wire_), static_cast<SQLSMALLINT>(sql_type), size,
                                   static_cast<SQLSMALLINT>(digits_), cells.slot(0),
                                   static_cast<SQLLEN>(cells.stride), cells.lengths.data()));
}

}  // namespace inlet::odbc
