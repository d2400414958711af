#pragma once

#include <string>
#include <string_view>
#include <vector>

// The syntax of connection strings. ODBC's is KEY=value;KEY={value that may hold ; and }}}, and ADO.NET's is
// Key=value;Key="value that may hold ; and """, in either kind of quotes.
namespace inlet {

constexpr std::string_view odbc_prefix = "odbc:";
constexpr std::string_view ado_prefix = "sqlserver:";

/// Whether the location is such a string after `ado_prefix`, rather than a URL.
bool is_ado_string(std::string_view location);

/// One part of a connection string, as views into it.
struct Attribute {
  std::string_view key;
  /// Inside its braces or quotes, if it has them.
  std::string_view written;
  /// The brace or quote after it, or NUL.
  char closer = '\0';
  /// It has no '=', or has braces or quotes that do not enclose its value, which then takes the rest of the
  /// string.
  bool is_malformed = false;

  bool is_enclosed() const { return closer != '\0'; }
  std::string value() const;
  bool is_secret() const;
};

std::vector<Attribute> parse_odbc_string(std::string_view text);
std::vector<Attribute> parse_ado_string(std::string_view text);

/// A value as it is written before that brace or quote.
std::string escape_enclosed(std::string_view value, char closer);
/// A value as it is written after '=': in braces if it needs them.
std::string quote_odbc_value(std::string_view value);

}  // namespace inlet
