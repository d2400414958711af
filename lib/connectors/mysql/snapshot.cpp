#include "connectors/mysql/snapshot.h"

namespace inlet::mysql {
namespace {

/// How long new writers may be held up, while the lock is awaited and then held.
constexpr double hold_seconds_max = 0.5;

std::string begin_statements(const std::string& table) {
  return fmt::format("START TRANSACTION WITH CONSISTENT SNAPSHOT; SELECT 1 FROM {} LIMIT 0", table);
}

}  // namespace

void begin_snapshot(Connection& connection, const std::string& table, const CancelToken& cancel) {
  connection.run(begin_statements(table), cancel);
}

std::vector<Result> begin_together(Connection& guard, const std::vector<sql::Lease<Connection>>& readers,
                                   const std::string& table, std::string_view query,
                                   const CancelToken& cancel) {
  const CancelToken patience(&cancel, hold_seconds_max);
  // Only without autocommit does InnoDB take its own lock, which waits for every open writer. The timeouts
  // end the wait even if the server cannot be told to.
  guard.run(fmt::format("SET SESSION autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 1,"
                        " innodb_lock_wait_timeout = 1; LOCK TABLES {} READ",
                        table),
            patience);
  for (const auto& reader : readers) reader->send(begin_statements(table), patience);
  for (const auto& reader : readers) reader->receive(patience);
  // An answer proves that the lock was held until now.
  return guard.run(fmt::format("{}{}UNLOCK TABLES", query, query.empty() ? "" : "; "), patience);
}

std::vector<sql::Lease<Connection>> share_snapshot(Session& session, const std::string& table, size_t count) {
  std::vector<sql::Lease<Connection>> readers = session.spares(count);
  if (readers.size() < 2) return {};
  sql::Lease<Connection> guard = session.take();
  try {
    begin_together(*guard, readers, table, {}, session.cancel());
    return readers;
  } catch (const Error&) {
    guard.reset();
    session.cancel().check();
    return {};
  }
}

}  // namespace inlet::mysql
