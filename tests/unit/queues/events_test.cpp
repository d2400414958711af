#include "queues/events.h"

#include <catch2/catch.hpp>

#include "base/json.h"
#include "base/text.h"

namespace inlet::queues {
namespace {

using Told = std::vector<FileEvent>;
using enum FileEvent::Kind;

std::optional<Told> told_by(std::string body) { return parse_events({"1", "r", std::move(body)}); }

std::string s3_message(std::string_view name, std::string_view key) {
  return fmt::format(
      R"({{"Records":[{{"eventName":"{}","s3":{{"bucket":{{"name":"b"}},"object":{{"key":"{}"}}}}}}]}})",
      name, key);
}

std::string from_sns(const std::string& message) {
  return Json::object({{"Type", "Notification"}, {"Message", message}}).dump();
}

Json grid_event(const std::string& type, const char* api) {
  return Json::object(
      {{"topic", "/subscriptions/1/resourceGroups/g/providers/Microsoft.Storage/storageAccounts/Acct"},
       {"subject", "/blobServices/default/containers/c/blobs/in/blobs/a%20+.csv"},
       {"eventType", "Microsoft.Storage." + type},
       {"data", Json::object({{"api", api}})}});
}

TEST_CASE("S3's keys are form-encoded, with or without SNS") {
  const std::string put = s3_message("ObjectCreated:Put", "in%2Fa+b%2B%C3%BC%3D1.csv");
  const Told expected = {{written, "b", "in/a b+ü=1.csv"}};
  CHECK(told_by(put) == expected);
  CHECK(told_by(from_sns(put)) == expected);
  CHECK(told_by(s3_message("s3:ObjectCreated:CompleteMultipartUpload", "a")) == Told{{written, "b", "a"}});
  CHECK(told_by(s3_message("ObjectRemoved:Delete", "a")) == Told{{other, "b", "a"}});
  CHECK(told_by(from_sns(R"({"Service":"Amazon S3","Event":"s3:TestEvent"})")) == Told());
}

TEST_CASE("EventBridge's key is taken in both ways") {
  const std::string event = R"({"source":"aws.s3","detail-type":"Object Created",
                                "detail":{"bucket":{"name":"b"},"object":{"key":"a+b"}}})";
  CHECK(told_by(event) == Told{{written, "b", "a+b"}, {written, "b", "a b"}});
  CHECK(told_by(from_sns(replace_all(event, "+", ""))) == Told{{written, "b", "ab"}});
}

TEST_CASE("Event Grid tells of files that are only begun") {
  const auto [type, api, kind] = GENERATE(table<const char*, const char*, FileEvent::Kind>({
      {"BlobCreated", "PutBlob", written},
      {"BlobCreated", "PutBlockList", written},
      {"BlobCreated", "FlushWithClose", written},
      {"BlobCreated", "SftpCommit", written},
      {"BlobCreated", "CopyBlob", being_copied},
      {"BlobCreated", "CreateFile", other},
      {"BlobCreated", "SftpCreate", other},
      {"BlobRenamed", "RenameFile", written},
      {"DirectoryRenamed", "RenameDirectory", folder_renamed},
      {"BlobDeleted", "DeleteBlob", other},
  }));
  const Json event = grid_event(type, api);
  const Json cloud_event = Json::object({{"specversion", "1.0"},
                                         {"source", event["topic"]},
                                         {"type", event["eventType"]},
                                         {"subject", event["subject"]},
                                         {"data", event["data"]}});
  const Told expected = {{kind, "c", "in/blobs/a%20+.csv", "acct"}};
  for (const Json& form : {event, Json::array({event}), cloud_event}) {
    CHECK(told_by(form.dump()) == expected);
    CHECK(told_by(to_base64(form.dump())) == expected);
  }
}

TEST_CASE("Cloud Storage's events are in the attributes") {
  Message message{"1", "r", "", {{"eventType", "OBJECT_FINALIZE"}, {"bucketId", "b"}, {"objectId", "a+%20"}}};
  CHECK(parse_events(message) == Told{{written, "b", "a+%20"}});
  message.attributes["eventType"] = "OBJECT_METADATA_UPDATE";
  CHECK(parse_events(message) == Told{{other, "b", "a+%20"}});
}

TEST_CASE("anything else is no event") {
  const std::string put = s3_message("ObjectCreated:Put", "a");
  for (const std::string& body : std::vector<std::string>{
           "", "hello", "null", "7", "[]", "{}", "\xff\xfe", R"({"Records":[7]})", R"({"Records":{}})",
           R"({"Type":"Notification","Message":"hello"})", R"({"Type":"SubscriptionConfirmation"})",
           R"({"source":"aws.s3"})", R"({"subject":"/blobServices/default/containers/c"})",
           replace_all(put, "\"a\"", "1"), std::string(100'000, '[') + std::string(100'000, ']'),
           from_sns(from_sns(from_sns(from_sns(put))))})
    CHECK_FALSE(told_by(body));
  for (size_t size = 0; size < put.size(); ++size) CHECK_FALSE(told_by(put.substr(0, size)));
}

}  // namespace
}  // namespace inlet::queues
