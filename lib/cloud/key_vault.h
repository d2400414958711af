#pragma once

#include <string>
#include <string_view>

#include "base/cancel.h"

namespace inlet {

/// The secret "VAULT/SECRET" or "VAULT/SECRET/VERSION" of Azure Key Vault, read with the environment's
/// identity. The process keeps it for some minutes. Thread-safe.
std::string fetch_vault_secret(std::string_view reference, const CancelToken& cancel);

}  // namespace inlet
