#include "queues/azure_queue.h"

#include <algorithm>

#include "base/text.h"
#include "cloud/azure.h"
#include "cloud/xml.h"
#include "queues/replies.h"

namespace inlet::queues {
namespace {

constexpr size_t azure_batch_max = 32;
/// Event Grid's, unless its subscription says otherwise.
constexpr double azure_retention_default = 7 * 86'400;

/// A receipt is "ID POP_RECEIPT".
class AzureQueue : public MessageQueue {
 public:
  AzureQueue(AzureQueueClient client, std::string name)
      : client_(std::move(client)), name_(std::move(name)) {}

  std::string name() const override { return client_.root() + '/' + name_; }
  QueueLimits limits() const override { return {1, 2048}; }

  QueueFacts fetch_facts(const CancelToken& cancel) override {
    ServiceResponse response = client_.send("GET", name_ + "?comp=metadata", cancel);
    if (!is_denied(response)) require(std::move(response), to("open"));
    return {azure_retention_default};
  }

  Delivery receive(const Poll& poll, const CancelToken& cancel) override {
    const std::string target = fmt::format("{}/messages?numofmessages={}&visibilitytimeout={}", name_,
                                           std::min(poll.count_max, azure_batch_max), poll.hide_seconds);
    const ServiceResponse response = require(client_.send("GET", target, cancel), to("read"));
    Delivery delivery{.has_lost_some = response.was_repeated};
    const pugi::xml_document reply = parse_xml(response.body, "the queue's answer");
    for (const pugi::xml_node message : reply.child("QueueMessagesList").children("QueueMessage")) {
      const std::string id = message.child_value("MessageId");
      delivery.messages.push_back({id,
                                   id + ' ' + message.child_value("PopReceipt"),
                                   message.child_value("MessageText"),
                                   {},
                                   parse_http_date(message.child_value("InsertionTime")).value_or(0)});
    }
    return delivery;
  }

  void hide(std::span<std::string> receipts, int seconds, const CancelToken& cancel) override {
    for (std::string& receipt : receipts) {
      ServiceResponse response =
          client_.send("PUT", fmt::format("{}&visibilitytimeout={}", target_of(receipt), seconds), cancel);
      if (has_lapsed(response)) continue;
      receipt =
          receipt.substr(0, receipt.find(' ') + 1) +
          require(std::move(response), to("change the visibility of messages in")).header("x-ms-popreceipt");
    }
  }

  void remove(std::span<std::string> receipts, const CancelToken& cancel) override {
    for (const std::string& receipt : receipts) {
      ServiceResponse response = client_.send("DELETE", target_of(receipt), cancel);
      if (!has_lapsed(response)) require(std::move(response), to("delete messages from"));
    }
  }

 private:
  static bool has_lapsed(const ServiceResponse& response) {
    return response.status == 404 ||
           (response.status == 400 && response.error_code() == "PopReceiptMismatch");
  }

  std::string to(std::string_view verb) const { return fmt::format("{} the queue '{}'", verb, name()); }

  std::string target_of(std::string_view receipt) const {
    const size_t space = receipt.find(' ');
    return fmt::format("{}/messages/{}?popreceipt={}", name_, percent_encode(receipt.substr(0, space)),
                       percent_encode(receipt.substr(space + 1)));
  }

  AzureQueueClient client_;
  std::string name_;
};

}  // namespace

AzureQueueClient::AzureQueueClient(const CloudSettings& settings, const std::string& account)
    : root_(azure_endpoint(settings, account, "queue")),
      client_(counted_client(azure_storage_signer(settings, account))) {}

ServiceResponse AzureQueueClient::send(std::string method, std::string_view target, const CancelToken& cancel,
                                       std::vector<std::string> headers) const {
  headers.emplace_back("x-ms-version: 2021-08-06");
  return client_.send({"queue", std::move(method), fmt::format("{}/{}", root_, target), std::move(headers)},
                      cancel);
}

std::unique_ptr<MessageQueue> open_azure_queue(AzureQueueClient client, std::string name) {
  return std::make_unique<AzureQueue>(std::move(client), std::move(name));
}

}  // namespace inlet::queues
