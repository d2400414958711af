#pragma once

#include <memory>
#include <string>

#include "base/json.h"
#include "cloud/service.h"
#include "cloud/token.h"

namespace inlet::salesforce {

/// The REST API of one org. The process shares one session for each login. Thread-safe.
class Client {
 public:
  /// Throws for a malformed location, and logs in later.
  explicit Client(const std::string& location);

  /// Tells apart orgs, users and versions of the API, and shows no secret.
  const std::string& key() const { return key_; }
  /// How long after its stamp a change may still become visible.
  int64_t commit_delay_micros() const { return commit_delay_micros_; }
  std::string fetch_org_id(const CancelToken& cancel) const;

  /// The path of a resource, such as "sobjects", in the API's version.
  std::string path_of(std::string_view resource) const;
  /// `request.url` is a path on the instance that the login gave. Gives the response whatever its status.
  ServiceResponse send(ServiceRequest request, const CancelToken& cancel) const;
  /// Gets a resource, or throws. `action` completes "cannot ...".
  Json get(std::string_view resource, std::string_view action, const CancelToken& cancel) const;

 private:
  std::shared_ptr<TokenCache> tokens_;
  std::string key_;
  std::string version_;
  int64_t commit_delay_micros_ = 0;
};

/// The document of a success. Throws the failure otherwise.
Json document_of(const ServiceResponse& response, std::string_view action);
/// For a response that is no success. Its code is Salesforce's.
Error failure(const ServiceResponse& response, std::string_view action);
/// Whether the failure is that of an allowance for 24 hours.
bool is_spent(const Error& error);
/// For a success that is not what the API describes.
Error odd_reply(std::string_view action, std::string_view why);

}  // namespace inlet::salesforce
