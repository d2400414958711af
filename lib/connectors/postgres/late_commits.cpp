#include "connectors/postgres/late_commits.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"

// These queries call the functions behind pg_stat_activity, pg_locks and pg_prepared_xacts. The views join
// tables that are not needed here, and that a new session is slow to open.
namespace inlet::postgres {
namespace {

constexpr double wait_seconds_max = 1;

constexpr std::string_view this_database = "(SELECT oid FROM pg_database WHERE datname = current_database())";

/// Conditions on pg_stat_activity for a session that might write here. Only a session with a user does, and
/// a role that may not see a session sees neither its backend_type nor its state.
std::string might_write() {
  return fmt::format(
      "datid = {} AND pid <> pg_backend_pid() AND usesysid IS NOT NULL"
      " AND coalesce(backend_type, '') NOT IN ('autovacuum worker', 'walsender')"
      " AND (application_name <> {} OR backend_xid IS NOT NULL)",
      this_database, quote_literal(reader_application));
}

/// A query for the open transactions of such sessions, which every role can see by their locks.
std::string open_transactions(std::string_view condition) {
  return fmt::format(
      "SELECT virtualtransaction FROM pg_lock_status() WHERE locktype = 'virtualxid'"
      " AND pid = ANY (ARRAY(SELECT pid FROM pg_stat_get_activity(NULL) WHERE {} AND {}))",
      might_write(), condition);
}

std::string has_prepared() {
  return fmt::format("EXISTS (SELECT FROM pg_prepared_xact() WHERE dbid = {})", this_database);
}

std::string micros(std::string_view time) {
  return fmt::format("(extract(epoch FROM {}) * 1000000)::int8", time);
}

/// Whether the transactions in `open` all commit or roll back soon.
bool wait_for_end(Session& session, const Result& open, const CancelToken& cancel) {
  std::vector<std::string> ids;
  ids.reserve(open.rows());
  for (size_t row = 0; row < open.rows(); ++row) ids.push_back(quote_literal(open.text(row, 0)));
  // A transaction that is prepared leaves its session first, so that is asked second.
  const std::string statements =
      fmt::format("SELECT FROM pg_lock_status() WHERE virtualtransaction IN ({}) LIMIT 1; SELECT {}",
                  join(ids, ", "), has_prepared());
  const double deadline = steady_seconds() + wait_seconds_max;
  for (double pause = 0.002; steady_seconds() < deadline; pause = std::min(2 * pause, 0.1)) {
    cancel.sleep(pause);
    const std::vector<Result> results = session.read(statements, cancel);
    if (results.at(0).rows() == 0) return !results.at(1).boolean(0, 0);
  }
  return false;
}

// In the queries below, $1 is the relation, and $2 and $3 are the table and attribute of the column.

/// A query for the oids of the sequences that the column's definition names.
constexpr std::string_view sequences =
    "SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = $2::oid"
    " AND refobjsubid = $3::int AND classid = refclassid AND deptype = 'i'"
    " UNION ALL SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass"
    " AND objid = (SELECT oid FROM pg_attrdef WHERE adrelid = $2::oid AND adnum = $3::int)"
    " AND refclassid = 'pg_class'::regclass AND refobjid <> $2::oid";

std::string open_writers(bool is_table) {
  // Both writing to a table and drawing from a sequence take this lock until the transaction ends.
  std::string writers = fmt::format(
      "SELECT virtualtransaction FROM pg_lock_status() WHERE locktype = 'relation'"
      " AND mode = 'RowExclusiveLock' AND database = {}",
      this_database);
  if (is_table) {
    writers = fmt::format("{} {} AND (relation IN (SELECT oid FROM tree) OR relation IN ({}))",
                          with_tree("$1::pg_catalog.regclass"), writers, sequences);
  }
  // What no sequence feeds may be made from now(), by a default, a trigger or a query. That is fixed when its
  // transaction starts, before any lock is taken.
  return fmt::format("{} UNION ALL {} AND NOT EXISTS ({})", writers, open_transactions("true"), sequences);
}

std::string server_facts(bool is_time) {
  const std::string caches_values = fmt::format(
      "EXISTS (SELECT FROM pg_sequence WHERE seqrelid = ANY (ARRAY({})) AND seqcache > 1)", sequences);
  return fmt::format("SELECT {}, pg_is_in_recovery(), {}", has_prepared(), is_time ? "false" : caches_values);
}

/// A session that does not show since when its transaction is open.
constexpr std::string_view is_hidden = "coalesce(state, 'disabled') = 'disabled'";

std::string oldest_start() {
  // A statement is listed as active just before its transaction's start is.
  return fmt::format("SELECT {}, {}, {}, bool_or({}) FROM pg_stat_get_activity(NULL) WHERE {}",
                     micros("min(least(xact_start, CASE state WHEN 'active' THEN query_start END))"),
                     micros("now()"), micros("clock_timestamp()"), is_hidden, might_write());
}

/// Whether these transactions, and any that was prepared by the time of `server`, are over soon.
bool all_end(Session& session, const Result& open, const Result& server, const CancelToken& cancel) {
  return !server.boolean(0, 0) && (open.rows() == 0 || wait_for_end(session, open, cancel));
}

}  // namespace

std::string LateCommits::statements(Session& session) const {
  // A transaction that is prepared leaves its session first, so that is asked second.
  if (is_time_) return session.bind(oldest_start()) + "; " + session.bind(server_facts(true));
  const std::vector<std::string> values = {relation_.sql, std::to_string(column_.origin_table),
                                           std::to_string(column_.origin_column)};
  return session.bind(open_writers(relation_.is_table()), values) + "; " +
         session.bind(server_facts(false), values);
}

std::optional<sql::Horizon> LateCommits::judge(Session& session, std::span<const Result> results,
                                               const LoadContext& context) const {
  INLET_CHECK(results.size() == 2);
  const Result& server = results[1];
  warn_of_blind_spots(server.boolean(0, 1), server.boolean(0, 2), context.findings);
  if (!is_time_)
    return all_end(session, results[0], server, context.cancel) ? std::optional(sql::Horizon{})
                                                                : std::nullopt;
  if (server.boolean(0, 0)) return std::nullopt;
  const Result& times = results[0];
  if (times.boolean(0, 3)) {
    // One that has ended since is as good as one that was never open.
    const std::vector<Result> hidden = session.read(
        session.bind(open_transactions(is_hidden)) + "; " + session.bind(server_facts(true)), context.cancel);
    if (!all_end(session, hidden.at(0), hidden.at(1), context.cancel)) {
      context.findings.warn(
          "another role's transaction is open and this role cannot see since when, so these rows will be "
          "read again: grant the role pg_read_all_stats, or cover late commits with --lookback");
      return std::nullopt;
    }
  }
  sql::Horizon horizon = {times.integer(0, 1), 0};
  if (!times.is_null(0, 0)) {
    const int64_t oldest = times.integer(0, 0);
    horizon = {std::min(oldest, horizon.oldest_start), std::max<int64_t>(times.integer(0, 2) - oldest, 0)};
  }
  // A standby's warning has to be given for every table.
  if (!server.boolean(0, 1)) session.connection().quiet_before = horizon.oldest_start;
  return horizon;
}

void LateCommits::warn_of_blind_spots(bool is_standby, bool caches_values, Findings& findings) const {
  const auto warn = [&](std::string_view reason) { sql::warn_of_late_commits(reason, findings); };
  if (is_standby) warn("a standby does not show its primary's open transactions");
  if (relation_.kind == 'f') warn("a foreign table's writers are on another server");
  if (relation_.kind == 'm') warn("a materialized view lacks what was uncommitted at its last refresh");
  if (caches_values) {
    warn(fmt::format("the sequence of column {} has a CACHE above 1, so sessions use its values out of order",
                     quote(column_.name)));
  }
}

}  // namespace inlet::postgres
