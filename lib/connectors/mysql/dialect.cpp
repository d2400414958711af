#include "connectors/mysql/dialect.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/columns.h"

namespace inlet::mysql {
namespace {

using sql::TableColumn;

/// InnoDB's limits.
constexpr uint64_t index_bytes_max = 3072;
constexpr size_t index_columns_max = 16;
constexpr uint64_t row_bytes_max = 65'535;
/// Three such columns still make a primary key.
constexpr uint32_t key_length_default = 255;
constexpr uint32_t varying_length_max = 16'000;

bool is_varying(const TableColumn& column) { return column.type.starts_with("var"); }
bool is_large_object(const TableColumn& column) {
  const std::string_view name = std::string_view(column.type).substr(0, column.type.find_first_of("( "));
  return name.ends_with("text") || name.ends_with("blob");
}

/// The most that it may take of a row or an index entry.
uint64_t bytes_of(const TableColumn& column) {
  if (!column.field.type.is_bytes()) return column.field.type.is_wide_decimal() ? 20 : 10;
  if (is_large_object(column) || column.field.length == 0) return 32;
  const bool is_narrow =
      column.field.type.id == TypeId::binary || column.type.find("COLLATE latin") != std::string::npos;
  return uint64_t{column.field.length} * (is_narrow ? 1 : 4);
}

/// Turns the widest columns into large objects, which are stored apart, until a row fits.
void fit_row(sql::NewTable& table) {
  const auto spare = [&](const TableColumn& column) {
    return is_varying(column) && std::ranges::count(table.primary_key, column.field.name) == 0
               ? bytes_of(column)
               : 0;
  };
  uint64_t total = 0;
  for (const TableColumn& column : table.columns) total += bytes_of(column) + 3;
  while (total > row_bytes_max) {
    TableColumn& widest = *std::ranges::max_element(table.columns, {}, spare);
    if (spare(widest) <= 32) return;
    total -= bytes_of(widest) - 32;
    const char* name = widest.field.type.id == TypeId::string ? "longtext" : "longblob";
    widest = {widest.field, name + widest.type.substr(widest.type.find(')') + 1)};
  }
}

/// The clause for the table's key or index. One that is too long for InnoDB becomes an index of prefixes.
std::string index_clause(const sql::NewTable& table) {
  const std::vector<std::string>& names = table.primary_key.empty() ? table.index : table.primary_key;
  std::vector<const TableColumn*> columns;
  uint64_t total = 0;
  for (const std::string& name : names) {
    const TableColumn& column =
        *std::ranges::find(table.columns, name, [](const TableColumn& c) { return c.field.name; });
    total += is_large_object(column) ? index_bytes_max + 1 : bytes_of(column);
    if (columns.size() < index_columns_max) columns.push_back(&column);
  }
  const bool fits = total <= index_bytes_max && names.size() <= index_columns_max;
  const uint64_t prefix = std::min<uint64_t>(index_bytes_max / 4 / columns.size(), 63 * 3);
  std::vector<std::string> parts;
  for (const TableColumn* column : columns) {
    const bool is_cut = !fits && (is_large_object(*column) || column->field.length > prefix);
    const uint64_t length = column->type.starts_with("tiny") ? std::min<uint64_t>(prefix, 63) : prefix;
    parts.push_back(quote_name(column->field.name) + (is_cut ? fmt::format("({})", length) : ""));
  }
  return fmt::format("{} ({})", fits && !table.primary_key.empty() ? "PRIMARY KEY" : "KEY",
                     join(parts, ", "));
}

class Dialect : public sql::SinkDialect {
 public:
  explicit Dialect(const Connection::Server& server)
      : SinkDialect({.name_bytes_max = 64,
                     .chunk_length = 12'000,
                     .syntax = sql::mysql_syntax(server.has_backslash_escapes)}),
        prefix_(server.prefix()),
        database_(server.database),
        collation_(server.is_mariadb ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin") {}

  TableColumn column_for(const Field& field, bool is_key) const override {
    TableColumn column = column_of_type(field.name, type_for(field, is_key));
    // The catalog shows some labels of an ENUM with a '?' in place of a character.
    if (field.declared.starts_with(prefix_) && field.declared.find('?') == std::string::npos) {
      TableColumn same =
          adapt(column_of_type(field.name, std::string_view(field.declared).substr(prefix_.size())), field);
      if (same.field.type == field.type && (field.length == 0 || field.length == same.field.length)) {
        if (!is_key || !compares_loosely(same)) {
          column = std::move(same);
        } else if (same.field.length > 0 && same.field.length <= index_bytes_max / 4) {
          column = column_of_type(field.name, type_for(same.field, true));
        }
      }
    }
    column.field.nullable = field.nullable;
    return column;
  }

  /// BOOLEAN is the server's other name for TINYINT(1), which holds any byte all the same.
  TableColumn adapt(TableColumn column, const Field& offered) const override {
    if (column.type != "tinyint(1)") return column;
    const bool is_number = offered.type.is_integer() || offered.type.id == TypeId::decimal;
    column.field.type = is_number ? TypeId::int8 : TypeId::boolean;
    return column;
  }

  std::string quote(std::string_view name) const override { return quote_name(name); }

  std::optional<TableName> temporary_name(const std::string& table) const override {
    if (database_.empty()) return std::nullopt;
    return TableName{database_, table};
  }

  /// In one statement, since CREATE INDEX commits even on a temporary table.
  std::vector<std::string> create_table(const sql::NewTable& wanted) const override {
    sql::NewTable table = wanted;
    fit_row(table);
    std::vector<std::string> parts;
    parts.reserve(table.columns.size() + 1);
    // Unless it says NULL, a TIMESTAMP may be made NOT NULL and take the clock's time instead.
    for (const TableColumn& column : table.columns)
      parts.push_back(definition(column) + (column.field.nullable ? " NULL" : ""));
    if (!table.primary_key.empty() || !table.index.empty()) parts.push_back(index_clause(table));
    return {fmt::format("CREATE {}TABLE {} ({}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC",
                        table.is_temporary ? "TEMPORARY " : "", qualified(table.name), join(parts, ", "))};
  }

  std::string drop_table(const TableName& table, bool is_temporary) const override {
    return fmt::format("DROP {}TABLE IF EXISTS {}", is_temporary ? "TEMPORARY " : "", qualified(table));
  }

  std::string add_column(const TableName& table, const TableColumn& column) const override {
    return SinkDialect::add_column(table, column) + (column.field.nullable ? " NULL" : "");
  }

  sql::Belongings fetch_belongings(sql::SinkSession& session, const TableName& table) const override {
    const auto ask = [&](const std::string& query) {
      return session.query(query, {table.schema, table.table});
    };
    sql::Belongings found;
    for (const sql::Row& row : ask("SELECT index_name, column_name, non_unique, seq_in_index"
                                   " FROM information_schema.statistics"
                                   " WHERE table_schema = ? AND table_name = ? ORDER BY 1, 4")) {
      if (row[0] == "PRIMARY") found.primary_key.push_back(row[1]);
      if (row[2] == "1" && row[3] == "1") found.indexes.push_back(row[0]);
    }
    // A foreign key of another table would follow this one when it is renamed out of the way.
    const std::pair<const char*, const char*> rules[] = {
        {"the foreign key of",
         "SELECT table_name FROM information_schema.referential_constraints"
         " WHERE unique_constraint_schema = ? AND referenced_table_name = ?"},
        {"the constraint",
         "SELECT constraint_name FROM information_schema.table_constraints"
         " WHERE table_schema = ? AND table_name = ? AND constraint_type <> 'PRIMARY KEY'"},
        {"the trigger",
         "SELECT trigger_name FROM information_schema.triggers"
         " WHERE event_object_schema = ? AND event_object_table = ?"}};
    for (const auto& [kind, query] : rules) {
      for (const sql::Row& row : ask(query))
        found.rules.push_back(fmt::format("{} {}", kind, inlet::quote(row[0])));
    }
    return found;
  }

  /// In the table's own database, since MariaDB opens every table that it looks at.
  std::vector<TableName> fetch_cascades(sql::SinkSession& session, const TableName& table) const override {
    std::vector<TableName> others;
    for (const sql::Row& row : session.query(
             "SELECT table_name, referenced_table_name FROM information_schema.referential_constraints"
             " WHERE constraint_schema = ? AND unique_constraint_schema = constraint_schema"
             " AND referenced_table_name = ? AND delete_rule IN ('CASCADE', 'SET NULL')",
             {table.schema, table.table})) {
      if (row[0] != row[1]) others.push_back({table.schema, row[0]});
    }
    return others;
  }

  std::vector<std::string> rename_tables(
      const std::vector<std::pair<TableName, TableName>>& renames) const override {
    std::vector<std::string> parts;
    parts.reserve(renames.size());
    for (const auto& [from, to] : renames) parts.push_back(qualified(from) + " TO " + qualified(to));
    return {"RENAME TABLE " + join(parts, ", ")};
  }

  std::string select_any_row(const TableName& table) const override {
    return fmt::format("SELECT 1 FROM {} LIMIT 1", qualified(table));
  }

  std::string same_value(const TableColumn& column, const std::string& left,
                         const std::string& right) const override {
    if (!column.field.type.is_bytes()) return fmt::format("({} <=> {})", left, right);
    return fmt::format("(CAST({} AS BINARY) <=> CAST({} AS BINARY))", left, right);
  }

  std::optional<std::string> exact_key(const TableColumn& column, const std::string& value) const override {
    if (!compares_loosely(column)) return std::nullopt;
    return fmt::format("SHA2({}, 256)", value);
  }

  std::string update_joined(const sql::Join& join,
                            const std::vector<std::pair<std::string, std::string>>& values) const override {
    std::vector<std::string> assignments;
    assignments.reserve(values.size());
    for (const auto& [column, value] : values)
      assignments.push_back(fmt::format("{}.{} = {}", join.table, column, value));
    return fmt::format("UPDATE {} JOIN {} {} ON {} SET {}", join.table, join.changes, join.alias,
                       join.condition, inlet::join(assignments, ", "));
  }

  std::string delete_joined(const sql::Join& join) const override {
    return fmt::format("DELETE {0} FROM {0} JOIN {1} {2} ON {3}", join.table, join.changes, join.alias,
                       join.condition);
  }

 private:
  std::string type_for(const Field& field, bool is_key) const {
    switch (field.type.id) {
      case TypeId::boolean: return "bit(1)";
      case TypeId::int8: return "tinyint";
      case TypeId::int16: return "smallint";
      case TypeId::int32: return "int";
      case TypeId::int64: return "bigint";
      case TypeId::float32: return "float";
      case TypeId::float64: return "double";
      case TypeId::date: return "date";
      // TIMESTAMP ends in 2038.
      case TypeId::timestamp:
      case TypeId::timestamp_ntz: return "datetime(6)";
      case TypeId::decimal:
        if (field.type.scale <= 30)
          return fmt::format("decimal({},{})", field.type.precision, field.type.scale);
        break;
      default: break;
    }
    const uint32_t length = field.length == 0 && is_key ? key_length_default : field.length;
    const bool is_short = length > 0 && length <= varying_length_max;
    if (field.type.id == TypeId::binary) return is_short ? fmt::format("varbinary({})", length) : "longblob";
    return fmt::format("{} COLLATE {}", is_short ? fmt::format("varchar({})", length) : "longtext",
                       collation_);
  }

  std::string_view prefix_;
  std::string database_;
  /// Tells apart case, accents and trailing spaces.
  std::string_view collation_;
};

}  // namespace

std::unique_ptr<sql::SinkDialect> make_dialect(const Connection::Server& server) {
  if (server.version < (server.is_mariadb ? 100300U : 80017U)) {
    throw Error(ErrorKind::unsupported, "the server is too old to be a destination",
                "use MySQL 8.0.17 or MariaDB 10.3, or a later one");
  }
  return std::make_unique<Dialect>(server);
}

}  // namespace inlet::mysql
