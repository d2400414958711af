#pragma once

#include "base/json.h"
#include "cloud/service.h"

// What the three clouds' clients share, above all what they do with a response.
namespace inlet::queues {

bool is_denied(const ServiceResponse& response);

/// Throws "cannot `action`: ..." unless the response is a success.
ServiceResponse require(ServiceResponse response, std::string_view action);
/// The same, but what is to be removed may be gone already.
void require_gone(ServiceResponse response, std::string_view action);
/// The body of a success; null if it has none.
Json require_json(ServiceResponse response, std::string_view action);

Json to_json_map(const Options& map);
Options from_json_map(const Json& json);

/// Its requests are counted with those of this thread's StoreScope.
ServiceClient counted_client(std::shared_ptr<Signer> signer);

}  // namespace inlet::queues
