#include <catch2/catch.hpp>

#include "base/error.h"
#include "queues/options.h"
#include "queues/s3_notifications.h"

namespace inlet::queues {
namespace {

std::string entry_of(std::string_view kind, std::string_view event, std::string_view rule,
                     std::string_view value) {
  return fmt::format(
      "<{0}Configuration><Id>theirs</Id><{0}>arn:theirs</{0}><Event>s3:{1}</Event><Filter><S3Key>"
      "<FilterRule><Name>{2}</Name><Value>{3}</Value></FilterRule></S3Key></Filter></{0}Configuration>",
      kind, event, rule, value);
}

std::string configuration_of(const std::string& entries) {
  return R"(<?xml version="1.0"?><NotificationConfiguration xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)" +
         entries + "</NotificationConfiguration>";
}

TEST_CASE("a bucket's other notifications are carried over") {
  const std::string before = configuration_of(entry_of("Queue", "ObjectCreated:*", "Prefix", "a&amp;b/") +
                                              entry_of("Topic", "ObjectRemoved:*", "Prefix", "in/") +
                                              "<EventBridgeConfiguration/><New>1</New>");
  CHECK_FALSE(find_topic_for(before, "in/"));
  const std::string after = with_topic(before, "in/", "arn:ours");
  CHECK(find_topic_for(after, "in/deeper/") == "arn:ours");
  CHECK_FALSE(find_topic_for(after, "inner/"));
  CHECK(without_topic(after, "arn:ours") == before);
  CHECK_FALSE(without_topic(before, "arn:ours"));
  CHECK_THROWS_AS(with_topic("<html/>", "in/", "arn:ours"), Error);
}

TEST_CASE("a notification that overlaps is used only if it is a topic that hears all") {
  CHECK(find_topic_for(configuration_of(entry_of("Topic", "ObjectCreated:*", "prefix", "i+n%3D")), "i n=/") ==
        "arn:theirs");
  for (const std::string& entry : {entry_of("Queue", "ObjectCreated:*", "Prefix", "i"),
                                   entry_of("Topic", "ObjectCreated:Put", "Prefix", "in/"),
                                   entry_of("Topic", "ObjectCreated:*", "Prefix", "in/a/"),
                                   entry_of("Topic", "ObjectCreated:*", "Suffix", ".csv")}) {
    CHECK_FALSE(find_topic_for(configuration_of(entry), "in/"));
    CHECK_THROWS_WITH(with_topic(configuration_of(entry), "in/", "arn:ours"), Catch::Contains("'theirs'"));
  }
}

TEST_CASE("a queue's URL tells its region") {
  CHECK(SqsUrl("https://sqs.eu-west-1.amazonaws.com/1/q").region == "eu-west-1");
  CHECK(SqsUrl("https://sqs.cn-north-1.amazonaws.com.cn/1/q").region == "cn-north-1");
  CHECK(SqsUrl("https://vpce-1.sqs.us-west-2.vpce.amazonaws.com/1/q.fifo").region == "us-west-2");
  CHECK(SqsUrl("https://us-east-2.queue.amazonaws.com/1/q").region == "us-east-2");
  CHECK_FALSE(SqsUrl("https://sqs.eu-west-1.amazonaws.com.example.com/1/q").is_at_aws);
  for (const char* url : {"q", "1/q/r", "https://host", "https://host/q", "https://u:p@host/1/q",
                          "https://host/1/q?a=b", "arn:aws:sqs:us-east-1:1:q"})
    CHECK_THROWS_AS(SqsUrl(url), Error);
}

}  // namespace
}  // namespace inlet::queues
