#include "queues/replies.h"

#include "base/text.h"
#include "storage/stores/scope.h"

namespace inlet::queues {

bool is_denied(const ServiceResponse& response) {
  return response.status == 401 || response.status == 403 ||
         (!response.is_success() && response.error_code().find("AccessDenied") != npos);
}

ServiceResponse require(ServiceResponse response, std::string_view action) {
  if (response.is_success()) return response;
  const Error error = service_error(ErrorKind::source, action, response);
  if (!is_denied(response)) throw Error(error);
  throw Error(error.kind(), error.message(),
              "check the credentials; inlet-queues(7) lists the rights they need")
      .with_code(error.code());
}

void require_gone(ServiceResponse response, std::string_view action) {
  if (response.status != 404) require(std::move(response), action);
}

Json require_json(ServiceResponse response, std::string_view action) {
  const std::string body = require(std::move(response), action).body;
  try {
    return trim(body).empty() ? Json() : Json::parse(body);
  } catch (const Error&) {
    throw Error(ErrorKind::connection, fmt::format("cannot {}: the answer is not JSON", action),
                "check the endpoint");
  }
}

Json to_json_map(const Options& map) {
  Json json = Json::object();
  for (const auto& [name, value] : map) json.set(name, value);
  return json;
}

Options from_json_map(const Json& json) {
  Options map;
  for (const auto& [name, value] : json.members()) map[name] = value.text();
  return map;
}

ServiceClient counted_client(std::shared_ptr<Signer> signer) {
  ServiceOptions options = ServiceOptions::from_environment();
  options.counts = Errand::current()->counts;
  return ServiceClient(std::move(signer), std::move(options));
}

}  // namespace inlet::queues
