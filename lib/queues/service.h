#pragma once

#include <memory>

#include "cloud/service.h"
#include "queues/message_queue.h"
#include "queues/options.h"

namespace inlet::queues {

/// The files that a queue is to tell of, and how to reach their cloud.
struct Place {
  Cloud cloud;
  CloudSettings settings;
  /// Azure's storage account.
  std::string account = {};
  /// An Azure container, too. Empty if the source is a mount.
  std::string bucket = {};
  /// Empty, or ending in '/'.
  std::string prefix = {};
  /// Of that account.
  std::string resource_group = {};
};

struct TaggedQueue {
  std::string name;
  Options tags;
};

/// One cloud's queues, and what feeds them. Each step can be repeated, so work that was interrupted is simply
/// done again. Apart from the user's own, queues are known by their bare names.
class QueueService {
 public:
  virtual ~QueueService() = default;

  /// Takes QueueOptions::queue. The result may outlive the service.
  virtual std::unique_ptr<MessageQueue> open_given(const std::string& queue) = 0;
  virtual std::unique_ptr<MessageQueue> open(const std::string& name) = 0;

  /// None if there is no such queue.
  virtual std::optional<Options> fetch_tags(const std::string& name) = 0;
  virtual std::vector<TaggedQueue> list(const std::string& name_prefix) = 0;
  /// Whether the place's events reach the queue. True if we may not ask.
  virtual bool is_fed(const std::string& name) = 0;

  /// Whether a tag's value may be a path.
  virtual bool takes_paths_in_tags() const { return true; }
  virtual void create(const std::string& name, const Options& tags) = 0;
  /// `tags` are all that it is to have.
  virtual void tag(const std::string& name, const Options& tags) = 0;
  /// `tags` are the user's.
  virtual void feed(const std::string& name, const Options& tags) = 0;
  /// Removes the queue last, so that it can be found until all is gone.
  virtual void remove(const std::string& name) = 0;
};

/// These send nothing yet. `cancel` outlives the service.
std::unique_ptr<QueueService> open_aws_queues(const Place& place, const CancelToken& cancel);
std::unique_ptr<QueueService> open_azure_queues(const Place& place, const CancelToken& cancel);
std::unique_ptr<QueueService> open_google_queues(const Place& place, const CancelToken& cancel);

}  // namespace inlet::queues
