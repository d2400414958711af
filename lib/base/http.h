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
  /// "." and ".." in the path are sent as they are.
  bool is_verbatim = false;
  /// False for an address that only this machine can reach.
  bool uses_proxy = true;
  /// Stops libcurl from sending it again, unasked, when a connection that it had kept turns out to be lost.
  bool is_sent_once = false;
};

struct HttpResponse {
  bool is_success() const { return status / 100 == 2; }
  /// `name` is in lower case. Empty if there is no such header.
  std::string header(const std::string& name) const;
  /// The time in Last-Modified.
  std::optional<int64_t> modified_micros() const;
  /// Whether the status tells of throttling or a passing fault.
  bool asks_for_another_try() const;
  /// What Retry-After asks for, within reason; otherwise 0.
  double seconds_to_wait() const;

  int status = 0;
  std::map<std::string, std::string> headers;
  /// The first 64 KiB of the body of a response that is no success.
  std::string error_body;
};

/// The code of an error that came before any of the request had left.
constexpr std::string_view http_unsent = "unsent";

/// Connections that are kept for later requests, one for each request under way. Thread-safe.
class HttpPool {
 public:
  HttpPool();
  HttpPool(const HttpPool&) = delete;
  HttpPool& operator=(const HttpPool&) = delete;
  ~HttpPool();

  /// One attempt, as HttpClient describes it.
  HttpResponse send(const HttpRequest& request, const CancelToken& cancel, double stall_seconds);

 private:
  class Session;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Session>> idle_;
};

/// Follows redirects, but never from https to http, and checks certificates. Proxies and certificate
/// authorities come from the environment, as for curl. No error shows a URL's password or query. Thread-safe;
/// connections are kept for later requests, and libcurl is not started before the first.
class HttpClient {
 public:
  /// A request fails when nothing has moved for `stall_seconds`. `cancel` outlives the client.
  HttpClient(const CancelToken& cancel, double stall_seconds);

  /// Gives the whole response, or throws. A lost connection, a stall, a body that is cut short and a status
  /// that asks for another try are tried again, each after a call of `restart`. After the last attempt that
  /// status is the response, and the others are retryable errors.
  HttpResponse send(const HttpRequest& request, const std::function<void()>& restart = {});
  /// The same, but that status is a retryable error too.
  HttpResponse get(const HttpRequest& request, const std::function<void()>& restart);

 private:
  const CancelToken& cancel_;
  double stall_seconds_;
  HttpPool pool_;
};

/// Microseconds of a time such as "Sun, 01 Mar 2026 10:00:00 GMT".
std::optional<int64_t> parse_http_date(const std::string& text);
std::string format_http_date(int64_t micros);
std::string range_header(uint64_t offset, uint64_t count);

/// The error for a response that is no success.
Error http_error(const std::string& url, const HttpResponse& response);

}  // namespace inlet
