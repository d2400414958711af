#include "connectors/sql/destination.h"

#include "base/error.h"
#include "base/text.h"

namespace inlet::sql {

TableColumn SinkDialect::adapt(TableColumn column, const Field& /*offered*/) const { return column; }

std::string SinkDialect::quote(std::string_view name) const { return quote_name(name); }

std::string SinkDialect::qualified(const TableName& name) const {
  return name.schema.empty() ? quote(name.table) : quote(name.schema) + '.' + quote(name.table);
}

std::string SinkDialect::name_list(const std::vector<TableColumn>& columns) const {
  std::string list;
  for (const TableColumn& column : columns) list += (list.empty() ? "" : ", ") + quote(column.field.name);
  return list;
}

std::string SinkDialect::parameter(size_t /*number*/) const { return "?"; }

std::optional<TableName> SinkDialect::temporary_name(const std::string& /*table*/) const {
  return std::nullopt;
}

std::string SinkDialect::definition(const TableColumn& column) const {
  return fmt::format("{} {}{}", quote(column.field.name), column.type,
                     column.field.nullable ? "" : " NOT NULL");
}

std::vector<std::string> SinkDialect::create_table(const NewTable& table) const {
  const auto list = [&](std::vector<std::string> names) {
    for (std::string& name : names) name = quote(name);
    return join(names, ", ");
  };
  std::vector<std::string> parts;
  parts.reserve(table.columns.size() + 1);
  for (const TableColumn& column : table.columns) parts.push_back(definition(column));
  if (!table.primary_key.empty()) parts.push_back(fmt::format("PRIMARY KEY ({})", list(table.primary_key)));
  std::vector<std::string> statements = {fmt::format("CREATE {}TABLE {} ({})",
                                                     table.is_temporary ? "TEMPORARY " : "",
                                                     qualified(table.name), join(parts, ", "))};
  if (!table.index.empty()) {
    statements.push_back(fmt::format("CREATE INDEX {} ON {} ({})", quote(table.index_name),
                                     qualified(table.name), list(table.index)));
  }
  return statements;
}

std::string SinkDialect::drop_table(const TableName& table, bool /*is_temporary*/) const {
  return "DROP TABLE " + qualified(table);
}

std::string SinkDialect::add_column(const TableName& table, const TableColumn& column) const {
  return fmt::format("ALTER TABLE {} ADD {}", qualified(table), definition(column));
}

std::vector<std::string> SinkDialect::reshape_table(const TableDescription& /*table*/,
                                                    const std::vector<TableColumn>& /*columns*/) const {
  return {};
}

std::vector<std::string> SinkDialect::rename_tables(
    const std::vector<std::pair<TableName, TableName>>& renames) const {
  std::vector<std::string> statements;
  statements.reserve(renames.size());
  for (const auto& [from, to] : renames)
    statements.push_back(fmt::format("ALTER TABLE {} RENAME TO {}", qualified(from), quote(to.table)));
  return statements;
}

std::vector<std::string> SinkDialect::analyze(const TableName& /*table*/) const { return {}; }

std::string SinkDialect::select_any_row(const TableName& table) const {
  return fmt::format("SELECT 1 FROM {} FETCH FIRST 1 ROWS ONLY", qualified(table));
}

std::string SinkDialect::insert_into(const TableName& table, const std::string& columns) const {
  return fmt::format("INSERT INTO {} ({})", qualified(table), columns);
}

std::vector<std::string> SinkDialect::sort_keys(const TableColumn& /*column*/,
                                                const std::string& value) const {
  return {value};
}

std::string SinkDialect::same_value(const TableColumn& /*column*/, const std::string& left,
                                    const std::string& right) const {
  return fmt::format("({0} = {1} OR ({0} IS NULL AND {1} IS NULL))", left, right);
}

std::optional<std::string> SinkDialect::exact_key(const TableColumn& /*column*/,
                                                  const std::string& /*value*/) const {
  return std::nullopt;
}

std::string SinkDialect::update_joined(const Join& join,
                                       const std::vector<std::pair<std::string, std::string>>& values) const {
  const std::string match = fmt::format("FROM {} {} WHERE {}", join.changes, join.alias, join.condition);
  std::vector<std::string> assignments;
  assignments.reserve(values.size());
  for (const auto& [column, value] : values)
    assignments.push_back(fmt::format("{} = (SELECT {} {})", column, value, match));
  return fmt::format("UPDATE {} SET {} WHERE EXISTS (SELECT 1 {})", join.table,
                     inlet::join(assignments, ", "), match);
}

std::string SinkDialect::delete_joined(const Join& join) const {
  return fmt::format("DELETE FROM {} WHERE EXISTS (SELECT 1 FROM {} {} WHERE {})", join.table, join.changes,
                     join.alias, join.condition);
}

std::string update_from(const Join& join, const std::vector<std::pair<std::string, std::string>>& values) {
  std::vector<std::string> assignments;
  assignments.reserve(values.size());
  for (const auto& [column, value] : values) assignments.push_back(fmt::format("{} = {}", column, value));
  return fmt::format("UPDATE {} SET {} FROM {} {} WHERE {}", join.table, inlet::join(assignments, ", "),
                     join.changes, join.alias, join.condition);
}

}  // namespace inlet::sql
