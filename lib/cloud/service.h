#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/http.h"

namespace inlet {

/// Proves who sends a request. Thread-safe.
class Signer {
 public:
  virtual ~Signer() = default;

  /// Adds headers, or a signature in the query. The first call looks for credentials, and may throw.
  virtual void sign(HttpRequest& request, const CancelToken& cancel) = 0;
  /// Told that a server refused what `request` was signed with. Returns whether signing again may help.
  virtual bool renew(const HttpRequest& /*request*/) { return false; }
};

struct ServiceResponse : HttpResponse {
  /// The service's own name for a failure, such as "NoSuchKey", from the headers or an XML or JSON body.
  std::string error_code() const;
  std::string error_message() const;

  /// Of a success, unless the request has `on_body`.
  std::string body;
  /// A request that is not idempotent may or may not have taken effect. The status is 0 or a server error.
  bool is_unknown = false;
  /// An earlier attempt may have taken effect, and this may be the answer to its repetition.
  bool was_repeated = false;
};

struct ServiceRequest {
  /// What it is counted as, such as "list" or "put".
  std::string kind;
  std::string method = "GET";
  /// Escaped already, with percent_encode, and sent as it is.
  std::string url = {};
  /// Each is "Name: value". Signers add the date; an API's version is the caller's to add.
  std::vector<std::string> headers = {};
  /// Must last until the response.
  std::string_view body = {};
  /// Takes the body of a success, piece by piece. `restart` is called before each further attempt.
  std::function<void(std::string_view)> on_body = {};
  std::function<void()> restart = {};
  /// If not, it is repeated only when it surely had no effect.
  bool is_idempotent = true;
  /// How long the server may rightly stay silent, as in a long poll.
  double wait_seconds = 0;
  /// Marks further responses as worth another try, such as S3's 200 with an error in the body.
  std::function<bool(const ServiceResponse&)> is_passing = {};
};

/// Attempts by kind. Thread-safe.
class RequestCounts {
 public:
  void add(const std::string& kind);
  std::map<std::string, int64_t> read() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, int64_t> counts_;
};

struct ServiceOptions {
  /// The defaults, or INLET_HTTP_ATTEMPTS and INLET_HTTP_STALL_SECONDS.
  static ServiceOptions from_environment();

  int attempts = 10;
  double stall_seconds = 60;
  double first_pause_seconds = 0.05;
  /// False for an address that only this machine can reach.
  bool uses_proxy = true;
  /// May be null, or shared between clients.
  std::shared_ptr<RequestCounts> counts = {};
};

/// Sends signed requests to a cloud's API. Each attempt is signed afresh. Throttling, server errors, stalls
/// and lost connections are tried again after growing, random pauses, and a refused token is renewed once. No
/// redirect is followed, so credentials go only where the caller sends them. Thread-safe, and cheap to make:
/// all clients share the process's connections.
class ServiceClient {
 public:
  /// Without a signer, requests are anonymous.
  explicit ServiceClient(std::shared_ptr<Signer> signer,
                         ServiceOptions options = ServiceOptions::from_environment());

  /// Gives the last response, whatever its status. Throws a retryable error if there was none, unless the
  /// outcome is unknown.
  ServiceResponse send(const ServiceRequest& request, const CancelToken& cancel) const;

 private:
  std::shared_ptr<Signer> signer_;
  ServiceOptions options_;
};

/// "cannot `action`: <the service's code and message>", for a response that is no success. It is retryable
/// if another try may help.
Error service_error(ErrorKind kind, std::string_view action, const ServiceResponse& response);

/// name=value&..., escaped, for a query or a form.
std::string encode_form(const std::vector<std::pair<std::string, std::string>>& fields);

}  // namespace inlet
