#include "cloud/aws_credentials.h"

#include <algorithm>

#include "base/curl.h"
#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/aws.h"
#include "cloud/aws_profiles.h"
#include "cloud/sources.h"
#include "cloud/xml.h"

namespace inlet {
namespace {

using MaybeText = std::optional<std::string>;

struct Role {
  std::string arn;
  MaybeText session_name = {};
  MaybeText external_id = {};
  MaybeText seconds = {};
};

int64_t parse_expiration(const std::string& text, std::string_view what) {
  ParsedTimestamp time;
  if (text.empty() || parse_timestamp(text, time)) return time.micros;
  throw Error(ErrorKind::config, fmt::format("the Expiration in {} is no time", what));
}

/// What programs and machines give.
AccessToken parse_json_key(const Json& reply, std::string_view what) {
  return as_token({required_text(reply, "AccessKeyId", what), required_text(reply, "SecretAccessKey", what),
                   reply[reply.find("Token") != nullptr ? "Token" : "SessionToken"].text()},
                  parse_expiration(reply["Expiration"].text(), what));
}

std::optional<AccessToken> static_key(const MaybeText& id, const MaybeText& secret,
                                      const MaybeText& session_token, std::string_view place) {
  if (!id && !secret) return std::nullopt;
  if (id && secret) return as_token({*id, *secret, session_token.value_or("")});
  throw Error(ErrorKind::config, fmt::format("{} only half of an AWS key", place),
              fmt::format("add its {}", id ? "secret access key" : "access key id"));
}

/// A container's key may travel in the clear only within the machine.
bool is_safe_for_container_key(const std::string& url) {
  const CurlUrl parts(url);
  const std::string host = parts.part(CURLUPART_HOST);
  const bool is_loopback = host == "localhost" || host == "[::1]" ||
                           (host.starts_with("127.") && host.find_first_not_of("0123456789.") == npos);
  return parts.part(CURLUPART_SCHEME) == "https" || is_loopback || host == "169.254.170.2" ||
         host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

class AwsKeySearch {
 public:
  AwsKeySearch(const CloudSettings& settings, const CancelToken& cancel)
      : settings_(settings), search_(cancel) {}

  AccessToken run() {
    const MaybeText arn = settings_.get("role_arn");
    const MaybeText token_file = settings_.get("web_identity_token_file");
    for (const char* name : {"web_identity_token_file", "role_session_name", "external_id"}) {
      if (!arn && settings_.get(name))
        throw Error(ErrorKind::config, fmt::format("the setting '{}' needs 'role_arn'", name));
    }
    if (!arn) return own_key();
    const Role role{*arn, settings_.get("role_session_name"), settings_.get("external_id")};
    return token_file ? assume_with_web_identity(role, *token_file) : assume(role, own_key());
  }

 private:
  AccessToken own_key() {
    if (settings_.get("session_token") && !settings_.get("access_key_id"))
      throw Error(ErrorKind::config,
                  "the setting 'session_token' needs 'access_key_id' and 'secret_access_key'");
    std::optional<AccessToken> key =
        static_key(settings_.get("access_key_id"), settings_.get("secret_access_key"),
                   settings_.get("session_token"), "the location's settings have");
    const bool names_profile = settings_.get("profile").has_value();
    if (!key && !names_profile) key = from_variables();
    if (key) return *key;

    const AwsProfiles profiles = AwsProfiles::read();
    const AwsProfile profile = profiles.chosen(settings_);
    if (!names_profile && !profile.get("role_arn")) key = from_web_identity();
    if (!key) key = from_profile(profiles, profile);
    if (!key) key = from_container();
    if (!key) key = from_instance();
    return found(std::move(key));
  }

  AccessToken found(std::optional<AccessToken> key) const {
    if (key) return *std::move(key);
    throw search_.nothing_found("AWS", "set a key or a profile, or add ?anonymous=true for a public bucket");
  }

  std::optional<AccessToken> from_variables() {
    std::optional<AccessToken> key =
        static_key(variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                   variable("AWS_SESSION_TOKEN"), "the environment has");
    if (!key) search_.note("AWS_ACCESS_KEY_ID", "not set");
    return key;
  }

  std::optional<AccessToken> from_web_identity() {
    const MaybeText file = variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (!file) {
      search_.note("AWS_WEB_IDENTITY_TOKEN_FILE", "not set");
      return std::nullopt;
    }
    const MaybeText arn = variable("AWS_ROLE_ARN");
    if (!arn) throw Error(ErrorKind::config, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN", "export it");
    return assume_with_web_identity({*arn, variable("AWS_ROLE_SESSION_NAME")}, *file);
  }

  std::optional<AccessToken> from_profile(const AwsProfiles& profiles, const AwsProfile& profile) {
    const std::string place = fmt::format("the AWS profile {}", quote(profile.name));
    const bool is_source = !visited_.empty();
    std::optional<AccessToken> key =
        static_key(profile.get("aws_access_key_id"), profile.get("aws_secret_access_key"),
                   profile.get("aws_session_token"), place + " has");
    // A profile may be its own source.
    if (key && is_source) return key;
    if (profile.get("role_arn")) return role_of(profiles, profile, place);
    if (key) return key;
    if (const MaybeText command = profile.get("credential_process"))
      return from_program({"/bin/sh", "-c", *command}, "the credential_process of " + place);
    if (profile.get("sso_session") || profile.get("sso_start_url") || profile.get("login_session")) {
      return from_program(
          {"aws", "configure", "export-credentials", "--profile=" + profile.name, "--format=process"},
          "`aws`, which signs in for " + place);
    }
    search_.note(place,
                 profile.values.empty() ? "not in the config or credentials file" : "has no credentials");
    return std::nullopt;
  }

  AccessToken role_of(const AwsProfiles& profiles, const AwsProfile& profile, const std::string& place) {
    if (std::ranges::count(visited_, profile.name) > 0)
      throw Error(ErrorKind::config, fmt::format("the source_profile of {} leads back to it", place));
    visited_.push_back(profile.name);
    if (profile.get("mfa_serial")) {
      throw Error(ErrorKind::unsupported, fmt::format("{} has mfa_serial, and inlet asks for no code", place),
                  "export the variables that `aws configure export-credentials --format env` prints");
    }
    const Role role{*profile.get("role_arn"), profile.get("role_session_name"), profile.get("external_id"),
                    profile.get("duration_seconds")};
    if (const MaybeText file = profile.get("web_identity_token_file"))
      return assume_with_web_identity(role, *file);
    if (const MaybeText source = profile.get("source_profile"))
      return assume(role, found(from_profile(profiles, profiles.named(*source))));
    const std::string source = to_lower(profile.get("credential_source").value_or(""));
    if (source == "environment") return assume(role, found(from_variables()));
    if (source == "ecscontainer") return assume(role, found(from_container()));
    if (source == "ec2instancemetadata") return assume(role, found(from_instance()));
    throw Error(
        ErrorKind::config, fmt::format("{} does not say who assumes its role", place),
        "add source_profile, or credential_source as Environment, EcsContainer or Ec2InstanceMetadata");
  }

  AccessToken from_program(std::vector<std::string> words, const std::string& what) const {
    const ProgramResult result = run_program(std::move(words), search_.cancel());
    if (!result.failure.empty())
      throw Error(ErrorKind::config, fmt::format("got no key from {}: {}", what, result.failure),
                  "sign in again");
    const std::string output = "the output of " + what;
    const Json reply = parse_secret_json(result.output, output);
    if (reply["Version"].text() != "1") throw Error(ErrorKind::config, output + " is not of Version 1");
    return parse_json_key(reply, output);
  }

  std::optional<AccessToken> from_container() {
    constexpr std::string_view place = "the container's role";
    const MaybeText path = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const MaybeText url =
        path ? "http://169.254.170.2" + *path : variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!url) {
      search_.note(place, "no AWS_CONTAINER_CREDENTIALS_ variable is set");
      return std::nullopt;
    }
    if (!is_safe_for_container_key(*url))
      throw Error(ErrorKind::config,
                  "the URL of the container's credentials is neither https:// nor on this machine");
    ServiceRequest request{.kind = "token", .url = *url};
    const MaybeText file = variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (const MaybeText token =
            file ? read_token_file(*file) : variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")) {
      remember_secret(*token);
      request.headers.push_back("Authorization: " + *token);
    }
    // The instance's role must not stand in for it.
    return found(key_of_machine(place, request));
  }

  std::optional<AccessToken> from_instance() {
    constexpr std::string_view place = "the EC2 instance's role";
    if (equals_ignoring_case(variable("AWS_EC2_METADATA_DISABLED").value_or(""), "true")) {
      search_.note(place, "AWS_EC2_METADATA_DISABLED is true");
      return std::nullopt;
    }
    const bool is_ipv6 =
        equals_ignoring_case(variable("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE").value_or(""), "ipv6");
    const std::string root = settings_.get_url("", {"AWS_EC2_METADATA_SERVICE_ENDPOINT"})
                                 .value_or(is_ipv6 ? "http://[fd00:ec2::254]" : "http://169.254.169.254");
    const std::optional<ServiceResponse> session =
        search_.ask_machine(place, {.kind = "token",
                                    .method = "PUT",
                                    .url = root + "/latest/api/token",
                                    .headers = {"X-aws-ec2-metadata-token-ttl-seconds: 300"}});
    if (!session) return std::nullopt;
    remember_secret(session->body);
    ServiceRequest request{.kind = "token",
                           .url = root + "/latest/meta-data/iam/security-credentials/",
                           .headers = {"X-aws-ec2-metadata-token: " + session->body}};
    const std::optional<ServiceResponse> role = search_.ask_machine(place, request);
    if (!role) return std::nullopt;
    request.url += percent_encode(trim(role->body), "+=,@");
    return key_of_machine(place, request);
  }

  std::optional<AccessToken> key_of_machine(std::string_view place, const ServiceRequest& request) {
    const std::optional<ServiceResponse> response = search_.ask_machine(place, request);
    if (!response) return std::nullopt;
    const std::string what = fmt::format("the key of {}", place);
    return parse_json_key(parse_secret_json(response->body, what), what);
  }

  AccessToken assume(const Role& role, const AccessToken& key) const {
    Form form = {{"Action", "AssumeRole"}};
    if (role.external_id) form.emplace_back("ExternalId", *role.external_id);
    const auto keys = std::make_shared<TokenCache>([key](const CancelToken& /*cancel*/) { return key; });
    return call_sts(role, std::move(form), v4_signer(keys, {"sts", sts_region()}));
  }

  AccessToken assume_with_web_identity(const Role& role, const std::string& file) const {
    return call_sts(role,
                    {{"Action", "AssumeRoleWithWebIdentity"}, {"WebIdentityToken", read_token_file(file)}},
                    nullptr);
  }

  AccessToken call_sts(const Role& role, Form form, std::shared_ptr<Signer> signer) const {
    form.emplace_back("Version", "2011-06-15");
    form.emplace_back("RoleArn", role.arn);
    form.emplace_back("RoleSessionName",
                      role.session_name.value_or(fmt::format("inlet-{}", now_micros() / micros_per_second)));
    if (role.seconds) form.emplace_back("DurationSeconds", *role.seconds);
    const ServiceResponse response = post_form(aws_endpoint(settings_, "sts", sts_region()) + "/", form,
                                               std::move(signer), search_.cancel());
    if (!response.is_success()) throw sign_in_error(fmt::format("assume the role '{}'", role.arn), response);
    constexpr std::string_view what = "the reply of STS";
    const pugi::xml_document reply = parse_xml(response.body, what);
    const pugi::xml_node key = reply.first_element_by_path(
        (form[0].second + "Response/" + form[0].second + "Result/Credentials").c_str());
    if (key.child("SecretAccessKey").empty())
      throw Error(ErrorKind::connection, fmt::format("{} has no key", what), "check the endpoint");
    return as_token(
        {key.child_value("AccessKeyId"), key.child_value("SecretAccessKey"), key.child_value("SessionToken")},
        parse_expiration(key.child_value("Expiration"), what));
  }

  std::string sts_region() const { return aws_region(settings_).value_or("us-east-1"); }

  const CloudSettings& settings_;
  CredentialSearch search_;
  /// The profiles whose roles are being assumed.
  std::vector<std::string> visited_;
};

}  // namespace

AccessToken fetch_aws_key(const CloudSettings& settings, const CancelToken& cancel) {
  return AwsKeySearch(settings, cancel).run();
}

AccessToken as_token(const AccessKey& key, int64_t expires_micros) {
  remember_secret(key.secret);
  remember_secret(key.session_token);
  return {key.secret, {{"id", key.id}, {"session", key.session_token}}, expires_micros};
}

AccessKey as_access_key(const AccessToken& token) {
  return {token.details.at("id"), token.secret, token.details.at("session")};
}

}  // namespace inlet
