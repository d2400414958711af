#pragma once

#include <cstdint>
#include <string>

#include "connectors/sqlserver/connection.h"
#include "task/change_stream.h"

namespace inlet::sqlserver {

/// Ten bytes as a number.
using Lsn = UInt128;

/// From hex. 0 for NULL.
Lsn parse_lsn(std::string_view hex);
/// As a constant.
std::string quote_lsn(Lsn lsn);

/// A place in both of a database's records of change. Each table heeds only one part. Both only rise, so the
/// text does too.
struct Point {
  static Point parse(const LogPosition& position);
  LogPosition position() const;

  Lsn lsn = 0;
  int64_t version = 0;
};

/// What a database keeps, and how far that reaches now.
struct LogState {
  Point end;
  bool tracks = false;
  bool captures = false;
  /// Changes when the database is restored. Empty on Azure.
  std::string fork;
};

LogState fetch_log_state(Connection& connection, const CancelToken& cancel);

/// Whether the user has this right on a table, or with no table on the database.
bool has_right(Connection& connection, const TableName& table, std::string_view right,
               const CancelToken& cancel);

}  // namespace inlet::sqlserver
