#include "connectors/mysql/address.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"

namespace inlet::mysql {
namespace {

Error malformed() {
  return {ErrorKind::config, "the MySQL URL is malformed",
          "write mysql://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with any @ / ? % in a part as "
          "%40 %2F %3F %25"};
}

std::string decoded(std::string_view part) {
  std::string text = percent_decode(part);
  if (text.find('\0') != npos) throw malformed();
  return text;
}

/// Cuts off what follows the first `mark`, and returns it.
std::optional<std::string_view> cut_after(std::string_view& text, char mark, size_t from = 0) {
  const size_t at = text.find(mark, from);
  if (at == npos) return std::nullopt;
  const std::string_view rest = text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

void parse_authority(std::string_view authority, Address& address) {
  if (const size_t at = authority.rfind('@'); at != npos) {
    std::string_view user = authority.substr(0, at);
    if (const auto password = cut_after(user, ':')) address.password = decoded(*password);
    address.user = decoded(user);
    authority.remove_prefix(at + 1);
  }
  const bool is_ipv6 = authority.starts_with('[');
  if (const auto port = cut_after(authority, ':', is_ipv6 ? authority.find(']') : 0)) {
    const auto [end, fault] = std::from_chars(port->begin(), port->end(), address.port);
    if (fault != std::errc() || end != port->end() || address.port - 1 >= 65535) throw malformed();
  }
  if (is_ipv6 && !authority.ends_with(']')) throw malformed();
  address.host = decoded(is_ipv6 ? authority.substr(1, authority.size() - 2) : authority);
  // The library would take these for a list of hosts or of settings.
  if (address.host.find_first_of(",;/") != npos) throw malformed();
}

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

void parse_parameters(std::string_view text, Address& address) {
  Options parameters;
  for (std::string_view name : split(text, '&')) {
    if (name.empty()) continue;
    const auto value = cut_after(name, '=');
    if (!value) throw malformed();
    parameters[replace_all(decoded(name), "_", "-")] = decoded(*value);
  }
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
  std::string_view authority = std::string_view(url).substr(url.find("://") + 3);
  // An '@' after the host may end a password that holds a '/' or a '?'.
  if (authority.find('@', authority.find_first_of("/?")) != npos) throw malformed();
  const std::string_view parameters = cut_after(authority, '?').value_or("");
  Address address;
  address.database = decoded(cut_after(authority, '/').value_or(""));
  parse_authority(authority, address);
  parse_parameters(parameters, address);
  if (!address.socket.empty() &&
      (address.port != 0 || (!address.host.empty() && address.host != "localhost"))) {
    throw Error(ErrorKind::config, "the MySQL URL gives both a socket and a host or port",
                "write mysql://USER@/DATABASE?socket=PATH");
  }
  return address;
}

}  // namespace inlet::mysql
