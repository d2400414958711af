#include "connectors/sqlserver/columns.h"

#include <iconv.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/text.h"
#include "base/time.h"
#include "columns/parse.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

using ValueCheck = std::function<std::string(const Column&, size_t)>;

/// A clustered index takes keys of 900 bytes.
constexpr uint32_t key_bytes_max = 900;
constexpr int utf8_code_page = 65'001;

bool is_ascii_text(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return (c & 0x80) != 0; });
}

size_t count_utf16_units(std::string_view text) {
  size_t units = 0;
  for (const char c : text) units += continues_character(c) ? 0 : (c & 0xF0) == 0xF0 ? 2 : 1;
  return units;
}

/// None if the code page lacks a character, for which the server would store a '?' or a look-alike.
std::optional<size_t> encoded_size(std::string_view text, int code_page) {
  if (code_page == utf8_code_page || is_ascii_text(text)) return text.size();
  const auto release = [](void* converter) { iconv_close(converter); };
  thread_local std::unique_ptr<void, decltype(release)> converter;
  thread_local int converted_page = 0;
  if (std::exchange(converted_page, code_page) != code_page) {
    void* opened = iconv_open(fmt::format("CP{}", code_page).c_str(), "UTF-8");
    converter.reset(reinterpret_cast<intptr_t>(opened) == -1 ? nullptr : opened);
  }
  std::string input(text);
  std::string output(text.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  size_t from_left = input.size();
  size_t to_left = output.size();
  if (!converter || iconv(converter.get(), &from, &from_left, &to, &to_left) != 0) return std::nullopt;
  return output.size() - to_left;
}

bool is_guid(std::string_view text) {
  std::string shape = to_lower(text);
  std::ranges::replace_if(shape, [](char c) { return is_digit(c) || (c >= 'a' && c <= 'f'); }, '0');
  return shape == "00000000-0000-0000-0000-000000000000";
}

ValueCheck check_of_bytes(const ColumnType& type, int code_page) {
  const size_t length = type.name == "sql_variant" ? 4000 : type.length == 0 ? SIZE_MAX : type.length;
  const auto of_bytes = [](auto fault_of) {
    return
        [fault_of](const Column& column, size_t row) -> std::string { return fault_of(column.bytes(row)); };
  };
  if (type.is_narrow()) {
    return of_bytes([=](std::string_view text) {
      const std::optional<size_t> size = encoded_size(text, code_page);
      return !size            ? "has a character that the column's code page lacks"
             : *size > length ? "is too long"
                              : "";
    });
  }
  if (type.name == "uniqueidentifier")
    return of_bytes([](std::string_view text) { return is_guid(text) ? "" : "is not a uniqueidentifier"; });
  if (type.name == "binary")
    return of_bytes([=](std::string_view bytes) { return bytes.size() < length ? "is too short" : ""; });
  if (type.name == "time") {
    return of_bytes([step = static_cast<int64_t>(powers_of_ten[7 - type.scale])](std::string_view text) {
      const std::optional<int64_t> ticks = parse_clock(text);
      return !ticks ? "is not a time such as 10:00:00" : *ticks % step != 0 ? "has too many digits" : "";
    });
  }
  if (type.wire() != Wire::text || length == SIZE_MAX) return {};
  return of_bytes([=](std::string_view text) {
    return text.size() > length && count_utf16_units(text) > length ? "is too long" : "";
  });
}

sql::ColumnLimits limits_of_times(const ColumnType& type) {
  if (type.name == "date") return {.lowest = date_min, .highest = date_max};
  if (type.name == "smalldatetime")
    return {.lowest = -25'567 * micros_per_day,
            .highest = 39'969 * micros_per_day - 1,
            .step = 60 * micros_per_second};
  if (type.name != "datetime")
    return {.lowest = timestamp_min,
            .highest = timestamp_max,
            .step = static_cast<int64_t>(powers_of_ten[std::max(6 - type.scale, 0)])};
  const auto check = [](const Column& column, size_t row) -> std::string {
    const int64_t last_digit = (column.value<int64_t>(row) - timestamp_min) / 1000 % 10;
    return last_digit == 0 || last_digit == 3 || last_digit == 7 ? "" : "is not a whole 1/300 of a second";
  };
  return {.lowest = -79'257 * micros_per_day, .highest = timestamp_max, .step = 1000, .check = check};
}

sql::ColumnLimits limits_of(const ColumnType& type, int code_page) {
  if (type.type().is_bytes()) return {.check = check_of_bytes(type, code_page)};
  if (type.wire() == Wire::moment) return limits_of_times(type);
  if (type.name == "tinyint") return {.lowest = 0, .highest = 255};
  if (type.name == "money") return {.lowest = INT64_MIN, .highest = INT64_MAX};
  if (type.name == "smallmoney") return {.lowest = INT32_MIN, .highest = INT32_MAX};
  if (type.wire() != Wire::real) return {};
  const auto check = [](const Column& column, size_t row) -> std::string {
    const int kind = column.type().id == TypeId::float32 ? std::fpclassify(column.value<float>(row))
                                                         : std::fpclassify(column.value<double>(row));
    return kind == FP_SUBNORMAL ? "is too near to zero" : "";
  };
  return {.refuses_nan = true, .refuses_infinity = true, .check = check};
}

/// The source's own type, if that is SQL Server's and can be loaded from what inlet reads of it.
std::optional<ColumnType> source_type(const Field& field) {
  if (!field.declared.starts_with(declared_prefix)) return std::nullopt;
  const ColumnType type = ColumnType::parse(std::string_view(field.declared).substr(declared_prefix.size()));
  if (type.type() != field.type || type.length != field.length) return std::nullopt;
  if (type.name == "rowversion") return ColumnType{"binary", 8};
  // The old large types cannot be compared.
  if (type.name == "text") return ColumnType{.name = "varchar", .collation = type.collation};
  const bool is_kept =
      type.is_sortable() || type.name.find("var") < 2 || type.name == "xml" || type.name.starts_with("geo");
  return is_kept ? std::optional(type) : std::nullopt;
}

}  // namespace

ColumnType plain_type(const Type& type) {
  switch (type.id) {
    case TypeId::boolean: return {"bit"};
    // tinyint has no sign.
    case TypeId::int8:
    case TypeId::int16: return {"smallint"};
    case TypeId::int32: return {"int"};
    case TypeId::int64: return {"bigint"};
    case TypeId::float32: return {"real"};
    case TypeId::float64: return {"float"};
    case TypeId::decimal: return {.name = "decimal", .precision = type.precision, .scale = type.scale};
    case TypeId::date: return {"date"};
    case TypeId::timestamp: return {.name = "datetimeoffset", .scale = 7};
    case TypeId::timestamp_ntz: return {.name = "datetime2", .scale = 7};
    case TypeId::binary: return {"varbinary"};
    default: return {"nvarchar"};
  }
}

ColumnType type_to_create(const Field& field, bool is_key) {
  if (const std::optional<ColumnType> own = source_type(field); own && (!is_key || own->is_sortable()))
    return *own;
  ColumnType type = plain_type(field.type);
  if (!type.type().is_bytes()) return type;
  const uint32_t unit_bytes = type.is_text() ? 2 : 1;
  type.length = field.length <= 8000 / unit_bytes ? field.length : 0;
  if (is_key && type.length == 0) type.length = key_bytes_max / unit_bytes;
  if (is_key && type.is_text()) type.collation = "Latin1_General_BIN2";
  return type;
}

sql::TableColumn table_column(std::string name, const ColumnType& type, int code_page) {
  return {Field{.name = std::move(name), .type = type.type(), .length = type.length}, type.declared(),
          limits_of(type, code_page)};
}

}  // namespace inlet::sqlserver
