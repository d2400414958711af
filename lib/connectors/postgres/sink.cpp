#include "base/text.h"
#include "connectors/postgres/connector.h"
#include "connectors/postgres/copy_encoder.h"
#include "connectors/postgres/dialect.h"
#include "connectors/postgres/login.h"
#include "connectors/postgres/tables.h"

namespace inlet {
namespace postgres {
namespace {

using sql::TableColumn;

class CopyLoader : public sql::TableLoader {
 public:
  CopyLoader(Connection& connection, const TableName& table, const std::vector<TableColumn>& columns,
             const CancelToken& cancel)
      : connection_(connection), cancel_(cancel), encoder_(columns) {
    connection_.start_copy(
        fmt::format("COPY {} ({}) FROM STDIN (FORMAT {})", sink_dialect().qualified(table),
                    sink_dialect().name_list(columns), encoder_.is_binary() ? "binary" : "text"),
        cancel_);
    data_.append(encoder_.header());
  }

  void write(const Batch& batch) override {
    // Small enough to stay in the cache on its way to the socket.
    constexpr size_t rows_max = 256;
    constexpr size_t send_bytes = 64 << 10;
    for (size_t first = 0; first < batch.rows(); first += rows_max) {
      encoder_.append_rows(batch, first, std::min(rows_max, batch.rows() - first), data_);
      if (data_.size() >= send_bytes) send();
    }
  }

  void finish() override {
    data_.append(encoder_.trailer());
    send();
    connection_.end_copy(cancel_);
  }

 private:
  void send() {
    connection_.write_copy(data_.view(), cancel_);
    data_.clear();
  }

  Connection& connection_;
  const CancelToken& cancel_;
  CopyEncoder encoder_;
  Buffer data_;
};

sql::Account account_of(const std::string& url) {
  return {server_of(url), "destination " + url, [url](const CancelToken& cancel) {
            return std::make_unique<Connection>(url, Connection::Role::destination, cancel);
          }};
}

class PostgresSession : public sql::SinkSession {
 public:
  PostgresSession(const std::string& url, const CancelToken& cancel)
      : cancel_(cancel), lease_(sql::borrow<Connection>(account_of(url), cancel)) {}

  const sql::SinkDialect& dialect() const override { return sink_dialect(); }
  std::string identity() override { return "postgres:" + connection_.address(); }

  TableName resolve(const TableName& name) override { return resolve_table(*this, name); }
  void ensure_schema(const std::string& schema) override { postgres::ensure_schema(*this, schema); }
  std::optional<sql::TableDescription> describe(const TableName& name) override {
    return describe_table(*this, name);
  }

  uint64_t execute(const std::string& statement, const std::vector<sql::Value>& values) override {
    return run(statement, values).rows_changed();
  }

  std::vector<sql::Row> query(const std::string& statement, const std::vector<sql::Value>& values) override {
    const Result result = run(statement, values);
    std::vector<sql::Row> rows(result.rows());
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t column = 0; column < result.columns(); ++column)
        rows[row].push_back(result.text(row, column));
    }
    return rows;
  }

  std::unique_ptr<sql::TableLoader> load(const TableName& table,
                                         const std::vector<TableColumn>& columns) override {
    return std::make_unique<CopyLoader>(connection_, table, columns, cancel_);
  }

  void begin() override {
    connection_.run(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = 0;" + pinned_settings(connection_),
        cancel_);
  }

  bool commit() override {
    try {
      connection_.run("COMMIT", cancel_);
      return true;
    } catch (const Error& error) {
      // Only the server's own refusal, as of a deferred constraint, shows that nothing was committed.
      if (error.code().empty() || error.kind() == ErrorKind::connection) return false;
      throw;
    }
  }

 private:
  Result run(const std::string& statement, const std::vector<sql::Value>& values) {
    std::vector<std::string> texts;
    texts.reserve(values.size());
    for (const sql::Value& value : values) {
      const int64_t* number = std::get_if<int64_t>(&value);
      texts.push_back(number != nullptr ? std::to_string(*number) : std::get<std::string>(value));
    }
    return connection_.execute(statement, texts, cancel_);
  }

  const CancelToken& cancel_;
  sql::Lease<Connection> lease_;
  Connection& connection_ = *lease_;
};

}  // namespace
}  // namespace postgres

std::unique_ptr<sql::SinkSession> open_postgres_session(const Endpoint& database, bool /*writes*/,
                                                        const CancelToken& cancel) {
  return std::make_unique<postgres::PostgresSession>(database.location, cancel);
}

std::unique_ptr<Sink> open_postgres_sink(const Endpoint& destination, const CancelToken& cancel) {
  OptionReader options(destination.options);
  const auto connect = [url = destination.location](const CancelToken& token, bool /*writes*/) {
    return std::make_unique<postgres::PostgresSession>(url, token);
  };
  return sql::open_database_sink({.connect = connect,
                                  .open_source = open_postgres_source,
                                  .source = {destination.location},
                                  .reopens_to_write = false,
                                  .looks_up_by_query = true},
                                 destination, options, cancel);
}

}  // namespace inlet
