#include "connections/url.h"

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "base/error.h"
#include "base/http_url.h"
#include "base/text.h"
#include "cloud/key_vault.h"
#include "cloud/settings.h"
#include "connections/attributes.h"
#include "storage/scratch.h"
#include "storage/storage.h"
#include "storage/stores/location.h"
#include "storage/stores/scope.h"

namespace inlet {
namespace {

constexpr char masked = masked_reference;

struct Span {
  size_t start;
  size_t end;
};

/// What follows an '&' and has no name is the rest of a value that was not escaped. A reference is not.
size_t end_of_parameter(std::string_view url, size_t start) {
  size_t end = url.find('&', start);
  while (end != npos && url.find_first_of(std::string{'=', masked}, end) >= url.find('&', end + 1))
    end = url.find('&', end + 1);
  return end;
}

/// `key` ends in its '='.
void find_values_of(std::string_view key, std::string_view text, std::vector<Span>& secrets) {
  for (size_t at = text.find(key); at != npos; at = text.find(key, at + 1)) {
    const size_t start = at + key.size();
    // A URL's parameters end at '&'. Connection strings quote in many ways, so all the rest is hidden.
    const bool in_url = text.find('?') < at;
    const bool is_reference = text.substr(start).starts_with(masked);
    const size_t end = is_reference ? text.find_first_of(in_url ? "&" : "; ", start)
                       : in_url     ? end_of_parameter(text, start)
                                    : npos;
    secrets.push_back({start, std::min(end, text.size())});
  }
}

void find_named_secrets(std::string_view text, std::vector<Span>& secrets) {
  for (const std::string_view key : {"password=", "password =", "passwd=", "pwd=", "sig=", "secret=",
                                     "token=", "accountkey=", "secret_access_key="})
    find_values_of(key, text, secrets);
}

/// A connector refuses such a name, and its error shows the location.
void find_misspelt_passwords(std::string_view text, std::vector<Span>& secrets) {
  for (size_t equals = text.find('='); equals != npos; equals = text.find('=', equals + 1)) {
    size_t start = equals;
    while (start > 0 && is_letter(text[start - 1])) --start;
    const std::string_view name = text.substr(start, equals - start);
    if (name != "password" && (name == "pass" || nearest(name, {"password"})))
      find_values_of(text.substr(start, name.size() + 1), text, secrets);
  }
}

/// The "user:password@" of a URL whose scheme is mistyped or missing. Paths hardly ever look so.
void find_bare_login(std::string_view text, std::vector<Span>& secrets) {
  const size_t at = text.rfind('@');
  if (at == npos || is_database(text)) return;
  const size_t colon = text.find(':', text.rfind('/', at) + 1);
  if (colon < at) secrets.push_back({colon + 1, at});
}

/// Any parameter of a web address may be a key, and some say so by their names.
void find_parameters(std::string_view text, bool takes_all, std::vector<Span>& secrets) {
  for (size_t start = text.find('?'); start != npos; start = text.find('&', start)) {
    const size_t end = std::min(text.find('&', ++start), text.size());
    const size_t equals = std::min(text.find('=', start), end);
    if (takes_all || is_secret_parameter(text.substr(start, equals - start)))
      secrets.push_back({equals < end ? equals + 1 : start, end});
  }
}

/// A web address's user that has no password is a token.
void find_lone_user(std::string_view text, std::vector<Span>& secrets) {
  const size_t start = text.find("://") + 3;
  const size_t end = text.find_first_of(":@/?", start);
  if (end != npos && text[end] == '@') secrets.push_back({start, end});
}

std::vector<Span> find_url_secrets(std::string_view text) {
  std::vector<Span> secrets;
  if (const size_t scheme_end = text.find(":/"); scheme_end != npos) {
    const size_t colon = text.find(':', scheme_end + 3);
    // An '@' after "?name=" belongs to a parameter.
    const size_t at = text.rfind('@', text.find('=', text.find('?', text.find('/', scheme_end + 3))));
    if (at != npos && colon < at) secrets.push_back({colon + 1, at});
  }
  if (text.find("://") == npos) find_bare_login(text, secrets);
  find_named_secrets(text, secrets);
  return secrets;
}

Span span_of(std::string_view part, std::string_view whole) {
  const auto start = static_cast<size_t>(part.data() - whole.data());
  return {start, start + part.size()};
}

/// An object store's settings may hold an '@' that ends no password.
std::vector<Span> find_store_secrets(std::string_view text) {
  SplitLocation parts = split_query(text);
  if (const size_t mark = parts.bare.find(std::string{'?', masked}); mark != npos)
    parts = {text.substr(0, mark), text.substr(mark + 1)};
  std::vector<Span> secrets = find_url_secrets(parts.bare);
  find_named_secrets(text, secrets);
  for (const std::string_view setting : split(parts.query, '&')) {
    const size_t equals = setting.find('=');
    // One without a name may be the rest of a secret.
    if (!setting.empty() && (equals == npos || is_secret_setting(setting.substr(0, equals))))
      secrets.push_back(span_of(setting.substr(equals + 1), text));
  }
  return secrets;
}

bool may_be_store(std::string_view text) {
  if (text.starts_with("sqlite:")) return is_store(text.substr(text.find(':') + 1));
  return !is_http(text) && !is_database(text) && (text.find(":/") != npos || text.starts_with('@'));
}

std::vector<Span> find_odbc_secrets(std::string_view text) {
  std::vector<Span> secrets;
  for (const Attribute& attribute : parse_odbc_string(text.substr(odbc_prefix.size()))) {
    const Span value = span_of(attribute.written, text);
    // What is malformed may be the rest of a password that holds a semicolon.
    if (attribute.is_secret() || (attribute.is_malformed && !secrets.empty())) {
      secrets.push_back(value);
    } else if (const size_t slash = attribute.written.find('/'); attribute.key == "uid" && slash != npos) {
      secrets.push_back({value.start + slash + 1, value.end});  // Oracle's user/password
    } else {
      for (const Span& inner : find_url_secrets(attribute.written))
        secrets.push_back({value.start + inner.start, value.start + inner.end});
    }
  }
  return secrets;
}

std::vector<Span> find_webhook_secrets(std::string_view text) {
  const size_t scheme_end = text.find("://");
  const size_t path = scheme_end == npos ? npos : text.find_first_of("/?#", scheme_end + 3);
  const bool shows_host = path != npos && text.find('@') == npos;
  return {{shows_host ? path + 1 : webhook_prefix.size(), text.size()}};
}

/// What follows a password without quotes may be the rest of it.
std::vector<Span> find_ado_secrets(std::string_view text) {
  std::vector<Span> secrets;
  for (const Attribute& attribute : parse_ado_string(text.substr(ado_prefix.size()))) {
    const Span value = span_of(attribute.written, text);
    if (!attribute.is_secret() && !attribute.is_malformed) continue;
    const bool is_whole = attribute.is_enclosed() || attribute.written.find_first_not_of(masked) == npos;
    secrets.push_back({value.start, is_whole ? value.end : text.size()});
  }
  return secrets;
}

/// In order of their starts. Where a location is malformed these err towards hiding more.
std::vector<Span> find_literal_secrets(std::string_view location, bool takes_doubtful) {
  const std::string text = to_lower(mask_references(location));
  std::vector<Span> secrets = text.starts_with(webhook_prefix) ? find_webhook_secrets(text)
                              : text.starts_with(odbc_prefix)  ? find_odbc_secrets(text)
                              : is_ado_string(text)            ? find_ado_secrets(text)
                              : may_be_store(text)             ? find_store_secrets(text)
                                                               : find_url_secrets(text);
  if (is_database(text)) find_misspelt_passwords(text, secrets);
  if (is_http(text)) {
    find_lone_user(text, secrets);
    find_parameters(text, takes_doubtful, secrets);
  }
  std::erase_if(secrets,
                [&](const Span& span) { return text.find_first_not_of(masked, span.start) >= span.end; });
  std::sort(secrets.begin(), secrets.end(), [](const Span& a, const Span& b) { return a.start < b.start; });
  return secrets;
}

std::string fetch_reference(std::string_view reference) {
  if (reference.starts_with("env:")) {
    const std::string name(reference.substr(4));
    if (const char* value = std::getenv(name.c_str())) return value;
    throw Error(
        ErrorKind::config, fmt::format("the environment variable {} is not set", quote(name)),
        "export it; cron and systemd do not pass on a shell's variables, so there ${file:PATH} is simpler");
  }
  if (reference.starts_with("file:")) {
    std::string value = read_input(std::string(reference.substr(5)), CancelToken());
    value.erase(value.find_last_not_of("\r\n") + 1);
    return value;
  }
  if (reference.starts_with("keyvault:"))
    return fetch_vault_secret(reference.substr(9), CancelToken(Errand::current()->token()));
  throw Error(ErrorKind::unsupported, "a location holds a ${...} reference of an unknown kind",
              "use ${env:VAR}, ${file:PATH} or ${keyvault:VAULT/SECRET}");
}

/// A part of `location` with its references replaced. `escape` gets each one's offset and value.
std::string expand_span(std::string_view location, std::string_view shape, Span span,
                        const std::function<std::string(size_t, const std::string&)>& escape) {
  std::string expanded;
  for (size_t at = span.start; at < span.end; ++at) {
    if (shape[at] != masked || location[at] == masked) {
      expanded += location[at];
      continue;
    }
    const size_t end = location.find('}', at);
    if (location.find('{', at + 2) < end)
      throw Error(ErrorKind::config, "a ${...} reference holds a '{'",
                  "only a control table's run fills such a place");
    expanded += escape(at, fetch_reference(location.substr(at + 2, end - at - 2)));
    at = end;
  }
  return expanded;
}

/// A reference inside a value stays within that value. One outside any stands for whole attributes.
std::string expand_attribute_references(std::string_view location, std::string_view shape) {
  const auto as_it_is = [](size_t /*at*/, const std::string& value) { return value; };
  const bool is_odbc = location.starts_with(odbc_prefix);
  std::string expanded;
  size_t done = 0;
  for (const Attribute& attribute : is_odbc ? parse_odbc_string(shape.substr(odbc_prefix.size()))
                                            : parse_ado_string(shape.substr(ado_prefix.size()))) {
    if (attribute.is_malformed || attribute.written.find(masked) == npos) continue;
    const Span value = span_of(attribute.written, shape);
    expanded += expand_span(location, shape, {done, value.start}, as_it_is);
    if (attribute.is_enclosed()) {
      expanded += expand_span(location, shape, value, [&](size_t /*at*/, const std::string& text) {
        return escape_enclosed(text, attribute.closer);
      });
    } else {
      const std::string text = expand_span(location, shape, value, as_it_is);
      expanded += is_odbc ? quote_odbc_value(text) : enclose(text, '"');
    }
    done = value.end;
  }
  return expanded + expand_span(location, shape, {done, location.size()}, as_it_is);
}

/// A signature is handed out with or without its '?'.
std::string as_settings(const std::string& value) {
  const std::string query = value.starts_with('?') ? value : '?' + value;
  if (split_query(query).bare.empty()) return query.substr(1);
  throw Error(ErrorKind::config, "a ${...} reference after a store's '?' or '&' holds no settings",
              "it must give NAME=VALUE&..., such as a shared access signature; or write NAME= before it");
}

/// A store's path has no escapes. A reference in the place of a setting stands for whole ones.
std::string expand_store_references(std::string_view location, std::string_view shape) {
  const size_t query = without_settings(location).size();
  const std::string_view authority = shape.substr(0, std::min(query, shape.find('/', shape.find("://") + 3)));
  return expand_span(location, shape, {0, location.size()}, [&](size_t at, const std::string& value) {
    if (at > query)
      return at == query + 1 || shape[at - 1] == '&' ? as_settings(value) : percent_encode(value);
    return authority.find('@', at) != npos ? percent_encode(value) : value;
  });
}

}  // namespace

std::string mask_references(std::string_view location) {
  std::string text(location);
  for (size_t start = text.find("${"); start != npos; start = text.find("${", start)) {
    // A template's placeholders may lie inside.
    size_t end = text.find('}', start);
    for (size_t open = text.find('{', start + 2); open < end && end != npos; open = text.find('{', open + 1))
      end = text.find('}', end + 1);
    if (end == npos) end = text.find('}', start);
    if (end == npos) break;
    text.replace(start, end - start + 1, end - start + 1, masked);
  }
  return text;
}

std::string redact(std::string_view location) {
  std::string shown;
  size_t done = 0;
  for (const Span& secret : find_literal_secrets(location, true)) {
    if (secret.start >= done) shown.append(location.substr(done, secret.start - done)).append("***");
    done = std::max(done, secret.end);
  }
  return shown.append(location.substr(done));
}

bool has_literal_secret(std::string_view location) { return !find_literal_secrets(location, false).empty(); }

std::string expand_references(std::string_view location) {
  const std::string shape = mask_references(location);
  if (location.starts_with(odbc_prefix) || is_ado_string(location))
    return expand_attribute_references(location, shape);
  if (is_store(location)) return expand_store_references(location, shape);
  return expand_span(location, shape, {0, location.size()}, [&](size_t at, const std::string& value) {
    const bool in_url_part = shape.find("://") < at && (shape.find('@', at) != npos || shape.find('?') < at);
    return in_url_part ? percent_encode(value) : value;
  });
}

std::string path_segment(std::string_view name) {
  constexpr std::string_view special = "/\\%~{}[]*?#:";
  std::string segment;
  for (const char c : name) {
    const bool leads_astray = segment.empty() && (c == '.' || c == '@');
    if (leads_astray || static_cast<unsigned char>(c) < 0x20 || special.find(c) != npos) {
      segment += "~" + to_upper(to_hex({&c, 1}));
    } else {
      segment += c;
    }
  }
  return segment;
}

bool is_database(std::string_view location) {
  const std::string scheme = scheme_of(location);
  return location.starts_with("sqlite:") || location.starts_with("odbc:") || scheme == "postgres" ||
         scheme == "postgresql" || scheme == "mysql" || scheme == "mariadb" || scheme == "sqlserver" ||
         scheme == "salesforce" || is_ado_string(location);
}

std::optional<std::string> database_of(std::string_view location) {
  std::optional<std::string> found;
  const auto look = [&](std::string_view key, std::string value) {
    const std::string name = replace_all(to_lower(key), " ", "");
    if (name == "dsn" && !found) found.emplace();
    if (std::ranges::count(split("database initialcatalog dbname db dbq", ' '), name) > 0)
      found = std::move(value);
  };
  if (location.starts_with("sqlite:")) return "";
  if (location.starts_with(odbc_prefix)) {
    for (const auto& attribute : parse_odbc_string(location.substr(odbc_prefix.size())))
      look(attribute.key, attribute.value());
  } else if (is_ado_string(location)) {
    for (const auto& attribute : parse_ado_string(location.substr(ado_prefix.size())))
      look(attribute.key, attribute.value());
  } else if (const size_t scheme_end = location.find("://"); scheme_end != npos) {
    const size_t parameters = std::min(location.find('?'), location.size());
    const size_t path = std::min(location.find('/', scheme_end + 3), parameters);
    if (path + 1 < parameters) found = percent_decode(location.substr(path + 1, parameters - path - 1));
    for (const std::string_view parameter :
         split(location.substr(std::min(parameters + 1, location.size())), '&'))
      look(parameter.substr(0, parameter.find('=')),
           percent_decode(parameter.substr(parameter.find('=') + 1)));
  }
  return found;
}

std::string with_database(std::string_view url, std::string_view database) {
  const size_t scheme_end = url.find("://");
  if (database.empty() || scheme_end == npos || url.starts_with(odbc_prefix) || is_ado_string(url) ||
      database_of(url))
    return std::string(url);
  const size_t parameters = std::min(url.find('?'), url.size());
  const size_t path = std::min(url.find('/', scheme_end + 3), parameters);
  return fmt::format("{}/{}{}", url.substr(0, path), percent_encode(database), url.substr(parameters));
}

}  // namespace inlet
