#include <map>
#include <mutex>

#include "base/text.h"
#include "connectors/sql/naming.h"
#include "connectors/sqlserver/catalog.h"
#include "connectors/sqlserver/columns.h"
#include "connectors/sqlserver/connector.h"
#include "connectors/sqlserver/loader.h"
#include "connectors/sqlserver/text.h"

namespace inlet {
namespace sqlserver {
namespace {

class SinkSession : public sql::SinkSession {
 public:
  SinkSession(sql::Account account, bool wants_bulk_copy, const CancelToken& cancel)
      : account_(std::move(account)),
        copies_in_bulk_(wants_bulk_copy),
        cancel_(cancel),
        connection_(sql::borrow<Connection>(account_, cancel)),
        server_(connection_->server(cancel)),
        dialect_([this](const std::string& collation) { return code_page_of(collation); }) {}

  const sql::SinkDialect& dialect() const override { return dialect_; }

  std::string identity() override { return fmt::format("sqlserver:{}/{}", server_.id, server_.database); }
  TableName resolve(const TableName& name) override {
    return {name.schema.empty() ? server_.default_schema : name.schema, name.table};
  }
  bool ignores_case() override { return server_.ignores_case; }

  void ensure_schema(const std::string& schema) override {
    if (query("SELECT SCHEMA_ID(?)", {schema}).at(0).at(0).empty())
      execute("CREATE SCHEMA " + quote_name(schema), {});
  }

  std::optional<sql::TableDescription> describe(const TableName& name) override {
    const std::optional<Object> object = fetch_object(*connection_, name, cancel_);
    if (!object) return std::nullopt;
    if (object->name.is_view) throw sql::not_a_table(name);
    sql::TableDescription table{object->name, {}, object->incarnation};
    std::string identity;
    for (const CatalogColumn& own : fetch_columns(*connection_, *object, cancel_)) {
      sql::TableColumn column =
          table_column(own.name, own.type, own.type.is_narrow() ? code_page_of(own.type.collation) : 0);
      column.field.nullable = own.is_nullable;
      column.has_default = own.has_default || own.is_identity;
      column.is_generated = own.is_computed || own.type.name == "rowversion";
      if (own.is_identity) identity = own.name;
      table.columns.push_back(std::move(column));
    }
    // It was dropped between the two queries.
    if (table.columns.empty()) return std::nullopt;
    for (const TableName& spelling : {name, object->name}) dialect_.note_identity(spelling, identity);
    return table;
  }

  uint64_t execute(const std::string& statement, const std::vector<sql::Value>& values) override {
    return connection_->change_rows(with_values(dialect_.completed(statement), values), cancel_);
  }

  /// In a scope of its own, at whose end its temporary tables go, and such settings as ROWCOUNT, which would
  /// cut the load's own statements short.
  void execute_script(const std::string& text) override {
    query("DECLARE @script nvarchar(max) = ?; EXEC (@script)", {text});
  }

  std::vector<sql::Row> query(const std::string& statement, const std::vector<sql::Value>& values) override {
    return connection_->run(with_values(statement, values), cancel_);
  }

  std::unique_ptr<sql::TableLoader> load(const TableName& table,
                                         const std::vector<sql::TableColumn>& columns) override {
    return make_loader(*connection_, dialect_, table, columns, copies_in_bulk_, cancel_);
  }

  void begin() override {
    copies_in_bulk_ = copies_in_bulk_ && has_bulk_copy();
    connection_->begin(false, cancel_);
  }

  bool commit() override {
    cancel_.check();
    try {
      connection_->commit(cancel_);
      return true;
    } catch (const Error& error) {
      // The server has answered: a script ended the transaction, or the log is full.
      if (error.kind() == ErrorKind::destination) throw;
      return false;
    }
  }

 private:
  static std::string with_values(const std::string& statement, const std::vector<sql::Value>& values) {
    return sql::with_values(statement, values, sql::sqlserver_syntax, quote_text);
  }

  int code_page_of(const std::string& collation) {
    const auto [place, is_new] = code_pages_.try_emplace(collation);
    if (is_new && !collation.empty())
      place->second = static_cast<int>(
          integer_of(query("SELECT CAST(COLLATIONPROPERTY(?, 'CodePage') AS int)", {collation}).at(0).at(0)));
    return place->second;
  }

  /// A refusal would end the load's transaction, so the process tries it once beforehand.
  bool has_bulk_copy() {
    static std::mutex mutex;
    static std::map<std::string, bool> answers;
    if (const std::scoped_lock lock(mutex); answers.contains(account_.key)) return answers[account_.key];
    bool works = false;
    try {
      works = try_bulk_copy(*connection_, cancel_);
    } catch (const Error&) {
      cancel_.check();
      connection_.reset();
      connection_ = sql::borrow<Connection>(account_, cancel_);
    }
    const std::scoped_lock lock(mutex);
    return answers[account_.key] = works;
  }

  sql::Account account_;
  bool copies_in_bulk_;
  const CancelToken& cancel_;
  sql::Lease<Connection> connection_;
  Connection::Server server_;
  Dialect dialect_;
  std::map<std::string, int> code_pages_;
};

}  // namespace
}  // namespace sqlserver

std::unique_ptr<sql::SinkSession> open_sqlserver_session(const Endpoint& database, bool /*writes*/,
                                                         const CancelToken& cancel) {
  return std::make_unique<sqlserver::SinkSession>(
      sqlserver::Connection::account_of(database, ErrorKind::destination), false, cancel);
}

std::unique_ptr<Sink> open_sqlserver_sink(const Endpoint& destination, const CancelToken& cancel) {
  OptionReader options(destination.options);
  const auto connect = [account = sqlserver::Connection::account_of(destination, ErrorKind::destination),
                        copies = options.take_bool("bulkCopy").value_or(true)](const CancelToken& token,
                                                                               bool /*writes*/) {
    return std::make_unique<sqlserver::SinkSession>(account, copies, token);
  };
  return sql::open_database_sink(
      {.connect = connect,
       .open_source = open_sqlserver_source,
       .source = {.location = destination.location, .database = destination.database},
       .reopens_to_write = false},
      destination, options, cancel);
}

}  // namespace inlet
