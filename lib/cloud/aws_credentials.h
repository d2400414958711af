#pragma once

#include "cloud/settings.h"
#include "cloud/signatures.h"
#include "cloud/token.h"

namespace inlet {

/// Finds an access key where AWS's own tools do, as a token that a cache can keep.
AccessToken fetch_aws_key(const CloudSettings& settings, const CancelToken& cancel);

AccessToken as_token(const AccessKey& key, int64_t expires_micros = 0);
AccessKey as_access_key(const AccessToken& token);

/// Signs with the keys that the cache gives.
std::shared_ptr<Signer> v4_signer(std::shared_ptr<TokenCache> keys, SigningScope scope);

}  // namespace inlet
