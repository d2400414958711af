#include "connectors/sqlserver/relation.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

std::vector<std::string> column_names(const std::vector<CatalogColumn>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const CatalogColumn& column : columns) names.push_back(column.name);
  return distinct_names(std::move(names));
}

Description describe_query(Session& session, const std::string& query) {
  std::vector<CatalogColumn> columns = fetch_query_columns(session.connection(), query, session.cancel());
  std::vector<std::string> names = column_names(columns);
  for (size_t i = 0; i < names.size(); ++i) names[i] = quote_name(columns[i].name = names[i]);
  const std::string from = fmt::format("({}) AS q ({})", query, join(names, ", "));
  try {
    fetch_query_columns(session.connection(), "SELECT * FROM " + from, session.cancel());
    return {from, std::move(columns)};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::source || error.retryable()) throw;
  }
  for (const CatalogColumn& column : columns) {
    if (!column.type.is_opaque()) continue;
    throw Error(ErrorKind::unsupported,
                fmt::format("column {} is a {}, in a query that cannot stand inside another",
                            quote(column.name), column.type.name),
                "cast it in the query, or leave out the query's WITH or ORDER BY");
  }
  return {"", std::move(columns)};
}

}  // namespace

Session::Session(const Endpoint& endpoint, const CancelToken& cancel)
    : SourceSession(Connection::account_of(endpoint, ErrorKind::source), cancel) {
  OptionReader options(endpoint.options);
  partitioning_ = sql::Partitioning::take(options);
  options.finish("a SQL Server source");
}

Description::Description(const Object& object, std::vector<CatalogColumn> listed)
    : Description(quote_table(object.name), std::move(listed)) {}

Description::Description(std::string from_clause, std::vector<CatalogColumn> listed)
    : from(std::move(from_clause)), columns(std::move(listed)) {
  const std::vector<std::string> names = column_names(columns);
  for (size_t i = 0; i < columns.size(); ++i) {
    const CatalogColumn& column = columns[i];
    schema.push_back({.name = names[i],
                      .type = column.type.type(),
                      .nullable = column.is_nullable,
                      .length = column.type.length,
                      .declared = std::string(declared_prefix) + column.type.declared()});
    if (column.key_place > 0) key.push_back(i);
  }
  std::ranges::sort(key, {}, [&](size_t i) { return columns[i].key_place; });
}

const CatalogColumn& Description::column_named(const std::string& name) const {
  return columns[require_field(schema, name, "column")];
}

std::vector<std::string> Description::key_names() const { return sql::names_at(schema, key); }

std::string Description::list(const std::function<std::string(const CatalogColumn&)>& value_of) const {
  std::vector<std::string> selected;
  selected.reserve(columns.size());
  for (const CatalogColumn& column : columns) selected.push_back(column.type.selected(value_of(column)));
  return join(selected, ", ");
}

Relation fetch_relation(Session& session, const Endpoint& endpoint) {
  if (endpoint.query.empty() && endpoint.table.empty()) throw sql::unnamed_table("SQL Server");
  Relation relation;
  TableName name{endpoint.schema, endpoint.table};
  if (endpoint.query.empty()) {
    relation.object = require_object(session.connection(), name, session.cancel());
    name = relation.object->name;
  } else {
    relation.query = sql::bare_query(endpoint.query, sql::sqlserver_syntax);
  }
  const Connection::Server& server = session.connection().server(session.cancel());
  relation.identity = sql::identity_of("sqlserver", server.database, name, endpoint.query);
  relation.identity.server = server.id;
  return relation;
}

Description fetch_description(Session& session, const Relation& relation) {
  if (!relation.object) return describe_query(session, relation.query);
  // The table may have been made again since it was found.
  const Object object = require_object(session.connection(), relation.object->name, session.cancel());
  return {object, fetch_columns(session.connection(), object, session.cancel())};
}

}  // namespace inlet::sqlserver
