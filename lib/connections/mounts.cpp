#include "connections/mounts.h"

#include "base/text.h"
#include "storage/storage.h"

namespace inlet {
namespace {

constexpr std::string_view dbfs_scheme = "dbfs:/";
constexpr std::string_view dbfs_folder = "/dbfs/";

std::string dbfs_path(std::string_view location) {
  location.remove_prefix(dbfs_scheme.size());
  return '/' + std::string(location.substr(std::min(location.find_first_not_of('/'), location.size())));
}

}  // namespace

std::vector<Mount> mounts_of(std::string_view location) {
  const bool is_dbfs = location.starts_with(dbfs_scheme) || location.starts_with(dbfs_folder);
  const std::string path = !is_dbfs ? std::string(location) : dbfs_path(location);
  static_assert(dbfs_scheme.size() == dbfs_folder.size());
  std::vector<Mount> mounts;
  const auto rest_from = [&](size_t slash) { return path.substr(std::min(slash + 1, path.size())); };
  if (path.starts_with("/mnt/") || path.starts_with("/Volumes/")) {
    // A volume has a catalog, a schema and a name.
    constexpr size_t depth_max = 3;
    const size_t top = path.find('/', 1);
    for (size_t end = top; end + 1 < path.size() && mounts.size() < depth_max;) {
      end = std::min(path.find('/', end + 1), path.size());
      mounts.insert(mounts.begin(), {path.substr(0, end), rest_from(end)});
    }
    if (!mounts.empty()) {
      const Mount widest = mounts.back();
      mounts.push_back({widest.name.substr(top + 1), widest.rest,
                        is_dbfs ? local_mount_of("dbfs:" + widest.name) : widest.name});
    }
  }
  if (is_dbfs && !path.starts_with("/Volumes/")) mounts.push_back({"dbfs", rest_from(0)});
  return mounts;
}

std::string local_mount_of(std::string_view location) {
  if (!location.starts_with(dbfs_scheme)) return std::string(location);
  const std::string path = dbfs_path(location);
  return path.starts_with("/Volumes/") ? path : join_path(dbfs_folder, path);
}

}  // namespace inlet
