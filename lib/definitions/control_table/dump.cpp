#include "definitions/control_table/dump.h"

#include "base/text.h"

namespace inlet::control_table {
namespace {

std::string literal_of(const Flavor& flavor, const Json& cell) {
  if (cell.is_null()) return "NULL";
  if (cell.is_boolean() && flavor.boolean_type == "bit") return cell.as_bool() ? "1" : "0";
  return cell.is_string() ? flavor.quote_text(cell.text()) : cell.text();
}

std::string write_table(const Flavor& flavor, const TableName& table, KnownColumns known,
                        const std::vector<Cells>& rows) {
  std::vector<NewColumn> columns = flavor.all_columns(rows, known);
  std::string script = flavor.create_table(table, columns) + ";\n\n";
  // The database numbers the rows, so the script can add to a table that has some.
  columns.erase(columns.begin());
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const NewColumn& column : columns) names.push_back(flavor.quote_name(column.name));
  for (const Cells& row : rows) {
    std::vector<std::string> values;
    values.reserve(columns.size());
    for (const NewColumn& column : columns) values.push_back(literal_of(flavor, member_of(row, column.name)));
    script += fmt::format("INSERT INTO {} ({}) VALUES (\n  {});\n\n", flavor.qualified(table),
                          join(names, ", "), join(values, ",\n  "));
  }
  return script;
}

}  // namespace

std::string write_script(const Flavor& flavor, const Place& place, const Tables& tables) {
  const TableName main = flavor.parse_name(place.main_table, true);
  const TableName connections = flavor.parse_name(place.connection_table, true);
  // Data Factory gives the table and its procedure one suffix.
  const std::string stem = to_lower(Place().main_table);
  const std::string suffix =
      to_lower(main.table).starts_with(stem) ? main.table.substr(stem.size()) : "_" + main.table;
  const TableName procedure = {main.schema,
                               flavor.parse_name("UpdateWatermarkColumnValue", true).table + suffix};

  std::string script(flavor.script_head);
  for (const std::string& schema :
       {main.schema, connections.schema == main.schema ? "" : connections.schema}) {
    if (schema.empty()) continue;
    const std::string quoted = flavor.quote_name(schema);
    script += fmt::format(fmt::runtime(flavor.create_schema), quoted, flavor.quote_text(schema),
                          flavor.quote_text("CREATE SCHEMA " + quoted));
  }
  if (!script.empty()) script += '\n';
  script += write_table(flavor, main, main_columns, tables.rows);
  script += write_table(flavor, connections, connection_columns, tables.connections);
  return script + fmt::format(fmt::runtime(flavor.procedure), flavor.qualified(procedure),
                              flavor.qualified(main), flavor.quote_name(procedure.table + "_insert"));
}

}  // namespace inlet::control_table
