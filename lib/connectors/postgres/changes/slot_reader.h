#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "connectors/postgres/changes/control.h"

namespace inlet::postgres {

/// One START_REPLICATION. A thread of its own keeps the server from timing it out while the caller is busy,
/// and hangs up when it has long been left alone, because a server cannot shut down while it has log to send.
class SlotReader {
 public:
  /// Reads the transactions after `start`. Throws StreamBusy if another process has the slot.
  SlotReader(StreamControl& control, Lsn start);
  SlotReader(const SlotReader&) = delete;
  SlotReader& operator=(const SlotReader&) = delete;
  ~SlotReader();

  /// Keeps it from hanging up, until rest. Returns false if it has already.
  bool wake();
  void rest();

  /// The next message, valid until the next call, or null if none has come within a short while.
  const LogMessage* next();
  /// All transactions up to here have been given.
  Lsn position() const { return position_; }
  bool is_in_transaction() const { return is_in_transaction_; }
  size_t message_size() const { return bytes_.size(); }
  /// The columns of a table's tuples. Throws if the server has not told them.
  const std::vector<LoggedColumn>& columns_of(Oid table) const;

  /// Asks for a keepalive, which moves the position past log that holds nothing for us.
  void ask_position();
  /// Lets the server drop the log before `position`.
  void confirm(Lsn position);

 private:
  void note(const LogMessage& message);
  void send_status(Lsn confirmed, bool wants_reply, const CancelToken& cancel);
  void keep_alive();
  void hang_up() noexcept;

  const CancelToken& cancel_;
  Buffer bytes_;
  LogMessage message_;
  std::map<Oid, std::vector<LoggedColumn>> columns_;
  bool is_in_transaction_ = false;
  std::atomic<Lsn> position_;

  /// Guards the rest.
  std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
  std::optional<double> resting_since_;
  double last_status_ = 0;
  bool is_ending_ = false;
  std::condition_variable ending_;
  std::thread keeper_;
};

}  // namespace inlet::postgres
