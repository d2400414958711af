#include "cloud/token.h"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "base/http_url.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/crypto.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

constexpr int64_t renewal_lead_micros = 300 * micros_per_second;
constexpr int64_t skewed_lifetime_micros = 60 * micros_per_second;
constexpr double passing_failure_seconds = 1;
constexpr double lasting_failure_seconds = 10;

class BearerSigner : public Signer {
 public:
  explicit BearerSigner(std::shared_ptr<TokenCache> tokens) : tokens_(std::move(tokens)) {}

  void sign(HttpRequest& request, const CancelToken& cancel) override {
    const AccessToken token = tokens_->get(cancel);
    request.credentials.push_back(header_of(token));
    if (const auto more = token.details.find("header"); more != token.details.end())
      request.credentials.push_back(more->second);
  }

  bool renew(const HttpRequest& request) override {
    tokens_->drop_if([&](const AccessToken& token) {
      return std::ranges::count(request.credentials, header_of(token)) > 0;
    });
    return true;
  }

 private:
  static std::string header_of(const AccessToken& token) { return "Authorization: Bearer " + token.secret; }

  std::shared_ptr<TokenCache> tokens_;
};

/// Some issuers write it as a string. 0 if it is absent.
int64_t seconds_in(const Json& value) {
  const std::string& text = value.text();
  int64_t seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return std::clamp<int64_t>(seconds, 0, timestamp_max / micros_per_second);
}

}  // namespace

std::shared_ptr<TokenCache> TokenCache::shared(const std::string& key, Fetch fetch) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<TokenCache>> caches;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<TokenCache>& cache = caches[key];
  if (!cache) cache = std::make_shared<TokenCache>(std::move(fetch));
  return cache;
}

AccessToken TokenCache::get(const CancelToken& cancel) {
  if (std::optional<AccessToken> token = fresh_token(false)) return *std::move(token);
  std::unique_lock fetching(fetching_, std::try_to_lock);
  while (!fetching) {
    // Another thread is renewing it.
    if (std::optional<AccessToken> token = fresh_token(true)) return *std::move(token);
    cancel.check();
    // ThreadSanitizer does not see a lock that is taken by the steady clock.
    const auto until = std::chrono::system_clock::now() + std::chrono::milliseconds(CancelToken::poll_ms);
    static_cast<void>(fetching.try_lock_until(until));
  }
  if (std::optional<AccessToken> token = fresh_token(false)) return *std::move(token);
  if (steady_seconds() >= failure_until_) {
    try {
      return keep(fetch_(cancel));
    } catch (const Error& error) {
      // This caller's end is not the others'.
      if (cancel.is_cancelled()) throw;
      failure_ = error;
      failure_until_ =
          steady_seconds() + (error.retryable() ? passing_failure_seconds : lasting_failure_seconds);
    }
  }
  if (std::optional<AccessToken> token = fresh_token(true)) return *std::move(token);
  throw Error(*failure_);
}

std::optional<AccessToken> TokenCache::fresh_token(bool takes_aging) {
  const std::scoped_lock lock(mutex_);
  if (!token_ || token_->expires_micros == 0) return token_;
  return now_micros() < (takes_aging ? token_->expires_micros : renew_micros_) ? token_ : std::nullopt;
}

AccessToken TokenCache::keep(AccessToken token) {
  remember_secret(token.secret);
  const int64_t now = now_micros();
  // Our clock may be the wrong one, and the server will say.
  if (token.expires_micros != 0 && token.expires_micros <= now)
    token.expires_micros = now + skewed_lifetime_micros;
  const std::scoped_lock lock(mutex_);
  renew_micros_ = token.expires_micros - std::min(renewal_lead_micros, (token.expires_micros - now) / 2);
  token_ = token;
  return token;
}

void TokenCache::drop_if(const std::function<bool(const AccessToken&)>& is_refused) {
  const std::scoped_lock lock(mutex_);
  if (token_ && is_refused(*token_)) token_.reset();
}

std::shared_ptr<Signer> bearer_signer(std::shared_ptr<TokenCache> tokens) {
  return std::make_shared<BearerSigner>(std::move(tokens));
}

AccessToken parse_oauth_token(std::string_view body, std::string_view issuer) {
  const Json reply = parse_secret_json(body, fmt::format("the reply of {}", issuer));
  AccessToken token{required_text(reply, "access_token", fmt::format("the reply of {}", issuer))};
  for (const auto& [name, value] : reply.members()) {
    if (value.is_string() && !name.ends_with("_token") && name != "header")
      token.details[name] = value.text();
  }
  // Azure's machine identities give the lifetime that a token had when it was new.
  const int64_t lifetime = seconds_in(reply["expires_in"]);
  token.expires_micros = seconds_in(reply["expires_on"]) * micros_per_second;
  if (token.expires_micros == 0 && lifetime > 0)
    token.expires_micros = now_micros() + lifetime * micros_per_second;
  return token;
}

AccessToken fetch_oauth_token(const std::string& url, const Form& grant, const CancelToken& cancel) {
  for (const auto& [name, value] : grant) {
    if (name == "client_secret" || name == "refresh_token" || name.ends_with("assertion"))
      remember_secret(value);
  }
  const ServiceResponse response = post_form(url, grant, nullptr, cancel);
  const std::string issuer = fmt::format("'{}'", bare_url(url));
  if (!response.is_success()) throw sign_in_error("get a token from " + issuer, response);
  return parse_oauth_token(response.body, issuer);
}

std::shared_ptr<TokenCache> client_credentials(const OauthClient& client) {
  Form grant = {
      {"grant_type", "client_credentials"}, {"client_id", client.id}, {"client_secret", client.secret}};
  if (!client.scope.empty()) grant.emplace_back("scope", client.scope);
  return TokenCache::shared(fmt::format("oauth {} {}", client.token_url, sha256(encode_form(grant))),
                            [url = client.token_url, grant](const CancelToken& cancel) {
                              return fetch_oauth_token(url, grant, cancel);
                            });
}

}  // namespace inlet
