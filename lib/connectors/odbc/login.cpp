#include "connectors/odbc/login.h"

#include <odbcinst.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "connections/url.h"

namespace inlet::odbc {
namespace {

std::string read_profile(const char* file, const std::string& section, const std::string& key) {
  if (section.empty()) return {};
  char value[1024] = {};
  SQLGetPrivateProfileString(section.c_str(), key.c_str(), "", value, sizeof value, file);
  return value;
}

std::optional<std::string> find_attribute(std::string_view text, std::string_view key) {
  for (const Attribute& attribute : parse_odbc_string(text)) {
    if (equals_ignoring_case(attribute.key, key)) return attribute.value();
  }
  return std::nullopt;
}

/// Only where it stands alone, so that a password of one letter does not spoil every word.
std::string hide(std::string text, const std::string& secret) {
  constexpr size_t distinctive_length = 6;
  const auto is_word = [&](size_t at) {
    return at < text.size() && (is_letter(text[at]) || is_digit(text[at]));
  };
  for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
    if (secret.size() < distinctive_length && (is_word(at - 1) || is_word(at + secret.size()))) continue;
    text.replace(at, secret.size(), "***");
    at += 2;
  }
  return text;
}

}  // namespace

Login::Login(const Endpoint& endpoint, OptionReader& options)
    : text(endpoint.location.substr(odbc_prefix.size())) {
  const std::string name = find({"Driver"});
  const std::string library = read_profile("odbcinst.ini", name, "Driver");
  driver = &driver_of(library.empty() ? name : library);
  is_wide = options.take_bool("wideCharacters").value_or(!driver->traits.is_narrow);

  const std::string given = std::exchange(text, {});
  const std::vector<Attribute> attributes = parse_odbc_string(given);
  if (attributes.empty() || std::ranges::any_of(attributes, &Attribute::is_malformed) ||
      given.find('\0') != std::string::npos) {
    throw Error(ErrorKind::config, "the ODBC connection string is not a list of KEY=value",
                "write odbc:DSN=name or odbc:Driver=name;Server=host;..., with {braces} around a value that "
                "holds a semicolon, and }} for each } in them");
  }
  for (const Attribute& attribute : attributes) append(attribute);
  if (std::string in_dsn = find({"PWD", "Password"}); secrets.empty() && !in_dsn.empty())
    secrets.push_back(std::move(in_dsn));
  if (!endpoint.database.empty() && find({"Database", "DB", "DBQ"}).empty())
    add("Database", endpoint.database);
  for (const auto& [key, value] : driver->traits.settings) add(key, value);
}

void Login::append(const Attribute& attribute) {
  const std::string value = attribute.value();
  if (attribute.is_secret() && !trim(value).empty()) {
    secrets.emplace_back(trim(attribute.written));
    secrets.emplace_back(trim(value));
  } else if (const size_t slash = value.find('/');
             equals_ignoring_case(attribute.key, "uid") && slash < value.size() - 1) {
    secrets.push_back(value.substr(slash + 1));
  }
  // The driver manager reads the driver's name.
  const bool keeps_braces = attribute.is_enclosed() && (equals_ignoring_case(attribute.key, "driver") ||
                                                        driver->takes_braces(attribute));
  if (!keeps_braces && value.find(';') != std::string::npos) {
    throw Error(ErrorKind::config,
                fmt::format("this ODBC driver cannot take a semicolon in {}", quote(attribute.key)),
                "put the value in a DSN, or change it");
  }
  text += keeps_braces ? fmt::format("{}={{{}}};", attribute.key, attribute.written)
                       : fmt::format("{}={};", attribute.key, value);
}

void Login::add(std::string_view key, std::string_view value) {
  if (find_attribute(text, key)) return;
  append(parse_odbc_string(fmt::format("{}={}", key, quote_odbc_value(value))).front());
}

std::string Login::find(const std::vector<std::string>& keys) const {
  for (const std::string& key : keys) {
    if (const std::optional<std::string> value = find_attribute(text, key)) return std::string(trim(*value));
  }
  const std::string source = find_attribute(text, "DSN").value_or("");
  for (const std::string& key : keys) {
    if (std::string value = read_profile("odbc.ini", source, key); !value.empty()) return value;
  }
  return {};
}

std::string Login::scrub(std::string_view message) const {
  std::string scrubbed(message);
  for (const std::string& secret : secrets) scrubbed = hide(std::move(scrubbed), secret);
  // A driver may echo a password from a DSN, or only the start of one.
  return redact(scrubbed);
}

}  // namespace inlet::odbc
