#include <charconv>

#include "base/text.h"
#include "connectors/mysql/columns.h"
#include "connectors/mysql/dialect.h"
#include "connectors/odbc/connector.h"
#include "connectors/odbc/dialect.h"
#include "connectors/odbc/session.h"
#include "connectors/postgres/dialect.h"
#include "connectors/postgres/tables.h"
#include "connectors/sql/naming.h"
#include "connectors/sqlite/dialect.h"
#include "storage/local.h"

// A database that has a dialect of its own is written in that, since its driver's catalog leaves out lengths,
// collations and the digits of times.
namespace inlet {
namespace odbc {
namespace {

using Description = std::optional<sql::TableDescription>;

class StandardSession : public SinkSession {
 public:
  StandardSession(const Login& login, const CancelToken& cancel)
      : SinkSession(login, cancel), dialect_(Abilities::fetch(connection())) {}

  const sql::SinkDialect& dialect() const override { return dialect_; }

  Description describe(const TableName& name) override {
    const std::optional<TableName> found = catalog().find_exact(name);
    if (!found) return std::nullopt;
    if (found->is_view) throw sql::not_a_table(name);
    sql::TableDescription table = {{name.schema, found->table}, {}};
    for (const TextRow& row : catalog().fetch_columns(*found))
      table.columns.push_back(dialect_.existing_column(row));
    return table;
  }

 private:
  StandardDialect dialect_;
};

class PostgresSession : public SinkSession {
 public:
  using SinkSession::SinkSession;

  const sql::SinkDialect& dialect() const override { return postgres::sink_dialect(); }
  TableName resolve(const TableName& name) override { return postgres::resolve_table(*this, name); }
  void ensure_schema(const std::string& schema) override { postgres::ensure_schema(*this, schema); }
  Description describe(const TableName& name) override { return postgres::describe_table(*this, name); }

 private:
  /// Turns each `$n` outside quotes into a `?`.
  void run(Statement& statement, const std::string& text, const std::vector<sql::Value>& values) override {
    std::string marked;
    std::vector<sql::Value> ordered;
    char open = '\0';
    for (const char* next = text.c_str(); *next != '\0';) {
      const char c = *next++;
      if (open == '\0' ? c == '"' || c == '\'' : c == open) open = open == '\0' ? c : '\0';
      size_t number = 0;
      if (c == '$' && open == '\0') next = std::from_chars(next, text.data() + text.size(), number).ptr;
      if (number > 0) ordered.push_back(values.at(number - 1));
      marked += number > 0 ? '?' : c;
    }
    statement.execute(marked, ordered);
  }
};

class MysqlSession : public SinkSession {
 public:
  MysqlSession(const Login& login, const CancelToken& cancel) : SinkSession(login, cancel) {
    Statement(connection())
        .execute(
            "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',"
            " sql_safe_updates = 0, innodb_lock_wait_timeout = 100000000");
    const TextRow facts =
        Statement(connection()).execute("SELECT VERSION(), @@lower_case_table_names").fetch_all().at(0);
    mysql::Connection::Server server = {.is_mariadb = facts[0].find("MariaDB") != std::string::npos,
                                        .database = catalog().database()};
    const std::vector<std::string_view> parts =
        split(std::string_view(facts[0]).substr(0, facts[0].find('-')), '.');
    for (const std::string_view part : parts)
      server.version = server.version * 100 + number_in(std::string(part));
    ignores_case_ = facts[1] != "0";
    dialect_ = mysql::make_dialect(server);
  }

  const sql::SinkDialect& dialect() const override { return *dialect_; }
  bool ignores_case() override { return ignores_case_; }

  TableName resolve(const TableName& name) override {
    return {name.schema.empty() ? catalog().database() : name.schema, name.table};
  }

  Description describe(const TableName& name) override {
    const std::string where = " WHERE table_schema = ? AND table_name = ?";
    const std::vector<sql::Row> found =
        query("SELECT table_name, engine FROM information_schema.tables" + where, {name.schema, name.table});
    if (found.empty()) return std::nullopt;
    if (found[0][1] != "InnoDB") throw sql::not_a_table(name);
    sql::TableDescription table = {{name.schema, found[0][0]}, {}};
    for (const sql::Row& row :
         query("SELECT column_name, CONCAT_WS(' COLLATE ', column_type, collation_name), is_nullable,"
               " column_default <> 'NULL' OR extra LIKE '%auto_increment%', generation_expression <> ''"
               " FROM information_schema.columns" +
                   where + " ORDER BY ordinal_position",
               {name.schema, name.table})) {
      sql::TableColumn& column = table.columns.emplace_back(mysql::column_of_type(row[0], row[1]));
      column.field.nullable = row[2] == "YES";
      column.has_default = row[3] == "1";
      column.is_generated = row[4] == "1";
    }
    return table;
  }

 private:
  std::unique_ptr<sql::SinkDialect> dialect_;
  bool ignores_case_ = false;
};

/// The driver's own transactions take their lock too late to wait for it.
class SqliteSession : public SinkSession {
 public:
  SqliteSession(const Login& login, bool writes, const CancelToken& cancel)
      : SinkSession(writes || path_exists(path_of(login)) ? login : in_memory(login), cancel),
        path_(canonical_path(path_of(login))),
        dialect_(*this) {}

  const sql::SinkDialect& dialect() const override { return dialect_; }
  std::string identity() override { return "sqlite:" + path_; }
  Description describe(const TableName& name) override { return sqlite::describe_table(*this, name); }

  void begin() override { execute("BEGIN EXCLUSIVE", {}); }
  void begin_staging() override { execute("BEGIN", {}); }

 private:
  static std::string path_of(const Login& login) { return login.find({"Database"}); }

  static Login in_memory(Login login) {
    // The first of two settings counts.
    login.text.insert(0, "Database=:memory:;");
    return login;
  }

  void end_transaction() override { execute("COMMIT", {}); }

  std::string path_;
  sqlite::SqliteDialect dialect_;
};

std::unique_ptr<sql::SinkSession> open_session(const Login& login, bool writes, const CancelToken& cancel) {
  switch (login.driver->traits.family) {
    case Family::postgres: return std::make_unique<PostgresSession>(login, cancel);
    case Family::mysql: return std::make_unique<MysqlSession>(login, cancel);
    case Family::sqlite: return std::make_unique<SqliteSession>(login, writes, cancel);
    default: return std::make_unique<StandardSession>(login, cancel);
  }
}

}  // namespace
}  // namespace odbc

std::unique_ptr<Sink> open_odbc_sink(const Endpoint& destination, const CancelToken& cancel) {
  OptionReader options(destination.options);
  const odbc::Login login(destination, options);
  const auto connect = [login](const CancelToken& token, bool writes) {
    return odbc::open_session(login, writes, token);
  };
  const Endpoint source{.location = std::string(odbc_prefix) + login.text,
                        .options = {{"wideCharacters", login.is_wide ? "true" : "false"}}};
  return sql::open_database_sink({.connect = connect,
                                  .open_source = open_odbc_source,
                                  .source = source,
                                  .reopens_to_write = login.driver->traits.family == odbc::Family::sqlite},
                                 destination, options, cancel);
}

}  // namespace inlet
