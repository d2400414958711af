#include <algorithm>
#include <mutex>

#include "base/ids.h"
#include "base/text.h"
#include "cloud/aws.h"
#include "cloud/crypto.h"
#include "cloud/token.h"
#include "cloud/xml.h"
#include "queues/replies.h"
#include "queues/s3_notifications.h"
#include "queues/sqs.h"

// S3 sends a folder's events to one place, so they go to an SNS topic that all of the folder's tasks share.
namespace inlet::queues {
namespace {

constexpr std::string_view own_topic_prefix = "inlet-";
/// The longest that SQS allows: 14 days.
constexpr const char* sqs_retention_max = "1209600";

/// S3 has no conditional write for a bucket's notifications. Another process that overwrites ours is noticed
/// at the next start.
std::mutex bucket_notifications_mutex;

struct SnsSubscription {
  std::string arn;
  std::string topic;
  std::string endpoint;
};

/// Lets a service send for one resource alone.
std::string policy_for(const char* service, const char* action, const std::string& resource,
                       const std::string& sender) {
  const Json statement =
      Json::object({{"Effect", "Allow"},
                    {"Principal", Json::object({{"Service", service}})},
                    {"Action", action},
                    {"Resource", resource},
                    {"Condition", Json::object({{"ArnLike", Json::object({{"aws:SourceArn", sender}})}})}});
  return Json::object({{"Version", "2012-10-17"}, {"Statement", Json::array({statement})}}).dump();
}

bool is_own_topic(const std::string& arn) {
  const std::string name = arn.substr(arn.rfind(':') + 1);
  return name.starts_with(own_topic_prefix) && name.size() == own_topic_prefix.size() + digest("").size() &&
         name.find_first_not_of("0123456789abcdef", own_topic_prefix.size()) == npos;
}

class AwsQueues : public QueueService {
 public:
  AwsQueues(Place place, const CancelToken& cancel) : place_(std::move(place)), cancel_(cancel) {}

  std::unique_ptr<MessageQueue> open_given(const std::string& queue) override {
    return open_given_sqs_queue(place_.settings, queue);
  }

  std::unique_ptr<MessageQueue> open(const std::string& name) override {
    return open_sqs_queue(sqs(), url_of(name));
  }

  std::optional<Options> fetch_tags(const std::string& name) override {
    const std::optional<std::string> url = find_url(name);
    return url ? fetch_tags_at(*url) : std::nullopt;
  }

  std::vector<TaggedQueue> list(const std::string& name_prefix) override {
    std::vector<TaggedQueue> queues;
    Json request = Json::object({{"QueueNamePrefix", name_prefix}, {"MaxResults", 1000}});
    do {
      const Json page = ask_sqs("ListQueues", request, "list the queues");
      for (const std::string& url : page["QueueUrls"].as_strings()) {
        if (std::optional<Options> tags = fetch_tags_at(url))
          queues.push_back({url.substr(url.rfind('/') + 1), std::move(*tags)});
      }
      request.set("NextToken", page["NextToken"]);
    } while (!request["NextToken"].text().empty());
    return queues;
  }

  bool is_fed(const std::string& name) override {
    ServiceResponse response = send_s3("GET", "notification");
    if (is_denied(response)) return true;
    const std::optional<std::string> topic =
        find_topic_for(require(std::move(response), "read the bucket's notifications").body, place_.prefix);
    if (!topic) return false;
    response = send_sns("ListSubscriptionsByTopic", {{"TopicArn", *topic}});
    if (!response.is_success()) return response.status != 404;
    return std::ranges::any_of(fetch_subscriptions(*topic), [&](const SnsSubscription& subscription) {
      return subscription.endpoint.ends_with(':' + name);
    });
  }

  void create(const std::string& name, const Options& tags) override {
    // Nothing is made for a bucket that cannot feed it.
    const std::string notifications = fetch_notifications();
    if (!find_topic_for(notifications, place_.prefix))
      with_topic(notifications, plain_prefix(place_.prefix), name);
    const Json request =
        Json::object({{"QueueName", name},
                      {"Attributes", Json::object({{"MessageRetentionPeriod", sqs_retention_max}})},
                      {"tags", to_json_map(tags)}});
    urls_[name] =
        ask_sqs("CreateQueue", request, fmt::format("create the queue '{}'", name))["QueueUrl"].as_string();
  }

  void tag(const std::string& name, const Options& tags) override {
    ask_sqs("TagQueue", Json::object({{"QueueUrl", url_of(name)}, {"Tags", to_json_map(tags)}}),
            fmt::format("tag the queue '{}'", name));
  }

  void feed(const std::string& name, const Options& tags) override {
    const std::scoped_lock lock(bucket_notifications_mutex);
    const std::string queue = fetch_arn(name);
    const std::optional<std::string> found = find_topic_for(fetch_notifications(), place_.prefix);
    const std::string prefix = plain_prefix(place_.prefix);
    std::string topic = found.value_or("");
    if (!found || is_own_topic(topic)) {
      topic = create_topic(found ? topic.substr(topic.rfind(':') + 1)
                                 : std::string(own_topic_prefix) + digest(place_.bucket + '/' + prefix),
                           tags);
    }
    const std::string policy = policy_for("sns.amazonaws.com", "sqs:SendMessage", queue, topic);
    ask_sqs("SetQueueAttributes",
            Json::object({{"QueueUrl", url_of(name)}, {"Attributes", Json::object({{"Policy", policy}})}}),
            fmt::format("let the topic write to the queue '{}'", name));
    require(send_sns("Subscribe", {{"TopicArn", topic}, {"Protocol", "sqs"}, {"Endpoint", queue}}),
            fmt::format("subscribe to the topic '{}'", topic));
    if (!found) put_notifications(with_topic(fetch_notifications(), prefix, topic));
  }

  void remove(const std::string& name) override {
    const std::scoped_lock lock(bucket_notifications_mutex);
    const std::string queue = fetch_arn(name);
    const std::vector<SnsSubscription> all = fetch_subscriptions("");
    for (const SnsSubscription& subscription : all) {
      if (subscription.endpoint != queue) continue;
      const bool is_shared = std::ranges::any_of(all, [&](const SnsSubscription& other) {
        return other.topic == subscription.topic && other.endpoint != queue;
      });
      if (is_own_topic(subscription.topic) && !is_shared) {
        remove_topic(subscription.topic);
      } else {
        require_gone(send_sns("Unsubscribe", {{"SubscriptionArn", subscription.arn}}),
                     fmt::format("unsubscribe from the topic '{}'", subscription.topic));
      }
    }
    ServiceResponse response = sqs().send("DeleteQueue", Json::object({{"QueueUrl", url_of(name)}}), cancel_);
    if (!is_missing_in_sqs(response))
      require(std::move(response), fmt::format("delete the queue '{}'", name));
  }

 private:
  /// The topic has to be where the bucket is, which S3 tells even to one whom it turns away.
  const std::string& region() {
    if (!region_.empty()) return region_;
    region_ = aws_region(place_.settings).value_or("us-east-1");
    if (place_.settings.get("region")) return region_;
    const std::string told = send_s3("HEAD", "").header("x-amz-bucket-region");
    if (!told.empty() && percent_encode(told) == told) region_ = told;
    return region_;
  }

  SqsClient sqs() { return {place_.settings, aws_endpoint(place_.settings, "sqs", region()), region()}; }

  Json ask_sqs(std::string_view action, const Json& request, std::string_view purpose) {
    ServiceResponse response = sqs().send(action, request, cancel_);
    if (!response.is_success() && response.error_code().find("QueueDeletedRecently") != npos) {
      throw Error(ErrorKind::source, fmt::format("cannot {}: it has only just been deleted", purpose),
                  "run again in a minute")
          .as_retryable();
    }
    return require_json(std::move(response), purpose);
  }

  std::optional<std::string> find_url(const std::string& name) {
    if (const auto known = urls_.find(name); known != urls_.end()) return known->second;
    ServiceResponse response = sqs().send("GetQueueUrl", Json::object({{"QueueName", name}}), cancel_);
    if (is_missing_in_sqs(response)) return std::nullopt;
    return urls_[name] =
               require_json(std::move(response), fmt::format("look for the queue '{}'", name))["QueueUrl"]
                   .as_string();
  }

  std::string url_of(const std::string& name) {
    if (std::optional<std::string> url = find_url(name)) return *url;
    throw Error(ErrorKind::source, fmt::format("the queue '{}' is gone", name), "run again").as_retryable();
  }

  std::optional<Options> fetch_tags_at(const std::string& url) {
    ServiceResponse response = sqs().send("ListQueueTags", Json::object({{"QueueUrl", url}}), cancel_);
    if (is_missing_in_sqs(response)) return std::nullopt;
    return from_json_map(
        require_json(std::move(response), fmt::format("read the tags of '{}'", url))["Tags"]);
  }

  std::string fetch_arn(const std::string& name) {
    const Json request =
        Json::object({{"QueueUrl", url_of(name)}, {"AttributeNames", Json::array({"QueueArn"})}});
    return ask_sqs("GetQueueAttributes", request,
                   fmt::format("open the queue '{}'", name))["Attributes"]["QueueArn"]
        .as_string();
  }

  ServiceResponse send_sns(const std::string& action, Form fields) {
    fields.insert(fields.begin(), {{"Action", action}, {"Version", "2010-03-31"}});
    const std::string body = encode_form(fields);
    return counted_client(aws_signer(place_.settings, "sns", region()))
        .send({.kind = "queue",
               .method = "POST",
               .url = aws_endpoint(place_.settings, "sns", region()) + '/',
               .headers = {"Content-Type: application/x-www-form-urlencoded"},
               .body = body},
              cancel_);
  }

  /// The account's, if no topic is named.
  std::vector<SnsSubscription> fetch_subscriptions(const std::string& topic) {
    const std::string action = topic.empty() ? "ListSubscriptions" : "ListSubscriptionsByTopic";
    std::vector<SnsSubscription> subscriptions;
    std::string token;
    do {
      Form fields;
      if (!topic.empty()) fields.emplace_back("TopicArn", topic);
      if (!token.empty()) fields.emplace_back("NextToken", token);
      const pugi::xml_document page =
          parse_xml(require(send_sns(action, fields), "list the subscriptions").body, "SNS's answer");
      const pugi::xml_node result = page.document_element().child((action + "Result").c_str());
      for (const pugi::xml_node member : result.child("Subscriptions").children("member")) {
        subscriptions.push_back({member.child_value("SubscriptionArn"), member.child_value("TopicArn"),
                                 member.child_value("Endpoint")});
      }
      token = trim(result.child_value("NextToken"));
    } while (!token.empty());
    return subscriptions;
  }

  std::string create_topic(const std::string& name, const Options& tags) {
    const pugi::xml_document reply = parse_xml(
        require(send_sns("CreateTopic", {{"Name", name}}), fmt::format("create the topic '{}'", name)).body,
        "SNS's answer");
    std::string arn = reply.document_element().child("CreateTopicResult").child_value("TopicArn");
    const std::string partition = arn.substr(0, arn.find(":sns:"));
    const std::string policy = policy_for("s3.amazonaws.com", "sns:Publish", arn,
                                          fmt::format("{}:s3:*:*:{}", partition, place_.bucket));
    require(send_sns("SetTopicAttributes",
                     {{"TopicArn", arn}, {"AttributeName", "Policy"}, {"AttributeValue", policy}}),
            fmt::format("let the bucket write to the topic '{}'", name));

    // CreateTopic would refuse a second task's other tags.
    Form fields = {{"ResourceArn", arn}};
    for (const auto& [key, value] : tags) {
      const size_t number = fields.size() / 2 + 1;
      fields.emplace_back(fmt::format("Tags.member.{}.Key", number), key);
      fields.emplace_back(fmt::format("Tags.member.{}.Value", number), value);
    }
    if (!tags.empty()) require(send_sns("TagResource", fields), fmt::format("tag the topic '{}'", name));
    return arn;
  }

  /// Its subscriptions go with it.
  void remove_topic(const std::string& arn) {
    if (ServiceResponse response = send_s3("GET", "notification"); response.status != 404) {
      const std::string now = require(std::move(response), "read the bucket's notifications").body;
      if (const std::optional<std::string> rest = without_topic(now, arn)) put_notifications(*rest);
    }
    require_gone(send_sns("DeleteTopic", {{"TopicArn", arn}}), fmt::format("delete the topic '{}'", arn));
  }

  ServiceResponse send_s3(std::string method, std::string_view query, std::string_view body = {}) {
    std::vector<std::string> headers;
    if (!body.empty()) {
      // Another entry's target may be gone, which is not ours to mend and must not stop us.
      headers = {"Content-Type: application/xml", "Content-MD5: " + to_base64(md5(body)),
                 "x-amz-skip-destination-validation: true"};
    }
    const std::string url = fmt::format("{}/{}{}{}", aws_endpoint(place_.settings, "s3", region()),
                                        percent_encode(place_.bucket), query.empty() ? "" : "?", query);
    return counted_client(aws_signer(place_.settings, "s3", region()))
        .send({.kind = "queue", .method = std::move(method), .url = url, .headers = headers, .body = body},
              cancel_);
  }

  std::string fetch_notifications() {
    return require(send_s3("GET", "notification"), "read the bucket's notifications").body;
  }

  void put_notifications(const std::string& text) {
    require(send_s3("PUT", "notification", text), "change the bucket's notifications");
  }

  Place place_;
  const CancelToken& cancel_;
  std::string region_;
  std::map<std::string, std::string> urls_;
};

}  // namespace

std::unique_ptr<QueueService> open_aws_queues(const Place& place, const CancelToken& cancel) {
  return std::make_unique<AwsQueues>(place, cancel);
}

}  // namespace inlet::queues
