#pragma once

#include <utility>
#include <vector>

#include "base/parallel.h"
#include "connectors/sql/scan_connections.h"

namespace inlet::sql {

/// A source's way to its database. It keeps one connection, and borrows more only for a scan. Connection is
/// Pooled, and has is_idle.
template <class Connection>
class SourceSession {
 public:
  /// Connects later. `cancel` outlives it.
  SourceSession(Account account, const CancelToken& cancel) : account_(std::move(account)), cancel_(cancel) {}

  const CancelToken& cancel() const { return cancel_; }

  /// The kept connection, in no transaction. Another is borrowed if need be.
  Connection& connection() { return *share(); }
  /// The same, for a scan to use while the session keeps it.
  const Lease<Connection>& share() {
    if (kept_ && !kept_->is_idle()) kept_.reset();
    if (!kept_) kept_ = std::static_pointer_cast<Connection>(borrow(account_, ticket_, cancel_));
    return kept_;
  }
  /// Takes the kept connection away.
  Lease<Connection> take() {
    share();
    return std::exchange(kept_, nullptr);
  }

  /// Another connection, or null if none can be had soon. Thread-safe.
  Lease<Connection> spare(const CancelToken& cancel) const {
    try {
      return std::static_pointer_cast<Connection>(borrow_spare(account_, ticket_, cancel));
    } catch (const Error&) {
      return nullptr;
    }
  }
  /// How long to wait for a spare. A proxy that has no session left does not refuse, but keeps its client
  /// waiting.
  static constexpr double spare_seconds_max = 10;

  /// As many of `count` more connections as the server allows.
  std::vector<Lease<Connection>> spares(size_t count) const {
    const CancelToken patience(&cancel_, spare_seconds_max);
    std::vector<Lease<Connection>> connections(count);
    run_in_parallel(count, [&](size_t i) { connections[i] = spare(patience); });
    cancel_.check();
    std::erase(connections, nullptr);
    return connections;
  }

  /// Ends the transactions of a scan that took the kept connection, and keeps one of its own instead.
  void end_scan(ScanConnections<Connection>& connections) {
    for (Lease<Connection>& connection : connections.take_all()) {
      if (!connection->is_idle()) connection->run("COMMIT", cancel_);
      kept_ = std::move(connection);
    }
  }

 private:
  Account account_;
  Borrower::Ticket ticket_ = Borrower::current();
  const CancelToken& cancel_;
  Lease<Connection> kept_;
};

}  // namespace inlet::sql
