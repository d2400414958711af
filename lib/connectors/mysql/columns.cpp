#include "connectors/mysql/columns.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"
#include "connectors/mysql/spelling.h"
#include "connectors/mysql/types.h"

namespace inlet::mysql {
namespace {

using sql::TableColumn;
using Check = std::function<std::string(std::string_view value)>;

void add_check(TableColumn& column, Check check) {
  column.limits.check = [before = std::move(column.limits.check), check = std::move(check)](
                            const Column& values, size_t row) {
    std::string fault = before ? before(values, row) : "";
    return fault.empty() ? check(values.bytes(row)) : fault;
  };
}

void set_range(TableColumn& column, Int128 lowest, Int128 highest) {
  column.limits.lowest = lowest;
  column.limits.highest = highest;
}

bool describe_integer(const Spelling& spelling, TableColumn& column) {
  if (spelling.name == "bit") {
    const int64_t bits = std::clamp<int64_t>(spelling.number(0), 1, 64);
    column.field.type = bit_type(bits);
    if (bits > 1) set_range(column, 0, (Int128{1} << bits) - 1);
    return true;
  }
  const int rank = spelling.rank({"tiny", "small", "medium", "", "big"}, "int");
  if (rank < 0) return false;
  const int bytes = rank == 4 ? 8 : rank + 1;
  const Int128 half = Int128{1} << (8 * bytes - 1);
  column.field.type = integer_type(bytes, spelling.is_unsigned());
  if (spelling.is_unsigned()) set_range(column, 0, 2 * half - 1);
  if (!spelling.is_unsigned() && bytes == 3) set_range(column, -half, half - 1);
  if (column.type == "tinyint(1)") column.field.type = TypeId::boolean;
  // MariaDB shows a display width, which MySQL has dropped for all but these.
  if (column.type != "tinyint(1)" && !spelling.rest.ends_with("zerofill")) {
    column.type = fmt::format("{}{}", spelling.name, spelling.rest);
  }
  return true;
}

/// FLOAT(M,D) rounds to D places.
template <class T>
std::string check_places(T value, int64_t places) {
  const std::string text = fmt::format("{:.{}f}", value, places);
  const auto rounded = static_cast<T>(std::strtod(text.c_str(), nullptr));
  return rounded == value ? "" : fmt::format("has more than {} after the point", count_of(places, "digit"));
}

bool describe_fraction(const Spelling& spelling, TableColumn& column) {
  if (spelling.name == "decimal") {
    column.field.type = decimal_type(spelling.number(0), spelling.number(1));
    if (spelling.is_unsigned() && column.field.type.id == TypeId::decimal) column.limits.lowest = 0;
    return true;
  }
  const bool is_single = spelling.name == "float";
  if (!is_single && spelling.name != "double") return false;
  column.field.type = is_single ? TypeId::float32 : TypeId::float64;
  column.limits.refuses_nan = column.limits.refuses_infinity = true;
  if (spelling.arguments.empty()) return true;
  column.limits.check = [is_single, places = spelling.number(1)](const Column& values, size_t row) {
    return is_single ? check_places(values.value<float>(row), places)
                     : check_places(values.value<double>(row), places);
  };
  return true;
}

/// The server takes many spellings of a TIME, some as other times, and drops digits that it has no room for.
std::string check_time(std::string_view text, size_t digits) {
  text.remove_prefix(text.starts_with('-') ? 1 : 0);
  const size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  std::string shape(text.substr(0, point));
  std::ranges::replace_if(shape, is_digit, '0');
  const bool is_clock = shape == "00:00:00" || (shape == "000:00:00" && text.substr(0, 3) <= "838");
  if (!is_clock || text[point - 5] > '5' || text[point - 2] > '5' ||
      !std::ranges::all_of(fraction, is_digit)) {
    return "is not a time such as 10:30:00";
  }
  return fraction.find_first_not_of('0', digits) == std::string_view::npos
             ? ""
             : "has too many digits after the point";
}

bool describe_time(const Spelling& spelling, TableColumn& column) {
  const int64_t digits = std::clamp<int64_t>(spelling.number(0), 0, 6);
  if (spelling.name == "date") {
    column.field.type = TypeId::date;
  } else if (spelling.name == "datetime" || spelling.name == "timestamp") {
    column.field.type = spelling.name == "datetime" ? TypeId::timestamp_ntz : TypeId::timestamp;
    column.limits.step = static_cast<int64_t>(powers_of_ten[6 - digits]);
    if (spelling.name == "timestamp")
      set_range(column, micros_per_second, (Int128{1} << 31) * micros_per_second - 1);
  } else if (spelling.name == "time") {
    add_check(column, [digits](std::string_view text) { return check_time(text, digits); });
  } else if (spelling.name == "year") {
    column.field.type = TypeId::int16;
    column.type = "year";
    column.limits.check = [](const Column& values, size_t row) {
      const int16_t year = values.value<int16_t>(row);
      return std::string(year == 0 || (year >= 1901 && year <= 2155) ? ""
                                                                     : "is not a year from 1901 to 2155");
    };
  } else {
    return false;
  }
  return true;
}

/// The server would match a label loosely, take a number for its place, and sort a set.
std::string check_labels(const std::vector<std::string>& labels, bool is_set, std::string_view value) {
  if (!is_set) return std::ranges::count(labels, value) > 0 ? "" : "is not one of the column's labels";
  auto next = labels.begin();
  for (const std::string_view member : value.empty() ? std::vector<std::string_view>() : split(value, ',')) {
    next = std::find(next, labels.end(), member);
    if (next++ == labels.end()) return "is not a list of the column's labels in their order";
  }
  return "";
}

/// Of TINY, plain, MEDIUM and LONG.
uint64_t large_object_bytes(int rank) { return rank < 3 ? (uint64_t{1} << 8 * (rank + 1)) - 1 : 0; }

void describe_text(const Spelling& spelling, TableColumn& column) {
  const std::string_view charset = spelling.charset();
  if (charset == "ascii" || charset == "utf8" || charset == "utf8mb3" || charset == "ucs2") {
    const unsigned limit = charset == "ascii" ? 0x80 : 0xF0;
    add_check(column,
              [limit, fault = fmt::format("has a character that {} lacks", charset)](std::string_view value) {
                return std::ranges::any_of(value, [&](unsigned char c) { return c >= limit; }) ? fault : "";
              });
  }
  if (spelling.name == "char" || spelling.name == "varchar") column.field.length = spelling.number(0);
  if (spelling.name == "char") {
    add_check(column, [](std::string_view value) {
      return value.ends_with(' ') ? "ends in a space, which CHAR drops" : "";
    });
  }
  if (spelling.name == "enum" || spelling.name == "set") {
    add_check(column, [labels = labels_of(spelling.arguments), is_set = spelling.name == "set"](
                          std::string_view value) { return check_labels(labels, is_set, value); });
  }
  const int rank = spelling.rank({"tiny", "", "medium", "long"}, "text");
  if (rank >= 0 && charset.starts_with("utf8")) column.limits.bytes_max = large_object_bytes(rank);
}

bool describe_bytes(const Spelling& spelling, TableColumn& column) {
  const int blob = spelling.rank({"tiny", "", "medium", "long"}, "blob");
  const bool is_binary = spelling.name == "binary" || spelling.name == "varbinary";
  const int other =
      spelling.rank({"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring",
                     "multipolygon", "geometrycollection", "geomcollection", "vector"},
                    "");
  if (blob < 0 && !is_binary && other < 0) return false;
  column.field.type = TypeId::binary;
  column.field.length = is_binary ? spelling.number(0) : blob < 0 ? 0 : large_object_bytes(blob);
  if (spelling.name == "binary") {
    add_check(column, [length = column.field.length](std::string_view value) {
      return value.size() < length
                 ? fmt::format("is shorter than {}, and would be padded", count_of(length, "byte"))
                 : "";
    });
  }
  return true;
}

}  // namespace

TableColumn column_of_type(std::string name, std::string_view type) {
  TableColumn column = {{std::move(name), TypeId::string}, std::string(type)};
  const Spelling spelling(type);
  if (!describe_integer(spelling, column) && !describe_fraction(spelling, column) &&
      !describe_time(spelling, column) && !describe_bytes(spelling, column)) {
    describe_text(spelling, column);
  }
  return column;
}

bool compares_loosely(const TableColumn& column) {
  if (!column.field.type.is_bytes()) return false;
  // The server sorts by a value's first 1,024 bytes.
  const Spelling spelling(column.type);
  const bool is_exact = spelling.name == "varbinary" || spelling.name == "binary" ||
                        spelling.collation.ends_with("_nopad_bin") ||
                        spelling.collation.ends_with("_0900_bin");
  return !is_exact || column.field.length == 0 || column.field.length > 255;
}

}  // namespace inlet::mysql
