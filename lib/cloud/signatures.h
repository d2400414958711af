#pragma once

#include <cstdint>
#include <string>

#include "base/http.h"

// The signatures that keys make. Each adds its headers to the request's credentials.
namespace inlet {

struct AccessKey {
  std::string id;
  std::string secret;
  /// Empty for a key that lasts.
  std::string session_token = {};
};

struct SigningScope {
  std::string service;
  std::string region;
  /// Google's spelling has GOOG4 and x-goog- where AWS's has AWS4 and x-amz-.
  bool is_google = false;
};

/// Signature Version 4.
void sign_v4(HttpRequest& request, const AccessKey& key, const SigningScope& scope, int64_t now);

/// Azure Storage's Shared Key, for blobs, dfs and queues. `key` is the bytes, not their base64.
void sign_shared_key(HttpRequest& request, std::string_view account, std::string_view key, int64_t now);

}  // namespace inlet
