#include "connectors/odbc/dialect.h"

#include <sqlext.h>

#include <algorithm>

#include "base/text.h"
#include "columns/parse.h"

namespace inlet::odbc {
namespace {

/// Short enough for any database's index.
constexpr uint32_t key_length = 255;
constexpr int microsecond_digits = 6;

bool has(const std::string& text, std::string_view word) {
  return to_lower(text).find(word) != std::string::npos;
}

Described described(const OfferedType& type, uint64_t size, int digits) {
  return {"", type.sql_type, type.name, size, digits};
}

sql::SinkDialect::Traits traits_of(const Abilities& abilities) {
  sql::SinkDialect::Traits traits = {.transactional_ddl = abilities.transactional_ddl,
                                     .name_bytes_max = abilities.name_bytes_max,
                                     .syntax = abilities.syntax};
  const auto varchar = std::ranges::find(abilities.types, SQL_VARCHAR, &OfferedType::sql_type);
  if (varchar != abilities.types.end())
    traits.chunk_length = std::min<uint64_t>(traits.chunk_length, varchar->size);
  return traits;
}

/// A size that is absent or negative sets no limit.
uint64_t size_in(const std::string& text) { return number_in(text) > 0 ? number_in(text) : INT32_MAX; }

}  // namespace

Abilities Abilities::fetch(Connection& connection) {
  const int transactions = connection.info_short(SQL_TXN_CAPABLE);
  if (transactions == SQL_TC_NONE) {
    throw Error(ErrorKind::unsupported, "this ODBC driver has no transactions, which a destination needs",
                "load into files or a Delta table, and import those");
  }
  Abilities abilities = {.quote_mark = connection.quote_mark(),
                         .transactional_ddl = transactions == SQL_TC_ALL,
                         .has_indexes = (connection.info_mask(SQL_DDL_INDEX) & SQL_DI_CREATE_INDEX) != 0 &&
                                        connection.family() != Family::snowflake,
                         .name_bytes_max = connection.info_short(SQL_MAX_COLUMN_NAME_LEN),
                         .lacks_empty_text = connection.family() == Family::oracle};
  if (const Family family = connection.family();
      family == Family::postgres || family == Family::mysql || family == Family::sqlite)
    abilities.syntax = connection.driver().traits.syntax;
  for (const TextRow& row : Statement(connection).list_types().fetch_all()) {
    abilities.types.push_back({.name = row.at(0),
                               .sql_type = static_cast<int>(number_in(row.at(1))),
                               .size = size_in(row.at(2)),
                               .parameters = row.at(5).empty() ? 0 : split(row[5], ',').size(),
                               .scale_max = static_cast<int>(number_in(row.at(14))),
                               .is_unsigned = row[9] == "1" && has(row[0], "int")});
  }
  return abilities;
}

StandardDialect::StandardDialect(Abilities abilities)
    : SinkDialect(traits_of(abilities)), abilities_(std::move(abilities)) {}

std::string StandardDialect::quote(std::string_view name) const {
  return Connection::quote_with(abilities_.quote_mark, name);
}

std::vector<std::string> StandardDialect::create_table(const sql::NewTable& table) const {
  std::vector<std::string> statements = SinkDialect::create_table(table);
  if (!abilities_.has_indexes) statements.resize(1);
  return statements;
}

std::optional<Described> StandardDialect::choose(std::initializer_list<int> sql_types, uint64_t size,
                                                 int digits) const {
  for (const int sql_type : sql_types) {
    for (const OfferedType& type : abilities_.types) {
      const bool takes_size = size == 0 || (type.parameters > 0 && type.size >= size);
      if (type.sql_type == sql_type && takes_size && !type.is_unsigned) return described(type, size, digits);
    }
  }
  return std::nullopt;
}

std::optional<Described> StandardDialect::choose_longest(std::initializer_list<int> sql_types) const {
  // A table of Oracle's has room for one LONG, and for any number of LOBs.
  const auto rank = [](const OfferedType& type) { return std::pair(has(type.name, "lob"), type.size); };
  const OfferedType* best = nullptr;
  for (const OfferedType& type : abilities_.types) {
    const bool is_candidate = std::ranges::count(sql_types, type.sql_type) > 0 && !has(type.name, "file");
    if (is_candidate && (best == nullptr || rank(type) > rank(*best))) best = &type;
  }
  return best == nullptr ? std::nullopt : std::optional(described(*best, best->size, 0));
}

std::optional<Described> StandardDialect::choose_timestamp() const {
  std::optional<Described> best;
  for (const OfferedType& type : abilities_.types) {
    const int digits = std::min(type.scale_max, microsecond_digits);
    if (type.sql_type == SQL_TYPE_TIMESTAMP && (!best || digits > best->digits))
      best = described(type, 0, digits);
  }
  return best;
}

std::optional<Described> StandardDialect::choose_bytes(const Field& field, bool is_key) const {
  const uint32_t length = field.length == 0 && is_key ? key_length : field.length;
  const bool is_binary = field.type.id == TypeId::binary;
  if (length > 0) {
    if (auto type = is_binary ? choose({SQL_VARBINARY}, length) : choose({SQL_WVARCHAR, SQL_VARCHAR}, length))
      return type;
  }
  // Db2's codes for BLOB and CLOB.
  constexpr int blob = -98;
  constexpr int clob = -99;
  return is_binary ? choose_longest({blob, SQL_LONGVARBINARY, SQL_VARBINARY, SQL_BINARY})
                   : choose_longest({clob, SQL_WLONGVARCHAR, SQL_LONGVARCHAR, SQL_WVARCHAR, SQL_VARCHAR});
}

std::optional<Described> StandardDialect::choose_for(const Field& field, bool is_key) const {
  const auto or_decimal = [&](const std::optional<Described>& type, int precision) {
    return type ? type : choose({SQL_DECIMAL, SQL_NUMERIC}, precision);
  };
  switch (field.type.id) {
    case TypeId::boolean: return or_decimal(choose({SQL_BIT, SQL_SMALLINT}), 1);
    case TypeId::int8:
    case TypeId::int16: return or_decimal(choose({SQL_SMALLINT, SQL_INTEGER}), 5);
    case TypeId::int32: return or_decimal(choose({SQL_INTEGER, SQL_BIGINT}), 10);
    case TypeId::int64: return or_decimal(choose({SQL_BIGINT}), 19);
    case TypeId::float32: return choose({SQL_REAL, SQL_DOUBLE, SQL_FLOAT});
    case TypeId::float64: return choose({SQL_DOUBLE, SQL_FLOAT});
    case TypeId::decimal:
      if (auto type = choose({SQL_DECIMAL, SQL_NUMERIC}, field.type.precision, field.type.scale)) return type;
      // With a sign, a zero and a point.
      return choose({SQL_VARCHAR}, field.type.precision + 3);
    case TypeId::date:
      if (auto type = choose({SQL_TYPE_DATE})) return type;
      return choose_timestamp();
    case TypeId::timestamp:
    case TypeId::timestamp_ntz: return choose_timestamp();
    default: return choose_bytes(field, is_key);
  }
}

sql::TableColumn StandardDialect::column_for(const Field& field, bool is_key) const {
  std::optional<Described> type = choose_for(field, is_key);
  if (!type) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the ODBC driver offers no type for column {}, a {}", inlet::quote(field.name),
                            to_string(field.type)),
                "create the table yourself, or map the column to another type");
  }
  type->name = field.name;
  sql::TableColumn column = column_of(*type);
  column.field.nullable = field.nullable;
  return column;
}

std::string StandardDialect::spell(const Described& column) const {
  const std::string& name = column.type_name;
  const auto offered = std::ranges::find_if(
      abilities_.types, [&](const OfferedType& type) { return equals_ignoring_case(type.name, name); });
  const bool is_decimal = column.sql_type == SQL_DECIMAL || column.sql_type == SQL_NUMERIC;
  const bool is_plain = offered == abilities_.types.end() ? !is_decimal : offered->parameters == 0;
  const bool is_time = column.sql_type == SQL_TYPE_TIMESTAMP || column.sql_type == SQL_TYPE_TIME;
  const Type type = standard_reading(column, Wire::chars).type;
  const bool is_sized = is_decimal ? type.id == TypeId::decimal : type.is_bytes() && column.size < INT32_MAX;
  if (is_plain || !(is_time || is_sized) || (has(name, "(") && !has(name, "()"))) return name;
  const std::string numbers = is_decimal ? fmt::format("({},{})", column.size, column.digits)
                                         : fmt::format("({})", is_time ? column.digits : column.size);
  // As in Db2's VARCHAR () FOR BIT DATA.
  return has(name, "()") ? replace_all(name, "()", numbers) : name + numbers;
}

sql::TableColumn StandardDialect::column_of(const Described& column) const {
  Described lowered = column;
  lowered.type_name = to_lower(column.type_name);
  const Reading reading = standard_reading(lowered, Wire::chars);
  sql::TableColumn result{Field{column.name, reading.type}, spell(column)};
  sql::ColumnLimits& limits = result.limits;
  if (reading.type.id == TypeId::date) {
    limits = {.lowest = date_min, .highest = date_max};
  } else if (reading.type.is_timestamp()) {
    const int lacking = microsecond_digits - std::clamp(column.digits, 0, microsecond_digits);
    limits = {.lowest = timestamp_min,
              .highest = timestamp_max,
              .step = static_cast<int64_t>(powers_of_ten[lacking])};
  } else if (reading.type.is_bytes() && !reading.is_number) {
    // Many drivers end text at a NUL.
    limits.refuses_nul = true;
    const bool has_length = result.type != column.type_name || reading.type.id == TypeId::binary;
    if (has_length && column.size < INT32_MAX) result.field.length = column.size;
    if (abilities_.lacks_empty_text) {
      limits.check = [](const Column& values, size_t row) {
        return values.bytes(row).empty() ? "would be stored as NULL" : "";
      };
    }
  }
  return result;
}

sql::TableColumn StandardDialect::existing_column(const TextRow& row) const {
  sql::TableColumn column = column_of({.name = row.at(3),
                                       .sql_type = static_cast<int>(number_in(row.at(4))),
                                       .type_name = row.at(5),
                                       .size = size_in(row.at(6)),
                                       .digits = static_cast<int>(number_in(row.at(8))),
                                       .is_unsigned = has(row[5], "unsigned")});
  column.field.nullable = number_in(row.at(10)) != SQL_NO_NULLS;
  column.has_default = row.size() > 12 && !row[12].empty() && row[12] != "NULL";
  return column;
}

}  // namespace inlet::odbc
