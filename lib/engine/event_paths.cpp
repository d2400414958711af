#include "engine/event_paths.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/files/listing.h"
#include "storage/stores/store.h"

namespace inlet {
namespace {

using queues::Claim;
using queues::FileEvent;

}  // namespace

EventPaths::EventPaths(const FileSet& files, const queues::QueueOptions& options,
                       const Connections& connections, const CancelToken& cancel)
    : root_(as_folder(files.canonical_root())),
      is_store_(files.storage().is_object_store()),
      takes_(files.path_test()) {
  if (const StoreLocation* store = store_of(files.storage()))
    mounts_.push_back({as_folder(join_path(store->bucket, store->key)), root_, store->account});
  for (const auto& [prefix, target] : options.path_rewrites) {
    OptionReader none({});
    const FileLocation location(connections.resolve({target}).location, none, cancel);
    const size_t bucket = scheme_of(prefix).empty() ? 0 : prefix.find("://") + 3;
    mounts_.push_back({as_folder(prefix.substr(bucket)), as_folder(location.canonical_root()), ""});
  }
  const auto leads_here = [&](const Mount& mount) {
    return mount.to.starts_with(root_) || root_.starts_with(mount.to);
  };
  if (!mounts_.empty() && std::ranges::none_of(mounts_, leads_here)) {
    throw Error(ErrorKind::config,
                fmt::format("none of the pathRewrites leads to '{}'", files.canonical_root()),
                "say which bucket is mounted there");
  }
}

Claim EventPaths::claim(const FileEvent& event) const {
  const std::string object = event.bucket + '/' + event.key;
  const bool is_folder = event.kind == FileEvent::Kind::folder_renamed;
  for (const Mount& mount : mounts_) {
    if (!mount.account.empty() && !event.account.empty() &&
        !equals_ignoring_case(mount.account, event.account))
      continue;
    if (is_folder && mount.from.starts_with(object + '/')) return {Claim::Kind::unclear};
    if (!object.starts_with(mount.from)) continue;
    const std::string location = mount.to + object.substr(mount.from.size());
    if (is_folder && root_.starts_with(location + '/')) return {Claim::Kind::unclear};
    if (location.starts_with(root_)) return claim(event, location.substr(root_.size()));
  }
  return {Claim::Kind::foreign};
}

Claim EventPaths::claim(const FileEvent& event, const std::string& path) const {
  if (path.empty() || path.ends_with('/')) return {Claim::Kind::nothing};
  if (event.kind == FileEvent::Kind::folder_renamed)
    return {is_passed_over(path) ? Claim::Kind::nothing : Claim::Kind::unclear};
  const std::optional<bool> is_taken = is_plain(path) ? takes_(path) : std::nullopt;
  // Markers such as _SUCCESS would otherwise pile up in the queue.
  if (is_taken == false)
    return {is_passed_over(base_name(path)) ? Claim::Kind::nothing : Claim::Kind::foreign};
  if (event.kind == FileEvent::Kind::other) return {Claim::Kind::nothing};
  return is_taken ? Claim{Claim::Kind::file, path} : Claim{Claim::Kind::unclear};
}

/// Asking for any other path may fail for good, or find a file outside the source.
bool EventPaths::is_plain(std::string_view path) const {
  constexpr size_t key_size_max = 1024;
  constexpr size_t file_name_size_max = 255;
  const auto is_odd = [&](std::string_view name) {
    return name.empty() || name == "." || name == ".." || (!is_store_ && name.size() > file_name_size_max);
  };
  return root_.size() + path.size() <= key_size_max && is_utf8(path) &&
         std::ranges::none_of(path, [](unsigned char c) { return c < ' '; }) &&
         std::ranges::none_of(split(path, '/'), is_odd);
}

}  // namespace inlet
