#include <sqlite3.h>
#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "connectors/sqlite/connector.h"
#include "connectors/sqlite/dialect.h"
#include "connectors/sqlite/relation.h"
#include "storage/local.h"

namespace inlet {
namespace sqlite {
namespace {

using sql::TableColumn;

class InsertLoader : public sql::TableLoader {
 public:
  InsertLoader(Database& database, const std::string& insert, const std::vector<TableColumn>& columns)
      : database_(database), insert_(database.prepare(insert)), texts_(columns.size()) {
    for (const TableColumn& column : columns) keeps_text_.push_back(has_text_affinity(column));
  }

  void write(const Batch& batch) override {
    for (size_t row = 0; row < batch.rows(); ++row) {
      for (size_t i = 0; i < batch.columns.size(); ++i) {
        if (bind(i, batch.columns[i], row) != SQLITE_OK) throw database_.last_error();
      }
      insert_.step();
      sqlite3_reset(insert_.handle());
    }
  }

  void finish() override {}

 private:
  int bind(size_t index, const Column& column, size_t row) {
    sqlite3_stmt* statement = insert_.handle();
    const int number = static_cast<int>(index) + 1;
    const Type& type = column.type();
    if (column.is_null(row)) return sqlite3_bind_null(statement, number);
    if (type.is_integer() || type.id == TypeId::boolean)
      return sqlite3_bind_int64(statement, number, static_cast<int64_t>(column.integer(row)));
    if (type.is_float()) return sqlite3_bind_double(statement, number, column.value<double>(row));
    const std::string_view bytes = type.is_bytes() ? column.bytes(row) : spell(texts_[index], column, row);
    if (type.id == TypeId::decimal && !keeps_text_[index]) {
      if (int64_t integer = 0; parse_integer(bytes, integer))
        return sqlite3_bind_int64(statement, number, integer);
      if (double real = 0; parse_float(bytes, real)) return sqlite3_bind_double(statement, number, real);
    }
    // A null pointer would bind NULL.
    const char* start = bytes.empty() ? "" : bytes.data();
    if (type.id == TypeId::binary)
      return sqlite3_bind_blob64(statement, number, start, bytes.size(), SQLITE_STATIC);
    return sqlite3_bind_text64(statement, number, start, bytes.size(), SQLITE_STATIC, SQLITE_UTF8);
  }

  static std::string_view spell(std::string& text, const Column& column, size_t row) {
    text.clear();
    append_text(text, column, row);
    // Unlike a Z, an offset sorts before a fraction, so the text is in the order of the times.
    if (column.type().id == TypeId::timestamp) text.replace(text.size() - 1, 1, "+00:00");
    return text;
  }

  Database& database_;
  Statement insert_;
  std::vector<bool> keeps_text_;
  std::vector<std::string> texts_;
};

class SqliteSession : public sql::SinkSession {
 public:
  SqliteSession(const std::string& path, bool writes, const CancelToken& cancel)
      : path_(path),
        cancel_(cancel),
        // Even a reader opens it for writing, so that it can roll back what a killed writer left.
        database_(writes || path_exists(path) ? path : ":memory:",
                  SQLITE_OPEN_READWRITE | (writes ? SQLITE_OPEN_CREATE : 0), ErrorKind::destination),
        dialect_(*this) {
    database_.watch(cancel);
  }

  const sql::SinkDialect& dialect() const override { return dialect_; }
  std::string identity() override { return "sqlite:" + path_; }
  bool ignores_case() override { return true; }

  TableName resolve(const TableName& name) override { return {"", name.table}; }

  std::optional<sql::TableDescription> describe(const TableName& name) override {
    std::optional<sql::TableDescription> table = describe_table(*this, name);
    if (!table) return table;
    for (TableColumn& column : table->columns)
      column.type += collation_of(table->name.table, column.field.name);
    return table;
  }

  uint64_t execute(const std::string& statement, const std::vector<sql::Value>& values) override {
    query(statement, values);
    return sqlite3_changes64(database_.handle());
  }

  std::vector<sql::Row> query(const std::string& statement, const std::vector<sql::Value>& values) override {
    Statement prepared = database_.prepare(statement);
    int number = 0;
    for (const sql::Value& value : values)
      std::visit([&](const auto& held) { prepared.bind(++number, held); }, value);
    std::vector<sql::Row> rows;
    while (prepared.step()) {
      sql::Row& row = rows.emplace_back();
      for (int i = 0; i < sqlite3_column_count(prepared.handle()); ++i) row.emplace_back(prepared.text(i));
    }
    return rows;
  }

  std::unique_ptr<sql::TableLoader> load(const TableName& table,
                                         const std::vector<TableColumn>& columns) override {
    const std::string insert =
        fmt::format("{} VALUES ({})", dialect_.insert_into(table, dialect_.name_list(columns)),
                    join(std::vector<std::string>(columns.size(), "?"), ", "));
    return std::make_unique<InsertLoader>(database_, insert, columns);
  }

  void begin() override {
    // A writer that waits for readers shuts new ones out, and a reader that it waits for may be a task which
    // needs to read once more. So it gives way now and then.
    constexpr int wait_ms = 100;
    constexpr double pause_seconds = 0.03;
    sqlite3_busy_timeout(database_.handle(), wait_ms);
    int result = SQLITE_OK;
    while ((result = sqlite3_exec(database_.handle(), "BEGIN EXCLUSIVE", nullptr, nullptr, nullptr)) ==
           SQLITE_BUSY)
      cancel_.sleep(pause_seconds);
    if (result != SQLITE_OK) throw database_.last_error();
    database_.watch(cancel_);
  }

  void begin_staging() override { database_.execute("BEGIN"); }

  bool commit() override {
    try {
      database_.execute("COMMIT");
      return true;
    } catch (const Error&) {
      // The disk may have taken the commit and failed afterwards.
      if (sqlite3_errcode(database_.handle()) == SQLITE_IOERR) return false;
      throw;
    }
  }

 private:
  std::string collation_of(const std::string& table, const std::string& column) {
    const char* collation = nullptr;
    sqlite3_table_column_metadata(database_.handle(), "main", table.c_str(), column.c_str(), nullptr,
                                  &collation, nullptr, nullptr, nullptr);
    if (collation == nullptr || equals_ignoring_case(collation, "BINARY")) return "";
    return " COLLATE " + dialect_.quote(collation);
  }

  std::string path_;
  const CancelToken& cancel_;
  Database database_;
  SqliteDialect dialect_;
};

}  // namespace
}  // namespace sqlite

std::unique_ptr<sql::SinkSession> open_sqlite_session(const Endpoint& database, bool writes,
                                                      const CancelToken& cancel) {
  if (sqlite::path_of(database).empty())
    throw Error(ErrorKind::config, "the SQLite database names no file", "write it as sqlite:PATH");
  return std::make_unique<sqlite::SqliteSession>(canonical_path(sqlite::path_of(database)), writes, cancel);
}

std::unique_ptr<Sink> open_sqlite_sink(const Endpoint& destination, const CancelToken& cancel) {
  if (sqlite::path_of(destination).empty())
    throw Error(ErrorKind::config, "the SQLite destination names no file", "write it as sqlite:PATH");
  const std::string path = canonical_path(sqlite::path_of(destination));
  const auto connect = [path](const CancelToken& token, bool writes) {
    return std::make_unique<sqlite::SqliteSession>(path, writes, token);
  };
  OptionReader options(destination.options);
  // A file has no schemas, so it always stages in a temporary table.
  options.take("stagingSchema");
  return sql::open_database_sink({.connect = connect,
                                  .open_source = open_sqlite_source,
                                  .source = {"sqlite:" + path},
                                  .looks_up_by_query = true},
                                 destination, options, cancel);
}

}  // namespace inlet
