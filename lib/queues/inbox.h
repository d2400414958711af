#pragma once

#include <functional>
#include <memory>
#include <set>

#include "queues/events.h"
#include "queues/leases.h"

namespace inlet::queues {

/// What an event is to one task.
struct Claim {
  enum class Kind {
    /// Of the task's file on `path`.
    file,
    /// Of something that is the task's, or that nobody loads.
    nothing,
    /// Only a listing can tell what it means.
    unclear,
    /// Of a file that another reader of the queue may be waiting for.
    foreign,
  };

  Kind kind;
  std::string path = {};
};

struct InboxRules {
  /// Called by one thread at a time.
  std::function<Claim(const FileEvent&)> claim;
  /// See QueueOptions.
  bool is_exclusive;
  size_t readers;
  int hide_seconds;
  /// For one round; 0 leaves it to the queue's limits.
  size_t files_max;
  /// Messages are taken as they come, and nobody waits for the last.
  bool is_continuous;
};

/// The messages of one round.
struct Round {
  /// Sorted and distinct.
  std::vector<std::string> paths = {};
  bool needs_listing = false;
  /// Unless more are waiting: the messages sent before this time are in this round or an earlier one.
  std::optional<int64_t> complete_micros = {};
};

/// Reads one task's queue in rounds. A round's messages are held until it is settled, and only then deleted.
class Inbox {
 public:
  /// `cancel` outlives it.
  Inbox(std::unique_ptr<MessageQueue> queue, InboxRules rules, const CancelToken& cancel);

  /// Returns once a message has come, or after about so long.
  void wait(double seconds);
  /// Receives until the queue is empty or the round is full. A round that was not settled goes on.
  Round gather();

  /// Whether an event of the round says that this file may not be whole yet.
  bool is_being_copied(const std::string& path) const { return being_copied_.contains(path); }
  /// Leaves the file's messages in the queue, if they were sent after that time, so that they come again.
  void keep(const std::string& path, int64_t sent_after_micros = INT64_MIN);
  /// Ends the round, whose files are committed. If it throws, messages come again.
  void settle();
  /// Ends its use, and says whether the queue's readers can see all that is left.
  bool close();

  /// Whether messages may have been hidden and lost sight of since this was last asked.
  bool take_loss() { return std::exchange(has_lost_some_, false); }
  /// They last, so that a load that repeats gives each once.
  std::vector<std::string> warnings() const;

 private:
  struct Held {
    int64_t sent_micros;
    /// It is not to be deleted.
    bool stays;
  };

  std::vector<Message> receive(size_t count_max, int wait_seconds);
  /// Returns whether there were any, and one was sent before the reading began.
  bool sort(std::vector<Message> messages);
  void sort(const Message& message);
  size_t room() const;
  bool is_crowded() const;
  void read_on(bool& is_complete);
  void give_others_back();

  std::unique_ptr<MessageQueue> queue_;
  InboxRules rules_;
  const CancelToken& cancel_;
  Leases leases_;

  /// For the readers of one gather.
  std::mutex mutex_;
  size_t requested_ = 0;
  std::map<std::string, Held> held_;
  /// The ids of those that hold nothing more for the task, and are to stay.
  std::set<std::string> others_;
  /// The ids of each file's messages.
  std::map<std::string, std::vector<std::string>> files_;
  std::set<std::string> being_copied_;
  bool needs_listing_ = false;
  bool has_lost_some_ = false;

  /// When the rounds began that have not yet come to the queue's end.
  std::optional<int64_t> began_micros_;
  /// Messages that were given back are left to other readers until then.
  double rest_until_ = 0;
  double last_gather_seconds_ = 0;
  double idle_seconds_ = 0;
  std::string foreign_example_;
  std::string unreadable_example_;
  bool was_crowded_ = false;
};

}  // namespace inlet::queues
