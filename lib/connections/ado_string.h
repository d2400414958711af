#pragma once

#include <string>
#include <string_view>
#include <vector>

// The syntax of ADO.NET's connection strings: Key=value;Key="value that may hold ; and """.
namespace inlet {

constexpr std::string_view ado_prefix = "sqlserver:";

/// Whether the location is such a string after `ado_prefix`, rather than a URL.
bool is_ado_string(std::string_view location);

/// One part of a connection string, as views into it.
struct AdoAttribute {
  std::string_view key;
  /// Inside its quotes, if it has them.
  std::string_view written;
  /// Either kind of quote, or NUL.
  char mark = '\0';
  /// It has no '=', or has quotes that do not enclose its value, which then takes the rest of the string.
  bool is_malformed = false;

  std::string value() const;
};

std::vector<AdoAttribute> parse_ado_string(std::string_view text);

}  // namespace inlet
