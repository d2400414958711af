#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/error.h"

namespace inlet {

struct HttpRequest {
  std::string url;
  /// Each is "Name: value".
  std::vector<std::string> headers = {};
  /// Takes the body of a successful response, piece by piece, and may throw.
  std::function<void(std::string_view)> on_body = {};
  std::string method = "GET";
  /// Must last until the response.
  std::string_view body = {};
  /// Further headers, which no other host is shown.
  std::vector<std::string> credentials = {};
  /// How often it is tried at most. 0 is a few times for GET and HEAD, and once for a method that changes
  /// something.
  int attempts = 0;
  /// If not, or if it would take the body to another host or change the method, a redirect is the response.
  bool follows_redirects = true;
  /// What errors call the URL, if its path is a secret too.
  std::string shown_as = {};
};

struct HttpResponse {
  bool is_success() const { return status / 100 == 2; }
  /// `name` is in lower case. Empty if there is no such header.
  std::string header(const std::string& name) const;
  /// The time in Last-Modified.
  std::optional<int64_t> modified_micros() const;

  int status = 0;
  std::map<std::string, std::string> headers;
  /// The first 64 KiB of the body of a response that is no success.
  std::string error_body;
};

/// Follows redirects, but never from https to http, and checks certificates. Proxies and certificate
/// authorities come from the environment, as for curl. No error shows a URL's password or query. Thread-safe;
/// connections are kept for later requests, and libcurl is not started before the first.
class HttpClient {
 public:
  /// A request fails when nothing has moved for `stall_seconds`. `cancel` outlives the client.
  HttpClient(const CancelToken& cancel, double stall_seconds);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  /// Gives the whole response, or throws. A lost connection, a stall, a body that is cut short and a status
  /// that asks for another try are tried again, each after a call of `restart`. After the last attempt that
  /// status is the response, and the others are retryable errors.
  HttpResponse send(const HttpRequest& request, const std::function<void()>& restart = {});
  /// The same, but that status is a retryable error too.
  HttpResponse get(const HttpRequest& request, const std::function<void()>& restart);

 private:
  class Session;

  HttpResponse send_once(const HttpRequest& request);

  const CancelToken& cancel_;
  double stall_seconds_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_;
};

/// The error for a response that is no success.
Error http_error(const std::string& url, const HttpResponse& response);

}  // namespace inlet
