#pragma once

#include "base/json.h"
#include "queues/service.h"

namespace inlet::queues {

/// One of Google's JSON APIs. Thread-safe.
class GoogleClient {
 public:
  /// `service` is "pubsub" or "storage".
  GoogleClient(const CloudSettings& settings, std::string_view service);

  /// `target` follows the API's version, and is escaped already. A null body is left out.
  ServiceResponse send(std::string method, std::string_view target, const Json& body,
                       const CancelToken& cancel, bool is_idempotent = true) const;

 private:
  std::string root_;
  ServiceClient client_;
};

/// `name` is "projects/PROJECT/subscriptions/NAME".
std::unique_ptr<MessageQueue> open_subscription(GoogleClient pubsub, std::string name);

}  // namespace inlet::queues
