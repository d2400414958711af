#include "columns/format.h"

#include <fmt/format.h>

#include <cmath>
#include <iterator>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

template <class T>
void append_float(std::string& out, T value) {
  if (std::isnan(value)) {
    out += "NaN";
  } else if (std::isinf(value)) {
    out += value < 0 ? "-Infinity" : "Infinity";
  } else {
    const size_t start = out.size();
    fmt::format_to(std::back_inserter(out), "{}", value);
    // Without a point, a reader of the text would take it for an integer.
    if (out.find_first_of(".e", start) == std::string::npos) out += ".0";
  }
}

void append_object(std::string& out, const Schema& fields, const std::vector<Column>& columns, size_t row) {
  out += '{';
  for (size_t i = 0; i < fields.size(); ++i) {
    if (i > 0) out += ',';
    append_json_string(out, fields[i].name);
    out += ':';
    append_json(out, columns[i], row);
  }
  out += '}';
}

void append_entries(std::string& out, const Column& column, size_t row) {
  const bool is_map = column.type().id == TypeId::map;
  out += is_map ? '{' : '[';
  for (size_t entry = column.offsets()[row]; entry < column.offsets()[row + 1]; ++entry) {
    if (entry > column.offsets()[row]) out += ',';
    if (is_map) {
      append_json_string(out, text_of(column.children()[0], entry));
      out += ':';
    }
    append_json(out, column.children().back(), entry);
  }
  out += is_map ? '}' : ']';
}

bool text_is_json(const Column& column, size_t row) {
  const Type& type = column.type();
  if (type.id == TypeId::float32) return std::isfinite(column.value<float>(row));
  if (type.id == TypeId::float64) return std::isfinite(column.value<double>(row));
  return type.id == TypeId::boolean || type.id == TypeId::decimal || type.is_integer() || type.is_nested();
}

}  // namespace

void append_decimal(std::string& out, Int128 unscaled, int scale) {
  INLET_CHECK(scale <= Type::precision_max);
  char text[Type::precision_max + 4];
  char* start = std::end(text);
  int digits = 0;
  const auto prepend = [&](auto digit) {
    if (digits++ == scale && scale > 0) *--start = '.';
    *--start = static_cast<char>('0' + digit);
  };
  UInt128 wide = unscaled < 0 ? -static_cast<UInt128>(unscaled) : static_cast<UInt128>(unscaled);
  // Dividing 128 bits is slow, and rarely needed.
  for (; wide > UINT64_MAX; wide /= 10) prepend(wide % 10);
  for (auto rest = static_cast<uint64_t>(wide); rest > 0 || digits <= scale; rest /= 10) prepend(rest % 10);
  if (unscaled < 0) *--start = '-';
  out.append(start, static_cast<size_t>(std::end(text) - start));
}

void append_text(std::string& out, const Column& column, size_t row) {
  const Type& type = column.type();
  switch (type.id) {
    case TypeId::boolean: out += column.value<uint8_t>(row) != 0 ? "true" : "false"; break;
    case TypeId::int8:
    case TypeId::int16:
    case TypeId::int32:
    case TypeId::int64: append_decimal(out, column.integer(row), 0); break;
    case TypeId::float32: append_float(out, column.value<float>(row)); break;
    case TypeId::float64: append_float(out, column.value<double>(row)); break;
    case TypeId::decimal: append_decimal(out, column.integer(row), type.scale); break;
    case TypeId::string: out += column.bytes(row); break;
    case TypeId::binary: out += to_base64(column.bytes(row)); break;
    case TypeId::date: append_date(out, column.value<int32_t>(row)); break;
    case TypeId::timestamp:
    case TypeId::timestamp_ntz:
      append_timestamp(out, column.value<int64_t>(row));
      if (type.id == TypeId::timestamp) out += 'Z';
      break;
    case TypeId::list:
    case TypeId::map: append_entries(out, column, row); break;
    case TypeId::structure: append_object(out, type.children, column.children(), row); break;
  }
}

std::string text_of(const Column& column, size_t row) {
  std::string text;
  append_text(text, column, row);
  return text;
}

void append_json(std::string& out, const Column& column, size_t row) {
  if (column.is_null(row)) {
    out += "null";
  } else if (column.type().id == TypeId::string) {
    append_json_string(out, column.bytes(row));
  } else if (text_is_json(column, row)) {
    append_text(out, column, row);
  } else {
    out += '"';
    append_text(out, column, row);
    out += '"';
  }
}

void append_json(std::string& out, const Schema& schema, const Batch& batch, size_t row) {
  append_object(out, schema, batch.columns, row);
}

}  // namespace inlet
