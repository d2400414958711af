#pragma once

#include "base/json.h"
#include "queues/service.h"

namespace inlet::queues {

/// Amazon SQS's JSON protocol, which names a queue in the body of a request. Thread-safe.
class SqsClient {
 public:
  SqsClient(const CloudSettings& settings, std::string endpoint, const std::string& region);

  ServiceResponse send(std::string_view action, const Json& request, const CancelToken& cancel,
                       int wait_seconds = 0) const;
  const std::string& endpoint() const { return endpoint_; }

 private:
  std::string endpoint_;
  ServiceClient client_;
};

bool is_missing_in_sqs(const ServiceResponse& response);

std::unique_ptr<MessageQueue> open_sqs_queue(SqsClient client, std::string url);
/// The queue of the option queueUrl.
std::unique_ptr<MessageQueue> open_given_sqs_queue(const CloudSettings& settings, const std::string& url);

}  // namespace inlet::queues
