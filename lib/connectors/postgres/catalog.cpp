#include "connectors/postgres/catalog.h"

#include <cstdlib>

#include "base/text.h"
#include "connectors/postgres/declarations.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"

namespace inlet::postgres {
namespace {

std::string qualified(const std::string& schema, const std::string& table) {
  return (schema.empty() ? "" : sql::quote_name(schema) + ".") + sql::quote_name(table);
}

std::map<Oid, CatalogType> fetch_types(Connection& connection, const std::vector<std::string>& oids,
                                       const CancelToken& cancel) {
  std::map<Oid, CatalogType> types;
  if (oids.empty()) return types;
  const std::vector<Result> results = connection.run(
      fmt::format(
          "WITH RECURSIVE wanted(oid) AS (SELECT unnest('{{{}}}'::oid[]) UNION"
          " SELECT (SELECT greatest(typbasetype, typelem) FROM pg_type t WHERE t.oid = w.oid) FROM wanted w)"
          " SELECT oid, CASE WHEN typtype <> 'd' AND typinput = 'array_in'::regproc THEN 'a' ELSE typtype "
          "END,"
          " greatest(typbasetype, typelem), typtypmod, typdelim = ','"
          " FROM pg_type WHERE oid = ANY (ARRAY(SELECT oid FROM wanted))",
          join(oids, ",")),
      cancel);
  const Result& rows = results.at(0);
  for (size_t row = 0; row < rows.rows(); ++row) {
    using enum CatalogType::Kind;
    const std::string kind = rows.text(row, 1);
    types[rows.integer(row, 0)] = {.kind = kind == "e"   ? enumeration
                                           : kind == "d" ? domain
                                           : kind == "a" ? array
                                                         : other,
                                   .inner = static_cast<Oid>(rows.integer(row, 2)),
                                   .inner_modifier = static_cast<int32_t>(rows.integer(row, 3)),
                                   .comma_delimited = rows.boolean(row, 4)};
  }
  return types;
}

/// The columns without their ColumnType.
std::vector<SourceColumn> columns_of(const Relation& relation, const Result& result) {
  std::vector<std::string> names;
  names.reserve(result.columns());
  for (size_t i = 0; i < result.columns(); ++i) names.push_back(result.name(i));
  names = distinct_names(std::move(names));
  std::vector<SourceColumn> columns;
  columns.reserve(names.size());
  for (size_t i = 0; i < names.size(); ++i) {
    // A query's names may repeat, so its columns go by position.
    columns.push_back(
        {names[i], relation.is_query() ? fmt::format("c{}", i + 1) : sql::quote_name(result.name(i)),
         result.type(i), result.type_modifier(i), result.origin_table(i), result.origin_column(i)});
  }
  return columns;
}

std::string key_statement(Session& session, const Relation& relation) {
  const std::string key =
      "SELECT unnest(conkey) FROM pg_constraint WHERE conrelid = $1::pg_catalog.regclass AND contype = 'p'";
  // A parent's key does not hold among its heirs.
  const char* no_heirs = " AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = conrelid)";
  return session.bind(relation.kind == 'p' ? key : key + no_heirs, {relation.sql});
}

/// Sets `name` to the server's spelling.
Relation look_up(Session& session, TableName& name) {
  const std::vector<Result> results = session.read(
      session.bind("SELECT (SELECT nspname FROM pg_namespace n WHERE n.oid = relnamespace), relname, relkind,"
                   " has_table_privilege(oid, 'SELECT'),"
                   " CASE WHEN relkind = 'r' AND NOT relhassubclass THEN pg_relation_size(oid) END,"
                   " greatest(reltuples, 0)::int8"
                   " FROM pg_class WHERE oid = to_regclass($1) AND relkind IN ('r', 'p', 'v', 'm', 'f')",
                   {qualified(name.schema, name.table)}));
  const Result& found = results.at(0);
  if (found.rows() == 0) {
    const std::vector<TableName> offered = fetch_table_names(session);
    throw sql::missing_table(name, session.connection().database(), offered);
  }
  name = {found.text(0, 0), found.text(0, 1)};
  Relation relation = {found.text(0, 2)[0], qualified(name.schema, name.table), found.boolean(0, 3)};
  if (!found.is_null(0, 4)) relation.bytes = found.integer(0, 4);
  relation.rows_estimate = found.integer(0, 5);
  return relation;
}

}  // namespace

std::vector<TableName> fetch_table_names(Session& session) {
  const std::vector<Result> results = session.read(
      "SELECT nspname, relname, relkind IN ('v', 'm') FROM pg_class c JOIN pg_namespace n ON n.oid = "
      "relnamespace"
      " WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^pg_'"
      " AND nspname <> 'information_schema' ORDER BY 1, 2");
  const Result& rows = results.at(0);
  std::vector<TableName> names;
  names.reserve(rows.rows());
  for (size_t row = 0; row < rows.rows(); ++row) {
    names.push_back({rows.text(row, 0), rows.text(row, 1), rows.boolean(row, 2)});
  }
  return names;
}

Relation fetch_relation(Session& session, const Endpoint& endpoint) {
  Relation relation;
  TableName name = {endpoint.schema, endpoint.table};
  if (!endpoint.query.empty()) {
    relation.sql = sql::as_subquery(endpoint.query, sql::postgres_syntax);
  } else if (endpoint.table.empty()) {
    throw sql::unnamed_table("PostgreSQL");
  } else {
    relation = look_up(session, name);
  }
  if (!relation.is_table()) session.expose();
  relation.identity = sql::identity_of("postgres", session.connection().database(), name, endpoint.query);
  relation.needed = endpoint.needed;
  relation.identity.server = session.connection().server_id();
  return relation;
}

Description fetch_description(Session& session, const Relation& relation) {
  const std::vector<Result> results = session.read(
      describe_statement(relation) + (relation.is_table() ? "; " + key_statement(session, relation) : ""));
  Description description = {relation.sql, columns_of(relation, results.at(0))};
  std::vector<SourceColumn>& columns = description.columns;
  if (columns.empty()) {
    throw Error(ErrorKind::unsupported, fmt::format("{} has no columns", quote(relation.identity.name)),
                "leave it out");
  }
  resolve_types(session.connection(), columns, session.cancel());
  for (const SourceColumn& column : columns) description.schema.push_back(field_of(column));
  if (relation.is_query()) {
    std::vector<std::string> aliases;
    aliases.reserve(columns.size());
    for (const SourceColumn& column : columns) aliases.push_back(column.sql);
    description.from += fmt::format(" AS query({})", join(aliases, ", "));
  }
  for (size_t row = 0; relation.is_table() && row < results.at(1).rows(); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (columns[i].origin_column == results[1].integer(row, 0)) description.key.push_back(i);
    }
  }
  return description;
}

void resolve_types(Connection& connection, std::vector<SourceColumn>& columns, const CancelToken& cancel) {
  std::vector<std::string> unknown;
  for (const SourceColumn& column : columns) {
    if (!builtin_type(column.type_oid, column.type_modifier))
      unknown.push_back(std::to_string(column.type_oid));
  }
  const std::map<Oid, CatalogType> catalog = fetch_types(connection, unknown, cancel);
  const bool has_valid_text = connection.has_valid_text();
  for (SourceColumn& column : columns) {
    for (auto found = catalog.find(column.type_oid);
         found != catalog.end() && found->second.kind == CatalogType::Kind::domain;
         found = catalog.find(column.type_oid)) {
      column.type_oid = found->second.inner;
      column.type_modifier = found->second.inner_modifier;
    }
    column.type = resolve_type(column.type_oid, column.type_modifier, catalog);
    const Type& type = column.type.type;
    column.type.check_utf8 =
        !has_valid_text && (type.is_nested() ? type.children[0].type : type).id == TypeId::string;
  }
}

// Every field is nullable: a NaN becomes NULL, and a constraint may be dropped at any time.
Field field_of(const SourceColumn& column) {
  Field field{column.name, column.type.type};
  const std::optional<Declaration> declaration = Declaration::of(column.type_oid, column.type_modifier);
  if (!declaration) return field;
  field.declared = std::string(declared_prefix) + declaration->text();
  if (!declaration->is_array) field.length = declaration->length();
  return field;
}

std::string describe_statement(const Relation& relation) {
  return fmt::format("SELECT {} FROM {} AS query LIMIT 0", relation.select_list, relation.sql);
}

bool still_describes(const Description& description, const Relation& relation, const Result& result) {
  const std::vector<SourceColumn> columns = columns_of(relation, result);
  return std::equal(columns.begin(), columns.end(), description.columns.begin(), description.columns.end(),
                    [](const SourceColumn& a, const SourceColumn& b) {
                      return a.name == b.name && a.sql == b.sql && a.type_oid == b.type_oid &&
                             a.type_modifier == b.type_modifier;
                    });
}

std::string with_tree(std::string_view oid) {
  return fmt::format(
      "WITH RECURSIVE tree(oid) AS (SELECT {}::oid"
      " UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)",
      oid);
}

Estimate parse_estimate(const Result& plan) {
  Estimate estimate;
  const std::string top = plan.text(0, 0);
  if (const size_t at = top.rfind(" rows="); at != std::string::npos) {
    estimate.rows = std::strtoull(top.c_str() + at + 6, nullptr, 10);
  }
  for (size_t row = 0; row < plan.rows(); ++row) {
    estimate.scans_a_table |= plan.text(row, 0).find("Seq Scan on ") != std::string::npos;
  }
  return estimate;
}

}  // namespace inlet::postgres
