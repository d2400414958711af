#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/options.h"
#include "cloud/service.h"

namespace inlet {

/// A secret that was fetched, and may expire.
struct AccessToken {
  std::string secret;
  /// What came with it, such as the `instance_url` of an OAuth reply.
  Options details = {};
  /// 0 if it lasts until it is refused.
  int64_t expires_micros = 0;
};

/// Keeps a token, and fetches another before it expires. Threads share one fetch, and the secret is hidden
/// from all errors. Thread-safe.
class TokenCache {
 public:
  using Fetch = std::function<AccessToken(const CancelToken&)>;

  /// The process's one cache for `key`, which must tell apart all that `fetch` depends on. It keeps `fetch`.
  static std::shared_ptr<TokenCache> shared(const std::string& key, Fetch fetch);
  explicit TokenCache(Fetch fetch) : fetch_(std::move(fetch)) {}

  AccessToken get(const CancelToken& cancel);
  /// Drops the token if `is_refused` says so of it; another thread may have replaced it already.
  void drop_if(const std::function<bool(const AccessToken&)>& is_refused);

 private:
  std::optional<AccessToken> fresh_token(bool takes_aging);
  AccessToken keep(AccessToken token);

  Fetch fetch_;
  std::timed_mutex fetching_;
  std::mutex mutex_;
  std::optional<AccessToken> token_;
  int64_t renew_micros_ = 0;
  /// Kept for a moment, so that thousands of tasks do not each wait for the same failure.
  std::optional<Error> failure_;
  double failure_until_ = 0;
};

/// Sends the token as "Authorization: Bearer", and with it the header in its detail `header`, if any.
std::shared_ptr<Signer> bearer_signer(std::shared_ptr<TokenCache> tokens);

using Form = std::vector<std::pair<std::string, std::string>>;

/// Posts a grant to an OAuth 2.0 token endpoint. A refusal is a config error.
AccessToken fetch_oauth_token(const std::string& url, const Form& grant, const CancelToken& cancel);
/// Reads an OAuth 2.0 reply. Its other strings become the details.
AccessToken parse_oauth_token(std::string_view body, std::string_view issuer);

struct OauthClient {
  std::string token_url;
  std::string id;
  std::string secret;
  /// Left out if empty.
  std::string scope = {};
};

/// The shared tokens of the client-credentials grant.
std::shared_ptr<TokenCache> client_credentials(const OauthClient& client);

}  // namespace inlet
