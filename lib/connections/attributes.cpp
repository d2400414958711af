#include "connections/attributes.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace inlet {
namespace {

enum class AttributeSyntax { odbc, ado };

/// Of the value that starts so, or NUL.
char closer_of(std::string_view value, AttributeSyntax syntax) {
  if (syntax == AttributeSyntax::odbc) return trim(value).starts_with('{') ? '}' : '\0';
  return value.starts_with('"') || value.starts_with('\'') ? value[0] : '\0';
}

/// Removes the attribute that `text` starts with. Only ADO.NET drops the spaces around a plain value.
Attribute take_attribute(std::string_view& text, AttributeSyntax syntax) {
  const std::string_view all = std::exchange(text, {});
  const size_t equals = std::min(all.find_first_of("=;"), all.size());
  if (!all.substr(equals).starts_with('=')) {
    text = all.substr(equals);
    return {.written = all.substr(0, equals), .is_malformed = true};
  }

  const bool trims = syntax == AttributeSyntax::ado;
  const std::string_view key = trim(all.substr(0, equals));
  const std::string_view rest =
      all.substr(trims ? std::min(all.find_first_not_of(" \t", equals + 1), all.size()) : equals + 1);
  const char closer = closer_of(rest, syntax);
  if (closer == '\0') {
    const std::string_view plain = rest.substr(0, rest.find(';'));
    text = rest.substr(plain.size());
    return {key, trims ? plain.substr(0, plain.find_last_not_of(" \t\r\n") + 1) : plain};
  }

  const size_t start = rest.find_first_not_of(" \t\r\n") + 1;
  size_t close = rest.find(closer, start);
  while (close != npos && rest.substr(close + 1).starts_with(closer)) close = rest.find(closer, close + 2);
  const size_t end = std::min(rest.find(';', close), rest.size());
  if (close == npos || trim(rest.substr(close, end - close)).size() > 1)
    return {.key = key, .written = rest, .is_malformed = true};
  text = rest.substr(end);
  return {key, rest.substr(start, close - start), closer};
}

std::vector<Attribute> parse_attributes(std::string_view text, AttributeSyntax syntax) {
  std::vector<Attribute> attributes;
  for (size_t start = 0; (start = text.find_first_not_of("; \t\r\n")) != npos;) {
    text.remove_prefix(start);
    attributes.push_back(take_attribute(text, syntax));
  }
  return attributes;
}

}  // namespace

bool is_ado_string(std::string_view location) {
  return location.starts_with(ado_prefix) && !location.substr(ado_prefix.size()).starts_with('/');
}

std::string Attribute::value() const {
  return is_enclosed() ? replace_all(written, std::string(2, closer), {&closer, 1}) : std::string(written);
}

bool Attribute::is_secret() const {
  constexpr std::string_view marks[] = {"pwd",        "password", "passwd",    "passcode",
                                        "passphrase", "token",    "secret",    "accountkey",
                                        "accesskey",  "apikey",   "key_base64"};
  const std::string name = to_lower(key);
  return std::ranges::any_of(marks, [&](std::string_view mark) { return name.find(mark) != npos; });
}

std::vector<Attribute> parse_odbc_string(std::string_view text) {
  return parse_attributes(text, AttributeSyntax::odbc);
}

std::vector<Attribute> parse_ado_string(std::string_view text) {
  return parse_attributes(text, AttributeSyntax::ado);
}

std::string escape_enclosed(std::string_view value, char closer) {
  return replace_all(value, {&closer, 1}, std::string(2, closer));
}

std::string quote_odbc_value(std::string_view value) {
  // Outside braces, PostgreSQL's driver decodes % and + in a password.
  if (value.find_first_of(";{}%+") == npos && trim(value) == value) return std::string(value);
  return "{" + escape_enclosed(value, '}') + "}";
}

}  // namespace inlet
