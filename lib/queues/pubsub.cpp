#include "queues/pubsub.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "cloud/google.h"
#include "queues/replies.h"

namespace inlet::queues {
namespace {

/// A request may have 512 KB, and an acknowledgement's id some 200 bytes.
constexpr size_t pubsub_batch_max = 1000;
constexpr int64_t pubsub_retention_default = 7 * micros_per_day;
/// A pull that has nothing to give waits for as long as the service likes, and may take a while when it has.
constexpr int pull_seconds_min = 5;

class Subscription : public MessageQueue {
 public:
  Subscription(GoogleClient pubsub, std::string name) : pubsub_(std::move(pubsub)), name_(std::move(name)) {}

  std::string name() const override { return name_; }
  QueueLimits limits() const override { return {pubsub_batch_max, 10'000}; }

  QueueFacts fetch_facts(const CancelToken& cancel) override {
    ServiceResponse response = pubsub_.send("GET", percent_encode(name_, "/:"), {}, cancel);
    const Json facts = is_denied(response) ? Json() : require_json(std::move(response), to("open"));
    const int64_t retention =
        parse_span(facts["messageRetentionDuration"].string_or()).value_or(pubsub_retention_default);
    return {static_cast<double>(retention) / micros_per_second,
            static_cast<int>(std::clamp<int64_t>(facts["ackDeadlineSeconds"].int_or(10), 0, 600))};
  }

  Delivery receive(const Poll& poll, const CancelToken& cancel) override {
    ServiceResponse response = pull(poll, cancel);
    Delivery delivery{.has_lost_some = response.was_repeated};
    const Json reply = require_json(std::move(response), to("read"));
    std::vector<std::string> receipts;
    for (const Json& received : reply["receivedMessages"].items()) {
      const Json& message = received["message"];
      ParsedTimestamp sent;
      parse_timestamp(message["publishTime"].string_or(), sent);
      receipts.push_back(received["ackId"].as_string());
      delivery.messages.push_back({message["messageId"].as_string(), receipts.back(),
                                   message["data"].string_or(), from_json_map(message["attributes"]),
                                   sent.micros});
    }
    // A pull cannot say for how long.
    if (!receipts.empty()) hide(receipts, poll.hide_seconds, cancel);
    return delivery;
  }

  void hide(std::span<std::string> receipts, int seconds, const CancelToken& cancel) override {
    send_receipts("modifyAckDeadline", receipts, Json::object({{"ackDeadlineSeconds", seconds}}),
                  to("change the deadline of messages in"), cancel);
  }

  void remove(std::span<std::string> receipts, const CancelToken& cancel) override {
    send_receipts("acknowledge", receipts, Json::object(), to("acknowledge messages in"), cancel);
  }

 private:
  std::string to(std::string_view verb) const { return fmt::format("{} the subscription '{}'", verb, name_); }

  ServiceResponse send(std::string_view verb, const Json& body, const CancelToken& cancel) const {
    return pubsub_.send("POST", fmt::format("{}:{}", percent_encode(name_, "/:"), verb), body, cancel);
  }

  ServiceResponse pull(const Poll& poll, const CancelToken& cancel) const {
    Json request = Json::object({{"maxMessages", std::min(poll.count_max, pubsub_batch_max)}});
    if (poll.wait_seconds > 0) {
      const CancelToken patience(&cancel, std::max(poll.wait_seconds, pull_seconds_min));
      try {
        return send("pull", request, patience);
      } catch (const Error&) {
        cancel.check();
        if (!patience.is_cancelled()) throw;
      }
    }
    // After a wait, this tells an empty subscription from a service that does not answer.
    return send("pull", request.set("returnImmediately", true), cancel);
  }

  void send_receipts(std::string_view verb, std::span<const std::string> receipts, Json request,
                     const std::string& purpose, const CancelToken& cancel) const {
    request.set("ackIds", std::vector<std::string>(receipts.begin(), receipts.end()));
    ServiceResponse response = send(verb, request, cancel);
    // Only a subscription with exactly-once delivery tells of ids that have lapsed.
    if (response.status == 400 && response.error_body.find("INVALID_ACK_ID") != npos) return;
    require(std::move(response), purpose);
  }

  GoogleClient pubsub_;
  std::string name_;
};

}  // namespace

GoogleClient::GoogleClient(const CloudSettings& settings, std::string_view service)
    : root_(google_endpoint(settings, service) + (service == "storage" ? "/storage/v1/" : "/v1/")),
      client_(counted_client(google_token_signer(settings, service))) {}

ServiceResponse GoogleClient::send(std::string method, std::string_view target, const Json& body,
                                   const CancelToken& cancel, bool is_idempotent) const {
  const std::string text = body.is_null() ? "" : body.dump();
  return client_.send({.kind = "queue",
                       .method = std::move(method),
                       .url = root_ + std::string(target),
                       .headers = {"Content-Type: application/json"},
                       .body = text,
                       .is_idempotent = is_idempotent},
                      cancel);
}

std::unique_ptr<MessageQueue> open_subscription(GoogleClient pubsub, std::string name) {
  return std::make_unique<Subscription>(std::move(pubsub), std::move(name));
}

}  // namespace inlet::queues
