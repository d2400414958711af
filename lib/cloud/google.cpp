#include "cloud/google.h"

#include <algorithm>

#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/jwt.h"
#include "cloud/signatures.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

/// A service account's key or a user's sign-in, in the form of Google's files.
struct GoogleCredentials {
  Json content;
  /// What errors call it.
  std::string name;
};

std::string default_credentials_path() {
  return variable("CLOUDSDK_CONFIG").value_or(in_home(".config/gcloud")) +
         "/application_default_credentials.json";
}

bool names_google_credentials(const CloudSettings& settings) {
  return std::ranges::any_of(std::initializer_list<const char*>{"access_token", "client_email", "private_key",
                                                                "credentials_json", "credentials_file"},
                             [&](const char* name) { return settings.get(name).has_value(); });
}

std::optional<GoogleCredentials> find_google_credentials(const CloudSettings& settings) {
  const auto parsed = [](std::string_view text, const std::string& name) {
    return GoogleCredentials{parse_secret_json(text, name), name};
  };
  if (settings.get("client_email") || settings.get("private_key")) {
    Json content = Json::object({{"type", "service_account"}});
    // A key that was copied out of its file has the file's escapes.
    for (const char* name : {"client_email", "private_key", "private_key_id"})
      content.set(name, replace_all(settings.get(name).value_or(""), "\\n", "\n"));
    return GoogleCredentials{content, "the location's service account"};
  }
  if (const auto text = settings.get("credentials_json"))
    return parsed(*text, "the setting 'credentials_json'");
  const std::optional<std::string> named =
      settings.get("credentials_file", {"GOOGLE_APPLICATION_CREDENTIALS"});
  const std::string path = named.value_or(default_credentials_path());
  const std::optional<std::string> text = named ? read_named_file(path) : read_usual_file(path);
  if (!text) return std::nullopt;
  return parsed(*text, fmt::format("'{}'", path));
}

AccessToken exchange_google_credentials(const GoogleCredentials& credentials, const CloudSettings& settings,
                                        const CancelToken& cancel) {
  const Json& content = credentials.content;
  const auto field = [&](std::string_view key) { return required_text(content, key, credentials.name); };
  const std::string url =
      settings.get_url("token_endpoint")
          .value_or(content["token_uri"].is_string()
                        ? checked_endpoint(field("token_uri"), "the token_uri of " + credentials.name)
                        : "https://oauth2.googleapis.com/token");
  const std::string type = field("type");
  Form grant;
  if (type == "service_account") {
    const Json claims = Json::object({{"iss", field("client_email")},
                                      {"scope", "https://www.googleapis.com/auth/cloud-platform"},
                                      {"aud", url}});
    const JwtKey key{
        .content = field("private_key"), .name = credentials.name, .id = content["private_key_id"].text()};
    remember_secret(key.content);
    grant = {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
             {"assertion", sign_jwt(claims, key)}};
  } else if (type == "authorized_user") {
    grant = {{"grant_type", "refresh_token"}};
    for (const char* key : {"client_id", "client_secret", "refresh_token"})
      grant.emplace_back(key, field(key));
  } else {
    throw Error(ErrorKind::unsupported, fmt::format("{} is of the type {}", credentials.name, quote(type)),
                "use one of a service_account or an authorized_user, or export GOOGLE_OAUTH_ACCESS_TOKEN");
  }
  AccessToken token = fetch_oauth_token(url, grant, cancel);
  if (const std::string& payer = content["quota_project_id"].text(); !payer.empty())
    token.details["header"] = "x-goog-user-project: " + payer;
  return token;
}

AccessToken fetch_google_token(const CloudSettings& settings, const CancelToken& cancel) {
  const std::optional<std::string> given =
      names_google_credentials(settings)
          ? settings.get("access_token")
          : settings.get("access_token", {"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"});
  if (given) return {*given};
  if (const auto credentials = find_google_credentials(settings))
    return exchange_google_credentials(*credentials, settings, cancel);

  CredentialSearch search(cancel);
  search.note("GOOGLE_OAUTH_ACCESS_TOKEN and GOOGLE_APPLICATION_CREDENTIALS", "not set");
  search.note(fmt::format("'{}'", default_credentials_path()), "missing or unreadable");
  constexpr std::string_view place = "the machine's service account";
  const std::string url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                                      variable("GCE_METADATA_HOST").value_or("169.254.169.254"));
  if (equals_ignoring_case(variable("NO_GCE_CHECK").value_or(""), "true")) {
    search.note(place, "NO_GCE_CHECK is true");
  } else if (const auto response = search.ask_machine(
                 place, {.kind = "token", .url = url, .headers = {"Metadata-Flavor: Google"}})) {
    return parse_oauth_token(response->body, place);
  }
  throw search.nothing_found("Google Cloud",
                             "run `gcloud auth application-default login`, or set a service account's key");
}

std::optional<std::string> google_emulator(std::string_view service) {
  const std::string name = to_upper(service) + "_EMULATOR_HOST";
  const std::optional<std::string> host = variable(name.c_str());
  if (!host) return std::nullopt;
  return checked_endpoint(host->find("://") == npos ? "http://" + *host : *host, name);
}

std::optional<std::string> named_google_endpoint(const CloudSettings& settings, std::string_view service) {
  const std::optional<std::string> url = settings.get_url(fmt::format("{}_endpoint", service));
  return !url && service == "storage" ? settings.get_url("endpoint") : url;
}

std::optional<AccessKey> find_hmac_key(const CloudSettings& settings) {
  const bool is_named = settings.get("hmac_key_id") || settings.get("hmac_secret");
  if (!is_named && names_google_credentials(settings)) return std::nullopt;
  const std::optional<std::string> id = is_named ? settings.get("hmac_key_id") : variable("GCS_HMAC_KEY_ID");
  const std::optional<std::string> secret =
      is_named ? settings.get("hmac_secret") : variable("GCS_HMAC_SECRET");
  if (!id && !secret) return std::nullopt;
  if (!id || !secret)
    throw Error(ErrorKind::config, "only half of an HMAC key is given", id ? "add its secret" : "add its id");
  remember_secret(*secret);
  return AccessKey{*id, *secret};
}

class HmacSigner : public Signer {
 public:
  explicit HmacSigner(AccessKey key) : key_(std::move(key)) {}

  void sign(HttpRequest& request, const CancelToken& /*cancel*/) override {
    const bool is_google = std::ranges::any_of(
        request.headers, [](const std::string& header) { return to_lower(header).starts_with("x-goog-"); });
    sign_v4(request, key_, {is_google ? "storage" : "s3", "auto", is_google}, now_micros());
  }

 private:
  AccessKey key_;
};

}  // namespace

std::optional<std::string> google_project(const CloudSettings& settings) {
  std::optional<std::string> project =
      settings.get("project", {"GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"});
  if (project) return project;
  if (const std::optional<GoogleCredentials> credentials = find_google_credentials(settings)) {
    for (const char* key : {"project_id", "quota_project_id"}) {
      if (credentials->content[key].is_string()) return credentials->content[key].text();
    }
  }
  return std::nullopt;
}

std::string google_endpoint(const CloudSettings& settings, std::string_view service) {
  if (std::optional<std::string> url = named_google_endpoint(settings, service)) return *std::move(url);
  return google_emulator(service).value_or(fmt::format("https://{}.googleapis.com", service));
}

std::shared_ptr<Signer> google_token_signer(const CloudSettings& settings, std::string_view service) {
  const bool is_emulated = !named_google_endpoint(settings, service) && google_emulator(service);
  if (settings.is_on("anonymous") || (is_emulated && !names_google_credentials(settings))) return nullptr;
  return bearer_signer(TokenCache::shared(
      "google " + settings.fingerprint(),
      [settings](const CancelToken& cancel) { return fetch_google_token(settings, cancel); }));
}

std::shared_ptr<Signer> google_storage_signer(const CloudSettings& settings) {
  std::optional<AccessKey> key = settings.is_on("anonymous") ? std::nullopt : find_hmac_key(settings);
  return key ? std::make_shared<HmacSigner>(*std::move(key)) : google_token_signer(settings, "storage");
}

}  // namespace inlet
