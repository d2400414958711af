#include "connectors/odbc/session.h"

#include <sqlext.h>

#include <algorithm>

#include "base/text.h"
#include "connectors/odbc/loader.h"

namespace inlet::odbc {
namespace {

/// As a temporary table does, or a user's script may.
bool may_change_session(const std::string& statement) {
  constexpr std::string_view harmless[] = {"INSERT ",       "UPDATE ",      "DELETE ",     "CREATE TABLE ",
                                           "CREATE INDEX ", "ALTER TABLE ", "DROP TABLE ", "RENAME TABLE "};
  return statement.find(';') != std::string::npos ||
         std::ranges::none_of(harmless, [&](std::string_view start) { return statement.starts_with(start); });
}

}  // namespace

SinkSession::SinkSession(const Login& login, const CancelToken& cancel)
    : lease_(sql::borrow<Connection>(Connection::account_of(login, Role::destination), cancel)),
      catalog_(connection_) {
  if ((connection_.info_mask(SQL_TXN_ISOLATION_OPTION) & SQL_TXN_READ_COMMITTED) != 0)
    connection_.try_set(SQL_ATTR_TXN_ISOLATION, SQL_TXN_READ_COMMITTED);
}

std::string SinkSession::identity() {
  return fmt::format("odbc:{}/{}", catalog_.fetch_server(), catalog_.database());
}

TableName SinkSession::resolve(const TableName& name) {
  TableName wanted = catalog_.without_database(name);
  if (wanted.schema.empty()) wanted.schema = catalog_.fetch_default_schema();
  const std::optional<TableName> found = ignores_case() ? std::nullopt : catalog_.find(wanted);
  // With no default schema known, the name stays without one, so that it is the same once the table exists.
  return found ? TableName{wanted.schema.empty() ? "" : found->schema, found->table} : wanted;
}

void SinkSession::run(Statement& statement, const std::string& text, const std::vector<sql::Value>& values) {
  statement.execute(text, values);
}

uint64_t SinkSession::execute(const std::string& statement, const std::vector<sql::Value>& values) {
  if (may_change_session(statement)) connection_.spoil();
  Statement handle(connection_);
  run(handle, statement, values);
  return handle.rows_changed();
}

std::vector<sql::Row> SinkSession::query(const std::string& statement,
                                         const std::vector<sql::Value>& values) {
  Statement handle(connection_);
  run(handle, statement, values);
  return handle.fetch_all();
}

std::unique_ptr<sql::TableLoader> SinkSession::load(const TableName& table,
                                                    const std::vector<sql::TableColumn>& columns) {
  const std::string insert =
      fmt::format("{} VALUES ({})", dialect().insert_into(table, dialect().name_list(columns)),
                  join(std::vector<std::string>(columns.size(), "?"), ", "));
  return open_loader(connection_, insert, columns);
}

void SinkSession::end_transaction() {
  connection_.end_transaction(true);
  try {
    connection_.set_autocommit(true);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the commit stands, and the next statement fails
  }
}

bool SinkSession::commit() {
  connection_.cancel().check();
  try {
    end_transaction();
    return true;
  } catch (const Error& error) {
    // Only a violated constraint or a rollback shows that nothing was committed.
    if (error.code().starts_with("23") || error.code() == "40001" || error.code() == "40002") throw;
    return false;
  }
}

}  // namespace inlet::odbc
