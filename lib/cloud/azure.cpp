#include "cloud/azure.h"

#include <algorithm>

#include "base/curl.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/signatures.h"
#include "cloud/sources.h"

namespace inlet {
namespace {

/// The account that every emulator has, and its published key.
constexpr std::string_view development_account = "devstoreaccount1";
constexpr std::string_view development_key =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

class ConnectionString {
 public:
  /// The named one, or else the environment's.
  static std::optional<ConnectionString> of(const CloudSettings& settings) {
    const std::optional<std::string> text =
        settings.get("connection_string", {"AZURE_STORAGE_CONNECTION_STRING"});
    if (!text) return std::nullopt;
    return ConnectionString(*text);
  }

  /// The same, if it is for this account. The environment's may well be for another.
  static std::optional<ConnectionString> of(const CloudSettings& settings, std::string_view account) {
    std::optional<ConnectionString> found = of(settings);
    const std::optional<std::string> own = found ? found->account() : std::nullopt;
    if (!own || equals_ignoring_case(*own, account)) return found;
    if (!settings.get("connection_string")) return std::nullopt;
    throw Error(ErrorKind::config, fmt::format("the connection string is for the account {}, not {}",
                                               quote(*own), quote(account)));
  }

  /// `key` is in lower case.
  std::optional<std::string> get(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  std::optional<std::string> account() const {
    if (std::optional<std::string> name = get("accountname")) return name;
    for (const std::string service : {"blob", "queue", "dfs"}) {
      const CurlUrl url(get(service + "endpoint").value_or(""));
      const std::string host = url.part(CURLUPART_HOST);
      if (const size_t end = host.find("." + service + "."); end != npos) return host.substr(0, end);
      if (const std::string path = url.part(CURLUPART_PATH); path.size() > 1)
        return std::string(split(path, '/')[1]);
    }
    return std::nullopt;
  }

  std::optional<std::string> endpoint(std::string_view account, std::string_view service) const {
    if (const std::optional<std::string> url = get(fmt::format("{}endpoint", service)))
      return checked_endpoint(*url, "an endpoint of the connection string");
    const std::string suffix = get("endpointsuffix").value_or("core.windows.net");
    const std::string scheme = to_lower(get("defaultendpointsprotocol").value_or("https"));
    if (get("blobendpoint") || (suffix == "core.windows.net" && scheme == "https")) return std::nullopt;
    return checked_endpoint(fmt::format("{}://{}.{}.{}", scheme, account, service, suffix),
                            "the connection string's protocol and suffix");
  }

 private:
  explicit ConnectionString(std::string_view text) {
    for (const std::string_view part : split(text, ';')) {
      const size_t equals = part.find('=');
      if (trim(part).empty()) continue;
      if (equals == npos)
        throw Error(ErrorKind::config, "an Azure connection string is malformed",
                    "write it as Name=value;Name=value");
      values_[to_lower(trim(part.substr(0, equals)))] = trim(part.substr(equals + 1));
    }
    if (!equals_ignoring_case(get("usedevelopmentstorage").value_or(""), "true")) return;
    const std::string root = checked_endpoint(get("developmentstorageproxyuri").value_or("http://127.0.0.1"),
                                              "DevelopmentStorageProxyUri");
    values_.emplace("accountname", development_account);
    values_.emplace("accountkey", development_key);
    values_.emplace("blobendpoint", fmt::format("{}:10000/{}", root, development_account));
    values_.emplace("queueendpoint", fmt::format("{}:10001/{}", root, development_account));
  }

  Options values_;
};

class SharedKeySigner : public Signer {
 public:
  SharedKeySigner(std::string account, const std::string& key)
      : account_(std::move(account)), key_(from_base64(key).value_or("")) {
    remember_secret(key);
    if (key_.empty()) {
      throw Error(ErrorKind::config, fmt::format("the key of the account {} is not base64", quote(account_)),
                  "copy it whole from the account's access keys");
    }
  }

  void sign(HttpRequest& request, const CancelToken& /*cancel*/) override {
    sign_shared_key(request, account_, key_, now_micros());
  }

 private:
  std::string account_;
  std::string key_;
};

class SasSigner : public Signer {
 public:
  explicit SasSigner(std::string_view token) {
    token = trim(token);
    bool is_signed = false;
    Form fields;
    // Escaped anew, since a '+' that lost its escape on the way would be taken for a space.
    for (const std::string_view field : split(token.substr(token.find('?') + 1), '&')) {
      const size_t equals = field.find('=');
      if (equals == npos) continue;
      const auto& [name, value] =
          fields.emplace_back(field.substr(0, equals), percent_decode(field.substr(equals + 1)));
      if (name == "sig") remember_secret(value);
      is_signed = is_signed || name == "sig";
    }
    if (!is_signed)
      throw Error(ErrorKind::config, "the shared access signature has no 'sig'",
                  "give all of it, as in sv=...&sig=...");
    query_ = encode_form(fields);
  }

  void sign(HttpRequest& request, const CancelToken& /*cancel*/) override {
    request.url.append(request.url.find('?') == npos ? "?" : "&").append(query_);
  }

 private:
  std::string query_;
};

std::shared_ptr<Signer> key_or_sas(const std::string& account, const std::optional<std::string>& key,
                                   const std::optional<std::string>& sas) {
  if (key) return std::make_shared<SharedKeySigner>(account, *key);
  return sas ? std::make_shared<SasSigner>(*sas) : nullptr;
}

std::shared_ptr<Signer> connection_string_signer(const CloudSettings& settings, const std::string& account) {
  const std::optional<ConnectionString> text = ConnectionString::of(settings, account);
  return text ? key_or_sas(account, text->get("accountkey"), text->get("sharedaccesssignature")) : nullptr;
}

std::optional<std::string> account_of_variables() {
  const std::optional<std::string> account = variable("AZURE_STORAGE_ACCOUNT");
  return account ? account : variable("AZURE_STORAGE_ACCOUNT_NAME");
}

/// The environment's key is for the environment's account, if it names one.
std::shared_ptr<Signer> variables_signer(const CloudSettings& settings, const std::string& account) {
  if (std::shared_ptr<Signer> signer = connection_string_signer(settings, account)) return signer;
  if (!equals_ignoring_case(account_of_variables().value_or(account), account)) return nullptr;
  return key_or_sas(account, settings.get("account_key", {"AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"}),
                    variable("AZURE_STORAGE_SAS_TOKEN"));
}

}  // namespace

std::optional<std::string> azure_account(const CloudSettings& settings) {
  std::optional<std::string> account = settings.get("account");
  if (account) return account;
  const std::optional<ConnectionString> text = ConnectionString::of(settings);
  if (text) account = text->account();
  return account ? account : account_of_variables();
}

std::optional<std::string> azure_custom_endpoint(const CloudSettings& settings, std::string_view account,
                                                 std::string_view service) {
  std::optional<std::string> url = settings.get_url(fmt::format("{}_endpoint", service));
  if (!url && service != "queue") url = settings.get_url("endpoint");
  if (url) return url;
  const std::optional<ConnectionString> text = ConnectionString::of(settings, account);
  return text ? text->endpoint(account, service) : std::nullopt;
}

std::string azure_endpoint(const CloudSettings& settings, std::string_view account,
                           std::string_view service) {
  check_plain_name(account, "-", "an Azure storage account");
  return azure_custom_endpoint(settings, account, service)
      .value_or(fmt::format("https://{}.{}.core.windows.net", account, service));
}

std::shared_ptr<Signer> azure_storage_signer(const CloudSettings& settings, const std::string& account) {
  if (settings.is_on("anonymous")) return nullptr;
  const bool is_onelake = account == "onelake";
  if (is_onelake && settings.get("account_key"))
    throw Error(ErrorKind::config, "OneLake takes no account key",
                "sign in with a service principal or `az login`");
  std::shared_ptr<Signer> signer =
      key_or_sas(account, settings.get("account_key"), settings.get("sas_token"));
  if (!signer && settings.get("connection_string")) signer = connection_string_signer(settings, account);
  const bool names_identity = std::ranges::any_of(
      std::initializer_list<const char*>{"client_id", "client_secret", "client_certificate_path",
                                         "federated_token_file"},
      [&](const char* name) { return settings.get(name).has_value(); });
  if (!signer && !names_identity && !is_onelake) signer = variables_signer(settings, account);
  return signer ? signer : azure_token_signer(settings, azure_storage_scope);
}

}  // namespace inlet
