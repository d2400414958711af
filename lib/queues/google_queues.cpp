#include <algorithm>

#include "base/text.h"
#include "cloud/google.h"
#include "queues/pubsub.h"
#include "queues/replies.h"

// A subscription and a topic of one name, and a notification on the bucket that publishes there.
namespace inlet::queues {
namespace {

/// The topic of a subscription that has lost its own, and can never get another.
constexpr const char* deleted_topic = "_deleted-topic_";

class GoogleQueues : public QueueService {
 public:
  GoogleQueues(Place place, const CancelToken& cancel)
      : place_(std::move(place)), cancel_(cancel), pubsub_(place_.settings, "pubsub") {}

  std::unique_ptr<MessageQueue> open_given(const std::string& queue) override {
    return queue.starts_with("projects/") ? open_subscription(pubsub_, queue) : open(queue);
  }

  std::unique_ptr<MessageQueue> open(const std::string& name) override {
    return open_subscription(pubsub_, subscription_of(name));
  }

  std::optional<Options> fetch_tags(const std::string& name) override {
    const Json subscription = fetch_subscription(name);
    return subscription.is_null() ? std::nullopt : std::optional(from_json_map(subscription["labels"]));
  }

  std::vector<TaggedQueue> list(const std::string& name_prefix) override {
    std::vector<TaggedQueue> queues;
    const std::string start = project() + "/subscriptions?pageSize=1000";
    std::string token;
    do {
      const std::string target = token.empty() ? start : start + "&pageToken=" + percent_encode(token);
      const Json page = require_json(send("GET", target), "list the subscriptions");
      for (const Json& subscription : page["subscriptions"].items()) {
        const std::string& path = subscription["name"].as_string();
        const std::string name = path.substr(path.rfind('/') + 1);
        if (name.starts_with(name_prefix)) queues.push_back({name, from_json_map(subscription["labels"])});
      }
      token = page["nextPageToken"].string_or();
    } while (!token.empty());
    return queues;
  }

  bool is_fed(const std::string& name) override {
    if (fetch_subscription(name)["topic"] == Json(deleted_topic)) return false;
    ServiceResponse response = send_storage("GET", notifications());
    return is_denied(response) || !notifications_in(std::move(response), name).empty();
  }

  bool takes_paths_in_tags() const override { return false; }

  void create(const std::string& name, const Options& tags) override {
    create_unless_there(topic_of(name), Json::object({{"labels", to_json_map(tags)}}));
    // An empty policy keeps it from expiring when no task reads it for a month.
    create_unless_there(subscription_of(name), Json::object({{"topic", topic_of(name)},
                                                             {"ackDeadlineSeconds", 10},
                                                             {"expirationPolicy", Json::object()},
                                                             {"labels", to_json_map(tags)}}));
  }

  void tag(const std::string& name, const Options& tags) override {
    const Json request = Json::object(
        {{"subscription", Json::object({{"labels", to_json_map(tags)}})}, {"updateMask", "labels"}});
    require(send("PATCH", subscription_of(name), request), fmt::format("label the subscription '{}'", name));
  }

  void feed(const std::string& name, const Options& /*tags*/) override {
    if (const Json subscription = fetch_subscription(name); subscription["topic"] == Json(deleted_topic)) {
      remove_resource(subscription_of(name));
      create(name, from_json_map(subscription["labels"]));
    }
    let_bucket_publish(topic_of(name));
    Json request = Json::object({{"topic", "//pubsub.googleapis.com/" + topic_of(name)},
                                 {"payload_format", "NONE"},
                                 {"event_types", Json::array({"OBJECT_FINALIZE"})}});
    if (!place_.prefix.empty()) request.set("object_name_prefix", place_.prefix);
    // Each request adds one more, so after a lost reply we look first.
    for (int attempt = 1; notifications_in(send_storage("GET", notifications()), name).empty(); ++attempt) {
      ServiceResponse response = send_storage("POST", notifications(), request);
      if (response.is_unknown && attempt < 5) continue;
      require(std::move(response), "add a notification to the bucket");
      break;
    }
  }

  void remove(const std::string& name) override {
    if (ServiceResponse response = send_storage("GET", notifications()); response.status != 404) {
      for (const std::string& id : notifications_in(std::move(response), name))
        require_gone(send_storage("DELETE", notifications() + '/' + percent_encode(id)),
                     "delete the notification");
    }
    remove_resource(topic_of(name));
    remove_resource(subscription_of(name));
  }

 private:
  std::string project() const {
    const std::optional<std::string> id = google_project(place_.settings);
    if (id) return "projects/" + percent_encode(*id, ":");
    throw Error(ErrorKind::config, "nothing says which Google Cloud project has the subscription",
                "give cloudFiles.projectId");
  }

  std::string topic_of(const std::string& name) const { return project() + "/topics/" + name; }
  std::string subscription_of(const std::string& name) const { return project() + "/subscriptions/" + name; }
  std::string bucket() const { return "b/" + percent_encode(place_.bucket); }
  std::string notifications() const { return bucket() + "/notificationConfigs"; }

  ServiceResponse send(std::string method, std::string_view target, const Json& body = {}) const {
    return pubsub_.send(std::move(method), target, body, cancel_);
  }

  ServiceResponse send_storage(const std::string& method, std::string_view target,
                               const Json& body = {}) const {
    return GoogleClient(place_.settings, "storage").send(method, target, body, cancel_, method != "POST");
  }

  /// Null if there is none.
  Json fetch_subscription(const std::string& name) const {
    ServiceResponse response = send("GET", subscription_of(name));
    if (response.status == 404) return {};
    return require_json(std::move(response), fmt::format("look for the subscription '{}'", name));
  }

  void create_unless_there(const std::string& resource, const Json& body) const {
    ServiceResponse response = send("PUT", resource, body);
    if (response.status != 409) require(std::move(response), fmt::format("create '{}'", resource));
  }

  void remove_resource(const std::string& resource) const {
    require_gone(send("DELETE", resource), fmt::format("delete '{}'", resource));
  }

  /// The ids of those that publish to the topic.
  std::vector<std::string> notifications_in(ServiceResponse response, const std::string& name) const {
    std::vector<std::string> ids;
    const Json reply = require_json(std::move(response), "read the bucket's notifications");
    for (const Json& item : reply["items"].items()) {
      if (item["topic"].string_or().ends_with("/topics/" + name)) ids.push_back(item["id"].text());
    }
    return ids;
  }

  /// It publishes as the service agent of its own project, which need not be the topic's.
  void let_bucket_publish(const std::string& topic) const {
    const std::string owner = require_json(send_storage("GET", bucket() + "?fields=projectNumber"),
                                           "look at the bucket")["projectNumber"]
                                  .text();
    const Json agent =
        require_json(send_storage("GET", "projects/" + percent_encode(owner) + "/serviceAccount"),
                     "find Cloud Storage's service agent");
    const Json binding =
        Json::object({{"role", "roles/pubsub.publisher"},
                      {"members", Json::array({"serviceAccount:" + agent["email_address"].as_string()})}});
    const std::string purpose = fmt::format("let the bucket publish to '{}'", topic);
    // A conflict is somebody else's change, or our own whose reply was lost.
    for (int attempt = 1;; ++attempt) {
      Json policy = require_json(send("GET", topic + ":getIamPolicy"), purpose);
      Json bindings = policy["bindings"];
      if (std::ranges::count(bindings.items(), binding) > 0) return;
      bindings.push(binding);
      ServiceResponse response =
          send("POST", topic + ":setIamPolicy", Json::object({{"policy", policy.set("bindings", bindings)}}));
      if (response.status == 409 && attempt < 5) continue;
      require(std::move(response), purpose);
      return;
    }
  }

  Place place_;
  const CancelToken& cancel_;
  GoogleClient pubsub_;
};

}  // namespace

std::unique_ptr<QueueService> open_google_queues(const Place& place, const CancelToken& cancel) {
  return std::make_unique<GoogleQueues>(place, cancel);
}

}  // namespace inlet::queues
