#include "queues/events.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace inlet::queues {
namespace {

using Kind = FileEvent::Kind;
using Events = std::vector<FileEvent>;

/// EventBridge to SNS to SQS, and room for one more.
constexpr int wrappers_max = 3;

Error not_an_event() { return {ErrorKind::data, "the message is no file event"}; }

std::string form_decode(std::string_view text) { return percent_decode(replace_all(text, "+", " ")); }

FileEvent read_s3_record(const Json& record) {
  // MinIO puts "s3:" first.
  const bool is_written = record["eventName"].as_string().find("ObjectCreated:") != npos;
  return {is_written ? Kind::written : Kind::other, record["s3"]["bucket"]["name"].as_string(),
          form_decode(record["s3"]["object"]["key"].as_string())};
}

/// The reference does not say whether this key is encoded, so both readings are looked for.
void read_event_bridge(const Json& json, Events& events) {
  FileEvent event{json["detail-type"].as_string() == "Object Created" ? Kind::written : Kind::other,
                  json["detail"]["bucket"]["name"].as_string(), json["detail"]["object"]["key"].as_string()};
  events.push_back(event);
  event.key = form_decode(event.key);
  if (event != events.back()) events.push_back(std::move(event));
}

Kind kind_in_azure(const std::string& type, const std::string& api) {
  if (type == "Microsoft.Storage.BlobRenamed") return Kind::written;
  if (type == "Microsoft.Storage.DirectoryRenamed") return Kind::folder_renamed;
  if (type != "Microsoft.Storage.BlobCreated" || api == "CreateFile" || api == "SftpCreate")
    return Kind::other;
  return api == "CopyBlob" ? Kind::being_copied : Kind::written;
}

/// The subject has the blob's name as it is, and after a rename the new one.
FileEvent read_event_grid(const Json& json) {
  constexpr std::string_view containers = "/blobServices/default/containers/";
  constexpr std::string_view blobs = "/blobs/";
  const bool is_cloud_event = !json["specversion"].is_null();
  const std::string& subject = json["subject"].as_string();
  const size_t end = subject.find('/', containers.size());
  if (!subject.starts_with(containers) || end == npos || subject.compare(end, blobs.size(), blobs) != 0)
    throw not_an_event();
  const std::string topic = to_lower(json[is_cloud_event ? "source" : "topic"].string_or());
  return {
      kind_in_azure(json[is_cloud_event ? "type" : "eventType"].as_string(), json["data"]["api"].string_or()),
      subject.substr(containers.size(), end - containers.size()), subject.substr(end + blobs.size()),
      topic.find("/storageaccounts/") == npos ? "" : topic.substr(topic.rfind('/') + 1)};
}

void read_document(const Json& json, int wrappers, Events& events) {
  if (wrappers > wrappers_max) throw not_an_event();
  if (json.is_array() && !json.items().empty()) {
    for (const Json& item : json.items()) read_document(item, wrappers + 1, events);
  } else if (json["Records"].is_array()) {
    for (const Json& record : json["Records"].items()) events.push_back(read_s3_record(record));
  } else if (json["Type"] == Json("Notification")) {
    read_document(Json::parse(json["Message"].as_string()), wrappers + 1, events);
  } else if (json["source"] == Json("aws.s3")) {
    read_event_bridge(json, events);
  } else if (json["Event"] != Json("s3:TestEvent")) {
    events.push_back(read_event_grid(json));
  }
}

}  // namespace

std::optional<Events> parse_events(const Message& message) {
  const Options& named = message.attributes;
  if (named.contains("eventType") && named.contains("bucketId") && named.contains("objectId")) {
    return Events{{named.at("eventType") == "OBJECT_FINALIZE" ? Kind::written : Kind::other,
                   named.at("bucketId"), named.at("objectId")}};
  }
  try {
    Events events;
    read_document(Json::parse(from_base64(message.body).value_or(message.body)), 0, events);
    return events;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace inlet::queues
