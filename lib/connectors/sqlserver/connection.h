#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/sql/pool.h"
#include "connectors/sqlserver/transport.h"
#include "task/task.h"

namespace inlet::sqlserver {

/// A row of a small result. NULL is empty, bytes are in hex, and times as format_ticks has them.
using TextRow = std::vector<std::string>;

/// 0 for NULL.
int64_t integer_of(const std::string& text);
std::string text_of(const SentColumn& column, const Cell& cell);

/// One session, used by one thread at a time. Every wait ends when its token is cancelled. After an error it
/// is never idle again. Destroying it ends what the server is doing for it, and rolls back.
class Connection : public sql::Pooled {
 public:
  Connection(std::unique_ptr<Transport> transport, const CancelToken& cancel);

  /// The way to borrow one. `side` is the kind of the server's refusals: source or destination.
  static sql::Account account_of(const Endpoint& endpoint, ErrorKind side);
  bool reset(const CancelToken& cancel) override;
  bool resume(const CancelToken& cancel) override;
  /// Says that it may hold something that `reset` cannot undo.
  void spoil() { is_spoiled_ = true; }

  struct Server {
    std::string database;
    std::string default_schema;
    /// The same under any host name, and after a failover.
    std::string id;
    bool is_azure = false;
    bool ignores_case = false;
    bool allows_snapshots = false;
    /// Each statement of READ COMMITTED sees a snapshot.
    bool reads_snapshots = false;
    /// A readable secondary, which changes although no session can write to it, and ignores locking hints.
    bool is_replica = false;
  };
  /// Asked for at the first call, which a connection that only helps with a scan never makes.
  const Server& server(const CancelToken& cancel);

  /// Has a batch under way, or has failed.
  bool is_busy() const { return is_busy_; }
  bool is_idle() const { return !is_busy_ && !is_in_transaction_; }

  /// Runs a batch, and gives the rows of its last result.
  std::vector<TextRow> run(const std::string& batch, const CancelToken& cancel);
  /// Runs one of a load's statements, and gives the rows that it changed. Throws if the server left any out.
  uint64_t change_rows(const std::string& statement, const CancelToken& cancel);

  /// A snapshot is fixed by the first statement that reads a table.
  void begin(bool is_snapshot, const CancelToken& cancel);
  /// Does nothing outside a transaction.
  void commit(const CancelToken& cancel);

  /// Starts a query, and gives its columns.
  std::vector<SentColumn> start_rows(const std::string& query, const CancelToken& cancel);
  Fetched fetch(std::span<Cell> cells, const CancelToken& cancel) {
    const Fetched fetched = transport_->fetch(cells, cancel);
    if (fetched == Fetched::end) end_rows(cancel);
    return fetched;
  }

  /// False, and nothing is started, if the transport has no bulk copy.
  bool start_copy(const std::string& table, const CancelToken& cancel);
  void copy(const Batch& batch, const CancelToken& cancel) { copy_->write(batch, cancel); }
  /// Gives the number of rows stored.
  uint64_t finish_copy(const CancelToken& cancel);

 private:
  void end_rows(const CancelToken& cancel);

  std::unique_ptr<Transport> transport_;
  std::unique_ptr<BulkCopy> copy_;
  std::string database_;
  std::optional<Server> server_;
  bool is_busy_ = false;
  bool is_in_transaction_ = false;
  bool is_spoiled_ = false;
};

}  // namespace inlet::sqlserver
