#pragma once

#include <string>
#include <string_view>

#include "cloud/settings.h"

// The text of object stores' locations, such as s3://bucket/folder?region=eu-west-1.
namespace inlet {

bool is_store(std::string_view location);

struct StoreLocation {
  /// Throws a config error that shows no setting's value. Touches no network.
  explicit StoreLocation(std::string_view location);

  /// The URL of the bucket that is the same for every spelling of it, without a '/' at the end.
  std::string canonical_bucket() const;

  Cloud cloud;
  CloudSettings settings;
  /// The location without its settings, and those as they were written.
  std::string bare;
  std::string query;
  /// A bucket, a container or a workspace.
  std::string bucket;
  /// Without a '/' at the end. Empty for the whole bucket.
  std::string key;
  /// Only on Azure: the storage account, and the host of its dfs service.
  std::string account;
  std::string host;
};

/// A store's location without its settings; any other as it is.
std::string_view without_settings(std::string_view location);
/// The settings, with their '?'. Empty if there are none, or if it is no store's location.
std::string_view settings_of(std::string_view location);

/// Throws if a path or a URL that comes from data would be taken to have settings, since those say where
/// credentials are sent.
void refuse_settings(std::string_view text);

/// As join_path, but ahead of a store's settings or a web address's query. `path` is data.
std::string join_location(std::string_view location, std::string_view path);

}  // namespace inlet
