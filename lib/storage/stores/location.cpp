#include "storage/stores/location.h"

#include <algorithm>
#include <utility>

#include "base/http_url.h"
#include "base/text.h"
#include "cloud/azure.h"
#include "storage/storage.h"

namespace inlet {
namespace {

std::optional<Cloud> cloud_of(std::string_view location) {
  constexpr std::pair<std::string_view, Cloud> schemes[] = {
      {"s3", Cloud::aws},      {"s3a", Cloud::aws},    {"s3n", Cloud::aws},     {"gs", Cloud::google},
      {"gcs", Cloud::google},  {"az", Cloud::azure},   {"azure", Cloud::azure}, {"abfs", Cloud::azure},
      {"abfss", Cloud::azure}, {"wasb", Cloud::azure}, {"wasbs", Cloud::azure}};
  const std::string scheme = scheme_of(location);
  for (const auto& [name, cloud] : schemes) {
    if (name == scheme) return cloud;
  }
  return std::nullopt;
}

CloudSettings read_settings(Cloud cloud, std::string_view location) {
  const Options named = parse_settings(split_query(location).query);
  if (cloud != Cloud::aws) return CloudSettings(cloud, named);
  return CloudSettings(cloud, named, {"addressing_style", "requester_pays", "sse", "sse_kms_key_id"});
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && std::ranges::all_of(name, [](char c) {
    return is_letter(c) || is_digit(c) || c == '-' || c == '.' || c == '_';
  });
}

/// Takes the text up to the first '/' away from `rest`.
std::string take_name(std::string_view& rest) {
  const size_t slash = std::min(rest.find('/'), rest.size());
  std::string name(rest.substr(0, slash));
  rest.remove_prefix(std::min(slash + 1, rest.size()));
  return name;
}

/// A token is good for every account, so it goes to no host but Microsoft's unless a setting says so.
bool is_azure_host(std::string_view host) {
  constexpr std::string_view endings[] = {".core.windows.net", ".core.chinacloudapi.cn",
                                          ".core.usgovcloudapi.net", ".storage.azure.net",
                                          ".fabric.microsoft.com"};
  return is_plain_name(host) && (host.find(".dfs.") != npos) &&
         std::ranges::any_of(endings, [&](std::string_view ending) { return host.ends_with(ending); });
}

/// The authority is CONTAINER@HOST, CONTAINER@ACCOUNT, HOST or CONTAINER.
void read_azure_authority(StoreLocation& store, std::string_view& rest) {
  std::string named;
  if (const size_t at = store.bucket.rfind('@'); at != npos) {
    named = store.bucket.substr(at + 1);
    store.bucket.resize(at);
  } else if (store.bucket.find('.') != npos) {
    named = std::exchange(store.bucket, take_name(rest));
  } else {
    named = azure_account(store.settings).value_or("");
  }
  if (named.empty()) {
    throw Error(ErrorKind::config, fmt::format("'{}' names no storage account", store.bare),
                "write abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH, or set AZURE_STORAGE_ACCOUNT");
  }
  named = to_lower(named);
  store.bucket = percent_decode(store.bucket);
  store.account = named.substr(0, named.find('.'));
  store.host = named != store.account ? replace_all(named, ".blob.", ".dfs.")
               : named == "onelake"   ? "onelake.dfs.fabric.microsoft.com"
                                      : named + ".dfs.core.windows.net";
  if (!is_azure_host(store.host)) {
    throw Error(ErrorKind::config, fmt::format("{} is no host of Azure Storage or OneLake", quote(named)),
                "name any other server with the setting endpoint, as in az://CONTAINER/PATH?endpoint=URL");
  }
  if (store.host.ends_with(".fabric.microsoft.com")) store.account = "onelake";
}

}  // namespace

bool is_store(std::string_view location) { return cloud_of(location).has_value(); }

StoreLocation::StoreLocation(std::string_view location)
    : cloud(cloud_of(location).value()),
      settings(read_settings(cloud, location)),
      bare(split_query(location).bare),
      query(split_query(location).query) {
  std::string_view rest = std::string_view(bare).substr(bare.find("://") + 3);
  bucket = take_name(rest);
  if (bucket.find(':') != npos) {
    throw Error(ErrorKind::config, "a store's URL takes no user, password or port",
                "inlet-stores(7) tells how to name a server and credentials");
  }
  if (cloud == Cloud::azure && !bucket.empty()) read_azure_authority(*this, rest);
  if (cloud == Cloud::azure ? bucket.empty() : !is_plain_name(bucket)) {
    throw Error(ErrorKind::config,
                fmt::format("'{}' names no {}", bare, cloud == Cloud::azure ? "container" : "bucket"),
                "its name follows '://', and takes no wildcard");
  }
  key = rest.substr(0, rest.find_last_not_of('/') + 1);
}

std::string StoreLocation::canonical_bucket() const {
  if (cloud == Cloud::azure) return fmt::format("abfss://{}@{}", percent_encode(bucket, "$"), host);
  return fmt::format("{}://{}", cloud == Cloud::aws ? "s3" : "gs", bucket);
}

std::string_view without_settings(std::string_view location) {
  return is_store(location) ? split_query(location).bare : location;
}

std::string_view settings_of(std::string_view location) {
  return location.substr(without_settings(location).size());
}

void refuse_settings(std::string_view text) {
  const std::string_view bare = split_query(text).bare;
  if (bare.size() == text.size()) return;
  throw Error(ErrorKind::config, fmt::format("what follows {} would be taken for settings", quote(bare)),
              "a path in a store cannot hold '?NAME='; settings belong in the connection's URL");
}

std::string join_location(std::string_view location, std::string_view path) {
  if (is_http(location)) return join_url(location, path);
  if (!is_store(location)) return join_path(location, path);
  refuse_settings(path);
  const std::string_view bare = without_settings(location);
  std::string joined = join_path(bare, path);
  if (bare.ends_with("://") && cloud_of(location) == Cloud::azure) {
    std::string_view rest = std::string_view(joined).substr(bare.size());
    if (const std::string container = take_name(rest); container.find_first_of("@.") != npos) {
      throw Error(ErrorKind::config, fmt::format("{} is no container's name", quote(container)),
                  "the account belongs in the connection's URL");
    }
  }
  return joined.append(settings_of(location));
}

}  // namespace inlet
