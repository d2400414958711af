#pragma once

#include "queues/service.h"
#include "storage/stores/location.h"

namespace inlet::queues {

/// The task that a queue is made for.
struct Owner {
  /// Names it on any machine.
  std::string id;
  /// For those who come upon the queue. They hold no secret.
  std::string source;
  std::string destination;
};

/// One that inlet has made.
struct MadeQueue {
  std::string name;
  /// From its tags, so they may be cut short or empty.
  std::string source;
  std::string destination;
  /// None if its set-up has not ended.
  std::optional<int64_t> ready_micros;
  /// The user's.
  Options tags;
};

struct OpenQueue {
  std::unique_ptr<MessageQueue> queue;
  QueueFacts facts;
  /// A new subscription takes a while to reach all of a store's servers, and misses events until then.
  int64_t reliable_from_micros = 0;
  bool was_set_up = false;
};

std::string queue_name_of(const Owner& owner);

/// The queues that tell of one source's files. Not thread-safe.
class SourceQueues {
 public:
  /// `store` is null for a source that is a mount. Throws if the options do not suit the source, and sends
  /// nothing. `cancel` outlives it.
  SourceQueues(const StoreLocation* store, const QueueOptions& options, const CancelToken& cancel);

  /// The user's queue, or else the owner's, which is set up unless that is done.
  OpenQueue open(const Owner& owner);

  /// These see only what inlet has made for the source's bucket.
  std::vector<MadeQueue> list();
  std::optional<MadeQueue> find(const std::string& name);
  /// With what feeds it. Gives none if there is no such queue.
  std::optional<MadeQueue> remove(const std::string& name);

 private:
  int64_t set_up(const Owner& owner, bool exists);
  std::optional<MadeQueue> as_made(const TaggedQueue& queue) const;

  QueueOptions options_;
  const CancelToken& cancel_;
  std::string bucket_mark_;
  std::unique_ptr<QueueService> service_;
};

}  // namespace inlet::queues
