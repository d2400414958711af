#pragma once

#include <string>
#include <string_view>
#include <vector>

// Databricks' paths: dbfs:/..., /dbfs/..., /mnt/... and /Volumes/...
namespace inlet {

struct Mount {
  /// A connection of this name stands for the start of the path.
  std::string name;
  std::string rest;
  /// If not empty, the connection counts only where this local folder is missing.
  std::string unless_local = {};
};

/// The connections to try, in order. None for any other location.
std::vector<Mount> mounts_of(std::string_view location);

/// A dbfs: path as a cluster's own file system has it. Any other location as it is.
std::string local_mount_of(std::string_view location);

}  // namespace inlet
