#include "cloud/aws.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "cloud/aws_credentials.h"
#include "cloud/aws_profiles.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

class V4Signer : public Signer {
 public:
  V4Signer(std::shared_ptr<TokenCache> keys, SigningScope scope)
      : keys_(std::move(keys)), scope_(std::move(scope)) {}

  void sign(HttpRequest& request, const CancelToken& cancel) override {
    const AccessKey key = as_access_key(keys_->get(cancel));
    sign_v4(request, key, scope_, now_micros());
  }

  /// Even a key that lasts may have been replaced in its file.
  bool renew(const HttpRequest& request) override {
    const std::string sent = join(request.credentials, "\n");
    keys_->drop_if([&](const AccessToken& token) {
      const AccessKey key = as_access_key(token);
      return sent.find("=" + key.id + "/") != npos && sent.find(key.session_token) != npos;
    });
    return true;
  }

 private:
  std::shared_ptr<TokenCache> keys_;
  SigningScope scope_;
};

}  // namespace

std::optional<std::string> aws_region(const CloudSettings& settings) {
  std::optional<std::string> region = settings.get("region", {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (!region) region = AwsProfiles::read().chosen(settings).get("region");
  if (region) check_plain_name(*region, "-_", "an AWS region");
  return region;
}

std::optional<std::string> aws_custom_endpoint(const CloudSettings& settings, std::string_view service) {
  std::optional<std::string> url = settings.get_url(fmt::format("{}_endpoint", service));
  const std::string own_variable = "AWS_ENDPOINT_URL_" + to_upper(service);
  if (!url) url = settings.get_url("endpoint", {own_variable.c_str(), "AWS_ENDPOINT_URL"});
  if (url) return url;
  const AwsProfiles profiles = AwsProfiles::read();
  url = profiles.endpoint(profiles.chosen(settings), service);
  if (url) url = checked_endpoint(*url, "the AWS profile's endpoint_url");
  return url;
}

std::string aws_endpoint(const CloudSettings& settings, std::string_view service, std::string_view region) {
  if (std::optional<std::string> url = aws_custom_endpoint(settings, service)) return *std::move(url);
  check_plain_name(region, "-", "an AWS region");
  return fmt::format("https://{}.{}.amazonaws.com{}", service, region,
                     region.starts_with("cn-") ? ".cn" : "");
}

std::shared_ptr<Signer> v4_signer(std::shared_ptr<TokenCache> keys, SigningScope scope) {
  return std::make_shared<V4Signer>(std::move(keys), std::move(scope));
}

std::shared_ptr<Signer> aws_signer(const CloudSettings& settings, std::string service, std::string region) {
  if (settings.is_on("anonymous")) return nullptr;
  const auto fetch = [settings](const CancelToken& cancel) { return fetch_aws_key(settings, cancel); };
  return v4_signer(TokenCache::shared("aws " + settings.fingerprint(), fetch),
                   {std::move(service), std::move(region)});
}

}  // namespace inlet
