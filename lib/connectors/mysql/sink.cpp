#include "base/text.h"
#include "connectors/mysql/catalog.h"
#include "connectors/mysql/columns.h"
#include "connectors/mysql/connector.h"
#include "connectors/mysql/dialect.h"
#include "connectors/mysql/errors.h"
#include "connectors/mysql/loader.h"

namespace inlet {
namespace mysql {
namespace {

sql::TableColumn listed_column(const Result& listed, size_t row) {
  sql::TableColumn column = column_of_type(listed.text(row, "Field"), declared_type(listed, row));
  const std::string extra = replace_all(to_lower(listed.text(row, "Extra")), "default_generated", "");
  constexpr size_t default_column = 5;
  column.field.nullable = listed.text(row, "Null") == "YES";
  column.is_generated = extra.find("generated") != std::string::npos;
  column.has_default =
      listed.rows[row].at(default_column) || extra.find("auto_increment") != std::string::npos;
  return column;
}

class SinkSession : public sql::SinkSession {
 public:
  SinkSession(const sql::Account& account, const CancelToken& cancel)
      : cancel_(cancel),
        lease_(sql::borrow<Connection>(account, cancel)),
        dialect_(make_dialect(connection_.server())) {}

  const sql::SinkDialect& dialect() const override { return *dialect_; }

  std::string identity() override {
    return fmt::format("mysql:{}/{}", connection_.server().id, connection_.server().instance);
  }

  TableName resolve(const TableName& name) override {
    return {database_of(connection_, name.schema), name.table};
  }
  bool ignores_case() override { return connection_.server().ignores_case; }

  std::optional<sql::TableDescription> describe(const TableName& name) override {
    const std::optional<TableStatus> status = fetch_status(connection_, name, cancel_);
    if (!status) return std::nullopt;
    require_transactions(*status);
    Result listed;
    try {
      listed = connection_.run("SHOW FULL COLUMNS FROM " + status->sql(), cancel_).at(0);
    } catch (const Error& error) {
      if (error.code() != code::no_such_table) throw;
      return std::nullopt;
    }
    sql::TableDescription table = {status->name, {}};
    for (size_t row = 0; row < listed.rows.size(); ++row) table.columns.push_back(listed_column(listed, row));
    return table;
  }

  uint64_t execute(const std::string& statement, const std::vector<sql::Value>& values) override {
    run(statement, values);
    const uint64_t rows = connection_.affected_rows();
    // DDL warns of what is deprecated.
    if (statement.starts_with("INSERT") || statement.starts_with("UPDATE"))
      refuse_warnings(connection_, cancel_);
    return rows;
  }

  std::vector<sql::Row> query(const std::string& statement, const std::vector<sql::Value>& values) override {
    Result result = std::move(run(statement, values).at(0));
    std::vector<sql::Row> rows;
    for (auto& cells : result.rows) {
      sql::Row& row = rows.emplace_back();
      for (auto& cell : cells) row.push_back(std::move(cell).value_or(""));
    }
    return rows;
  }

  std::unique_ptr<sql::TableLoader> load(const TableName& table,
                                         const std::vector<sql::TableColumn>& columns) override {
    return make_loader(connection_, dialect_->insert_into(table, dialect_->name_list(columns)), cancel_);
  }

  void begin() override { connection_.run("START TRANSACTION", cancel_); }

  bool commit() override {
    cancel_.check();
    try {
      connection_.run("COMMIT", cancel_);
      return true;
    } catch (const Error& error) {
      // Only a certification conflict says for sure that the server has rolled back.
      if (error.code() == code::deadlock) throw;
      return false;
    }
  }

 private:
  std::vector<Result> run(const std::string& statement, const std::vector<sql::Value>& values) {
    const sql::Syntax syntax = sql::mysql_syntax(connection_.server().has_backslash_escapes);
    return connection_.run(sql::with_values(statement, values, syntax, quote_literal), cancel_);
  }

  void require_transactions(const TableStatus& table) {
    if (table.name.is_view) {
      throw Error(ErrorKind::destination, fmt::format("{} is a view", quote(table.name.table)),
                  "name a table");
    }
    // A table that is being dropped has no engine.
    if (table.engine == "InnoDB" || table.engine.empty()) return;
    throw Error(
        ErrorKind::destination,
        fmt::format("{} uses the engine {}, so its rows cannot be committed together with their position",
                    quote(table.name.table), table.engine),
        fmt::format("run ALTER TABLE {} ENGINE = InnoDB", table.sql()));
  }

  const CancelToken& cancel_;
  sql::Lease<Connection> lease_;
  Connection& connection_ = *lease_;
  std::unique_ptr<sql::SinkDialect> dialect_;
};

}  // namespace
}  // namespace mysql

std::unique_ptr<sql::SinkSession> open_mysql_session(const Endpoint& database, bool /*writes*/,
                                                     const CancelToken& cancel) {
  return std::make_unique<mysql::SinkSession>(mysql::Connection::account_of(database, ErrorKind::destination),
                                              cancel);
}

std::unique_ptr<Sink> open_mysql_sink(const Endpoint& destination, const CancelToken& cancel) {
  OptionReader options(destination.options);
  const auto connect = [account = mysql::Connection::account_of(destination, ErrorKind::destination)](
                           const CancelToken& token, bool /*writes*/) {
    return std::make_unique<mysql::SinkSession>(account, token);
  };
  return sql::open_database_sink({.connect = connect,
                                  .open_source = open_mysql_source,
                                  .source = {destination.location},
                                  .reopens_to_write = false,
                                  .looks_up_by_query = true},
                                 destination, options, cancel);
}

}  // namespace inlet
