#include "connections/odbc_string.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace inlet {
namespace {

size_t find_closing_brace(std::string_view text, size_t from) {
  size_t at = text.find('}', from);
  while (at != npos && text.substr(at).starts_with("}}")) at = text.find('}', at + 2);
  return at;
}

/// Removes the attribute that `text` starts with.
OdbcAttribute take_attribute(std::string_view& text) {
  const std::string_view all = std::exchange(text, {});
  const size_t equals = std::min(all.find_first_of("=;"), all.size());
  if (!all.substr(equals).starts_with('=')) {
    text = all.substr(equals);
    return {.written = all.substr(0, equals), .is_malformed = true};
  }

  const std::string_view key = trim(all.substr(0, equals));
  const std::string_view rest = all.substr(equals + 1);
  const bool is_braced = trim(rest).starts_with('{');
  const size_t start = is_braced ? rest.find('{') + 1 : 0;
  const size_t close = is_braced ? find_closing_brace(rest, start) : std::min(rest.find(';'), rest.size());
  const size_t end = std::min(rest.find(';', close), rest.size());
  if (is_braced && (close == npos || trim(rest.substr(close, end - close)) != "}"))
    return {.key = key, .written = rest, .is_malformed = true};
  text = rest.substr(end);
  return {key, rest.substr(start, close - start), is_braced};
}

}  // namespace

std::string OdbcAttribute::value() const {
  return is_braced ? replace_all(written, "}}", "}") : std::string(written);
}

bool OdbcAttribute::is_secret() const {
  constexpr std::string_view marks[] = {"pwd",        "password", "passwd",    "passcode",
                                        "passphrase", "token",    "secret",    "accountkey",
                                        "accesskey",  "apikey",   "key_base64"};
  const std::string name = to_lower(key);
  return std::ranges::any_of(marks, [&](std::string_view mark) { return name.find(mark) != npos; });
}

std::vector<OdbcAttribute> parse_odbc_string(std::string_view text) {
  std::vector<OdbcAttribute> attributes;
  for (size_t start = 0; (start = text.find_first_not_of("; \t\r\n")) != npos;) {
    text.remove_prefix(start);
    attributes.push_back(take_attribute(text));
  }
  return attributes;
}

std::string escape_odbc_value(std::string_view value) { return replace_all(value, "}", "}}"); }

std::string quote_odbc_value(std::string_view value) {
  // Outside braces, PostgreSQL's driver decodes % and + in a password.
  if (value.find_first_of(";{}%+") == npos && trim(value) == value) return std::string(value);
  return "{" + escape_odbc_value(value) + "}";
}

}  // namespace inlet
