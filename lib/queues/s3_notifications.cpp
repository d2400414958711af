#include "queues/s3_notifications.h"

#include <algorithm>
#include <sstream>

#include "base/error.h"
#include "base/text.h"
#include "cloud/xml.h"

namespace inlet::queues {
namespace {

constexpr const char* all_new_objects = "s3:ObjectCreated:*";

struct BucketNotifications {
  explicit BucketNotifications(std::string_view text)
      : document(parse_xml(text, "the bucket's notifications")),
        root(document.child("NotificationConfiguration")) {
    // Writing back what we could not read would wipe the others out.
    if (!root) throw Error(ErrorKind::source, "the store's answer holds no configuration of notifications");
  }

  std::string text() const {
    std::ostringstream out;
    document.save(out, "", pugi::format_raw);
    return out.str();
  }

  pugi::xml_document document;
  pugi::xml_node root;
};

/// "prefix" or "suffix".
std::string filter_of(pugi::xml_node entry, std::string_view name) {
  for (const pugi::xml_node rule : entry.child("Filter").child("S3Key").children("FilterRule")) {
    if (equals_ignoring_case(rule.child_value("Name"), name))
      return percent_decode(replace_all(rule.child_value("Value"), "+", " "));
  }
  return "";
}

bool has_event(pugi::xml_node entry, std::string_view start) {
  for (const pugi::xml_node event : entry.children("Event")) {
    if (std::string_view(event.child_value()).starts_with(start)) return true;
  }
  return false;
}

}  // namespace

std::string plain_prefix(std::string_view prefix) {
  const auto end = std::ranges::find_if_not(
      prefix, [](char c) { return is_letter(c) || is_digit(c) || std::string_view("/-_.").find(c) != npos; });
  return {prefix.begin(), end};
}

std::optional<std::string> find_topic_for(std::string_view configuration, std::string_view prefix) {
  const BucketNotifications notifications(configuration);
  for (const pugi::xml_node entry : notifications.root.children("TopicConfiguration")) {
    if (has_event(entry, all_new_objects) && prefix.starts_with(filter_of(entry, "prefix")) &&
        filter_of(entry, "suffix").empty())
      return entry.child_value("Topic");
  }
  return std::nullopt;
}

std::string with_topic(std::string_view configuration, std::string_view prefix, std::string_view topic_arn) {
  BucketNotifications notifications(configuration);
  for (const pugi::xml_node entry : notifications.root.children()) {
    const std::string other = filter_of(entry, "prefix");
    if (!has_event(entry, "s3:ObjectCreated:") || !(prefix.starts_with(other) || other.starts_with(prefix)))
      continue;
    throw Error(
        ErrorKind::config,
        fmt::format("the bucket's notification {} takes the events under {} already, and S3 allows no "
                    "second one that overlaps it",
                    quote(entry.child_value("Id")), quote(other)),
        "send the folder's events to an SNS topic, which inlet then subscribes to, or by EventBridge "
        "to a queue that cloudFiles.queueUrl names");
  }
  // Topics come first in the schema.
  pugi::xml_node entry = notifications.root.prepend_child("TopicConfiguration");
  const auto add = [](pugi::xml_node parent, const char* name, std::string_view text) {
    parent.append_child(name).text().set(std::string(text).c_str());
  };
  add(entry, "Id", topic_arn.substr(topic_arn.rfind(':') + 1));
  add(entry, "Topic", topic_arn);
  add(entry, "Event", all_new_objects);
  if (!prefix.empty()) {
    const pugi::xml_node rule = entry.append_child("Filter").append_child("S3Key").append_child("FilterRule");
    add(rule, "Name", "prefix");
    add(rule, "Value", prefix);
  }
  return notifications.text();
}

std::optional<std::string> without_topic(std::string_view configuration, std::string_view topic_arn) {
  BucketNotifications notifications(configuration);
  const auto is_it = [&](pugi::xml_node entry) { return entry.child_value("Topic") == topic_arn; };
  if (!notifications.root.find_child(is_it)) return std::nullopt;
  while (const pugi::xml_node entry = notifications.root.find_child(is_it))
    notifications.root.remove_child(entry);
  return notifications.text();
}

}  // namespace inlet::queues
