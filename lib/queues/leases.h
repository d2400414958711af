#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "queues/message_queue.h"

namespace inlet::queues {

/// The messages that have been received and not yet dealt with. A thread keeps them hidden, so that they come
/// back soon after a kill and yet outlast a long load. Thread-safe.
class Leases {
 public:
  /// The references outlive it.
  Leases(MessageQueue& queue, int hide_seconds, const CancelToken& cancel);
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases();

  /// For a message that has just been received, perhaps once more.
  void hold(const std::string& id, std::string receipt);

  /// After these two the messages are no longer held, even if they throw.
  void remove(const std::vector<std::string>& ids);
  void give_back(const std::vector<std::string>& ids);
  /// Ends its use. It works after a cancellation too, for a moment, and says whether it did.
  bool give_all_back() noexcept;

 private:
  struct Lease {
    std::string receipt;
    double renew_at;
  };

  std::vector<std::string> let_go(const std::vector<std::string>& ids);
  void keep_hidden();
  void renew();
  double next_renewal() const;

  MessageQueue& queue_;
  int hide_seconds_;
  const CancelToken& cancel_;
  CancelToken stop_;
  /// Held during a renewal, which may replace receipts.
  std::mutex renewing_;
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::map<std::string, Lease> leases_;
  std::thread keeper_;
};

}  // namespace inlet::queues
