#pragma once

#include <optional>
#include <string>
#include <vector>

#include "queues/message_queue.h"

namespace inlet::queues {

/// What a store says has happened to one object. It is only a reason to look at the object.
struct FileEvent {
  enum class Kind {
    written,
    /// It may still be empty, and no event tells when the copy has ended.
    being_copied,
    /// Its files have no events of their own.
    folder_renamed,
    /// Such as a deletion, or a file that has only been begun.
    other,
  };

  Kind kind;
  /// An Azure container, too.
  std::string bucket;
  std::string key;
  /// Azure's storage account, if the event says.
  std::string account = {};

  bool operator==(const FileEvent&) const = default;
};

/// Reads the events of S3 (as they are, from SNS or from EventBridge), of Event Grid (in its own form or as
/// CloudEvents, in base64 or not) and of Cloud Storage. A store's test message has none. Gives no list for a
/// message that is not wholly one of these.
std::optional<std::vector<FileEvent>> parse_events(const Message& message);

}  // namespace inlet::queues
