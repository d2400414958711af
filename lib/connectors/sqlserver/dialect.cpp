#include "connectors/sqlserver/dialect.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sql/layout.h"
#include "connectors/sqlserver/columns.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

std::string identity_insert(const std::string& table, std::string_view state) {
  return fmt::format("SET IDENTITY_INSERT {} {};", table, state);
}

/// Text or bytes in a form that has `=` and a length, and loses nothing.
std::string comparable(const ColumnType& type, const std::string& value) {
  return fmt::format("CAST({} AS {}(max))", type.name == "sql_variant" ? type.selected(value) : value,
                     type.wire() == Wire::text ? "nvarchar" : "varbinary");
}

bool is_padded(const ColumnType& type) {
  return (type.wire() == Wire::text && type.name != "uniqueidentifier") || type.wire() == Wire::binary;
}

/// Whether ALTER COLUMN takes a column of the one to the other.
bool converts(const Type& from, const Type& to) {
  const auto is_number = [](const Type& type) { return type.id <= TypeId::decimal; };
  return from.id == to.id || (is_number(from) && is_number(to)) ||
         (to.id == TypeId::string && !from.is_bytes());
}

}  // namespace

// A script has variables and blocks, so it is sent whole.
Dialect::Dialect(std::function<int(const std::string&)> code_page_of)
    : SinkDialect({.transactional_ddl = true, .chunk_length = 3600}),
      code_page_of_(std::move(code_page_of)) {}

void Dialect::note_identity(const TableName& table, const std::string& column) {
  identities_.erase(qualified(table));
  if (!column.empty()) identities_[qualified(table)] = quote(column);
}

std::string Dialect::completed(const std::string& statement) const {
  for (const auto& [table, column] : identities_) {
    if (statement.starts_with(identity_insert(table, "ON")))
      return statement + "\n; " + identity_insert(table, "OFF");
  }
  return statement;
}

sql::TableColumn Dialect::column_for(const Field& field, bool is_key) const {
  const ColumnType type = type_to_create(field, is_key);
  sql::TableColumn column =
      table_column(field.name, type, type.is_narrow() ? code_page_of_(type.collation) : 0);
  column.field.nullable = field.nullable;
  return column;
}

std::string Dialect::quote(std::string_view name) const { return quote_name(name); }

std::optional<TableName> Dialect::temporary_name(const std::string& table) const {
  return TableName{"", '#' + table};
}

std::vector<std::string> Dialect::create_table(const sql::NewTable& wanted) const {
  sql::NewTable table = wanted;
  table.is_temporary = false;
  // The key of a table that the user made may be of a type that no index takes.
  std::erase_if(table.index, [&](const std::string& name) {
    return !ColumnType::parse(sql::find_column(table.columns, name)->type).is_sortable();
  });
  return SinkDialect::create_table(table);
}

std::vector<std::string> Dialect::reshape_table(const sql::TableDescription& table,
                                                const std::vector<sql::TableColumn>& columns) const {
  std::vector<std::string> statements;
  const auto alter = [&](const std::string& how) {
    statements.push_back(fmt::format("ALTER TABLE {} {}", qualified(table.name), how));
  };
  // A table cannot be without columns even for a moment.
  const std::string stand_in = quote(sql::unique_name());
  alter(fmt::format("ADD {} bit", stand_in));
  std::vector<sql::TableColumn> kept;
  for (const sql::TableColumn& old : table.columns) {
    const sql::TableColumn* now = sql::find_column(columns, old.field.name);
    if (now == nullptr || (now->type != old.type && !converts(old.field.type, now->field.type))) {
      alter("DROP COLUMN " + quote(old.field.name));
      continue;
    }
    if (now->type != old.type) alter("ALTER COLUMN " + definition(*now));
    kept.push_back(old);
  }
  for (const sql::TableColumn& column : columns) {
    if (sql::find_column(kept, column.field.name) == nullptr) alter("ADD " + definition(column));
  }
  alter("DROP COLUMN " + stand_in);
  return statements;
}

std::vector<TableName> Dialect::fetch_cascades(sql::SinkSession& session, const TableName& table) const {
  std::vector<TableName> others;
  for (const sql::Row& row :
       session.query("SELECT SCHEMA_NAME(o.schema_id), o.name FROM sys.foreign_keys AS k JOIN sys.objects AS "
                     "o ON o.object_id = k.parent_object_id"
                     " WHERE k.referenced_object_id = OBJECT_ID(?) AND k.parent_object_id <> "
                     "k.referenced_object_id AND k.delete_referential_action <> 0",
                     {qualified(table)})) {
    others.push_back({row[0], row[1]});
  }
  return others;
}

std::string Dialect::select_any_row(const TableName& table) const {
  return "SELECT TOP (1) 1 FROM " + qualified(table);
}

std::string Dialect::insert_into(const TableName& table, const std::string& columns) const {
  const auto identity = identities_.find(qualified(table));
  const bool names_identity =
      identity != identities_.end() && (", " + columns + ", ").find(", " + identity->second + ", ") != npos;
  return (names_identity ? identity_insert(identity->first, "ON") : "") +
         SinkDialect::insert_into(table, columns);
}

/// `=` passes over trailing spaces and zeros, under every collation.
std::string Dialect::same_value(const sql::TableColumn& column, const std::string& left,
                                const std::string& right) const {
  const ColumnType type = ColumnType::parse(column.type);
  if (!is_padded(type)) return SinkDialect::same_value(column, left, right);
  return fmt::format(
      "(({0}{4} = {1} AND DATALENGTH({0}) = DATALENGTH({1})) OR ({2} IS NULL AND {3} IS NULL))",
      comparable(type, left), comparable(type, right), left, right,
      type.wire() == Wire::text ? " COLLATE Latin1_General_BIN2" : "");
}

std::optional<std::string> Dialect::exact_key(const sql::TableColumn& column,
                                              const std::string& value) const {
  const ColumnType type = ColumnType::parse(column.type);
  if (!is_padded(type)) return std::nullopt;
  return fmt::format("HASHBYTES('SHA2_256', {})", comparable(type, value));
}

std::string Dialect::update_joined(const sql::Join& join,
                                   const std::vector<std::pair<std::string, std::string>>& values) const {
  // No statement can change a row's identity.
  std::vector<std::pair<std::string, std::string>> changed = values;
  if (const auto identity = identities_.find(join.table); identity != identities_.end())
    std::erase_if(changed, [&](const auto& value) { return value.first == identity->second; });
  if (changed.empty()) return "SELECT 1 WHERE 1 = 0";
  return sql::update_from(join, changed);
}

}  // namespace inlet::sqlserver
