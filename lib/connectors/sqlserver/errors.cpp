#include "connectors/sqlserver/errors.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

#include "connectors/sql/pool.h"

namespace inlet::sqlserver {
namespace {

bool is_one_of(long number, std::initializer_list<int> numbers) {
  return std::ranges::count(numbers, number) > 0;
}

bool is_unavailable(long number) {
  return is_one_of(number, {615, 926, 4221, 10929, 40143, 40197, 40501, 40540, 40613, 49918, 49919, 49920});
}

std::string_view hint_for(int number, ErrorKind side) {
  if (is_one_of(number, {229, 230, 262, 297, 300, 1088, 2760})) {
    return side == ErrorKind::source
               ? "grant the user SELECT on the table"
               : "grant the user CREATE TABLE, and ALTER, SELECT, INSERT, UPDATE and DELETE on the schema";
  }
  if (side == ErrorKind::source) return "check the query, which must be one SELECT, and the names in it";
  if (is_one_of(number, {2601, 2627}))
    return "use --mode upsert, with a key whose collation tells these values apart";
  return "check the values against the table's columns and constraints";
}

}  // namespace

Error server_error(int number, std::string_view message, ErrorKind side) {
  const auto error = [&](ErrorKind kind, std::string_view hint) {
    return Error(kind, fmt::format("SQL Server says: {} (error {})", message, number), std::string(hint))
        .with_code(std::to_string(number));
  };
  if (is_unavailable(number) || is_one_of(number, {596, 6005, 10928}))
    return error(ErrorKind::connection, "the database is unavailable for now; run again").as_retryable();
  // A deadlock, a lock's time-out, and what a snapshot or a scan meets when its table changes.
  if (is_one_of(number, {601, 1204, 1205, 1222, 3960, 3961}))
    return error(side, "run again when the other session has finished").as_retryable();
  if (is_one_of(number, {701, 1105, 8645, 9002}))
    return error(side, "the server is short of memory, disk or log space; run again later").as_retryable();
  return error(side, hint_for(number, side));
}

Error lost_connection(std::string_view message) {
  return Error(ErrorKind::connection, fmt::format("lost the connection to SQL Server: {}", message),
               "check the server and the network, then run again")
      .as_retryable();
}

bool is_login_refusal(int number) {
  return is_unavailable(number) || is_one_of(number, {4060, 10928, 17809, 18456, 40615});
}

void refuse_login(int number, std::string_view message) {
  const std::string_view hint = is_unavailable(number) ? "the database is unavailable for now; run again"
                                : number == 40615
                                    ? "add this machine's address to the server's firewall rules"
                                    : "check the user, the password and the database";
  const Error error =
      Error(ErrorKind::connection,
            fmt::format("cannot connect to SQL Server: {} (error {})", message, number), std::string(hint))
          .with_code(std::to_string(number));
  if (is_one_of(number, {10928, 17809})) throw sql::NoRoom(error);
  throw is_unavailable(number) ? error.as_retryable() : error;
}

bool is_passing(const Error& error) { return is_unavailable(std::strtol(error.code().c_str(), nullptr, 10)); }

}  // namespace inlet::sqlserver
