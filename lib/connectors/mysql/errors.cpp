#include "connectors/mysql/errors.h"

#include <algorithm>
#include <initializer_list>
#include <string>

namespace inlet::mysql {
namespace {

bool is_among(unsigned number, std::initializer_list<unsigned> numbers) {
  return std::ranges::find(numbers, number) != numbers.end();
}

bool is_disconnection(unsigned number) {
  return is_among(number, {1053, 1158, 1159, 1160, 1161, 1927, 2002, 2003, 2006, 2013, 2026, 2055});
}

struct Advice {
  std::string_view hint;
  bool retryable = false;
};

Advice advice_for(unsigned number, ErrorKind side) {
  if (is_among(number, {1205, 1213, 1020, 1412}))
    return {"run again when the other session has finished", true};
  if (is_among(number, {1317, 1969, 3024})) return {"the server cancelled the query; run again", true};
  if (is_among(number, {1021, 1037, 1038, 1041, 1114})) {
    return {"the server is short of memory or disk; run again later", true};
  }
  if (is_among(number, {1044, 1142, 1143, 1227})) {
    return {side == ErrorKind::source
                ? "grant the user SELECT on the table"
                : "grant the user SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP and CREATE TEMPORARY "
                  "TABLES on the database"};
  }
  if (number == 1236) return {"the binary log changed while it was read; run again", true};
  if (number == 1046) return {"end the URL with /DATABASE"};
  if (number == 1049) return {"a table's schema names its database; create that, or leave the schema out"};
  if (side == ErrorKind::source) return {"check the query, which must be one SELECT, and the names in it"};
  if (number == 1062) return {"use --mode upsert, with a key whose collation tells these values apart"};
  return {"check the values against the table's columns and constraints"};
}

}  // namespace

Error error_of(unsigned number, std::string_view message, ErrorKind side) {
  if (is_disconnection(number)) {
    return Error(ErrorKind::connection, fmt::format("lost the connection to MySQL: {}", message),
                 "check the server and the network, then run again")
        .with_code(std::to_string(number))
        .as_retryable();
  }
  const Advice advice = advice_for(number, side);
  const Error error =
      Error(side, fmt::format("MySQL says: {} (error {})", message, number), std::string(advice.hint))
          .with_code(std::to_string(number));
  return advice.retryable ? error.as_retryable() : error;
}

Error connect_error(unsigned number, std::string_view message) {
  // Trying a password again could lock the account.
  const bool may_pass = is_among(number, {1053, 2002, 2003, 2005, 2006, 2013});
  const Error error =
      Error(ErrorKind::connection, fmt::format("cannot connect to MySQL: {}", message),
            may_pass ? "check that the server is running, and the URL's host and port"
            : number == 2026
                ? "check the URL's TLS settings against the server's certificate"
                : "check the user, the database, and the password in the URL, MYSQL_PWD or ~/.my.cnf")
          .with_code(std::to_string(number));
  return may_pass ? error.as_retryable() : error;
}

bool means_no_room(unsigned number, std::string_view message) {
  // The library hides the number of an error that comes before TLS, and quotes it in its own message.
  const bool is_quoted = number == 2002 && message.find(": 1040 - ") != std::string_view::npos;
  return is_quoted || is_among(number, {1040, 1203, 1226});
}

Error malformed_row() {
  return {ErrorKind::connection, "MySQL sent a malformed row", "check any proxy before the server"};
}

}  // namespace inlet::mysql
