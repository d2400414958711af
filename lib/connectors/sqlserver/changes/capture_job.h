#pragma once

#include <cstdint>
#include <optional>

#include "connectors/sqlserver/changes/point.h"

// The job that copies a database's log to its change tables, some time after each commit.
namespace inlet::sqlserver {

/// Times are ticks of the server's own clock.
struct CaptureJob {
  /// Even an idle job notes the time every five minutes.
  bool has_stopped() const;
  Error stopped_error() const;

  int64_t now = 0;
  /// What takes one of these times to UTC.
  int64_t to_utc = 0;
  /// It has captured what was committed before this.
  int64_t reached = 0;
  /// Its last sign of life. None if no table is captured, so that there is no job.
  std::optional<int64_t> seen = {};
  /// Otherwise the user may not see its scans, and an idle job looks like one that is behind.
  bool shows_scans = false;
};

/// The user must be able to read the schema `cdc`.
CaptureJob fetch_capture_job(Connection& connection, const CancelToken& cancel);

/// Waits for a while for the job to capture all that has been committed. False if it is known to be behind
/// still.
bool await_capture_job(Connection& connection, const CancelToken& cancel);

bool may_read_capture(Connection& connection, const CancelToken& cancel);

/// Seconds since the first captured transaction after this one, or 0.
int64_t fetch_capture_lag(Connection& connection, Lsn lsn, const CancelToken& cancel);

}  // namespace inlet::sqlserver
