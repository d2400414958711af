#pragma once

#include <optional>
#include <string>
#include <string_view>

// The XML of a bucket's notifications. S3 replaces it as a whole, so whatever we do not know is carried over.
namespace inlet::queues {

/// The longest start of the prefix that needs no escape, since stores differ on how to write one.
std::string plain_prefix(std::string_view prefix);

/// The ARN of a topic that is told of every new object under the prefix.
std::optional<std::string> find_topic_for(std::string_view configuration, std::string_view prefix);

/// Throws if S3 would refuse it, because it sends each event to one place at most.
std::string with_topic(std::string_view configuration, std::string_view prefix, std::string_view topic_arn);
/// None if the topic is not there.
std::optional<std::string> without_topic(std::string_view configuration, std::string_view topic_arn);

}  // namespace inlet::queues
