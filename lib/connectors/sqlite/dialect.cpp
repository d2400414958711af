#include "connectors/sqlite/dialect.h"

#include <algorithm>
#include <charconv>

#include "base/ids.h"
#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "connectors/sql/layout.h"
#include "connectors/sql/naming.h"
#include "connectors/sqlite/values.h"

namespace inlet::sqlite {
namespace {

using sql::TableColumn;

constexpr std::string_view mark = "/* inlet ";
/// A decimal that a real cannot hold is text. "TEXT" in the name gives the column that affinity.
constexpr std::string_view wide_decimal = "DECIMAL_TEXT";
constexpr int real_digits = 15;

bool contains(std::string_view text, std::string_view word) {
  return text.find(word) != std::string_view::npos;
}

std::string_view without_collation(std::string_view type) { return type.substr(0, type.find(" COLLATE ")); }

std::string real_fault(const Column& decimals, size_t row) {
  const std::string text = text_of(decimals, row);
  int64_t integer = 0;
  double real = 0;
  return parse_integer(text, integer) || parse_float(text, real) ? "" : "has more digits than a real holds";
}

/// A column of numeric affinity turns text that looks like a number into one: '007' into 7.
std::string affinity_fault(const Column& texts, size_t row) {
  const std::string_view text = texts.bytes(row);
  std::string_view number = trim(text);
  if (number.starts_with('+')) number.remove_prefix(1);
  double real = 0;
  int64_t integer = 0;
  const char* end = number.data() + number.size();
  const bool is_number =
      !number.empty() && !is_letter(number.back()) && std::from_chars(number.data(), end, real).ptr == end;
  const bool reads_back = is_number && parse_integer(text, integer) && std::to_string(integer) == text;
  return is_number && !reads_back ? "would be stored as a number" : "";
}

std::string type_name(const Type& type) {
  if (type.is_integer()) return "INTEGER";
  if (type.is_float()) return "REAL";
  switch (type.id) {
    case TypeId::boolean: return "BOOLEAN";
    case TypeId::decimal:
      return fmt::format("{}({},{})", type.precision > real_digits ? wide_decimal : "DECIMAL", type.precision,
                         type.scale);
    case TypeId::binary: return "BLOB";
    case TypeId::date: return "DATE";
    case TypeId::timestamp: return "TIMESTAMPTZ";
    case TypeId::timestamp_ntz: return "DATETIME";
    default: return "TEXT";
  }
}

/// Whether a declared type can go into a statement as it is: words, and then numbers in parentheses.
bool is_plain(std::string_view declared) {
  const size_t open = std::min(declared.find('('), declared.size());
  const std::string_view size = declared.substr(open);
  return std::ranges::all_of(declared.substr(0, open),
                             [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == ' '; }) &&
         (size.empty() ||
          (size.ends_with(')') && size.find_first_not_of("0123456789, ", 1) == size.size() - 1));
}

void limit_values(TableColumn& column) {
  const Type& type = column.field.type;
  // A NaN would be stored as NULL.
  column.limits = {.refuses_nan = true};
  if (type.id == TypeId::date) column.limits = {.lowest = date_min, .highest = date_max};
  if (type.is_timestamp()) column.limits = {.lowest = timestamp_min, .highest = timestamp_max};
  if (has_text_affinity(column) || without_collation(column.type).empty()) return;
  if (type.id == TypeId::decimal && type.precision > real_digits) column.limits.check = real_fault;
  if (type.id == TypeId::string) column.limits.check = affinity_fault;
}

/// SQLite gives a table no lasting number, so one that we create has a comment with an id.
std::string incarnation_of(std::string_view definition) {
  constexpr size_t uuid_length = 36;
  const size_t at = definition.find(mark);
  return at == std::string_view::npos ? "unmarked"
                                      : std::string(definition.substr(at + mark.size(), uuid_length));
}

}  // namespace

bool has_text_affinity(const TableColumn& column) {
  return parse_declaration(without_collation(column.type)).kind == Declared::text;
}

TableColumn column_of(const std::string& name, const std::string& declared) {
  const std::string upper = to_upper(declared);
  const Declaration declaration = parse_declaration(declared);
  TableColumn column{{name, declaration.candidates[0]}, declared};
  if (upper.starts_with(wide_decimal))
    column.field.type = parse_declaration("DECIMAL" + upper.substr(wide_decimal.size())).candidates[0];
  if (declaration.kind == Declared::time && (contains(upper, "TZ") || contains(upper, "WITH TIME ZONE")))
    column.field.type = TypeId::timestamp;
  const bool is_bare_numeric =
      column.field.type.is_float() && (contains(upper, "NUM") || contains(upper, "DEC"));
  column.is_untyped = declaration.kind == Declared::nothing || is_bare_numeric;
  limit_values(column);
  return column;
}

std::optional<sql::TableDescription> describe_table(sql::SinkSession& session, const TableName& name) {
  const std::vector<sql::Row> found = session.query(
      "SELECT name, sql, type = 'table' AND rootpage > 0 FROM sqlite_master"
      " WHERE type IN ('table', 'view') AND name = ? COLLATE NOCASE",
      {name.table});
  if (found.empty()) return std::nullopt;
  if (found[0][2] != "1") throw sql::not_a_table(name);
  sql::TableDescription table{TableName{"", found[0][0]}, {}, incarnation_of(found[0][1])};
  // The only column of a primary key, if it is an INTEGER, numbers the rows itself.
  const std::vector<sql::Row> rows = session.query(
      "SELECT name, type, \"notnull\", hidden > 0, dflt_value NOT NULL"
      " OR (pk = 1 AND upper(type) = 'INTEGER' AND max(pk) OVER () = 1 AND NOT \"notnull\")"
      " FROM pragma_table_xinfo(?) ORDER BY cid",
      {table.name.table});
  for (const sql::Row& row : rows) {
    // ANY means no affinity only in a strict table, which a staging table is not.
    TableColumn& column =
        table.columns.emplace_back(column_of(row[0], equals_ignoring_case(row[1], "ANY") ? "" : row[1]));
    column.field.nullable = row[2] == "0";
    column.is_generated = row[3] == "1";
    column.has_default = row[4] == "1";
  }
  return table;
}

SqliteDialect::SqliteDialect(sql::SinkSession& session)
    : SinkDialect({.transactional_ddl = true,
                   .has_one_writer = true,
                   .chunk_length = 1 << 16,
                   .syntax = sql::sqlite_syntax}),
      session_(session) {}

TableColumn SqliteDialect::column_for(const Field& field, bool /*is_key*/) const {
  TableColumn column = column_of(field.name, type_name(field.type));
  if (field.declared.starts_with(declared_prefix)) {
    const std::string declared = field.declared.substr(declared_prefix.size());
    TableColumn same = column_of(field.name, declared);
    const bool fits = same.is_untyped ? !field.type.is_bytes() : same.field.type == field.type;
    if (fits && is_plain(declared)) column = std::move(same);
  }
  column.field.nullable = field.nullable;
  return column;
}

TableColumn SqliteDialect::adapt(TableColumn column, const Field& offered) const {
  if (!column.is_untyped) return column;
  const bool wants_numbers = column.field.type.is_float();
  if (!wants_numbers || offered.type.id != TypeId::string)
    column.field.type = column_of("", type_name(offered.type)).field.type;
  limit_values(column);
  if (column.field.type.id == TypeId::decimal) column.limits.check = real_fault;
  return column;
}

std::optional<TableName> SqliteDialect::temporary_name(const std::string& table) const {
  return {{"", table}};
}

std::vector<std::string> SqliteDialect::create_table(const sql::NewTable& table) const {
  std::vector<std::string> statements = SinkDialect::create_table(table);
  statements[0].insert(statements[0].size() - 1, fmt::format(" {}{} */", mark, random_uuid()));
  return statements;
}

std::vector<std::string> SqliteDialect::reshape_table(const sql::TableDescription& table,
                                                      const std::vector<TableColumn>& columns) const {
  // ALTER TABLE cannot change a type, so the table is made again, with what still fits of its indexes.
  const auto read_names = [&](const char* query, const std::string& of) {
    std::vector<std::string> names;
    for (const sql::Row& row : session_.query(query, {of})) {
      if (sql::find_column(columns, row[0]) == nullptr) return std::vector<std::string>();
      names.push_back(row[0]);
    }
    return names;
  };
  const std::string& name = table.name.table;
  const std::vector<sql::Row> triggers = session_.query(
      "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE", {name});
  sql::require_replaceable(table.name, columns);
  if (!triggers.empty()) throw sql::would_lose(table.name, "its triggers");
  std::vector<std::string> statements =
      create_table({table.name, columns,
                    read_names("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", name)});
  statements.insert(statements.begin(), drop_table(table.name, false));
  const std::vector<sql::Row> indexes = session_.query(
      "SELECT name, sql FROM sqlite_master"
      " WHERE type = 'index' AND sql NOT NULL AND tbl_name = ? COLLATE NOCASE",
      {name});
  for (const sql::Row& index : indexes) {
    if (!read_names("SELECT name FROM pragma_index_info(?)", index[0]).empty())
      statements.push_back(index[1]);
  }
  return statements;
}

std::string SqliteDialect::select_any_row(const TableName& table) const {
  return fmt::format("SELECT 1 FROM {} LIMIT 1", qualified(table));
}

std::vector<std::string> SqliteDialect::sort_keys(const TableColumn& column, const std::string& value) const {
  if (column.field.type.id != TypeId::decimal || !has_text_affinity(column)) return {value};
  return {fmt::format("CAST({} AS REAL)", value), value};
}

std::string SqliteDialect::same_value(const TableColumn& /*column*/, const std::string& left,
                                      const std::string& right) const {
  return fmt::format("({} IS {} COLLATE BINARY)", left, right);
}

std::string SqliteDialect::update_joined(
    const sql::Join& join, const std::vector<std::pair<std::string, std::string>>& values) const {
  return sql::update_from(join, values);
}

}  // namespace inlet::sqlite
