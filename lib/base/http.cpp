#include "base/http.h"

#include <algorithm>
#include <charconv>
#include <ctime>

#include "base/curl.h"
#include "base/http_url.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

constexpr int attempts_max = 4;
constexpr double first_pause_seconds = 0.1;
constexpr double pause_seconds_max = 30;
constexpr long redirects_max = 20;
constexpr size_t header_bytes_max = size_t{1} << 20;
constexpr size_t error_body_bytes_max = size_t{64} << 10;

bool only_reads(const HttpRequest& request) {
  return (request.method == "GET" || request.method == "HEAD") && request.body.empty();
}

std::string shown_url(const HttpRequest& request) {
  return request.shown_as.empty() ? bare_url(request.url) : request.shown_as;
}

/// People paste URLs as a browser shows them, with spaces and accents.
std::string escaped_url(const std::string& url) { return percent_encode(url, "%:/?#[]@!$&'()*+,;="); }

bool is_https(std::string_view url) { return equals_ignoring_case(url.substr(0, 5), "https"); }

Error transfer_error(const HttpRequest& request, CURLcode code, const std::string& reason) {
  const auto error = [&](ErrorKind kind, std::string_view why, std::string hint) {
    return Error(
        kind,
        fmt::format("cannot {} '{}': {}", only_reads(request) ? "fetch" : "send to", shown_url(request), why),
        std::move(hint));
  };
  switch (code) {
    case CURLE_URL_MALFORMAT:
      // What was taken for the host or the path may be part of a password.
      return {ErrorKind::config, "an http:// or https:// URL is malformed",
              "write special characters, in a password too, as %XX"};
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return error(ErrorKind::connection, reason,
                   "check the host's name; name a private certificate authority's file in CURL_CA_BUNDLE");
    case CURLE_UNSUPPORTED_PROTOCOL:
      return error(ErrorKind::connection, reason,
                   "a redirect may lead only to https://, or from http:// to http://");
    case CURLE_TOO_MANY_REDIRECTS: return error(ErrorKind::connection, reason, "check the URL");
    case CURLE_PARTIAL_FILE:
      return error(ErrorKind::connection, "the body is cut short", "run again").as_retryable();
    case CURLE_ABORTED_BY_CALLBACK:
      return error(ErrorKind::connection, "the connection was lost", "run again").as_retryable();
    default: return error(ErrorKind::connection, reason, "check the URL and the network").as_retryable();
  }
}

/// What libcurl's callbacks fill in during one request.
class Exchange {
 public:
  explicit Exchange(const HttpRequest& request) : request_(request) {}

  /// Exceptions must not pass through libcurl.
  template <void (Exchange::*take)(std::string_view)>
  static size_t callback(char* bytes, size_t /*width*/, size_t size, void* data) {
    auto& self = *static_cast<Exchange*>(data);
    try {
      (self.*take)({bytes, size});
      return size;
    } catch (...) {
      self.failure = std::current_exception();
      return size + 1;
    }
  }

  static int before_sending(void* data, char* /*ip*/, char* /*own_ip*/, int /*port*/, int /*own_port*/) {
    auto& self = *static_cast<Exchange*>(data);
    const bool is_repeat = std::exchange(self.was_sent, true);
    return is_repeat && self.request_.is_sent_once ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  void take_header(std::string_view line) {
    header_bytes_ += line.size();
    if (header_bytes_ > header_bytes_max)
      throw Error(ErrorKind::connection, fmt::format("the headers of '{}' do not end", shown_url(request_)));
    if (line.starts_with("HTTP/")) {
      response = {};
      const std::string_view code = trim(line.substr(std::min(line.find(' '), line.size())));
      std::from_chars(code.data(), code.data() + code.size(), response.status);
    } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      response.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
    }
  }

  void take_body(std::string_view bytes) {
    if (!response.is_success()) {
      response.error_body += bytes.substr(0, error_body_bytes_max - response.error_body.size());
    } else if (request_.on_body) {
      request_.on_body(bytes);
    }
  }

  HttpResponse response;
  std::exception_ptr failure;
  bool was_sent = false;

 private:
  const HttpRequest& request_;
  size_t header_bytes_ = 0;
};

CurlList list_headers(const HttpRequest& request) {
  CurlList list;
  bool has_type = false;
  for (const auto* headers : {&request.headers, &request.credentials}) {
    for (const std::string& header : *headers) {
      if (header.find_first_of(std::string_view("\r\n\0", 3)) != std::string::npos) {
        throw Error(ErrorKind::config,
                    fmt::format("the header {} holds a line break", quote(split(header, ':')[0])));
      }
      has_type = has_type || to_lower(header).starts_with("content-type:");
      list.add(header);
    }
  }
  // libcurl would call the body a form, and wait for leave to send it.
  if (!has_type) list.add("Content-Type:");
  list.add("Expect:");
  return list;
}

/// The request that follows a redirect, if one may.
std::optional<HttpRequest> redirected(HttpRequest request, int status, const std::string& url) {
  if (!request.follows_redirects || !is_http(url) || (is_https(request.url) && !is_https(url)))
    return std::nullopt;
  const bool stays = CurlUrl(escaped_url(request.url)).origin() == CurlUrl(url).origin();
  if (!only_reads(request) && (!stays || (status != 307 && status != 308))) return std::nullopt;
  if (!stays) request.credentials.clear();
  request.shown_as = shown_url(request);
  request.url = url;
  return request;
}

}  // namespace

class HttpPool::Session {
 public:
  Session() {
    curl_.set(CURLOPT_USERAGENT, "inlet");
    curl_.set(CURLOPT_PROTOCOLS_STR, "http,https");
    curl_.set(CURLOPT_MAXREDIRS, redirects_max);
    curl_.set(CURLOPT_BUFFERSIZE, 256L << 10);
    curl_.set(CURLOPT_UPLOAD_BUFFERSIZE, 256L << 10);
    curl_.set(CURLOPT_TCP_KEEPALIVE, 1L);
    curl_.set(CURLOPT_PREREQFUNCTION, &Exchange::before_sending);
    curl_.set(CURLOPT_HEADERFUNCTION, &Exchange::callback<&Exchange::take_header>);
    curl_.set(CURLOPT_WRITEFUNCTION, &Exchange::callback<&Exchange::take_body>);
  }

  /// After an exception the session can only be destroyed.
  HttpResponse send(const HttpRequest& request, const CancelToken& cancel, double stall_seconds,
                    long redirects_left = redirects_max) {
    exchange_.emplace(request);
    prepare(request);
    const CURLcode code = curl_.perform(cancel, stall_seconds);
    if (exchange_->failure) std::rethrow_exception(exchange_->failure);
    if (code != CURLE_OK) {
      throw transfer_error(request, code, curl_.reason(code))
          .with_code(std::string(exchange_->was_sent ? "" : http_unsent));
    }
    HttpResponse response = std::move(exchange_->response);
    if (response.status / 100 != 3 || redirects_left == 0) return response;
    const std::optional<HttpRequest> next = redirected(request, response.status, curl_.redirect_url());
    return next ? send(*next, cancel, stall_seconds, redirects_left - 1) : response;
  }

 private:
  void prepare(const HttpRequest& request) {
    headers_ = list_headers(request);
    curl_.set(CURLOPT_URL, escaped_url(request.url).c_str());
    curl_.set(CURLOPT_PATH_AS_IS, request.is_verbatim ? 1L : 0L);
    curl_.set(CURLOPT_PROXY, request.uses_proxy ? nullptr : "");
    // libcurl would take any header but Authorization, and the body, wherever it is sent.
    const bool is_plain = only_reads(request) && request.credentials.empty();
    curl_.set(CURLOPT_FOLLOWLOCATION, request.follows_redirects && is_plain ? 1L : 0L);
    curl_.set(CURLOPT_REDIR_PROTOCOLS_STR, is_https(request.url) ? "https" : "http,https");
    curl_.set(CURLOPT_HTTPGET, 1L);
    if (request.method == "HEAD") curl_.set(CURLOPT_NOBODY, 1L);
    if (!only_reads(request)) {
      curl_.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      curl_.set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    }
    curl_.set(CURLOPT_CUSTOMREQUEST, only_reads(request) ? nullptr : request.method.c_str());
    curl_.set(CURLOPT_HTTPHEADER, headers_.get());
    curl_.set(CURLOPT_PREREQDATA, &*exchange_);
    curl_.set(CURLOPT_HEADERDATA, &*exchange_);
    curl_.set(CURLOPT_WRITEDATA, &*exchange_);
  }

  std::optional<Exchange> exchange_;
  CurlList headers_;
  CurlSession curl_;
};

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<int64_t> HttpResponse::modified_micros() const {
  return parse_http_date(header("last-modified"));
}

bool HttpResponse::asks_for_another_try() const {
  return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

double HttpResponse::seconds_to_wait() const {
  const std::string text = header("retry-after");
  int64_t seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc()) {
    if (const std::optional<int64_t> until = parse_http_date(text))
      seconds = (*until - now_micros()) / micros_per_second + 1;
  }
  return std::clamp(static_cast<double>(seconds), 0.0, pause_seconds_max);
}

std::optional<int64_t> parse_http_date(const std::string& text) {
  const time_t seconds = curl_getdate(text.c_str(), nullptr);
  if (seconds < 0 || seconds > timestamp_max / micros_per_second) return std::nullopt;
  return seconds * micros_per_second;
}

std::string format_http_date(int64_t micros) {
  const time_t seconds = micros / micros_per_second;
  tm parts{};
  gmtime_r(&seconds, &parts);
  // strftime's names would follow the locale.
  const std::string_view day = std::string_view("SunMonTueWedThuFriSat").substr(parts.tm_wday * 3, 3);
  const std::string_view month =
      std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").substr(parts.tm_mon * 3, 3);
  return fmt::format("{}, {:02} {} {} {:02}:{:02}:{:02} GMT", day, parts.tm_mday, month, parts.tm_year + 1900,
                     parts.tm_hour, parts.tm_min, parts.tm_sec);
}

std::string range_header(uint64_t offset, uint64_t count) {
  return fmt::format("Range: bytes={}-{}", offset, offset + count - 1);
}

HttpClient::HttpClient(const CancelToken& cancel, double stall_seconds)
    : cancel_(cancel), stall_seconds_(stall_seconds) {}

HttpResponse HttpClient::send(const HttpRequest& request, const std::function<void()>& restart) {
  const int attempts = request.attempts > 0 ? request.attempts : only_reads(request) ? attempts_max : 1;
  for (int attempt = 1;; ++attempt) {
    double pause = first_pause_seconds * attempt * attempt;
    try {
      HttpResponse response = pool_.send(request, cancel_, stall_seconds_);
      if (!response.asks_for_another_try() || attempt == attempts) return response;
      pause = std::max(pause, response.seconds_to_wait());
    } catch (const Error& error) {
      if (!error.retryable() || attempt == attempts) throw;
    }
    cancel_.sleep(pause);
    if (restart) restart();
  }
}

HttpResponse HttpClient::get(const HttpRequest& request, const std::function<void()>& restart) {
  HttpResponse response = send(request, restart);
  if (response.asks_for_another_try()) throw http_error(request.url, response);
  return response;
}

HttpPool::HttpPool() = default;

HttpPool::~HttpPool() = default;

HttpResponse HttpPool::send(const HttpRequest& request, const CancelToken& cancel, double stall_seconds) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<Session>());
  std::unique_ptr<Session> session = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  HttpResponse response = session->send(request, cancel, stall_seconds);
  lock.lock();
  idle_.push_back(std::move(session));
  return response;
}

Error http_error(const std::string& url, const HttpResponse& response) {
  const bool is_passing = response.asks_for_another_try();
  const bool is_denied = response.status == 401 || response.status == 403;
  const Error error =
      Error(is_passing ? ErrorKind::connection : ErrorKind::source,
            fmt::format("cannot fetch '{}': the server answered with status {}", bare_url(url),
                        response.status),
            is_passing  ? "run again later"
            : is_denied ? "check the password or the signature in the URL, which may have expired"
                        : "check the URL")
          .with_code(std::to_string(response.status));
  return is_passing ? error.as_retryable() : error;
}

}  // namespace inlet
