#include "connectors/odbc/connection.h"

#include <sqlext.h>

#include <algorithm>
#include <utility>

#include "base/abandon.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/odbc/statement.h"
#include "connectors/odbc/wide.h"

namespace inlet::odbc {
namespace {

constexpr uintptr_t login_timeout_seconds = 30;

/// A login, which owns what it uses because it may be left behind.
struct Attempt {
  void run() {
    result = wide.empty() ? SQLDriverConnect(handle.get(), nullptr, reinterpret_cast<SQLCHAR*>(narrow.data()),
                                             SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT)
                          : SQLDriverConnectW(handle.get(), nullptr, reinterpret_cast<SQLWCHAR*>(wide.data()),
                                              SQL_NTS, nullptr, 0, nullptr, SQL_DRIVER_NOPROMPT);
  }

  Handle handle;
  std::string narrow;
  std::u16string wide;
  int result = SQL_ERROR;
};

/// Never freed, so that no driver is unloaded under another thread.
SQLHENV environment() {
  static SQLHENV handle = [] {
    SQLHENV made = nullptr;
    SQLAllocHandle(SQL_HANDLE_ENV, SQL_NULL_HANDLE, &made);
    SQLSetEnvAttr(made, SQL_ATTR_ODBC_VERSION, as_attribute(SQL_OV_ODBC3), 0);
    return made;
  }();
  return handle;
}

}  // namespace

void HandleCloser::operator()(void* handle) const {
  if (kind == SQL_HANDLE_DBC) {
    // Some drivers commit when they disconnect.
    SQLEndTran(SQL_HANDLE_DBC, handle, SQL_ROLLBACK);
    SQLDisconnect(handle);
  }
  SQLFreeHandle(kind, handle);
}

Connection::Connection(Login login, Role role, const CancelToken& cancel)
    : login_(std::move(login)), role_(role), cancel_(&cancel) {
  connect();
  quote_mark_ = trim(info_text(SQL_IDENTIFIER_QUOTE_CHAR));
  if (driver().traits.cancels_connection) idle_statement_ = open_statement();
  start_session();
}

sql::Account Connection::account_of(const Login& login, Role role) {
  const std::string host = login.find({"Server", "Servername", "Host", "Hostname", "DSN", "DBQ", "Database"});
  const std::string port = login.find({"Port"});
  return {
      to_lower(redact(port.empty() ? host : fmt::format("{}:{}", host, port))),
      fmt::format("odbc {} {} {}", role == Role::source, login.is_wide, login.text),
      [login, role](const CancelToken& cancel) { return std::make_unique<Connection>(login, role, cancel); }};
}

bool Connection::reset(const CancelToken& cancel) {
  const bool was_cancelled = std::exchange(cancel_, &cancel)->is_cancelled();
  // A file may be gone, or have come to be, by the next task.
  if (is_spoiled_ || was_cancelled || !autocommits_ || family() == Family::sqlite) return false;
  if (role_ == Role::source) end_transaction(false);
  return true;
}

bool Connection::resume(const CancelToken& cancel) {
  watch(cancel);
  // A driver knows that its connection is dead only once it has tried it.
  if (family() == Family::postgres || family() == Family::mysql) {
    Statement(*this).execute("SELECT 1").fetch_all();
  } else {
    Statement(*this).list_tables("", "", "inlet0absent").fetch_all();
  }
  if (role_ == Role::source) end_transaction(false);
  return true;
}

void Connection::connect() {
  cancel_->check();
  SQLHDBC handle = nullptr;
  if (!SQL_SUCCEEDED(SQLAllocHandle(SQL_HANDLE_DBC, environment(), &handle)))
    throw connect_error(fetch_diagnostics(SQL_HANDLE_ENV, environment(), false), login_);
  const auto attempt = std::make_shared<Attempt>(
      Attempt{Handle(handle, {SQL_HANDLE_DBC}), login_.text, login_.is_wide ? widened(login_.text) : u""});
  SQLSetConnectAttr(handle, SQL_ATTR_LOGIN_TIMEOUT, as_attribute(login_timeout_seconds), SQL_IS_UINTEGER);
  run_abandonably([attempt] { attempt->run(); }, *cancel_);
  handle_ = std::move(attempt->handle);
  if (SQL_SUCCEEDED(attempt->result)) return;
  const std::vector<Diagnostic> diagnostics = fetch_diagnostics(SQL_HANDLE_DBC, handle, login_.is_wide);
  if (tell_of_no_room(diagnostics, family())) throw sql::NoRoom(connect_error(diagnostics, login_));
  throw LoginFailure(connect_error(diagnostics, login_), diagnostics);
}

void Connection::start_session() {
  const Driver::Traits& traits = driver().traits;
  for (const std::string& statement : traits.session) Statement(*this).execute(statement);
  if (role_ != Role::source) return;
  if (traits.read_only.empty()) {
    try_set(SQL_ATTR_ACCESS_MODE, SQL_MODE_READ_ONLY);
  } else {
    Statement(*this).execute(traits.read_only);
  }
  // Inside a transaction, SQLite's driver reads the whole result first.
  if (family() != Family::sqlite) try_set(SQL_ATTR_AUTOCOMMIT, SQL_AUTOCOMMIT_OFF);
}

std::string Connection::info_text(int what) const {
  TextRoom room;
  SQLSMALLINT length = 0;
  (login_.is_wide ? SQLGetInfoW : SQLGetInfo)(handle_.get(), static_cast<SQLUSMALLINT>(what), room.data(),
                                              TextRoom::bytes, &length);
  return room.text(login_.is_wide);
}

uint16_t Connection::info_short(int what) const {
  // Some drivers write more bytes than the standard says.
  uint64_t room = 0;
  SQLGetInfo(handle_.get(), static_cast<SQLUSMALLINT>(what), &room, sizeof(uint16_t), nullptr);
  return load<uint16_t>(&room);
}

uint32_t Connection::info_mask(int what) const {
  uint64_t room = 0;
  SQLGetInfo(handle_.get(), static_cast<SQLUSMALLINT>(what), &room, sizeof(uint32_t), nullptr);
  return load<uint32_t>(&room);
}

std::string Connection::fetch_catalog() const {
  TextRoom room;
  SQLINTEGER length = 0;
  (login_.is_wide ? SQLGetConnectAttrW : SQLGetConnectAttr)(handle_.get(), SQL_ATTR_CURRENT_CATALOG,
                                                            room.data(), TextRoom::bytes, &length);
  return room.text(login_.is_wide);
}

std::string Connection::quote_with(const std::string& mark, std::string_view name) {
  if (mark.size() == 1) return sql::quote_name(name, mark[0]);
  const auto is_plain = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
  if (!name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_plain)) return std::string(name);
  throw Error(ErrorKind::config, fmt::format("this ODBC driver cannot quote the name {}", quote(name)),
              "rename it, or use a query");
}

bool Connection::try_set(int attribute, uintptr_t value) {
  return SQL_SUCCEEDED(SQLSetConnectAttr(handle_.get(), attribute, as_attribute(value), SQL_IS_UINTEGER));
}

void Connection::set_autocommit(bool is_on) {
  if (!try_set(SQL_ATTR_AUTOCOMMIT, is_on ? SQL_AUTOCOMMIT_ON : SQL_AUTOCOMMIT_OFF)) check(SQL_ERROR);
  autocommits_ = is_on;
}

void Connection::end_transaction(bool commits) {
  check(SQLEndTran(SQL_HANDLE_DBC, handle_.get(), commits ? SQL_COMMIT : SQL_ROLLBACK));
}

Handle Connection::open_statement() {
  SQLHSTMT statement = nullptr;
  check(SQLAllocHandle(SQL_HANDLE_STMT, handle_.get(), &statement));
  return Handle(statement, {SQL_HANDLE_STMT});
}

Watcher::Wait Connection::wait_on(void* statement) {
  cancel_->check();
  return {watcher_, idle_statement_ ? idle_statement_.get() : statement, *cancel_};
}

void Connection::check(int result) const {
  if (!SQL_SUCCEEDED(result)) fail(fetch_diagnostics(SQL_HANDLE_DBC, handle_.get(), login_.is_wide));
}

void Connection::fail(const std::vector<Diagnostic>& diagnostics) const {
  spoil();
  cancel_->check();
  uint64_t is_dead = 0;
  SQLGetConnectAttr(handle_.get(), SQL_ATTR_CONNECTION_DEAD, &is_dead, SQL_IS_UINTEGER, nullptr);
  throw statement_error(diagnostics, login_, error_kind(), is_dead != 0);
}

}  // namespace inlet::odbc
