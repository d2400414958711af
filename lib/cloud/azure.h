#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cloud/service.h"
#include "cloud/settings.h"

namespace inlet {

constexpr std::string_view azure_storage_scope = "https://storage.azure.com/.default";

/// The storage account of the setting `account`, a connection string or the environment, for a URL that has
/// none.
std::optional<std::string> azure_account(const CloudSettings& settings);

/// The root of an account's "blob", "dfs" or "queue" service, where the user has set one: the setting
/// `SERVICE_endpoint`, `endpoint` (not for "queue") or that account's connection string. An emulator's root
/// ends in the account's name.
std::optional<std::string> azure_custom_endpoint(const CloudSettings& settings, std::string_view account,
                                                 std::string_view service);
/// That, or https://ACCOUNT.SERVICE.core.windows.net.
std::string azure_endpoint(const CloudSettings& settings, std::string_view account, std::string_view service);

/// For blobs, dfs and queues: an account key, a SAS, or else a token. Null if the settings say `anonymous`.
/// OneLake's account is "onelake", which takes no key. The caller adds x-ms-version.
std::shared_ptr<Signer> azure_storage_signer(const CloudSettings& settings, const std::string& account);

/// Entra's tokens for a scope such as "https://management.azure.com/.default", shared by the process.
std::shared_ptr<Signer> azure_token_signer(const CloudSettings& settings, std::string_view scope);

}  // namespace inlet
