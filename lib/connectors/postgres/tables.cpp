#include "connectors/postgres/tables.h"

#include <set>

#include "base/text.h"
#include "connectors/postgres/columns.h"
#include "connectors/postgres/dialect.h"
#include "connectors/sql/naming.h"

namespace inlet::postgres {
namespace {

using sql::TableColumn;

TableColumn typed_column(sql::SinkSession& session, const std::string& name, const std::string& type,
                         const std::string& modifier) {
  if (const std::optional<Declaration> declaration = Declaration::of(std::stoul(type), std::stoi(modifier)))
    return column_of(name, *declaration);
  const std::vector<sql::Row> rows = session.query(
      "SELECT format_type(t.oid, $2), (typinput = 'array_in'::regproc)::int, (e.oid IS NOT NULL)::int,"
      " enumlabel, typbasetype, typtypmod"
      " FROM pg_type t LEFT JOIN pg_enum e ON enumtypid IN (t.oid, typelem) WHERE t.oid = $1",
      {type, modifier});
  // A domain stands for its base type.
  if (rows.at(0)[4] != "0") return typed_column(session, name, rows[0][4], rows[0][5]);
  const Type text = TypeId::string;
  TableColumn column{
      Field{name, rows[0][1] == "1" ? Type::list(text) : text}, rows[0][0], {.refuses_nul = true}};
  if (rows[0][2] != "1") return column;
  std::set<std::string, std::less<>> labels;
  for (const sql::Row& row : rows) labels.insert(row[3]);
  column.limits.check = [labels](const Column& values, size_t row) {
    return labels.contains(values.bytes(row)) ? "" : "is none of the enum's labels";
  };
  return column;
}

}  // namespace

TableName resolve_table(sql::SinkSession& session, const TableName& name) {
  if (!name.schema.empty()) return name;
  const std::vector<sql::Row> rows = session.query(
      "SELECT nspname FROM pg_namespace WHERE oid ="
      " coalesce((SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1)),"
      " (SELECT oid FROM pg_namespace WHERE nspname = current_schema()))",
      {sink_dialect().quote(name.table)});
  if (rows.empty()) {
    throw Error(ErrorKind::destination, "the destination's search path has no schema that the role may use",
                "name the table as SCHEMA.TABLE");
  }
  return {rows[0][0], name.table};
}

void ensure_schema(sql::SinkSession& session, const std::string& schema) {
  // IF NOT EXISTS would need the right to create it even so.
  if (session.query("SELECT 1 FROM pg_namespace WHERE nspname = $1", {schema}).empty())
    session.execute("CREATE SCHEMA " + sink_dialect().quote(schema), {});
}

std::optional<sql::TableDescription> describe_table(sql::SinkSession& session, const TableName& name) {
  const std::vector<sql::Row> rows = session.query(
      "SELECT c.oid, relkind, attname, attnotnull::int,"
      " (atthasdef OR attidentity <> '' OR typdefault IS NOT NULL)::int, (attgenerated <> '')::int,"
      " CASE WHEN attcollation <> 0 AND attcollation <> 100"
      " THEN ' COLLATE ' || attcollation::regcollation END, atttypid, atttypmod"
      " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
      " LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped"
      " LEFT JOIN pg_type t ON t.oid = atttypid"
      " WHERE nspname = $1::text AND relname = $2::text ORDER BY attnum",
      {name.schema, name.table});
  if (rows.empty()) return std::nullopt;
  if (rows[0][1] != "r" && rows[0][1] != "p") throw sql::not_a_table(name);
  sql::TableDescription table{name, {}, rows[0][0]};
  if (rows[0][2].empty()) return table;
  for (const sql::Row& row : rows) {
    TableColumn& column = table.columns.emplace_back(typed_column(session, row[2], row[7], row[8]));
    column.field.nullable = row[3] != "1";
    column.has_default = row[4] == "1";
    column.is_generated = row[5] == "1";
    column.type += row[6];
  }
  return table;
}

}  // namespace inlet::postgres
