#include "connectors/mysql/address.h"

#include <algorithm>

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "connectors/sql/server_url.h"

namespace inlet::mysql {
namespace {

TlsMode parse_tls_mode(const std::string& text) {
  constexpr std::string_view names[] = {"disabled", "preferred", "required", "verify_ca", "verify_identity"};
  const auto* found = std::ranges::find(names, replace_all(to_lower(text), "-", "_"));
  if (found != std::end(names)) return static_cast<TlsMode>(found - names);
  throw Error(ErrorKind::config, fmt::format("{} is not an ssl-mode", quote(text)),
              "give disabled, preferred, required, verify_ca or verify_identity");
}

void take_tls(OptionReader& options, Address& address) {
  address.tls_ca = options.take("ssl-ca").value_or("");
  address.tls_cert = options.take("ssl-cert").value_or("");
  address.tls_key = options.take("ssl-key").value_or("");
  const bool has_ca = !address.tls_ca.empty();
  const bool has_files = has_ca || !address.tls_cert.empty() || !address.tls_key.empty();
  if (has_files) address.tls = has_ca ? TlsMode::verify_ca : TlsMode::required;
  if (const auto mode = options.take("ssl-mode", "sslmode")) address.tls = parse_tls_mode(*mode);
  if (address.tls == TlsMode::verify_ca && !has_ca) {
    throw Error(ErrorKind::config, "ssl-mode=verify_ca needs ssl-ca", "give it, or use verify_identity");
  }
  if (address.tls == TlsMode::disabled && has_files) {
    throw Error(ErrorKind::config, "the URL gives TLS files and ssl-mode=disabled", "leave one out");
  }
}

void take_parameters(const Options& written, Address& address) {
  Options parameters;
  for (const auto& [name, value] : written) parameters[replace_all(name, "_", "-")] = value;
  OptionReader options(std::move(parameters));
  address.user = options.take("user").value_or(address.user);
  if (auto password = options.take("password")) address.password = std::move(password);
  address.socket = options.take("socket").value_or("");
  address.defaults_file = options.take("defaults-file").value_or("");
  address.connect_timeout_seconds =
      static_cast<unsigned>(std::min<int64_t>(options.take_count("connect-timeout").value_or(30), 86'400));
  take_tls(options, address);
  options.finish("a MySQL URL");
}

}  // namespace

Address parse_address(const std::string& url) {
  const sql::ServerUrl parts = sql::parse_server_url(url, "MySQL");
  Address address{.user = parts.user,
                  .password = parts.password,
                  .host = parts.host,
                  .port = parts.port,
                  .database = parts.database};
  take_parameters(parts.parameters, address);
  if (!address.socket.empty() &&
      (address.port != 0 || (!address.host.empty() && address.host != "localhost"))) {
    throw Error(ErrorKind::config, "the MySQL URL gives both a socket and a host or port",
                "write mysql://USER@/DATABASE?socket=PATH");
  }
  return address;
}

}  // namespace inlet::mysql
