#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/options.h"

namespace inlet::queues {

struct Message {
  /// The same each time that it is received.
  std::string id;
  /// What deletes or hides it.
  std::string receipt;
  std::string body = {};
  Options attributes = {};
  /// By the service's clock.
  int64_t sent_micros = 0;
};

struct Poll {
  size_t count_max;
  /// For how long what is received is hidden from the queue's readers.
  int hide_seconds;
  /// How long to wait for a message, where the service can. Without a wait it may overlook some.
  int wait_seconds;
};

struct Delivery {
  std::vector<Message> messages = {};
  /// A reply was lost, and its messages are hidden.
  bool has_lost_some = false;
};

struct QueueLimits {
  /// The most messages in one call of `hide` or `remove`.
  size_t per_call;
  /// How many can be kept hidden at a bearable cost.
  size_t held;
};

struct QueueFacts {
  /// After this long the service drops a message.
  double retention_seconds;
  /// For how long the messages of a lost reply are hidden, if the poll does not decide that.
  int hide_seconds = 0;
  /// Tells the queue from an earlier one of its name, where the service says.
  std::string incarnation = {};
};

/// A queue that delivers each message at least once, in any order. Thread-safe.
class MessageQueue {
 public:
  virtual ~MessageQueue() = default;

  /// For messages; it holds no secret.
  virtual std::string name() const = 0;
  virtual QueueLimits limits() const = 0;
  /// Gives the service's defaults to one who may only read the messages.
  virtual QueueFacts fetch_facts(const CancelToken& cancel) = 0;

  virtual Delivery receive(const Poll& poll, const CancelToken& cancel) = 0;
  /// Hides the messages for so long from now; 0 gives them back. It may replace the receipts. Here and below,
  /// one that has lapsed is no error.
  virtual void hide(std::span<std::string> receipts, int seconds, const CancelToken& cancel) = 0;
  virtual void remove(std::span<std::string> receipts, const CancelToken& cancel) = 0;
};

}  // namespace inlet::queues
