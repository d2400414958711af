#include "cloud/service.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <random>

#include "base/curl.h"
#include "base/environment.h"
#include "base/glob.h"
#include "base/http_url.h"
#include "base/text.h"
#include "cloud/failure.h"

namespace inlet {
namespace {

constexpr double service_pause_seconds_max = 20;
/// An address that takes no connection is more often mistyped than busy.
constexpr int unsent_attempts_max = 6;

HttpPool& shared_connections() {
  // Never destroyed: a forked process shares these sockets, and must not be hung up on.
  static auto* const pool = new HttpPool;
  return *pool;
}

template <class Number>
void read_positive(const char* variable, Number& number) {
  const char* filled = filled_variable(variable);
  if (filled == nullptr) return;
  const std::string_view text = filled;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (fault != std::errc() || end != text.data() + text.size() || !(number > 0))
    throw Error(ErrorKind::config, fmt::format("{} cannot be {}", variable, quote(text)),
                "give a positive number");
}

void check_host_is_allowed(const std::string& url) {
  const char* patterns = filled_variable("INLET_CLOUD_HOSTS");
  if (patterns == nullptr) return;
  const std::string host = to_lower(CurlUrl(url).part(CURLUPART_HOST));
  for (const std::string_view pattern : split(patterns, ',')) {
    if (equals_ignoring_case(trim(pattern), host) || glob_match(to_lower(trim(pattern)), host)) return;
  }
  throw Error(ErrorKind::config, fmt::format("the host of '{}' is not in INLET_CLOUD_HOSTS", bare_url(url)),
              "check the location and its endpoint, or add the host there");
}

double pause_after(int attempt, double first_seconds) {
  thread_local std::minstd_rand random(std::random_device{}());
  const double longest = std::min(first_seconds * std::exp2(attempt - 1), service_pause_seconds_max);
  return longest * std::uniform_real_distribution(0.5, 1.0)(random);
}

/// The calls of one request, until one of them settles it.
class Attempts {
 public:
  Attempts(const ServiceRequest& request, Signer* signer, const ServiceOptions& options,
           const CancelToken& cancel)
      : request_(request), signer_(signer), options_(options), cancel_(cancel) {}

  ServiceResponse run() {
    for (;; ++attempt_) {
      response_ = {};
      response_.was_repeated = may_have_acted_;
      const HttpRequest signed_request = prepare();
      if (options_.counts) options_.counts->add(request_.kind);
      std::optional<double> pause;
      try {
        static_cast<HttpResponse&>(response_) = shared_connections().send(
            signed_request, cancel_, options_.stall_seconds + request_.wait_seconds);
        pause = after_response(signed_request);
      } catch (const Error& error) {
        if (!error.retryable()) throw;
        pause = after_failure(error);
      }
      if (!pause) return std::move(response_);
      cancel_.sleep(*pause);
      if (request_.restart) request_.restart();
    }
  }

 private:
  HttpRequest prepare() {
    HttpRequest http{
        .url = request_.url,
        .headers = request_.headers,
        .method = request_.method,
        .body = request_.body,
        .follows_redirects = false,
        .is_verbatim = true,
        .uses_proxy = options_.uses_proxy,
        .is_sent_once = !request_.is_idempotent || (request_.method != "GET" && request_.method != "HEAD")};
    http.on_body = [this](std::string_view bytes) {
      if (!request_.on_body) {
        response_.body += bytes;
        return;
      }
      has_delivered_ = true;
      request_.on_body(bytes);
    };
    if (signer_ != nullptr) signer_->sign(http, cancel_);
    return http;
  }

  /// These two give the pause before another attempt, or none if the response is final.
  std::optional<double> after_response(const HttpRequest& sent) {
    const Verdict verdict = judge(response_, request_.method);
    if (verdict == Verdict::refused_token) {
      if (signer_ == nullptr || std::exchange(was_renewed_, true) || !signer_->renew(sent))
        return std::nullopt;
      --attempt_;
      return 0;
    }
    if (verdict == Verdict::fault && !request_.is_idempotent) {
      response_.is_unknown = true;
      return std::nullopt;
    }
    const bool is_passing =
        verdict != Verdict::final || (request_.is_passing && request_.is_passing(response_));
    if (!is_passing || attempt_ >= options_.attempts) return std::nullopt;
    may_have_acted_ = may_have_acted_ || verdict == Verdict::fault || response_.is_success();
    return std::max(pause_after(attempt_, options_.first_pause_seconds), response_.seconds_to_wait());
  }

  std::optional<double> after_failure(const Error& error) {
    const bool was_sent = error.code() != http_unsent;
    if (was_sent && !request_.is_idempotent) {
      response_.is_unknown = true;
      response_.error_body = error.message();
      return std::nullopt;
    }
    may_have_acted_ = may_have_acted_ || was_sent;
    const bool can_restart = !has_delivered_ || request_.restart;
    if (!can_restart || attempt_ >= options_.attempts || (!was_sent && ++unsent_ >= unsent_attempts_max))
      throw may_have_acted_ && !was_sent ? error.with_code("") : error;
    return pause_after(attempt_, options_.first_pause_seconds);
  }

  const ServiceRequest& request_;
  Signer* signer_;
  const ServiceOptions& options_;
  const CancelToken& cancel_;
  ServiceResponse response_;
  int attempt_ = 1;
  int unsent_ = 0;
  bool was_renewed_ = false;
  bool may_have_acted_ = false;
  bool has_delivered_ = false;
};

}  // namespace

void RequestCounts::add(const std::string& kind) {
  const std::scoped_lock lock(mutex_);
  ++counts_[kind];
}

std::map<std::string, int64_t> RequestCounts::read() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

ServiceOptions ServiceOptions::from_environment() {
  ServiceOptions options;
  read_positive("INLET_HTTP_ATTEMPTS", options.attempts);
  read_positive("INLET_HTTP_STALL_SECONDS", options.stall_seconds);
  return options;
}

ServiceClient::ServiceClient(std::shared_ptr<Signer> signer, ServiceOptions options)
    : signer_(std::move(signer)), options_(std::move(options)) {}

ServiceResponse ServiceClient::send(const ServiceRequest& request, const CancelToken& cancel) const {
  check_host_is_allowed(request.url);
  return Attempts(request, signer_.get(), options_, cancel).run();
}

std::string encode_form(const std::vector<std::pair<std::string, std::string>>& fields) {
  std::string form;
  for (const auto& [name, value] : fields)
    form += fmt::format("{}{}={}", form.empty() ? "" : "&", percent_encode(name), percent_encode(value));
  return form;
}

}  // namespace inlet
