#include "connectors/sqlserver/changes/capture_job.h"

#include <algorithm>

#include "base/time.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

constexpr int64_t ticks_per_minute = 60 * ticks_per_second;
constexpr int64_t silent_minutes_max = 15;
/// The job looks every 5 s, and on Azure SQL every 20 s.
constexpr double awaited_seconds_max = 30;

std::optional<int64_t> time_in(const std::string& text) {
  const std::optional<ParsedTicks> parsed = parse_ticks(text);
  return parsed ? std::optional(parsed->ticks) : std::nullopt;
}

}  // namespace

bool CaptureJob::has_stopped() const { return seen && now - *seen > silent_minutes_max * ticks_per_minute; }

Error CaptureJob::stopped_error() const {
  return Error(ErrorKind::source,
               fmt::format(
                   "the capture job has done nothing for {} minutes, so changes wait in the server's log",
                   (now - seen.value_or(now)) / ticks_per_minute),
               "start SQL Server Agent, run EXEC sys.sp_cdc_start_job, and look at sys.dm_cdc_errors")
      .as_retryable();
}

bool may_read_capture(Connection& connection, const CancelToken& cancel) {
  return has_right(connection, {"cdc", "change_tables"}, "SELECT", cancel) &&
         has_right(connection, {"cdc", "lsn_time_mapping"}, "SELECT", cancel);
}

CaptureJob fetch_capture_job(Connection& connection, const CancelToken& cancel) {
  const TextRow clock = connection
                            .run(
                                "SELECT GETDATE(), GETUTCDATE(), (SELECT TOP (1) tran_end_time FROM "
                                "cdc.lsn_time_mapping ORDER BY start_lsn DESC),"
                                " (SELECT MIN(create_date) FROM cdc.change_tables)",
                                cancel)
                            .at(0);
  CaptureJob job{.now = time_in(clock[0]).value_or(0), .reached = time_in(clock[2]).value_or(0)};
  job.to_utc = floor_div(time_in(clock[1]).value_or(0) - job.now + ticks_per_minute / 2, ticks_per_minute) *
               ticks_per_minute;
  // The job is made with the first capture instance. Without SQL Server Agent it never runs.
  const std::optional<int64_t> made = time_in(clock[3]);
  if (!made) return job;
  job.seen = std::max(job.reached, *made);
  job.shows_scans = has_right(connection, {}, "VIEW DATABASE STATE", cancel);
  if (!job.shows_scans) return job;
  // A job that fails at one change goes on scanning, and captures nothing.
  for (const TextRow& scan :
       connection.run("SELECT end_time, empty_scan_count FROM sys.dm_cdc_log_scan_sessions WHERE session_id "
                      "> 0 AND error_count = 0",
                      cancel)) {
    const std::optional<int64_t> end = time_in(scan[0]);
    job.seen = std::max(job.seen.value_or(0), end.value_or(job.now));
    if (end && integer_of(scan[1]) > 0) job.reached = std::max(job.reached, *end);
  }
  return job;
}

bool await_capture_job(Connection& connection, const CancelToken& cancel) {
  if (!may_read_capture(connection, cancel)) return true;
  CaptureJob job = fetch_capture_job(connection, cancel);
  const int64_t wanted = job.now;
  const double deadline = steady_seconds() + awaited_seconds_max;
  for (int looks = 0; job.shows_scans && job.reached <= wanted; ++looks) {
    if (job.has_stopped() || steady_seconds() > deadline) return false;
    cancel.sleep(0.004 * (1 << std::min(looks, 7)));
    job = fetch_capture_job(connection, cancel);
  }
  return true;
}

int64_t fetch_capture_lag(Connection& connection, Lsn lsn, const CancelToken& cancel) {
  const TextRow row = connection
                          .run(fmt::format("SELECT GETDATE(), (SELECT TOP (1) tran_end_time FROM "
                                           "cdc.lsn_time_mapping WHERE start_lsn > {} ORDER BY start_lsn)",
                                           quote_lsn(lsn)),
                               cancel)
                          .at(0);
  const int64_t now = time_in(row[0]).value_or(0);
  return (now - time_in(row[1]).value_or(now)) / ticks_per_second;
}

}  // namespace inlet::sqlserver
