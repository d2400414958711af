#include "connectors/mysql/catalog.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/statement.h"

namespace inlet::mysql {
namespace {

/// The catalog may match names loosely even where tables that differ by case are two.
bool is_same_name(const Connection& connection, std::string_view listed, std::string_view wanted) {
  return connection.server().ignores_case ? equals_ignoring_case(listed, wanted) : listed == wanted;
}

void add_columns(Description& description, std::vector<ResultColumn> sent) {
  std::vector<std::string> names;
  names.reserve(sent.size());
  for (const ResultColumn& column : sent) names.push_back(column.name);
  names = distinct_names(std::move(names));
  description.columns.resize(sent.size());
  for (size_t i = 0; i < sent.size(); ++i) {
    // Every field is nullable: a zero date becomes NULL, and a constraint may be dropped at any time.
    description.schema.push_back({names[i], sent[i].type});
    description.columns[i].sent = std::move(sent[i]);
  }
}

Description describe_query(Connection& connection, const std::string& query, const CancelToken& cancel) {
  Description description = {.from = "inlet_query"};
  add_columns(description, connection.describe(query, cancel));
  // A query's names may repeat, so its columns go by position.
  for (size_t i = 0; i < description.columns.size(); ++i)
    description.columns[i].sql = fmt::format("c{}", i + 1);
  description.with = fmt::format("WITH inlet_query({}) AS ({}) ", description.list(), query);
  return description;
}

void add_indexes(Description& description, const Result& parts) {
  for (size_t row = 0; row < parts.rows.size(); ++row) {
    const auto found = std::ranges::find(description.columns, quote_name(parts.text(row, "Column_name")),
                                         &SourceColumn::sql);
    if (found == description.columns.end()) continue;
    if (parts.text(row, "Key_name") == "PRIMARY")
      description.key.push_back(found - description.columns.begin());
    found->is_indexed |= parts.text(row, "Seq_in_index") == "1" && parts.text(row, "Sub_part").empty() &&
                         parts.text(row, "Index_type") == "BTREE";
  }
}

Description describe_table(Connection& connection, const TableStatus& table, const CancelToken& cancel) {
  // SELECT * holds the table's definition for the rest of a transaction, and fails if the user may not read
  // every column. It leaves out the invisible ones, which SHOW lists.
  const std::vector<Result> results = connection.run(
      fmt::format("SELECT * FROM {0} LIMIT 0; SHOW FULL COLUMNS FROM {0}; SHOW INDEX FROM {0}", table.sql()),
      cancel);
  const Result& listed = results.at(1);
  Description description = {.from = table.sql()};
  for (size_t row = 0; row < listed.rows.size(); ++row) {
    description.columns.push_back({.sent = ResultColumn{}, .sql = quote_name(listed.text(row, "Field"))});
  }
  add_columns(description, connection.describe(description.select(description.list()), cancel));
  for (size_t i = 0; i < description.schema.size(); ++i) {
    description.schema[i].declared = std::string(connection.server().prefix()) + declared_type(listed, i);
  }
  add_indexes(description, results.at(2));
  return description;
}

}  // namespace

std::string database_of(const Connection& connection, const std::string& schema) {
  if (!schema.empty()) return schema;
  if (!connection.server().database.empty()) return connection.server().database;
  throw Error(ErrorKind::config, "the MySQL URL names no database", "end it with /DATABASE");
}

std::optional<TableStatus> fetch_status(Connection& connection, const TableName& name,
                                        const CancelToken& cancel) {
  // The catalog's names hold nothing beyond U+FFFF, and it cannot compare one that does.
  if (std::ranges::any_of(name.schema + name.table, [](unsigned char c) { return c >= 0xF0; })) return {};
  const std::string database = database_of(connection, name.schema);
  const std::string query = fmt::format(
      "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE LIKE '%VIEW', ENGINE, TABLE_ROWS, DATA_LENGTH"
      " FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
      quote_literal(database), quote_literal(name.table));
  const Result found = connection.run(query, cancel).at(0);
  for (size_t row = 0; row < found.rows.size(); ++row) {
    if (!is_same_name(connection, found.text(row, 0), database) ||
        !is_same_name(connection, found.text(row, 1), name.table))
      continue;
    return TableStatus{TableName{found.text(row, 0), found.text(row, 1), found.integer(row, 2) != 0},
                       found.text(row, 3), static_cast<uint64_t>(found.integer(row, 4)),
                       static_cast<uint64_t>(found.integer(row, 5))};
  }
  return std::nullopt;
}

std::string declared_type(const Result& columns, size_t row) {
  const std::string collation = columns.text(row, "Collation");
  return columns.text(row, "Type") + (collation.empty() ? "" : " COLLATE " + collation);
}

std::string Description::select(const std::string& list, const std::string& rest) const {
  return fmt::format("{}SELECT {} FROM {} {}", with, list, from, rest);
}

std::string Description::list() const {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const SourceColumn& column : columns) names.push_back(column.sql);
  return join(names, ", ");
}

const SourceColumn& Description::column_named(const std::string& name) const {
  return columns[require_field(schema, name, "column")];
}

std::vector<TableName> fetch_table_names(Session& session, const std::string& schema) {
  const std::string database = database_of(session.connection(), schema);
  const Result found = session.read(
      fmt::format("SELECT TABLE_NAME, TABLE_TYPE LIKE '%VIEW', TABLE_SCHEMA FROM information_schema.TABLES"
                  " WHERE TABLE_SCHEMA = {} AND TABLE_TYPE <> 'SEQUENCE' ORDER BY 1",
                  quote_literal(database)));
  std::vector<TableName> names;
  for (size_t row = 0; row < found.rows.size(); ++row) {
    if (!is_same_name(session.connection(), found.text(row, 2), database)) continue;
    names.push_back({"", found.text(row, 0), found.integer(row, 1) != 0});
  }
  return names;
}

Relation fetch_relation(Session& session, const Endpoint& endpoint) {
  if (endpoint.query.empty() && endpoint.table.empty()) throw sql::unnamed_table("MySQL");
  Connection& connection = session.connection();
  const Connection::Server server = connection.server();
  Relation relation;
  TableName name = {server.database, endpoint.table};
  if (endpoint.query.empty()) {
    name.schema = database_of(connection, endpoint.schema);
    relation.table = fetch_status(connection, name, session.cancel());
    if (!relation.table) {
      throw sql::missing_table({"", name.table}, name.schema, fetch_table_names(session, name.schema));
    }
    name = relation.table->name;
  } else {
    relation.query = sql::bare_query(endpoint.query, sql::mysql_syntax(server.has_backslash_escapes));
  }
  relation.identity = sql::identity_of("mysql", name.schema, {"", name.table}, endpoint.query);
  relation.identity.server = server.id;
  return relation;
}

Description fetch_description(Connection& connection, const Relation& relation, const CancelToken& cancel) {
  return relation.table ? describe_table(connection, *relation.table, cancel)
                        : describe_query(connection, relation.query, cancel);
}

Estimate fetch_estimate(Connection& connection, const std::string& query, const CancelToken& cancel) {
  const char* explain = connection.server().is_mariadb ? "EXPLAIN " : "EXPLAIN FORMAT=TRADITIONAL ";
  const Result plan = connection.run(explain + query, cancel).at(0);
  if (plan.rows.empty()) return {};
  return {static_cast<uint64_t>(plan.integer(0, "rows")), plan.text(0, "key")};
}

}  // namespace inlet::mysql
