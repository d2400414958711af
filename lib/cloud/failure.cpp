#include "cloud/failure.h"

#include <algorithm>

#include "base/json.h"
#include "base/secrets.h"
#include "base/text.h"
#include "cloud/xml.h"

namespace inlet {
namespace {

constexpr size_t explanation_bytes_max = 400;

struct Explanation {
  std::string code;
  std::string message;
};

Explanation explain_xml(std::string_view body) {
  const pugi::xml_document document = parse_xml(body, "an error");
  const pugi::xml_node error =
      document.find_node([](pugi::xml_node node) { return !node.child("Code").empty(); });
  return {error.child_value("Code"), error.child_value("Message")};
}

/// OAuth, AWS, Azure, Google and Salesforce each have their own names for the same two things.
Explanation explain_json(std::string_view body) {
  const Json document = Json::parse(body);
  const Json& error = document.is_array() && !document.items().empty() ? document.items()[0]
                      : document["error"].is_object()                  ? document["error"]
                                                                       : document;
  const auto first_of = [&](std::initializer_list<const char*> keys) {
    const auto key = std::ranges::find_if(keys, [&](const char* name) { return error[name].is_string(); });
    return key == keys.end() ? std::string() : error[*key].text();
  };
  const std::string code = first_of({"__type", "errorCode", "code", "Code", "status", "error"});
  return {code.substr(code.find('#') + 1), first_of({"message", "Message", "error_description"})};
}

Explanation explain(const ServiceResponse& response) {
  const std::string_view body = trim(response.is_success() ? response.body : response.error_body);
  try {
    if (body.starts_with('<') || body.starts_with("\xEF\xBB\xBF<")) return explain_xml(body);
    if (body.starts_with('{') || body.starts_with('[')) return explain_json(body);
  } catch (const Error&) {
    return {};  // such as a proxy's page
  }
  return {"", response.is_success() ? "" : std::string(body)};
}

/// A server may echo what it was sent, and a secret that is cut short could no longer be told.
std::string printable_line(std::string text) {
  text = hide_secrets(std::move(text));
  const auto control = std::ranges::find_if(text, [](unsigned char c) { return c < 0x20; });
  text.resize(std::min<size_t>(control - text.begin(), explanation_bytes_max));
  text.resize(valid_utf8_prefix(text));
  return text;
}

bool is_one_of(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::ranges::count(codes, code) > 0;
}

std::string hint_for(const ServiceResponse& response, const std::string& code, Verdict verdict) {
  if (response.is_unknown) return "it may have taken effect; run again";
  if (verdict == Verdict::throttled || verdict == Verdict::fault) return "run again later";
  if (code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (verdict == Verdict::refused_token || is_one_of(code, {"SignatureDoesNotMatch", "AuthenticationFailed"}))
    return "check the credentials, which may have expired; see inlet-credentials(7)";
  if (response.status == 403) return "check the credentials and their permissions; see inlet-credentials(7)";
  if (response.status / 100 == 3) return "no redirect is followed; check the region and the endpoint";
  return "";
}

}  // namespace

std::string ServiceResponse::error_code() const {
  // The reply to a HEAD has no body.
  std::string code = header("x-ms-error-code");
  return printable_line(code.empty() ? explain(*this).code : std::move(code));
}

std::string ServiceResponse::error_message() const { return printable_line(explain(*this).message); }

Verdict judge(const ServiceResponse& response, std::string_view method) {
  if (response.status < 400 || response.status == 404) return Verdict::final;
  const std::string code = response.error_code();
  if (response.status == 429 || response.status == 408 ||
      is_one_of(code,
                {"SlowDown", "ServerBusy", "Throttling", "ThrottlingException", "ThrottledException",
                 "RequestThrottled", "RequestLimitExceeded", "RequestTimeout", "IDPCommunicationError"}))
    return Verdict::throttled;
  if (response.asks_for_another_try()) return Verdict::fault;
  // S3 answers an expired token with 400, and cannot say so to a HEAD.
  if (response.status == 401 || (response.status == 400 && method == "HEAD") ||
      is_one_of(code, {"ExpiredToken", "ExpiredTokenException", "InvalidToken", "TokenRefreshRequired",
                       "InvalidAccessKeyId", "InvalidClientTokenId", "InvalidTokenId"}))
    return Verdict::refused_token;
  return Verdict::final;
}

Error service_error(ErrorKind kind, std::string_view action, const ServiceResponse& response) {
  const std::string code = response.error_code();
  std::vector<std::string> parts = {code, response.error_message()};
  std::erase(parts, "");
  std::string reason = join(parts, ": ");
  if (response.status != 0) {
    reason = reason.empty() ? fmt::format("the server answered with status {}", response.status)
                            : fmt::format("{} (status {})", reason, response.status);
  }
  const Verdict verdict = judge(response, "");
  const Error error =
      Error(kind, fmt::format("cannot {}: {}", action, reason), hint_for(response, code, verdict))
          .with_code(code.empty() ? std::to_string(response.status) : code);
  const bool is_passing = response.is_unknown || verdict == Verdict::throttled || verdict == Verdict::fault;
  return is_passing ? error.as_retryable() : error;
}

}  // namespace inlet
