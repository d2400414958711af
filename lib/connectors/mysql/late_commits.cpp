#include "connectors/mysql/late_commits.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/text.h"
#include "base/time.h"
#include "connectors/mysql/errors.h"

namespace inlet::mysql {
namespace {

constexpr double wait_seconds_max = 1;

/// How many whole seconds each has been at it, by something that tells it from the others.
using Writers = std::map<std::string, int64_t>;

/// A statement takes its stamp, or draws its number, before InnoDB knows of it.
Writers fetch_statements(Session& session, const CancelToken& cancel) {
  const Result running = session.read(
      "SELECT CONCAT(ID, ' ', CRC32(INFO)), TIME FROM information_schema.PROCESSLIST"
      " WHERE ID <> CONNECTION_ID() AND INFO IS NOT NULL AND INFO NOT REGEXP"
      " '^[[:space:](]*(select|show|explain|with inlet_query|lock|alter|create|drop|optimize|analyze)'",
      cancel);
  Writers writers;
  for (size_t row = 0; row < running.rows.size(); ++row)
    writers[running.text(row, 0)] = running.integer(row, 1);
  return writers;
}

/// From the monitor, because INNODB_TRX is a cache that stays stale for as long as anyone polls it. None if
/// the list is cut short.
std::optional<Writers> fetch_transactions(Session& session, const CancelToken& cancel) {
  const std::string status = session.read("SHOW ENGINE INNODB STATUS", cancel).text(0, "Status");
  if (status.find("... truncated...") != std::string::npos ||
      status.find("END OF INNODB MONITOR OUTPUT") == std::string::npos) {
    return std::nullopt;
  }
  // ---TRANSACTION 1234, ACTIVE 5 sec. One that has not written has an address, or a number above these.
  constexpr std::string_view start = "---TRANSACTION ";
  constexpr uint64_t writer_id_max = (uint64_t{1} << 48) - 1;
  Writers writers;
  for (const std::string_view line : split(status, '\n')) {
    const size_t active = line.find(", ACTIVE ");
    if (!line.starts_with(start) || active == std::string_view::npos) continue;
    const uint64_t id = std::strtoull(line.data() + start.size(), nullptr, 10);
    const size_t seconds = line.find_first_of("0123456789", active);
    if (id == 0 || id > writer_id_max || seconds == std::string_view::npos) continue;
    writers[std::to_string(id)] = std::strtoll(line.data() + seconds, nullptr, 10);
  }
  return writers;
}

/// Whether all that `fetch` lists at first have ended by the deadline.
bool wait_for_end(const std::function<std::optional<Writers>()>& fetch, double deadline,
                  const CancelToken& cancel) {
  std::optional<Writers> awaited = fetch();
  for (double pause = 0.002; awaited && !awaited->empty(); pause = std::min(2 * pause, 0.1)) {
    if (steady_seconds() > deadline) return false;
    cancel.sleep(pause);
    const std::optional<Writers> open = fetch();
    if (open) std::erase_if(*awaited, [&](const auto& writer) { return !open->contains(writer.first); });
  }
  return awaited.has_value();
}

/// Statements come first: one that has ended since has left a transaction, or its commit.
std::optional<sql::Horizon> look(Session& session, bool is_time, int64_t now, const CancelToken& cancel) {
  if (!is_time) {
    const double deadline = steady_seconds() + wait_seconds_max;
    const bool ended = wait_for_end([&] { return fetch_statements(session, cancel); }, deadline, cancel) &&
                       wait_for_end([&] { return fetch_transactions(session, cancel); }, deadline, cancel);
    return ended ? std::optional(sql::Horizon{}) : std::nullopt;
  }
  Writers writers = fetch_statements(session, cancel);
  std::optional<Writers> transactions = fetch_transactions(session, cancel);
  if (!transactions) return std::nullopt;
  writers.merge(*transactions);
  int64_t age = 0;
  // One second for the fraction that the server leaves out, and one for a statement's way to its first row.
  for (const auto& [id, seconds] : writers) {
    age = std::max(age, (std::min<int64_t>(seconds, INT32_MAX) + 2) * micros_per_second);
  }
  return sql::Horizon{now - age, age};
}

}  // namespace

std::optional<sql::Horizon> fetch_horizon(Session& session, bool is_time, const LoadContext& context) {
  const Result server = session.read(
      "SELECT FLOOR(UNIX_TIMESTAMP(NOW(6)) * 1000000), CONCAT(@@read_only) IN ('1', 'ON')", context.cancel);
  const int64_t now = server.integer(0, 0);
  if (server.integer(0, 1) != 0)
    sql::warn_of_late_commits("a replica does not show its primary's open transactions", context.findings);
  try {
    return look(session, is_time, now, context.cancel);
  } catch (const Error& error) {
    if (error.code() != code::needs_privilege) throw;
  }
  sql::warn_of_late_commits("the user lacks the PROCESS privilege, and so cannot see open transactions",
                            context.findings);
  return sql::Horizon{now, 0};
}

}  // namespace inlet::mysql
