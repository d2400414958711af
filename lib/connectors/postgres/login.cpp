#include "connectors/postgres/login.h"

#include <libpq-fe.h>

#include <cstdlib>
#include <memory>

#include "base/abandon.h"
#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connectors/postgres/errors.h"
#include "connectors/sql/pool.h"

namespace inlet::postgres {
namespace {

using Handle = std::unique_ptr<PGconn, void (*)(PGconn*)>;

/// An unescaped '@' or '/' in a password makes libpq take part of it for the host, the port or the database,
/// and name that in its errors.
bool has_stray_at_sign(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  const size_t end_of_user = url.find_first_of("@/");
  if (end_of_user != std::string_view::npos && url[end_of_user] == '@') url.remove_prefix(end_of_user + 1);
  return url.substr(0, url.find('?')).find('@') != std::string_view::npos;
}

void check_url(const std::string& url) {
  // libpq's own complaint is not shown, since it quotes the URL.
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  bool valid = options != nullptr && url.find('\0') == std::string::npos && !has_stray_at_sign(url);
  for (const PQconninfoOption* option = options; valid && option->keyword != nullptr; ++option) {
    if (std::string_view(option->keyword) != "port" || option->val == nullptr) continue;
    valid = std::string_view(option->val).find_first_not_of("0123456789,") == std::string_view::npos;
  }
  PQconninfoFree(options);
  if (valid) return;
  throw Error(ErrorKind::config,
              "the PostgreSQL URL is malformed, or has a parameter that libpq does not know",
              "write postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with any @ / ? % in a part "
              "as %40 %2F %3F %25");
}

/// Uses libpq's blocking call, the only one that honours connect_timeout for each of several hosts.
PGconn* connect_blocking(const std::string& url, const std::string& application, bool replicates) {
  const char* timeout = std::getenv("PGCONNECT_TIMEOUT") != nullptr ? nullptr : "30";
  // Settings before the URL are defaults; those after it win.
  const char* names[] = {"connect_timeout",
                         "keepalives_idle",
                         "fallback_application_name",
                         "dbname",
                         "client_encoding",
                         "replication",
                         nullptr};
  const char* values[] = {
      timeout, "60", application.c_str(), url.c_str(), "UTF8", replicates ? "database" : nullptr, nullptr};
  return PQconnectdbParams(names, values, 1);
}

}  // namespace

std::string server_of(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  const auto setting = [&](std::string_view keyword, const char* fallback) {
    for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr;
         ++option) {
      if (option->keyword != keyword) continue;
      const char* value = option->val != nullptr ? option->val : std::getenv(option->envvar);
      if (value != nullptr) return value;
    }
    return fallback;
  };
  return to_lower(fmt::format("{}:{}", setting("host", setting("hostaddr", setting("service", "localhost"))),
                              setting("port", "5432")));
}

pg_conn* log_in(const std::string& url, std::string_view application, bool replicates,
                const CancelToken& cancel) {
  check_url(url);
  cancel.check();
  const auto handle = std::make_shared<Handle>(nullptr, PQfinish);
  run_abandonably(
      [=, name = std::string(application)] { handle->reset(connect_blocking(url, name, replicates)); },
      cancel);
  PGconn* connection = handle->get();
  if (connection == nullptr) throw std::bad_alloc();
  // Only libpq knows one from its variable or its files.
  remember_secret(PQpass(connection));
  if (PQstatus(connection) == CONNECTION_OK) return handle->release();
  if (PQconnectionNeedsPassword(connection) != 0) {
    throw Error(ErrorKind::config, "cannot connect to PostgreSQL: the server asks for a password",
                "give it in the URL, in PGPASSWORD or in ~/.pgpass");
  }
  const Error error = connect_error(PQerrorMessage(connection), PQconnectionUsedPassword(connection) != 0);
  if (tells_of_no_room(error.message())) throw sql::NoRoom(error);
  throw Error(error);
}

void cancel_statement(pg_conn* connection) noexcept {
  try {
    const std::shared_ptr<PGcancel> request(PQgetCancel(connection), PQfreeCancel);
    if (!request) return;
    const CancelToken patience(nullptr, 2);
    run_abandonably(
        [request] {
          char reason[256];
          PQcancel(request.get(), reason, sizeof reason);
        },
        patience);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The server stops by itself when it next writes to the closed connection.
  }
}

}  // namespace inlet::postgres
