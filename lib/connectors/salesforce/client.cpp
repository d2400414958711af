#include "connectors/salesforce/client.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/server_url.h"

namespace inlet::salesforce {
namespace {

constexpr const char* default_version = "62.0";
/// An Apex transaction may run for ten minutes.
constexpr const char* default_commit_delay = "15m";
/// Salesforce gives a query two minutes before it answers that it took too long.
constexpr double answer_seconds_max = 150;
constexpr std::string_view url_form = "write salesforce://CLIENT_ID:CLIENT_SECRET@DOMAIN.my.salesforce.com";

bool is_host_and_port(std::string_view text) { return !text.empty() && percent_encode(text, ":") == text; }

std::string take_version(OptionReader& parameters) {
  const std::string version = parameters.take("api_version").value_or(default_version);
  const size_t point = version.find_first_not_of("0123456789");
  // Bulk API 2.0 has had queries since 47.0.
  if (point < 2 || point > 3 || version.substr(point) != ".0" || std::stoi(version) < 47)
    throw wrong_option("api_version", version, "give 47.0 or a later one");
  return version;
}

std::string instance_of(const AccessToken& token) {
  constexpr std::string_view scheme = "https://";
  const auto found = token.details.find("instance_url");
  std::string url = found == token.details.end() ? "" : found->second;
  if (url.ends_with('/')) url.pop_back();
  if (!url.starts_with(scheme) || !is_host_and_port(std::string_view(url).substr(scheme.size())))
    throw odd_reply("log in", "it names no instance with https://");
  return url;
}

struct Fault {
  std::string code;
  std::string message;
};

Fault fault_of(const ServiceResponse& response) {
  try {
    const Json faults = Json::parse(response.error_body);
    if (faults.is_array() && !faults.items().empty())
      return {faults.items()[0]["errorCode"].text(), faults.items()[0]["message"].text()};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a proxy's or a maintenance page has only a status
  }
  return {};
}

/// The limits for a moment and for a day share one code.
bool is_crowded(const Fault& fault) {
  return fault.code == "REQUEST_LIMIT_EXCEEDED" && fault.message.find("Concurrent") != npos;
}

bool will_pass(const ServiceResponse& response) {
  if (response.is_success()) return false;
  const Fault fault = fault_of(response);
  return is_crowded(fault) || fault.code == "SERVER_UNAVAILABLE";
}

/// A fault in a query is told after a copy of the query and a line that points into it.
std::string last_sentence(std::string_view message) {
  const size_t place = message.find("ERROR at Row:");
  if (place != npos) message.remove_prefix(std::min(message.find('\n', place), message.size()));
  return replace_all(trim(message.substr(0, 600)), "\n", " ");
}

std::string hint_for(const Fault& fault, int status) {
  if (fault.code == "REQUEST_LIMIT_EXCEEDED" || fault.code == "LIMIT_EXCEEDED")
    return "run again when the last 24 hours hold fewer, and load less often; the next run carries on";
  if (status == 401) return "check that the app has the scope 'api', and a user to run as";
  if (status / 100 == 3) return "name the org's present My Domain in the connection";
  if (fault.code == "QUERY_TIMEOUT") return "run again, or give the option api=bulk";
  return "check the names, and what the app's user may see";
}

}  // namespace

Client::Client(const std::string& location) {
  const sql::ServerUrl url = sql::parse_server_url(location, "Salesforce");
  if (url.user.empty() || url.password.value_or("").empty() || !is_host_and_port(url.host) ||
      !url.database.empty()) {
    throw Error(ErrorKind::config, "a Salesforce URL has a client's id, its secret and a host, and no path",
                std::string(url_form));
  }
  OptionReader parameters(url.parameters);
  version_ = take_version(parameters);
  const std::string delay = parameters.take("commit_delay").value_or(default_commit_delay);
  const std::optional<int64_t> micros = parse_span(delay);
  if (!micros) throw wrong_option("commit_delay", delay, "give a span such as 30m");
  commit_delay_micros_ = *micros;
  parameters.finish("a Salesforce URL");

  const std::string host = url.port == 0 ? url.host : fmt::format("{}:{}", url.host, url.port);
  tokens_ =
      client_credentials({fmt::format("https://{}/services/oauth2/token", host), url.user, *url.password});
  key_ = digest(location);
}

std::string Client::fetch_org_id(const CancelToken& cancel) const {
  AccessToken token = tokens_->get(cancel);
  // The user's identity is a URL that ends in /ORG/USER.
  const std::vector<std::string_view> parts = split(token.details["id"], '/');
  if (parts.size() < 3) throw odd_reply("log in", "it names no org");
  return std::string(parts[parts.size() - 2]);
}

std::string Client::path_of(std::string_view resource) const {
  return fmt::format("/services/data/v{}/{}", version_, resource);
}

ServiceResponse Client::send(ServiceRequest request, const CancelToken& cancel) const {
  INLET_CHECK(request.url.starts_with('/'));
  request.url = instance_of(tokens_->get(cancel)) + request.url;
  if (!request.body.empty()) request.headers.emplace_back("Content-Type: application/json");
  request.wait_seconds = answer_seconds_max;
  request.is_passing = will_pass;
  return ServiceClient(bearer_signer(tokens_)).send(request, cancel);
}

Json Client::get(std::string_view resource, std::string_view action, const CancelToken& cancel) const {
  return document_of(send({.kind = "get", .url = path_of(resource)}, cancel), action);
}

Json document_of(const ServiceResponse& response, std::string_view action) {
  if (!response.is_success()) throw failure(response, action);
  try {
    return Json::parse(response.body);
  } catch (const Error&) {
    throw odd_reply(action, "it is not JSON");
  }
}

Error failure(const ServiceResponse& response, std::string_view action) {
  const Fault fault = fault_of(response);
  if (fault.code.empty()) return service_error(ErrorKind::connection, action, response);
  const bool is_passing = will_pass(response) || response.status == 429 || response.status >= 500;
  const Error error =
      Error(is_passing ? ErrorKind::connection : ErrorKind::source,
            fmt::format("cannot {}: {}: {}", action, fault.code, last_sentence(fault.message)),
            is_passing ? "run again later" : hint_for(fault, response.status))
          .with_code(fault.code);
  if (is_passing) return error.as_retryable();
  return is_spent(error) ? error.within("a daily limit of the org is spent") : error;
}

bool is_spent(const Error& error) {
  return !error.retryable() && (error.code() == "REQUEST_LIMIT_EXCEEDED" || error.code() == "LIMIT_EXCEEDED");
}

Error odd_reply(std::string_view action, std::string_view why) {
  return Error(ErrorKind::connection,
               fmt::format("cannot {}: Salesforce's reply is wrong, as {}", action, why),
               "run again; if it stays so, check the connection's host and any proxy")
      .as_retryable();
}

}  // namespace inlet::salesforce
