#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cloud/service.h"
#include "cloud/settings.h"

namespace inlet {

/// The setting `project`, the environment's, or that of the credentials' file.
std::optional<std::string> google_project(const CloudSettings& settings);

/// The root of "storage" or "pubsub": the setting `SERVICE_endpoint`, `endpoint` (for "storage"),
/// SERVICE_EMULATOR_HOST, or https://SERVICE.googleapis.com.
std::string google_endpoint(const CloudSettings& settings, std::string_view service);

/// Bearer tokens, shared by the process. Null if the settings say `anonymous`, or if the service is an
/// emulator and no credentials are named.
std::shared_ptr<Signer> google_token_signer(const CloudSettings& settings, std::string_view service);

/// For Cloud Storage's XML API: HMAC keys, which only it takes, or else tokens. A request with an x-goog-
/// header is signed in Google's own spelling of Signature Version 4, and any other in AWS's, since the two
/// kinds of header cannot be mixed.
std::shared_ptr<Signer> google_storage_signer(const CloudSettings& settings);

}  // namespace inlet
