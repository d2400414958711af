#pragma once

#include "queues/service.h"

namespace inlet::queues {

/// The queue service of one storage account. Thread-safe.
class AzureQueueClient {
 public:
  AzureQueueClient(const CloudSettings& settings, const std::string& account);

  /// `target` is what follows the root's '/', escaped already.
  ServiceResponse send(std::string method, std::string_view target, const CancelToken& cancel,
                       std::vector<std::string> headers = {}) const;
  const std::string& root() const { return root_; }

 private:
  std::string root_;
  ServiceClient client_;
};

std::unique_ptr<MessageQueue> open_azure_queue(AzureQueueClient client, std::string name);

}  // namespace inlet::queues
