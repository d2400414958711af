#include "connectors/mysql/login.h"

#include <fmt/format.h>
#include <mariadb/mysql.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "base/abandon.h"
#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connectors/mysql/errors.h"
#include "connectors/sql/pool.h"

namespace inlet::mysql {
namespace {

constexpr my_bool yes = 1;
constexpr my_bool no = 0;

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

/// An option file may turn LOCAL INFILE back on, so every request for a file is refused too.
void refuse_local_files(MYSQL* handle) {
  const unsigned off = 0;
  mysql_optionsv(handle, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_set_local_infile_handler(
      handle, [](void**, const char*, void*) { return 1; }, [](void*, char*, unsigned) { return -1; },
      [](void*) {},
      [](void*, char* message, unsigned size) {
        *fmt::format_to_n(message, size - 1, "the server asked for a local file").out = '\0';
        return 2000;
      },
      nullptr);
}

void set_tls(MYSQL* handle, const Address& address) {
  const bool is_pointless = address.tls == TlsMode::preferred && !address.socket.empty();
  if (address.tls != TlsMode::disabled && !is_pointless) {
    mysql_ssl_set(handle, or_null(address.tls_key), or_null(address.tls_cert), or_null(address.tls_ca),
                  nullptr, nullptr);
    mysql_optionsv(handle, MYSQL_OPT_SSL_ENFORCE, &yes);
  }
  const bool verifies = address.tls == TlsMode::verify_identity;
  mysql_optionsv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, verifies ? &yes : &no);
  // The other methods send the password as it is, which only a server that is known may ask for.
  if (!verifies && address.socket.empty()) {
    mysql_optionsv(handle, MARIADB_OPT_RESTRICTED_AUTH,
                   "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec,"
                   "auth_gssapi_client");
  }
}

void set_options(MYSQL* handle, const Address& address) {
  mysql_optionsv(handle, MYSQL_READ_DEFAULT_GROUP, "inlet");
  if (const char* file = or_null(address.defaults_file)) {
    if (access(file, R_OK) != 0) throw system_error("read", file, errno);
    mysql_optionsv(handle, MYSQL_READ_DEFAULT_FILE, file);
  }
  // Otherwise the library takes localhost for its default socket, whatever the port.
  const unsigned protocol = address.port != 0 ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_DEFAULT;
  mysql_optionsv(handle, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_optionsv(handle, MYSQL_OPT_CONNECT_TIMEOUT, &address.connect_timeout_seconds);
  mysql_optionsv(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_optionsv(handle, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "inlet");
  refuse_local_files(handle);
  set_tls(handle, address);
}

/// The library carries on in the clear if the server has no TLS, and lets option files overrule its caller.
void check_tls(MYSQL* handle, const Address& address) {
  if (address.tls < TlsMode::required) return;
  if (mysql_get_ssl_cipher(handle) == nullptr) {
    throw Error(ErrorKind::connection,
                "cannot connect to MySQL: the URL requires TLS and the server has none",
                "turn it on at the server, or give ssl-mode=preferred");
  }
  my_bool verifies = 0;
  const char* ca = nullptr;
  mysql_get_optionv(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
  mysql_get_optionv(handle, MYSQL_OPT_SSL_CA, static_cast<void*>(&ca));
  if ((address.tls == TlsMode::verify_identity && verifies == 0) ||
      (!address.tls_ca.empty() && (ca == nullptr || ca != address.tls_ca))) {
    throw Error(ErrorKind::config, "an option file overrules the URL's TLS settings",
                "make them agree, or add defaults-file=/dev/null to the URL");
  }
}

}  // namespace

Handle log_in(const Address& address, const CancelToken& cancel) {
  static std::once_flag started;
  std::call_once(started, [] { mysql_library_init(0, nullptr, nullptr); });
  cancel.check();
  const auto shared = std::make_shared<Handle>(mysql_init(nullptr), mysql_close);
  MYSQL* handle = shared->get();
  if (handle == nullptr) throw std::bad_alloc();
  set_options(handle, address);
  run_abandonably(
      [shared, address] {
        mysql_real_connect(shared->get(), address.socket.empty() ? or_null(address.host) : "localhost",
                           or_null(address.user), address.password ? address.password->c_str() : nullptr,
                           or_null(address.database), address.port, or_null(address.socket),
                           CLIENT_MULTI_STATEMENTS | CLIENT_FOUND_ROWS);
      },
      cancel);
  if (const unsigned number = mysql_errno(handle); number != 0) {
    if (means_no_room(number, mysql_error(handle)))
      throw sql::NoRoom(connect_error(number, mysql_error(handle)));
    throw connect_error(number, mysql_error(handle));
  }
  // Only the library knows one from its variable or its files.
  if (handle->passwd != nullptr) remember_secret(handle->passwd);
  check_tls(handle, address);
  mysql_optionsv(handle, MYSQL_OPT_RECONNECT, &no);
  return std::move(*shared);
}

}  // namespace inlet::mysql
