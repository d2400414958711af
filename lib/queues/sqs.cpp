#include "queues/sqs.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "cloud/aws.h"
#include "queues/replies.h"

namespace inlet::queues {
namespace {

constexpr size_t sqs_batch_max = 10;
constexpr int sqs_wait_seconds_max = 20;
constexpr int64_t sqs_retention_default = 4 * 86'400;

/// SQS writes numbers as strings.
int64_t number_in(const Json& json, int64_t fallback) {
  std::from_chars(json.text().data(), json.text().data() + json.text().size(), fallback);
  return fallback;
}

class SqsQueue : public MessageQueue {
 public:
  SqsQueue(SqsClient client, std::string url) : client_(std::move(client)), url_(std::move(url)) {}

  std::string name() const override { return url_; }
  QueueLimits limits() const override { return {sqs_batch_max, 10'000}; }

  QueueFacts fetch_facts(const CancelToken& cancel) override {
    const Json names = Json::array({"MessageRetentionPeriod", "CreatedTimestamp"});
    ServiceResponse response = send("GetQueueAttributes", Json::object({{"AttributeNames", names}}), cancel);
    const Json reply = is_denied(response) ? Json() : require_json(std::move(response), to("open"));
    const Json& facts = reply["Attributes"];
    return {static_cast<double>(number_in(facts["MessageRetentionPeriod"], sqs_retention_default)), 0,
            facts["CreatedTimestamp"].text()};
  }

  Delivery receive(const Poll& poll, const CancelToken& cancel) override {
    const int wait_seconds = std::min(poll.wait_seconds, sqs_wait_seconds_max);
    const Json request = Json::object({{"MaxNumberOfMessages", std::min(poll.count_max, sqs_batch_max)},
                                       {"VisibilityTimeout", poll.hide_seconds},
                                       {"WaitTimeSeconds", wait_seconds},
                                       {"MessageSystemAttributeNames", Json::array({"SentTimestamp"})}});
    ServiceResponse response = send("ReceiveMessage", request, cancel, wait_seconds);
    Delivery delivery{.has_lost_some = response.was_repeated};
    const Json reply = require_json(std::move(response), to("read"));
    for (const Json& message : reply["Messages"].items()) {
      const int64_t millis = number_in(message["Attributes"]["SentTimestamp"], 0);
      delivery.messages.push_back({message["MessageId"].as_string(),
                                   message["ReceiptHandle"].as_string(),
                                   message["Body"].string_or(),
                                   {},
                                   std::clamp<int64_t>(millis, 0, INT64_MAX / 1000) * 1000});
    }
    return delivery;
  }

  void hide(std::span<std::string> receipts, int seconds, const CancelToken& cancel) override {
    send_batch("ChangeMessageVisibilityBatch", receipts, Json::object({{"VisibilityTimeout", seconds}}),
               to("change the visibility of messages in"), cancel);
  }

  void remove(std::span<std::string> receipts, const CancelToken& cancel) override {
    send_batch("DeleteMessageBatch", receipts, Json::object(), to("delete messages from"), cancel);
  }

 private:
  std::string to(std::string_view verb) const { return fmt::format("{} the queue '{}'", verb, url_); }

  ServiceResponse send(std::string_view action, Json request, const CancelToken& cancel,
                       int wait_seconds = 0) const {
    return client_.send(action, request.set("QueueUrl", url_), cancel, wait_seconds);
  }

  /// Each entry succeeds or fails by itself.
  void send_batch(std::string_view action, std::span<const std::string> receipts, Json entry,
                  const std::string& purpose, const CancelToken& cancel) const {
    Json entries = Json::array();
    for (size_t i = 0; i < receipts.size(); ++i)
      entries.push(entry.set("Id", std::to_string(i)).set("ReceiptHandle", receipts[i]));
    const Json reply = require_json(send(action, Json::object({{"Entries", entries}}), cancel), purpose);
    for (const Json& failed : reply["Failed"].items()) {
      const std::string code = failed["Code"].string_or();
      if (failed["SenderFault"] == Json(true) && code.find("AccessDenied") == npos) continue;
      throw Error(ErrorKind::source, fmt::format("cannot {}: {}", purpose, quote(code))).with_code(code);
    }
  }

  SqsClient client_;
  std::string url_;
};

}  // namespace

SqsClient::SqsClient(const CloudSettings& settings, std::string endpoint, const std::string& region)
    : endpoint_(std::move(endpoint)), client_(counted_client(aws_signer(settings, "sqs", region))) {}

ServiceResponse SqsClient::send(std::string_view action, const Json& request, const CancelToken& cancel,
                                int wait_seconds) const {
  const std::string body = request.dump();
  return client_.send({.kind = "queue",
                       .method = "POST",
                       .url = endpoint_ + '/',
                       .headers = {"Content-Type: application/x-amz-json-1.0",
                                   fmt::format("X-Amz-Target: AmazonSQS.{}", action)},
                       .body = body,
                       .wait_seconds = static_cast<double>(wait_seconds),
                       .is_passing =
                           [](const ServiceResponse& response) {
                             if (response.is_success()) return false;
                             const std::string code = response.error_code();
                             return code.find("Throttl") != npos || code.find("OverLimit") != npos;
                           }},
                      cancel);
}

bool is_missing_in_sqs(const ServiceResponse& response) {
  const std::string code = response.is_success() ? "" : response.error_code();
  return code.find("QueueDoesNotExist") != npos || code.find("NonExistentQueue") != npos;
}

std::unique_ptr<MessageQueue> open_sqs_queue(SqsClient client, std::string url) {
  return std::make_unique<SqsQueue>(std::move(client), std::move(url));
}

std::unique_ptr<MessageQueue> open_given_sqs_queue(const CloudSettings& settings, const std::string& url) {
  const SqsUrl parts(url);
  const std::string region = parts.region.empty() ? aws_region(settings).value_or("us-east-1") : parts.region;
  // An endpoint for all services is often only the store's, such as MinIO's, so another host comes before it.
  std::optional<std::string> endpoint = settings.get_url("sqs_endpoint", {"AWS_ENDPOINT_URL_SQS"});
  if (!endpoint && (parts.is_at_aws || parts.origin.empty())) endpoint = aws_custom_endpoint(settings, "sqs");
  if (!endpoint) endpoint = parts.origin.empty() ? aws_endpoint(settings, "sqs", region) : parts.origin;
  return open_sqs_queue(SqsClient(settings, *endpoint, region), parts.origin.empty() ? *endpoint + url : url);
}

}  // namespace inlet::queues
