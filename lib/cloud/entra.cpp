#include <ctime>

#include "base/ids.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/azure.h"
#include "cloud/jwt.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

/// An older `az` gives only the local time.
int64_t az_expiry(const Json& reply) {
  if (reply["expires_on"].is_number()) return reply["expires_on"].as_int() * micros_per_second;
  tm local{};
  local.tm_isdst = -1;
  if (strptime(reply["expiresOn"].text().c_str(), "%Y-%m-%d %H:%M:%S", &local) == nullptr) return 0;
  return mktime(&local) * micros_per_second;
}

class EntraSearch {
 public:
  EntraSearch(const CloudSettings& settings, std::string scope, const CancelToken& cancel)
      : settings_(settings),
        scope_(std::move(scope)),
        resource_(scope_.substr(0, scope_.rfind("/.default"))),
        tenant_(settings.get("tenant_id", {"AZURE_TENANT_ID"})),
        client_(settings.get("client_id", {"AZURE_CLIENT_ID"})),
        search_(cancel) {
    if (tenant_) check_plain_name(*tenant_, "-.", "an Entra tenant");
  }

  AccessToken run() {
    std::optional<AccessToken> token =
        from_principal(settings_.get("client_secret"), settings_.get("client_certificate_path"),
                       settings_.get("federated_token_file"));
    if (!token) {
      token = from_principal(variable("AZURE_CLIENT_SECRET"), variable("AZURE_CLIENT_CERTIFICATE_PATH"),
                             variable("AZURE_FEDERATED_TOKEN_FILE"));
    }
    if (token) return *token;
    search_.note(
        "a service principal",
        "AZURE_CLIENT_SECRET, AZURE_CLIENT_CERTIFICATE_PATH and AZURE_FEDERATED_TOKEN_FILE are not set");
    // A location that names a client means that one, not whoever ran `az login`.
    if (!settings_.get("client_id")) token = from_az();
    if (!token) token = from_machine();
    if (token) return *token;
    throw search_.nothing_found("Azure",
                                scope_ == azure_storage_scope
                                    ? "run `az login`, or set a service principal, an account key or a SAS"
                                    : "run `az login`, or set a service principal");
  }

 private:
  std::optional<AccessToken> from_principal(const std::optional<std::string>& secret,
                                            const std::optional<std::string>& certificate,
                                            const std::optional<std::string>& token_file) const {
    if (!secret && !certificate && !token_file) return std::nullopt;
    if (!tenant_ || !client_) {
      throw Error(ErrorKind::config,
                  fmt::format("the service principal has no {}", tenant_ ? "client id" : "tenant"),
                  tenant_ ? "set AZURE_CLIENT_ID or client_id" : "set AZURE_TENANT_ID or tenant_id");
    }
    const std::string url = fmt::format("{}/{}/oauth2/v2.0/token", authority(), *tenant_);
    Form grant = {{"grant_type", "client_credentials"}, {"client_id", *client_}, {"scope", scope_}};
    if (secret) {
      grant.emplace_back("client_secret", *secret);
    } else {
      grant.emplace_back("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
      grant.emplace_back("client_assertion",
                         certificate ? assertion(*certificate, url) : read_token_file(*token_file));
    }
    return fetch_oauth_token(url, grant, search_.cancel());
  }

  std::string authority() const {
    const std::string host =
        settings_.get("authority_host", {"AZURE_AUTHORITY_HOST"}).value_or("login.microsoftonline.com");
    return checked_endpoint(host.find("://") == npos ? "https://" + host : host, "the authority host");
  }

  std::string assertion(const std::string& path, const std::string& audience) const {
    const Json claims = Json::object({{"aud", audience},
                                      {"iss", *client_},
                                      {"sub", *client_},
                                      {"jti", random_uuid()},
                                      {"nbf", now_micros() / micros_per_second}});
    return sign_jwt(
        claims,
        {.content = read_named_file(path),
         .password =
             settings_.get("client_certificate_password", {"AZURE_CLIENT_CERTIFICATE_PASSWORD"}).value_or(""),
         .name = fmt::format("'{}'", path),
         .has_certificate = true});
  }

  std::optional<AccessToken> from_az() {
    std::vector<std::string> words = {"az",   "account",    "get-access-token", "--output",
                                      "json", "--resource", resource_};
    if (tenant_) words.insert(words.end(), {"--tenant", *tenant_});
    const ProgramResult result = run_program(std::move(words), search_.cancel());
    if (!result.failure.empty()) {
      search_.note("`az`", result.failure);
      return std::nullopt;
    }
    constexpr std::string_view what = "the output of `az`";
    const Json reply = parse_secret_json(result.output, what);
    return AccessToken{required_text(reply, "accessToken", what), {}, az_expiry(reply)};
  }

  std::optional<AccessToken> from_machine() {
    constexpr std::string_view place = "the managed identity";
    const std::optional<std::string> app_service = settings_.get_url("", {"IDENTITY_ENDPOINT"});
    const std::optional<std::string> proof = variable("IDENTITY_HEADER");
    const bool is_app = app_service && proof;
    Form query = {{"api-version", is_app ? "2019-08-01" : "2018-02-01"}, {"resource", resource_}};
    if (client_) query.emplace_back("client_id", *client_);
    if (is_app) remember_secret(*proof);
    const std::string url = is_app ? *app_service
                                   : settings_.get_url("", {"AZURE_POD_IDENTITY_AUTHORITY_HOST"})
                                             .value_or("http://169.254.169.254") +
                                         "/metadata/identity/oauth2/token";
    const std::optional<ServiceResponse> response = search_.ask_machine(
        place, {.kind = "token",
                .url = url + "?" + encode_form(query),
                .headers = {is_app ? "X-IDENTITY-HEADER: " + *proof : "Metadata: true"},
                // It answers so while it is being updated.
                .is_passing = [](const ServiceResponse& reply) { return reply.status == 410; }});
    if (!response) return std::nullopt;
    return parse_oauth_token(response->body, place);
  }

  const CloudSettings& settings_;
  std::string scope_;
  std::string resource_;
  std::optional<std::string> tenant_;
  std::optional<std::string> client_;
  CredentialSearch search_;
};

}  // namespace

std::shared_ptr<Signer> azure_token_signer(const CloudSettings& settings, std::string_view scope) {
  return bearer_signer(
      TokenCache::shared(fmt::format("entra {} {}", scope, settings.fingerprint()),
                         [settings, own_scope = std::string(scope)](const CancelToken& cancel) {
                           return EntraSearch(settings, own_scope, cancel).run();
                         }));
}

}  // namespace inlet
