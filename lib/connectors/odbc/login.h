#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"
#include "connectors/odbc/driver.h"
#include "task/task.h"

namespace inlet::odbc {

/// How to connect to an endpoint.
struct Login {
  /// Takes the option wideCharacters. Throws a config error for a malformed connection string.
  Login(const Endpoint& endpoint, OptionReader& options);

  /// Adds an attribute, unless the string has one with this key.
  void add(std::string_view key, std::string_view value);
  /// The value of the first of these keys that the string, or else its DSN, has; or empty.
  std::string find(const std::vector<std::string>& keys) const;
  /// `message`, which a driver wrote, without the secrets.
  std::string scrub(std::string_view message) const;

  std::string text;
  const Driver* driver = nullptr;
  bool is_wide = true;
  std::vector<std::string> secrets;

 private:
  void append(const Attribute& attribute);
};

}  // namespace inlet::odbc
