#include <algorithm>
#include <atomic>

#include "base/time.h"
#include "connectors/sqlserver/changes/capture_job.h"
#include "connectors/sqlserver/changes/delivery.h"
#include "connectors/sqlserver/changes/snapshot.h"
#include "connectors/sqlserver/connector.h"

namespace inlet {
namespace sqlserver {
namespace {

constexpr double poll_seconds = 0.25;

TableName name_of_table(const CapturedTable& table) { return {table.source.schema, table.source.table}; }

/// The server keeps changes for a time and not for a reader, so there is nothing to create or to acknowledge.
class PollingStream final : public ChangeStream {
 public:
  PollingStream(const Endpoint& database, const CancelToken& cancel)
      : account_(Connection::account_of(database, ErrorKind::source)), cancel_(cancel) {}

  std::vector<Obstacle> check(std::span<const CapturedTable> tables) override {
    const sql::Lease<Connection> connection = borrow();
    const LogState log = fetch_log_state(*connection, cancel_);
    const std::string user = connection->run("SELECT USER_NAME()", cancel_).at(0).at(0);
    std::vector<Obstacle> found;
    for (size_t i = 0; i < tables.size(); ++i) {
      try {
        const FollowedTable table = FollowedTable::fetch(*connection, name_of_table(tables[i]), log, cancel_);
        for (const Error& error : table.obstacles(tables[i], log, user)) found.push_back({i, error});
      } catch (const Error& error) {
        if (connection->is_busy()) throw;
        found.push_back({i, error});
      }
    }
    return found;
  }

  /// So that the snapshots' marks lie as near to their rows as can be.
  void attach(std::span<const CapturedTable> /*tables*/) override { fetch_end(); }
  void detach(const CapturedTable& /*table*/) override {}
  void release() override {}
  void acknowledge(const LogPosition& /*position*/) override {}

  std::unique_ptr<TableSnapshot> open_snapshot(const CapturedTable& table) override {
    return open_table_snapshot(table.source, [this] { may_trail_snapshot_ = true; }, cancel_);
  }

  LogPosition fetch_end() override {
    const sql::Lease<Connection> connection = borrow();
    if (fetch_log_state(*connection, cancel_).captures) catch_up(*connection);
    return fetch_log_state(*connection, cancel_).end.position();
  }

  LogPosition read(std::span<Follower* const> followers, const ReadLimits& limits) override {
    std::vector<Follower*> tracked;
    std::vector<Follower*> captured;
    for (Follower* follower : followers)
      (follows_capture(follower->mark()) ? captured : tracked).push_back(follower);
    const sql::Lease<Connection> connection = borrow();
    if (!limits.until) await_change(*connection, followers, limits);
    // A read that ended before a snapshot's rows would take some of them back in time.
    if (!captured.empty() && may_trail_snapshot_ && fetch_log_state(*connection, cancel_).captures)
      catch_up(*connection);

    if (!tracked.empty() && connection->server(cancel_).allows_snapshots) connection->begin(true, cancel_);
    LogState log = fetch_log_state(*connection, cancel_);
    // Where capture was turned off, or has not begun again, the tracked tables' positions must still rise.
    for (const Follower* follower : log.end.lsn == 0 ? tracked : std::vector<Follower*>())
      log.end.lsn = std::max(log.end.lsn, Point::parse(follower->mark().position).lsn);
    for (Follower* follower : tracked)
      follow(*connection, *follower, log,
             [&](const FollowedTable& table) { read_tracked(*connection, table, log, *follower, cancel_); });
    connection->commit(cancel_);
    if (!captured.empty()) read_all_captured(*connection, captured, log);
    return log.end.position();
  }

  Json fetch_status(const CapturedTable& /*table*/, const TableMark& mark) override {
    const sql::Lease<Connection> connection = borrow();
    if (!follows_capture(mark) || !may_read_capture(*connection, cancel_)) return Json::object();
    return Json::object(
        {{"lag_seconds", fetch_capture_lag(*connection, Point::parse(mark.position).lsn, cancel_)}});
  }

 private:
  sql::Lease<Connection> borrow() const { return sql::borrow<Connection>(account_, cancel_); }

  void catch_up(Connection& connection) {
    may_trail_snapshot_ = false;
    is_job_behind_ = !await_capture_job(connection, cancel_);
  }

  void await_change(Connection& connection, std::span<Follower* const> followers,
                    const ReadLimits& limits) const {
    for (const double deadline = steady_seconds() + limits.wait_seconds; steady_seconds() < deadline;
         cancel_.sleep(poll_seconds)) {
      const Point end = fetch_log_state(connection, cancel_).end;
      const auto is_behind = [&](const Follower* follower) {
        const Point mark = Point::parse(follower->mark().position);
        return follows_capture(follower->mark()) ? mark.lsn != end.lsn : mark.version != end.version;
      };
      if (std::ranges::any_of(followers, is_behind)) return cancel_.sleep(limits.gather_seconds);
    }
  }

  /// Stops the follower alone for what is wrong with its table. An error of the server's ends the read.
  void follow(Connection& connection, Follower& follower, const LogState& log,
              const std::function<void(const FollowedTable&)>& read) const {
    try {
      read(FollowedTable::fetch(connection, name_of_table(follower.table()), log, cancel_));
    } catch (const Error& error) {
      cancel_.check();
      if (connection.is_busy()) throw;
      follower.stop(error);
    }
  }

  void read_all_captured(Connection& connection, const std::vector<Follower*>& followers,
                         const LogState& log) {
    const bool is_behind = is_job_behind_.exchange(false);
    const CaptureJob job = log.captures && may_read_capture(connection, cancel_)
                               ? fetch_capture_job(connection, cancel_)
                               : CaptureJob();
    for (Follower* follower : followers) {
      follow(connection, *follower, log, [&](const FollowedTable& table) {
        read_captured(connection, table, log, job.to_utc, *follower, cancel_);
        // What the job captured before it stopped is loaded first. So is the backlog of one that is catching
        // up.
        if (job.has_stopped() && Point::parse(follower->mark().position).lsn == log.end.lsn)
          throw job.stopped_error();
        if (job.has_stopped()) follower->findings().warn(job.stopped_error().message());
        if (is_behind && !job.has_stopped())
          follower->findings().warn(
              "the capture job is behind, so the latest changes are left for the next run");
      });
    }
  }

  sql::Account account_;
  const CancelToken& cancel_;
  std::atomic<bool> may_trail_snapshot_ = true;
  std::atomic<bool> is_job_behind_ = false;
};

}  // namespace
}  // namespace sqlserver

std::unique_ptr<ChangeStream> open_sqlserver_stream(const Endpoint& database, const StreamName& name,
                                                    const CancelToken& cancel) {
  if (!name.slot.empty() || !name.publication.empty())
    throw Error(ErrorKind::config, "SQL Server has neither slots nor publications", "leave them out");
  return std::make_unique<sqlserver::PollingStream>(database, cancel);
}

}  // namespace inlet
