#include "cloud/key_vault.h"

#include "base/curl.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/azure.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

/// A run that goes on sees a rotated secret in the end, and outlasts a short outage of the vault.
constexpr int64_t vault_secret_micros = 900 * micros_per_second;

/// Each of Azure's clouds has its own audience, which is its vaults' domain.
std::string vault_scope(const std::string& root) {
  const std::string host = CurlUrl(root).part(CURLUPART_HOST);
  const size_t domain = host.rfind(".vault.");
  return fmt::format("https://{}/.default", domain == npos ? "vault.azure.net" : host.substr(domain + 1));
}

AccessToken read_vault_secret(const std::string& root, const std::string& path, const std::string& what,
                              const CancelToken& cancel) {
  const ServiceResponse response =
      sign_in_client(azure_token_signer(CloudSettings(Cloud::azure), vault_scope(root)))
          .send({.kind = "secret", .url = fmt::format("{}/secrets/{}?api-version=7.4", root, path)}, cancel);
  if (!response.is_success()) {
    Error error = sign_in_error("read " + what, response);
    if (response.status != 403 && response.status != 404) throw Error(error);
    throw Error(error.kind(), error.message(),
                response.status == 404
                    ? "check its name"
                    : "check that it is enabled, and that the identity may get the vault's secrets")
        .with_code(error.code());
  }
  const Json reply = parse_secret_json(response.body, "the reply for " + what);
  if (!reply["value"].is_string())
    throw Error(ErrorKind::config, fmt::format("the reply for {} has no value", what));
  return {reply["value"].text(), {}, now_micros() + vault_secret_micros};
}

}  // namespace

std::string fetch_vault_secret(std::string_view reference, const CancelToken& cancel) {
  const std::vector<std::string_view> names = split(reference, '/');
  if (names.size() != 2 && names.size() != 3) {
    throw Error(ErrorKind::config, fmt::format("{} does not name a secret of Key Vault", quote(reference)),
                "write ${keyvault:VAULT/SECRET}, with the vault's name, not its URL");
  }
  constexpr std::string_view kinds[] = {"a key vault", "a secret of Key Vault", "a secret's version"};
  for (size_t i = 0; i < names.size(); ++i) check_plain_name(names[i], "-", kinds[i]);
  const std::string pattern = variable("INLET_KEYVAULT_URL").value_or("https://{vault}.vault.azure.net");
  const std::string root =
      checked_endpoint(replace_all(pattern, "{vault}", to_lower(names[0])), "INLET_KEYVAULT_URL");
  const std::string path(reference.substr(names[0].size() + 1));
  const std::string what = fmt::format("the secret {} of the vault {}", quote(path), quote(names[0]));
  return TokenCache::shared(
             fmt::format("vault {}/{}", root, to_lower(path)),
             [=](const CancelToken& caller) { return read_vault_secret(root, path, what, caller); })
      ->get(cancel)
      .secret;
}

}  // namespace inlet
