#include "connectors/sql/server_url.h"

#include "base/error.h"
#include "base/text.h"

namespace inlet::sql {
namespace {

/// Cuts off what follows the first `mark`, and returns it.
std::optional<std::string_view> cut_after(std::string_view& text, char mark, size_t from = 0) {
  const size_t at = text.find(mark, from);
  if (at == npos) return std::nullopt;
  const std::string_view rest = text.substr(at + 1);
  text = text.substr(0, at);
  return rest;
}

bool parse_authority(std::string_view authority, ServerUrl& url) {
  if (const size_t at = authority.rfind('@'); at != npos) {
    std::string_view user = authority.substr(0, at);
    if (const auto password = cut_after(user, ':')) url.password = percent_decode(*password);
    url.user = percent_decode(user);
    authority.remove_prefix(at + 1);
  }
  const bool is_ipv6 = authority.starts_with('[');
  if (const auto port = cut_after(authority, ':', is_ipv6 ? authority.find(']') : 0)) {
    url.port = parse_port(*port).value_or(0);
    if (url.port == 0) return false;
  }
  if (is_ipv6 && !authority.ends_with(']')) return false;
  url.host = percent_decode(is_ipv6 ? authority.substr(1, authority.size() - 2) : authority);
  // A client library would take these for a list of hosts or of settings.
  return url.host.find_first_of(",;/") == npos;
}

bool parse_url_parts(std::string_view rest, ServerUrl& url) {
  // An '@' after the host may end a password that holds a '/' or a '?'.
  if (rest.find('@', rest.find_first_of("/?")) != npos || percent_decode(rest).find('\0') != npos)
    return false;
  for (std::string_view name : split(cut_after(rest, '?').value_or(""), '&')) {
    if (name.empty()) continue;
    const auto value = cut_after(name, '=');
    if (!value) return false;
    url.parameters[percent_decode(name)] = percent_decode(*value);
  }
  url.database = percent_decode(cut_after(rest, '/').value_or(""));
  return parse_authority(rest, url);
}

}  // namespace

std::optional<unsigned> parse_port(std::string_view text) {
  const auto port = whole_number<uint16_t>(text);
  return port > 0 ? port : std::nullopt;
}

ServerUrl parse_server_url(std::string_view url, std::string_view product) {
  const size_t colon = url.find(':');
  ServerUrl parts;
  if (url.substr(colon).starts_with("://") && parse_url_parts(url.substr(colon + 3), parts)) return parts;
  throw Error(
      ErrorKind::config, fmt::format("the {} URL is malformed", product),
      fmt::format("write {}://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with any @ / ? % in a part as "
                  "%40 %2F %3F %25",
                  url.substr(0, colon)));
}

}  // namespace inlet::sql
