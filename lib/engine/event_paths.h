#pragma once

#include "connections/connections.h"
#include "queues/inbox.h"
#include "queues/options.h"
#include "task/file_set.h"

namespace inlet {

/// Finds the files of a source that a store's events are about. It may outlive the set.
class EventPaths {
 public:
  EventPaths(const FileSet& files, const queues::QueueOptions& options, const Connections& connections,
             const CancelToken& cancel);

  queues::Claim claim(const queues::FileEvent& event) const;

 private:
  /// What starts with `from`, which is "BUCKET/FOLDER/", is found under the location `to`.
  struct Mount {
    std::string from;
    std::string to;
    /// If both this and an event's are known, they must agree.
    std::string account;
  };

  queues::Claim claim(const queues::FileEvent& event, const std::string& path) const;
  bool is_plain(std::string_view path) const;

  std::string root_;
  bool is_store_;
  std::vector<Mount> mounts_;
  PathTest takes_;
};

}  // namespace inlet
