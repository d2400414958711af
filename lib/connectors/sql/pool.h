#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/error.h"

// The process's connections to databases. They are lent to one task after another, within a cap for each
// server and whatever the server itself allows. All of this is thread-safe.
namespace inlet::sql {

/// A connection that can be lent again.
class Pooled {
 public:
  virtual ~Pooled() = default;

  /// Undoes what its borrower left in the session. If it throws or gives false, the connection is closed.
  virtual bool reset(const CancelToken& cancel) = 0;
  /// Readies an idle connection for the borrower whose token this is. If it throws or gives false, the
  /// connection is dead.
  virtual bool resume(const CancelToken& cancel) = 0;
};

/// A connection on loan. It goes back with its last copy.
template <class Connection>
using Lease = std::shared_ptr<Connection>;

/// A login that failed because the server, the role or the database has too many connections.
class NoRoom : public Error {
 public:
  explicit NoRoom(const Error& refusal);
};

/// One way to log in.
struct Account {
  /// "host:port" in lower case, or a path. The cap is for each of these.
  std::string server;
  /// Equal for connections that can stand in for each other. It may hold a secret.
  std::string key;
  std::function<std::unique_ptr<Pooled>(const CancelToken&)> log_in;
};

/// Marks the connections that this thread borrows while it lives as one task's. Older tasks are served
/// first. Connections borrowed outside a task do not count towards a cap.
class Borrower {
 public:
  /// 0 stands for no task.
  using Ticket = uint64_t;

  /// One that cannot start again is never asked to GiveWay.
  explicit Borrower(bool can_start_again);
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower();

  static Ticket current();
};

/// Thrown at the youngest of some tasks that each hold a connection and wait for another's. It is to give
/// back all that it holds, and start again.
struct GiveWay {};

/// Waits for as long as another task's connection may yet come free. Throws NoRoom once the server has had
/// none for Limits::wait_seconds, and a config error if this task alone needs more than the cap.
Lease<Pooled> borrow(const Account& account, Borrower::Ticket ticket, const CancelToken& cancel);
/// For work that can do without: null if it would have to wait, or a task is waiting.
Lease<Pooled> borrow_spare(const Account& account, Borrower::Ticket ticket, const CancelToken& cancel);

template <class Connection>
Lease<Connection> borrow(const Account& account, const CancelToken& cancel) {
  return std::static_pointer_cast<Connection>(borrow(account, Borrower::current(), cancel));
}

struct Limits {
  size_t cap = 64;
  /// By Account::server, or its host alone.
  std::map<std::string, size_t> caps = {};
  double wait_seconds = 0;
  /// Told, once for each server, that it has kept every task waiting for some time.
  std::function<void(const std::string&)> tell = {};
};

/// Call it before the first connection is borrowed.
void set_limits(Limits limits);
/// The names in Limits::caps that have stood for no server so far.
std::vector<std::string> unused_caps();

/// Whether any server has refused a login for lack of room.
bool has_met_full_server();

/// Leaves those of servers that a task is waiting for.
void close_idle_connections();

}  // namespace inlet::sql
