#include "connectors/sql/pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/time.h"

namespace inlet::sql {
namespace {

using Ticket = Borrower::Ticket;
using Owned = std::unique_ptr<Pooled>;

/// After longer, a firewall may have dropped a connection without a word.
constexpr double idle_seconds_max = 30;
constexpr double reset_seconds_max = 5;
/// How long another account's idle connection is spared, for the task that is about to ask for it; and how
/// long a task lets itself be passed over for that reason.
constexpr double spared_seconds = 0.05;
constexpr double passed_over_seconds = 1;
constexpr double pause_seconds_min = 0.02;
constexpr double pause_seconds_max = 2;
constexpr double quiet_seconds = 3;

thread_local Ticket current_ticket = 0;

/// What is known of one account.
struct Gate {
  size_t lent = 0;
  /// Set while logins are refused for lack of room. They are then tried one at a time.
  std::optional<double> refused_since;
  double next_login = 0;
  /// Set while no task's connection can come free either.
  std::optional<double> starved_since;

  void put_off_login(double now) {
    if (refused_since)
      next_login = now + std::clamp((now - *refused_since) / 2, pause_seconds_min, pause_seconds_max);
  }
};

struct Idle {
  Owned connection;
  const Gate* gate;
  double since;
};

struct Server;

struct Waiter {
  Server& server;
  Gate& gate;
  Ticket ticket;
  double since = steady_seconds();
  /// It has a place at the server, and is checking or making the connection.
  bool is_served = false;
};

struct Server {
  std::string name;
  size_t cap = 0;
  std::map<std::string, Gate> gates = {};
  /// The oldest first.
  std::list<Idle> idle = {};
  /// A task's ticket for each connection that it has, or is opening or closing.
  std::multiset<Ticket> holders = {};
  bool is_told = false;

  bool has_room() const { return idle.size() + holders.size() < cap; }
};

std::string host_of(const std::string& server) { return server.substr(0, server.rfind(':')); }

template <class Step>
bool succeeds(const Step& step) {
  try {
    return step();
  } catch (const std::exception&) {
    return false;
  }
}

class Pool {
 public:
  /// Never destroyed, since the clients' libraries may be gone by then.
  static Pool& instance() {
    static Pool& pool = *new Pool;
    return pool;
  }

  void set_limits(Limits limits) {
    const std::scoped_lock lock(mutex_);
    limits_ = std::move(limits);
  }

  Lease<Pooled> borrow(const Account& account, Ticket ticket, bool is_spare, const CancelToken& cancel) {
    Lock lock(mutex_);
    Server& server = server_named(account.server);
    if (is_spare && is_awaited(server)) return nullptr;
    Waiter waiter{server, server.gates[account.key], ticket};
    const Queued queued(*this, is_spare ? nullptr : &waiter);
    for (;;) {
      cancel.check();
      const Move move = is_spare ? choose(waiter) : await_turn(waiter, lock, cancel);
      if (move == Move::wait) return nullptr;
      try {
        if (Lease<Pooled> lease = serve(waiter, move, account, lock, cancel)) return lease;
      } catch (const NoRoom& refusal) {
        has_met_full_server_ = true;
        note_refusal(waiter.gate);
        if (is_spare) return nullptr;
        if (!keeps_waiting(waiter, refusal)) throw;
      }
    }
  }

  std::vector<std::string> unused_caps() {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> names;
    for (const auto& [name, cap] : limits_.caps) {
      const auto is_named = [&name = name](const auto& server) {
        return server.first == name || host_of(server.first) == name;
      };
      if (std::ranges::none_of(servers_, is_named)) names.push_back(name);
    }
    return names;
  }

  bool has_met_full_server() const { return has_met_full_server_; }

  void close_idle() {
    // Declared first, so that they close once the lock is released.
    std::list<Idle> closing;
    const std::scoped_lock lock(mutex_);
    for (auto& [name, server] : servers_) {
      if (!is_awaited(server)) closing.splice(closing.end(), server.idle);
    }
  }

 private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Move : uint8_t { wait, reuse, log_in, replace };

  /// Lists a waiter. It is made and destroyed under the lock.
  class Queued {
   public:
    Queued(Pool& pool, const Waiter* waiter) : pool_(pool), waiter_(waiter) {
      if (waiter != nullptr) pool_.waiters_.push_back(waiter);
    }
    Queued(const Queued&) = delete;
    Queued& operator=(const Queued&) = delete;
    ~Queued() {
      pool_.waiters_.remove(waiter_);
      pool_.changed_.notify_all();
    }

   private:
    Pool& pool_;
    const Waiter* waiter_;
  };

  Server& server_named(const std::string& name) {
    if (const auto known = servers_.find(name); known != servers_.end()) return known->second;
    auto cap = limits_.caps.find(name);
    if (cap == limits_.caps.end()) cap = limits_.caps.find(host_of(name));
    return servers_[name] = {name, cap == limits_.caps.end() ? limits_.cap : cap->second};
  }

  bool is_awaited(const Server& server) const {
    return std::ranges::any_of(
        waiters_, [&](const Waiter* waiter) { return &waiter->server == &server && !waiter->is_served; });
  }

  bool holds_any(Ticket ticket) const {
    return std::ranges::any_of(servers_,
                               [&](const auto& entry) { return entry.second.holders.contains(ticket); });
  }

  template <class Test>
  bool has_older(const Waiter& waiter, const Test& test) const {
    return std::ranges::any_of(waiters_, [&](const Waiter* other) {
      return &other->server == &waiter.server && other->ticket < waiter.ticket && test(*other);
    });
  }

  /// What a waiter could do now, were it the oldest.
  Move choose(const Waiter& waiter) const {
    const Server& server = waiter.server;
    if (waiter.is_served) return Move::wait;
    if (std::ranges::find(server.idle, &waiter.gate, &Idle::gate) != server.idle.end()) return Move::reuse;
    const bool has_begun = holds_any(waiter.ticket);
    // Or a task that gave way would take back the room that it made.
    const auto needs_room = [&](const Waiter& older) {
      return older.gate.refused_since && older.gate.lent == 0 && holds_any(older.ticket);
    };
    if (!has_begun && has_older(waiter, needs_room)) return Move::wait;
    const double now = steady_seconds();
    if ((waiter.ticket == 0 || server.has_room()) && now >= waiter.gate.next_login) return Move::log_in;
    if (server.idle.empty()) return Move::wait;
    const bool replaces = (has_begun && waiter.gate.lent == 0) ||
                          now - server.idle.front().since > spared_seconds ||
                          now - waiter.since > passed_over_seconds;
    return replaces ? Move::replace : Move::wait;
  }

  Move await_turn(const Waiter& waiter, Lock& lock, const CancelToken& cancel) {
    for (bool is_new = true;; is_new = false) {
      const Move move = choose(waiter);
      const auto can_move = [&](const Waiter& older) { return choose(older) != Move::wait; };
      if (move != Move::wait && !has_older(waiter, can_move)) return move;
      if (move == Move::wait) break_deadlock(waiter);
      // This wait may close a circle that another has to break.
      if (is_new) changed_.notify_all();
      changed_.wait_for(lock, std::chrono::duration<double>(pause_seconds_min));
      cancel.check();
    }
  }

  /// Whether no connection of this server will come free, because each task that has one waits for such a
  /// server too. Adds those tasks to `stuck`.
  bool is_blocked(const Server& server, std::set<Ticket>& stuck) const {
    return server.idle.empty() && std::ranges::all_of(server.holders, [&](Ticket holder) {
             if (!stuck.insert(holder).second) return true;
             const auto found = std::ranges::find(waiters_, holder, &Waiter::ticket);
             return found != waiters_.end() && !(*found)->is_served && choose(**found) == Move::wait &&
                    is_blocked((*found)->server, stuck);
           });
  }

  void break_deadlock(const Waiter& waiter) const {
    const Server& server = waiter.server;
    std::set<Ticket> stuck;
    if (!is_blocked(server, stuck) || stuck.empty() || *stuck.rbegin() != waiter.ticket) return;
    if (stuck.size() > 1) throw GiveWay();
    if (server.has_room()) return;
    throw Error(ErrorKind::config,
                fmt::format("this task needs more than {} to {}", count_of(server.cap, "connection"),
                            quote(server.name)),
                "raise --max-connections");
  }

  /// Null if the idle connection was dead.
  Lease<Pooled> serve(Waiter& waiter, Move move, const Account& account, Lock& lock,
                      const CancelToken& cancel) {
    Server& server = waiter.server;
    Idle taken{};
    if (move != Move::log_in) {
      const auto chosen = move == Move::reuse ? std::ranges::find(server.idle, &waiter.gate, &Idle::gate)
                                              : server.idle.begin();
      taken = std::move(*chosen);
      server.idle.erase(chosen);
    }
    if (move == Move::replace) note_room(server);
    if (move != Move::reuse) waiter.gate.put_off_login(steady_seconds());
    if (waiter.ticket != 0) server.holders.insert(waiter.ticket);
    waiter.is_served = true;
    changed_.notify_all();

    lock.unlock();
    Owned connection = std::move(taken.connection);
    std::exception_ptr failure;
    try {
      if (move != Move::reuse || steady_seconds() - taken.since > idle_seconds_max ||
          !succeeds([&] { return connection->resume(cancel); }))
        connection.reset();
      if (move != Move::reuse) connection = account.log_in(cancel);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();

    waiter.is_served = false;
    if (connection) return lend(std::move(connection), waiter, move);
    leave(server, waiter.ticket);
    if (failure) std::rethrow_exception(failure);
    note_room(server);
    return nullptr;
  }

  Lease<Pooled> lend(Owned connection, const Waiter& waiter, Move move) {
    Gate& gate = waiter.gate;
    if (move != Move::reuse) gate = {gate.lent};
    gate.starved_since.reset();
    ++gate.lent;
    return {connection.release(), [this, &server = waiter.server, &gate, ticket = waiter.ticket](
                                      Pooled* lent) { take_back(Owned(lent), server, gate, ticket); }};
  }

  void take_back(Owned connection, Server& server, Gate& gate, Ticket ticket) {
    const CancelToken patience(nullptr, reset_seconds_max);
    if (!succeeds([&] { return connection->reset(patience); })) connection.reset();
    const std::scoped_lock lock(mutex_);
    --gate.lent;
    leave(server, ticket);
    if (connection && server.has_room()) {
      server.idle.push_back({std::move(connection), &gate, steady_seconds()});
    } else {
      note_room(server);
    }
  }

  void leave(Server& server, Ticket ticket) {
    if (ticket != 0) server.holders.erase(server.holders.find(ticket));
    changed_.notify_all();
  }

  /// One of our connections is closing, so a login is soon worth another try.
  static void note_room(Server& server) {
    const double now = steady_seconds();
    for (auto& [key, gate] : server.gates) {
      if (gate.refused_since) gate.refused_since = now;
      gate.put_off_login(now);
    }
  }

  static void note_refusal(Gate& gate) {
    const double now = steady_seconds();
    if (!gate.refused_since) gate.refused_since = now;
    gate.put_off_login(now);
  }

  bool keeps_waiting(const Waiter& waiter, const NoRoom& refusal) const {
    Gate& gate = waiter.gate;
    std::set<Ticket> stuck;
    if (!is_blocked(waiter.server, stuck)) return true;
    const double now = steady_seconds();
    if (!gate.starved_since) gate.starved_since = now;
    if (now - *gate.starved_since >= limits_.wait_seconds) {
      // The tasks behind this one need not wait to learn the same.
      gate.next_login = now;
      return false;
    }
    if (now - *gate.starved_since > quiet_seconds && limits_.tell &&
        !std::exchange(waiter.server.is_told, true)) {
      limits_.tell(fmt::format("waiting up to {} s for room at {}: {}", limits_.wait_seconds,
                               quote(waiter.server.name), refusal.message()));
    }
    return true;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Limits limits_;
  std::map<std::string, Server> servers_;
  std::list<const Waiter*> waiters_;
  std::atomic<bool> has_met_full_server_ = false;
};

}  // namespace

NoRoom::NoRoom(const Error& refusal)
    : Error(
          Error(ErrorKind::connection, refusal.message(),
                "run again when the server has room, raise its limit, or wait longer with --connection-wait")
              .with_code(refusal.code())
              .as_retryable()) {}

Borrower::Borrower(bool can_start_again) {
  // Those that cannot start again count as older than all others.
  constexpr Ticket young = Ticket{1} << 63;
  static std::atomic<Ticket> last = 0;
  INLET_CHECK(current_ticket == 0);
  current_ticket = ++last + (can_start_again ? young : 0);
}

Borrower::~Borrower() { current_ticket = 0; }

Ticket Borrower::current() { return current_ticket; }

Lease<Pooled> borrow(const Account& account, Ticket ticket, const CancelToken& cancel) {
  return Pool::instance().borrow(account, ticket, false, cancel);
}

Lease<Pooled> borrow_spare(const Account& account, Ticket ticket, const CancelToken& cancel) {
  return Pool::instance().borrow(account, ticket, true, cancel);
}

void set_limits(Limits limits) { Pool::instance().set_limits(std::move(limits)); }

std::vector<std::string> unused_caps() { return Pool::instance().unused_caps(); }

bool has_met_full_server() { return Pool::instance().has_met_full_server(); }

void close_idle_connections() { Pool::instance().close_idle(); }

}  // namespace inlet::sql
