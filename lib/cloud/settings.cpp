#include "cloud/settings.h"

#include <algorithm>

#include "base/environment.h"
#include "base/http_url.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cloud/crypto.h"

namespace inlet {
namespace {

struct KnownSetting {
  Cloud cloud;
  std::string_view name;
  bool is_secret = false;
};

constexpr KnownSetting known_settings[] = {
    {Cloud::aws, "s3_endpoint"},
    {Cloud::aws, "sns_endpoint"},
    {Cloud::aws, "sqs_endpoint"},
    {Cloud::aws, "sts_endpoint"},
    {Cloud::aws, "region"},
    {Cloud::aws, "profile"},
    {Cloud::aws, "access_key_id"},
    {Cloud::aws, "secret_access_key", true},
    {Cloud::aws, "session_token", true},
    {Cloud::aws, "role_arn"},
    {Cloud::aws, "role_session_name"},
    {Cloud::aws, "external_id"},
    {Cloud::aws, "web_identity_token_file"},
    {Cloud::azure, "blob_endpoint"},
    {Cloud::azure, "dfs_endpoint"},
    {Cloud::azure, "queue_endpoint"},
    {Cloud::azure, "management_endpoint"},
    {Cloud::azure, "authority_host"},
    {Cloud::azure, "account"},
    {Cloud::azure, "account_key", true},
    {Cloud::azure, "sas_token", true},
    {Cloud::azure, "connection_string", true},
    {Cloud::azure, "tenant_id"},
    {Cloud::azure, "client_id"},
    {Cloud::azure, "client_secret", true},
    {Cloud::azure, "client_certificate_path"},
    {Cloud::azure, "client_certificate_password", true},
    {Cloud::azure, "federated_token_file"},
    {Cloud::azure, "subscription_id"},
    {Cloud::google, "storage_endpoint"},
    {Cloud::google, "pubsub_endpoint"},
    {Cloud::google, "token_endpoint"},
    {Cloud::google, "project"},
    {Cloud::google, "credentials_file"},
    {Cloud::google, "credentials_json", true},
    {Cloud::google, "client_email"},
    {Cloud::google, "private_key", true},
    {Cloud::google, "private_key_id"},
    {Cloud::google, "access_token", true},
    {Cloud::google, "hmac_key_id"},
    {Cloud::google, "hmac_secret", true},
};

std::string folded_name(std::string_view name) {
  std::string folded = to_lower(name);
  std::erase_if(folded, [](char c) { return c == '_' || c == '-'; });
  return folded;
}

bool is_sas_parameter(std::string_view name) {
  constexpr std::string_view names[] = {
      "sig",   "sv",   "ss",     "srt",     "sr",    "sp",   "st",   "se",   "sip", "spr",
      "si",    "sdd",  "ses",    "skoid",   "sktid", "skt",  "ske",  "sks",  "skv", "saoid",
      "suoid", "scid", "sduoid", "skdutid", "rscc",  "rscd", "rsce", "rscl", "rsct"};
  return std::ranges::count(names, name) > 0;
}

std::string_view name_of(Cloud cloud) {
  return cloud == Cloud::aws     ? "an AWS location"
         : cloud == Cloud::azure ? "an Azure location"
                                 : "a Google location";
}

Error given_twice(std::string_view name) {
  return {ErrorKind::config, fmt::format("the setting {} is given twice", quote(name)), "give it once"};
}

}  // namespace

SplitLocation split_query(std::string_view location) {
  for (size_t mark = location.find('?'); mark != npos; mark = location.find('?', mark + 1)) {
    const std::string_view rest = location.substr(mark + 1);
    const auto end = std::ranges::find_if_not(
        rest, [](char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-'; });
    const bool is_setting = end != rest.end() && *end == '=' && is_letter(rest[0]);
    // A reference may stand for settings.
    if (is_setting || rest.starts_with("${")) return {location.substr(0, mark), rest};
  }
  return {location, {}};
}

Options parse_settings(std::string_view query) {
  Options settings;
  std::vector<std::string> signature;
  for (const std::string_view parameter : split(query, '&')) {
    if (parameter.empty()) continue;
    const size_t equals = parameter.find('=');
    // It is not shown, since it may be the rest of a secret.
    if (equals == npos)
      throw Error(ErrorKind::config, "a location has a setting without '='", "write a value's '&' as %26");
    const std::string name(parameter.substr(0, equals));
    const std::string value = percent_decode(parameter.substr(equals + 1));
    if (is_sas_parameter(name)) {
      signature.emplace_back(parameter);
    } else if (folded_name(name) == "sastoken") {
      signature.push_back(value);
    } else if (!settings.emplace(name, value).second) {
      throw given_twice(name);
    }
  }
  if (!signature.empty()) settings["sas_token"] = join(signature, "&");
  return settings;
}

bool is_secret_setting(std::string_view name) {
  const std::string folded = folded_name(name);
  const auto found =
      std::ranges::find(known_settings, folded, [](const auto& known) { return folded_name(known.name); });
  // A misspelt name is refused, but its value may be shown first. A key's id is no secret.
  return found != std::end(known_settings) ? found->is_secret
                                           : is_secret_parameter(name) && !folded.ends_with("id");
}

CloudSettings::CloudSettings(Cloud cloud, const Options& named, const std::vector<std::string>& also) {
  std::vector<std::string> names = also;
  names.insert(names.end(), {"endpoint", "anonymous"});
  for (const KnownSetting& known : known_settings) {
    if (known.cloud == cloud) names.emplace_back(known.name);
  }
  for (const auto& [name, value] : named) {
    if (is_secret_setting(name)) remember_secret(value);
    if (std::ranges::count(names, folded_name(name), folded_name) == 0) {
      const std::optional<std::string> meant = nearest(name, names);
      throw Error(ErrorKind::config, fmt::format("{} is not a setting of {}", quote(name), name_of(cloud)),
                  meant ? fmt::format("did you mean {}?", quote(*meant)) : "see inlet-credentials(7)");
    }
    // Otherwise an empty reference would quietly sign in as somebody else.
    if (value.empty())
      throw Error(ErrorKind::config, fmt::format("the setting {} is empty", quote(name)),
                  "fill it or leave it out");
    if (!named_.emplace(folded_name(name), value).second) throw given_twice(name);
  }
}

std::optional<std::string> CloudSettings::get(std::string_view name,
                                              std::initializer_list<const char*> variables) const {
  if (const auto found = named_.find(folded_name(name)); found != named_.end()) return found->second;
  for (const char* variable : variables) {
    if (const char* value = filled_variable(variable)) return value;
  }
  return std::nullopt;
}

bool CloudSettings::is_on(std::string_view name, std::initializer_list<const char*> variables) const {
  const std::string value = to_lower(get(name, variables).value_or("false"));
  if (value == "true" || value == "1") return true;
  if (value == "false" || value == "0") return false;
  throw wrong_option(name, value, "give true or false");
}

std::optional<std::string> CloudSettings::get_url(std::string_view name,
                                                  std::initializer_list<const char*> variables) const {
  const std::optional<std::string> url = get(name, variables);
  if (!url) return std::nullopt;
  const auto variable = std::ranges::find_if(variables, filled_variable);
  return checked_endpoint(*url, get(name) ? fmt::format("the setting {}", quote(name)) : *variable);
}

CloudSettings CloudSettings::changed(const Options& named, const std::vector<std::string>& dropped) const {
  CloudSettings result = *this;
  for (const std::string& name : dropped) result.named_.erase(folded_name(name));
  for (const auto& [name, value] : named) result.named_[folded_name(name)] = value;
  return result;
}

std::string CloudSettings::fingerprint() const {
  std::string all;
  for (const auto& [name, value] : named_) all += fmt::format("{}={}&", name, percent_encode(value));
  return to_hex(sha256(all));
}

std::string checked_endpoint(std::string url, std::string_view origin) {
  url.erase(url.find_last_not_of('/') + 1);
  if (!is_http(url) || url.find_first_of("?#@ ") != npos) {
    throw Error(ErrorKind::config, fmt::format("{} is not an endpoint's URL", origin),
                "write it as https://host[:port][/path]");
  }
  return url;
}

}  // namespace inlet
