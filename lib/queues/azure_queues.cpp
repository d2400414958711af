#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "cloud/azure.h"
#include "cloud/xml.h"
#include "queues/azure_queue.h"
#include "queues/replies.h"

// A queue in the files' own storage account, and an Event Grid subscription of the same name.
namespace inlet::queues {
namespace {

constexpr std::string_view metadata_prefix = "x-ms-meta-";
constexpr double provisioning_seconds_max = 300;

std::vector<std::string> metadata_headers(const Options& tags) {
  std::vector<std::string> headers;
  for (const auto& [name, value] : tags) {
    const auto is_word = [](char c) { return is_letter(c) || is_digit(c) || c == '_'; };
    const auto is_ascii = [](unsigned char c) { return c < 0x80; };
    if (is_digit(name[0]) || !std::ranges::all_of(name, is_word) || trim(value).empty() ||
        !std::ranges::all_of(value, is_ascii)) {
      throw Error(ErrorKind::config, fmt::format("an Azure queue cannot have the tag {}", quote(name)),
                  "a name is letters, digits and '_', and a value is ASCII and not empty");
    }
    headers.push_back(fmt::format("{}{}: {}", metadata_prefix, name, trim(value)));
  }
  return headers;
}

class AzureQueues : public QueueService {
 public:
  AzureQueues(Place place, const CancelToken& cancel)
      : place_(std::move(place)),
        cancel_(cancel),
        subscription_id_(place_.settings.get("subscription_id", {"AZURE_SUBSCRIPTION_ID"}).value_or("")) {}

  /// A connection string may lead to another account than the files'.
  std::unique_ptr<MessageQueue> open_given(const std::string& queue) override {
    std::string account = place_.account;
    if (account.empty() || place_.settings.get("connection_string"))
      account = azure_account(place_.settings).value_or(account);
    if (account.empty() && !azure_custom_endpoint(place_.settings, account, "queue")) {
      throw Error(ErrorKind::config, fmt::format("nothing says which account has the queue {}", quote(queue)),
                  "give cloudFiles.connectionString");
    }
    return open_azure_queue({place_.settings, account}, queue);
  }

  std::unique_ptr<MessageQueue> open(const std::string& name) override {
    return open_azure_queue(queues(), name);
  }

  std::optional<Options> fetch_tags(const std::string& name) override {
    ServiceResponse response = queues().send("GET", name + "?comp=metadata", cancel_);
    if (response.status == 404) return std::nullopt;
    Options tags;
    response = require(std::move(response), fmt::format("look for the queue '{}'", name));
    for (const auto& [header, value] : response.headers) {
      if (header.starts_with(metadata_prefix)) tags[header.substr(metadata_prefix.size())] = value;
    }
    return tags;
  }

  std::vector<TaggedQueue> list(const std::string& name_prefix) override {
    std::vector<TaggedQueue> found;
    std::string marker;
    do {
      const std::string target = fmt::format("?comp=list&include=metadata&prefix={}{}{}", name_prefix,
                                             marker.empty() ? "" : "&marker=", percent_encode(marker));
      const pugi::xml_document page = parse_xml(
          require(queues().send("GET", target, cancel_), "list the queues").body, "the list of queues");
      for (const pugi::xml_node queue : page.document_element().child("Queues").children("Queue")) {
        found.push_back({queue.child_value("Name"), {}});
        for (const pugi::xml_node tag : queue.child("Metadata").children())
          found.back().tags[tag.name()] = tag.child_value();
      }
      marker = page.document_element().child_value("NextMarker");
    } while (!marker.empty());
    return found;
  }

  bool is_fed(const std::string& name) override {
    if (subscription_id_.empty() || place_.resource_group.empty()) return true;
    ServiceResponse response = send_event_grid("GET", name);
    if (is_denied(response)) return true;
    return response.status != 404 && state_in(std::move(response), name) == "Succeeded";
  }

  void create(const std::string& name, const Options& tags) override {
    // Nothing is made that cannot be fed.
    account_id();
    require(queues().send("PUT", name, cancel_, metadata_headers(tags)),
            fmt::format("create the queue '{}'", name));
  }

  void tag(const std::string& name, const Options& tags) override {
    require(queues().send("PUT", name + "?comp=metadata", cancel_, metadata_headers(tags)),
            fmt::format("tag the queue '{}'", name));
  }

  void feed(const std::string& name, const Options& tags) override {
    const std::string body = Json::object({{"properties", subscription_for(name, tags)}}).dump();
    std::string state = state_in(send_event_grid("PUT", name, body), name);
    const double end = steady_seconds() + provisioning_seconds_max;
    for (double pause = 0.05; state != "Succeeded"; pause = std::min(2 * pause, 5.0)) {
      if ((state != "Creating" && state != "Updating") || steady_seconds() > end) {
        throw Error(
            ErrorKind::source,
            fmt::format("the Event Grid subscription '{}' is in the state {}", name, quote(state)),
            "see the storage account's activity log; the provider Microsoft.EventGrid must be registered");
      }
      cancel_.sleep(pause);
      state = state_in(send_event_grid("GET", name), name);
    }
  }

  void remove(const std::string& name) override {
    require_gone(send_event_grid("DELETE", name),
                 fmt::format("delete the Event Grid subscription '{}'", name));
    require_gone(queues().send("DELETE", name, cancel_), fmt::format("delete the queue '{}'", name));
  }

 private:
  AzureQueueClient queues() const { return {place_.settings, place_.account}; }

  std::string account_id() const {
    if (subscription_id_.empty() || place_.resource_group.empty()) {
      throw Error(
          ErrorKind::config,
          fmt::format("Event Grid must be told where the storage account {} is", quote(place_.account)),
          "give cloudFiles.subscriptionId and cloudFiles.resourceGroup, or name a queue that exists with "
          "cloudFiles.queueName");
    }
    return fmt::format("/subscriptions/{}/resourceGroups/{}/providers/Microsoft.Storage/storageAccounts/{}",
                       subscription_id_, place_.resource_group, place_.account);
  }

  Json subscription_for(const std::string& name, const Options& tags) const {
    const Json queue = Json::object({{"resourceId", account_id()}, {"queueName", name}});
    const Json filter = Json::object(
        {{"subjectBeginsWith",
          fmt::format("/blobServices/default/containers/{}/blobs/{}", place_.bucket, place_.prefix)},
         {"includedEventTypes", Json::array({"Microsoft.Storage.BlobCreated", "Microsoft.Storage.BlobRenamed",
                                             "Microsoft.Storage.DirectoryRenamed"})}});
    Json labels = Json::array();
    for (const auto& [key, value] : tags) labels.push(Json::object({{key, value}}).dump());
    return Json::object(
        {{"destination", Json::object({{"endpointType", "StorageQueue"}, {"properties", queue}})},
         {"filter", filter},
         {"labels", labels},
         {"eventDeliverySchema", "EventGridSchema"}});
  }

  ServiceResponse send_event_grid(std::string method, const std::string& name,
                                  std::string_view body = {}) const {
    const std::string root = place_.settings.get_url("management_endpoint", {"AZURE_MANAGEMENT_ENDPOINT"})
                                 .value_or("https://management.azure.com");
    const std::string url =
        fmt::format("{}{}/providers/Microsoft.EventGrid/eventSubscriptions/{}?api-version=2022-06-15", root,
                    percent_encode(account_id(), "/"), name);
    return counted_client(azure_token_signer(place_.settings, root + "/.default"))
        .send({"queue", std::move(method), url, {"Content-Type: application/json"}, body}, cancel_);
  }

  static std::string state_in(ServiceResponse response, const std::string& name) {
    const Json reply =
        require_json(std::move(response), fmt::format("set up the Event Grid subscription '{}'", name));
    return reply["properties"]["provisioningState"].string_or();
  }

  Place place_;
  const CancelToken& cancel_;
  std::string subscription_id_;
};

}  // namespace

std::unique_ptr<QueueService> open_azure_queues(const Place& place, const CancelToken& cancel) {
  return std::make_unique<AzureQueues>(place, cancel);
}

}  // namespace inlet::queues
