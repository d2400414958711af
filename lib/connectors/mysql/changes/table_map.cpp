#include "connectors/mysql/changes/table_map.h"

#include "connectors/mysql/changes/cells.h"
#include "connectors/mysql/changes/events.h"

namespace inlet::mysql::binlog {
namespace {

LoggedColumn time_column(Form form, uint8_t whole_bytes, uint8_t digits) {
  if (digits > 6) throw_damaged("a time has too many digits");
  return {.form = form, .size = static_cast<uint8_t>(whole_bytes + (digits + 1) / 2), .scale = digits};
}

LoggedColumn long_column(Form form, uint8_t length_bytes, bool is_compressed = false) {
  if (length_bytes < 1 || length_bytes > 4) throw_damaged("a column's length is too long");
  return {.form = form, .length_bytes = length_bytes, .is_compressed = is_compressed};
}

/// CHAR, ENUM and SET share a type number. The first byte has the real one, and two inverted bits of the
/// size.
LoggedColumn char_column(Bytes& details) {
  const uint8_t first = details.byte();
  const auto size = static_cast<uint16_t>(details.byte() | ((first & 0x30) ^ 0x30) << 4);
  const int type = first | 0x30;
  if (type != 247 && type != 248) {
    return {.length_bytes = static_cast<uint8_t>(size > 255 ? 2 : 1), .padded_size = size};
  }
  if (size < 1 || size > 8) throw_damaged("an ENUM or SET is too long");
  return {.form = type == 247 ? Form::enumeration : Form::set, .size = static_cast<uint8_t>(size)};
}

LoggedColumn bits_column(Bytes& details) {
  const int odd_bits = details.byte();
  const int bits = odd_bits + 8 * details.byte();
  if (bits < 1 || bits > 64) throw_damaged("a BIT is too long");
  return {.form = Form::bits,
          .size = static_cast<uint8_t>((bits + 7) / 8),
          .precision = static_cast<uint8_t>(bits)};
}

LoggedColumn logged_column(uint8_t type, Bytes& details) {
  switch (type) {
    case 1: return {.form = Form::integer, .size = 1};
    case 2: return {.form = Form::integer, .size = 2};
    case 9: return {.form = Form::integer, .size = 3};
    case 3: return {.form = Form::integer, .size = 4};
    case 8: return {.form = Form::integer, .size = 8};
    case 4: details.byte(); return {.form = Form::float32, .size = 4};
    case 5: details.byte(); return {.form = Form::float64, .size = 8};
    case 10:
    case 14: return {.form = Form::date, .size = 3};
    case 13: return {.form = Form::year, .size = 1};
    case 16: return bits_column(details);
    case 17: return time_column(Form::timestamp, 4, details.byte());
    case 18: return time_column(Form::datetime, 5, details.byte());
    case 19: return time_column(Form::time, 3, details.byte());
    case 15:
    case 141: return long_column(Form::string, details.little(2) > 255 ? 2 : 1, type == 141);
    case 140:
    case 242:  // VECTOR
    case 252: return long_column(Form::string, details.byte(), type == 140);
    case 245: return long_column(Form::json, details.byte());
    case 255: return long_column(Form::geometry, details.byte());
    case 254: return char_column(details);
    case 246: {
      const uint8_t precision = details.byte();
      const uint8_t scale = details.byte();
      return {.form = Form::decimal,
              .size = decimal_size(precision, scale),
              .precision = precision,
              .scale = scale};
    }
    default:
      throw gap_error(
          fmt::format("the binary log has a column of type number {}, which inlet cannot read", type),
          "if it is a time in the format before MySQL 5.6, run ALTER TABLE ... FORCE");
  }
}

/// Each optional field lists only the columns that it concerns.
struct ColumnGroups {
  ColumnGroups(std::vector<LoggedColumn>& columns, bool is_mariadb) {
    for (LoggedColumn& column : columns) {
      const Form form = column.form;
      if (form <= Form::decimal && form != Form::bits) numbers.push_back(&column);
      if (form == Form::string || (form == Form::geometry && is_mariadb)) strings.push_back(&column);
      if (form == Form::enumeration) enums.push_back(&column);
      if (form == Form::set) sets.push_back(&column);
      if (form == Form::enumeration || form == Form::set) labelled.push_back(&column);
    }
  }

  std::vector<LoggedColumn*> numbers, strings, enums, sets, labelled;
};

size_t take_index(Bytes& in, size_t count) {
  const uint64_t index = in.packed();
  if (index >= count) throw_damaged("a table's description names a column that it lacks");
  return index;
}

void take_signs(Bytes in, const std::vector<LoggedColumn*>& columns) {
  const std::string_view bits = in.bitmap(columns.size());
  // The first is the highest bit.
  for (size_t i = 0; i < columns.size(); ++i) columns[i]->is_unsigned = has_bit(bits, i ^ 7);
}

void take_usual_collation(Bytes in, const std::vector<LoggedColumn*>& columns) {
  const uint32_t usual = in.packed();
  for (LoggedColumn* column : columns) column->collation = usual;
  while (!in.empty()) {
    LoggedColumn* exception = columns[take_index(in, columns.size())];
    exception->collation = in.packed();
  }
}

void take_collations(Bytes in, const std::vector<LoggedColumn*>& columns) {
  for (LoggedColumn* column : columns) column->collation = in.packed();
  if (!in.empty()) throw_damaged("a table has more character sets than columns");
}

void take_labels(Bytes in, const std::vector<LoggedColumn*>& columns) {
  for (LoggedColumn* column : columns) {
    for (uint64_t count = in.packed(); count > 0; --count) column->labels.emplace_back(in.counted());
  }
}

void take_key(Bytes in, bool has_prefixes, TableMap& map) {
  while (!in.empty()) {
    map.key.push_back(take_index(in, map.columns.size()));
    if (has_prefixes) in.packed();
  }
}

void take_optional_fields(Bytes in, bool is_mariadb, TableMap& map) {
  const ColumnGroups groups(map.columns, is_mariadb);
  while (!in.empty()) {
    const uint8_t kind = in.byte();
    Bytes field(in.counted());
    switch (kind) {
      case 1: take_signs(field, groups.numbers); break;
      case 2: take_usual_collation(field, groups.strings); break;
      case 3: take_collations(field, groups.strings); break;
      case 4:
        for (LoggedColumn& column : map.columns) column.name = field.counted();
        break;
      case 5: take_labels(field, groups.sets); break;
      case 6: take_labels(field, groups.enums); break;
      case 8:
      case 9: take_key(field, kind == 9, map); break;
      case 10: take_usual_collation(field, groups.labelled); break;
      case 11: take_collations(field, groups.labelled); break;
      default: break;
    }
  }
}

}  // namespace

MappedName parse_mapped_name(std::string_view body) {
  Bytes in(body);
  in.take(8);
  const std::string_view database = in.counted();
  in.take(1);
  const std::string_view table = in.counted();
  in.take(1);
  return {database, table, in.rest()};
}

TableMap parse_table_map(std::string_view description, bool is_mariadb) {
  constexpr size_t columns_max = 8192;
  Bytes in(description);
  const std::string_view types = in.counted();
  if (types.empty() || types.size() > columns_max) throw_damaged("a table has no columns, or too many");
  Bytes details(in.counted());
  TableMap map;
  for (const char type : types) map.columns.push_back(logged_column(type, details));
  in.bitmap(types.size());
  take_optional_fields(in, is_mariadb, map);
  if (map.columns[0].name.empty()) {
    throw gap_error("a change was logged without its columns' names, since binlog_row_metadata was not FULL",
                    "run SET GLOBAL binlog_row_metadata = FULL");
  }
  return map;
}

}  // namespace inlet::mysql::binlog
