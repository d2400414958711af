#pragma once

#include <functional>
#include <string>
#include <vector>

#include "connectors/mysql/connection.h"
#include "connectors/sql/key_ranges.h"
#include "connectors/sql/source_session.h"
#include "task/task.h"

namespace inlet::mysql {

class Session : public sql::SourceSession<Connection> {
 public:
  /// Connects later. Throws a config error for an option that it does not know.
  Session(const Endpoint& endpoint, const CancelToken& cancel)
      : SourceSession(Connection::account_of(endpoint, ErrorKind::source), cancel) {
    OptionReader options(endpoint.options);
    partitioning_ = sql::Partitioning::take(options);
    options.finish("a MySQL source");
  }

  const sql::Partitioning& partitioning() const { return partitioning_; }

  /// Gives from one to `count` connections, in transactions that see the same rows of a table.
  using SnapshotStarter =
      std::function<std::vector<sql::Lease<Connection>>(const std::string& table, size_t count)>;
  /// If it is set, every scan begins through it.
  SnapshotStarter start_snapshot;

  /// Runs one query, which sees the latest commits.
  Result read(const std::string& query, const CancelToken& cancel) {
    return connection().run(query, cancel).at(0);
  }
  Result read(const std::string& query) { return read(query, cancel()); }

 private:
  sql::Partitioning partitioning_;
};

}  // namespace inlet::mysql
