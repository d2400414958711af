#include "cloud/service.h"

#include <catch2/catch.hpp>

#include "base/secrets.h"
#include "base/text.h"
#include "base/time.h"
#include "cloud/token.h"
#include "scripted_server.h"
#include "support.h"

namespace inlet {
namespace {

using test::error_of;
using test::http_answer;
using test::ScriptedServer;

const CancelToken never;

/// Its tokens are t1, t2 and so on.
ServiceClient quick_client(std::shared_ptr<RequestCounts> counts = nullptr) {
  const auto fetch = [count = 0](const CancelToken& /*cancel*/) mutable {
    return AccessToken{fmt::format("t{}", ++count)};
  };
  return ServiceClient(bearer_signer(std::make_shared<TokenCache>(fetch)),
                       {.attempts = 4, .first_pause_seconds = 0.001, .counts = std::move(counts)});
}

std::string xml_error(int status, std::string_view code) {
  return http_answer(status, fmt::format("<Error><Code>{}</Code><Message>why</Message></Error>", code));
}

TEST_CASE("throttling, faults and lost replies are tried again, and counted", "[service]") {
  ScriptedServer server({xml_error(400, "Throttling"), http_answer(200, "a"), http_answer(500), "",
                         "HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\ncut", http_answer(200, "b"),
                         http_answer(503), http_answer(503), http_answer(503), xml_error(503, "SlowDown")});
  const auto counts = std::make_shared<RequestCounts>();
  const ServiceClient client = quick_client(counts);
  CHECK(!client.send({.kind = "list", .url = server.url}, never).was_repeated);
  const ServiceResponse second = client.send({.kind = "put", .method = "PUT", .url = server.url}, never);
  CHECK(second.body == "b");
  CHECK(second.was_repeated);
  const Error error =
      service_error(ErrorKind::io, "list", client.send({.kind = "list", .url = server.url}, never));
  CHECK(error.message() == "cannot list: SlowDown: why (status 503)");
  CHECK(error.retryable());
  CHECK(counts->read() == std::map<std::string, int64_t>{{"list", 6}, {"put", 4}});
}

TEST_CASE("a request that is not idempotent is repeated only if it had no effect", "[service]") {
  // libcurl would send the second again by itself, since its connection was a kept one.
  ScriptedServer server({"HTTP/1.1 200 X\r\nConnection: keep-alive\r\nContent-Length: 0\r\n\r\n", "",
                         http_answer(502), http_answer(429), xml_error(503, "SlowDown"), http_answer(201)});
  const ServiceClient client = quick_client();
  const ServiceRequest request{
      .kind = "put", .method = "POST", .url = server.url, .body = "x", .is_idempotent = false};
  CHECK(client.send(request, never).status == 200);
  const ServiceResponse lost = client.send(request, never);
  CHECK(lost.is_unknown);
  CHECK(service_error(ErrorKind::io, "post", lost).retryable());
  CHECK(client.send(request, never).is_unknown);
  const ServiceResponse done = client.send(request, never);
  CHECK((done.status == 201 && !done.is_unknown && !done.was_repeated));
  CHECK(server.finish().size() == 6);
  CHECK(error_of([&] { client.send(request, never); }).code() == http_unsent);
}

TEST_CASE("a body that was partly taken is fetched again only after a restart", "[service]") {
  const std::string cut = "HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\ncut";
  ScriptedServer server({cut, cut, http_answer(200, "whole")});
  std::string got;
  ServiceRequest request{
      .kind = "get", .url = server.url, .on_body = [&](std::string_view bytes) { got += bytes; }};
  CHECK(error_of([&] { quick_client().send(request, never); }).retryable());
  request.restart = [&] { got.clear(); };
  quick_client().send(request, never);
  CHECK(got == "whole");
}

TEST_CASE("a refused token is renewed once, and no redirect is followed", "[service]") {
  ScriptedServer elsewhere({http_answer(200)});
  ScriptedServer server({http_answer(401), http_answer(200), xml_error(400, "ExpiredToken"), http_answer(401),
                         http_answer(403), http_answer(307, "", elsewhere.url)});
  const ServiceClient client = quick_client();
  for (const int status : {200, 401, 403, 307})
    CHECK(client.send({.kind = "get", .url = server.url + "a/../b"}, never).status == status);
  std::string tokens;
  for (const std::string& request : server.finish()) {
    CHECK(request.starts_with("GET /a/../b "));
    tokens += request.substr(request.find("Bearer t") + 8, 1);
  }
  CHECK(tokens == "122333");
  CHECK(elsewhere.finish().empty());
}

TEST_CASE("a pause lasts as long as Retry-After asks, and can be cancelled", "[service]") {
  ScriptedServer server({"HTTP/1.1 429 X\r\nRetry-After: 30\r\nConnection: close\r\n\r\n", http_answer(200)});
  const CancelToken soon(nullptr, 0.2);
  CHECK(error_of([&] { quick_client().send({.kind = "get", .url = server.url}, soon); }).kind() ==
        ErrorKind::timeout);
  CHECK(HttpResponse{429, {{"retry-after", format_http_date(now_micros() + micros_per_day)}}}
            .seconds_to_wait() == 30);
}

TEST_CASE("each service's way to name an error is read, and no secret in it is shown", "[service]") {
  const auto explained = [](const std::string& body) {
    ServiceResponse response;
    response.status = 400;
    response.error_body = body;
    return response.error_code() + "|" + response.error_message();
  };
  CHECK(
      explained("<ErrorResponse><Error><Code>A</Code><Message>b\nId: 1</Message></Error></ErrorResponse>") ==
      "A|b");
  CHECK(explained(R"({"__type":"com.amazonaws.sqs#A","message":"b"})") == "A|b");
  CHECK(explained(R"({"error":{"code":"A","message":"b"}})") == "A|b");
  CHECK(explained(R"({"error":{"code":400,"status":"A","message":"b"}})") == "A|b");
  CHECK(explained(R"({"error":"A","error_description":"b"})") == "A|b");
  CHECK(explained(R"([{"errorCode":"A","message":"b"}])") == "A|b");
  for (const char* junk : {"<html><p>x</html>", "{", "[]", "[1]", ""}) CHECK(explained(junk) == "|");
  const std::string secret = std::string(500, 's') + "+/=";
  remember_secret(secret);
  CHECK(explained("bad " + secret + " or " + percent_encode(secret)) == "|bad *** or ***");
  CHECK(Error(ErrorKind::io, "a").within(secret).message() == "***: a");
}

TEST_CASE("threads share one fetch of a token, or its failure", "[token]") {
  const bool fails = GENERATE(false, true);
  std::atomic<int> fetches = 0;
  std::atomic<int> successes = 0;
  TokenCache cache([&](const CancelToken& cancel) {
    ++fetches;
    cancel.sleep(0.02);
    if (fails) throw Error(ErrorKind::config, "no");
    return AccessToken{"t", {}, now_micros() + micros_per_day};
  });
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      try {
        successes += cache.get(never).secret == "t" ? 1 : 0;
      } catch (const Error&) {
        --successes;
      }
    });
  }
  threads.clear();
  CHECK(fetches == 1);
  CHECK(successes == (fails ? -8 : 8));
}

TEST_CASE("a token is renewed when it expires, but not again and again if our clock is ahead", "[token]") {
  int fetches = 0;
  TokenCache cache([&](const CancelToken& /*cancel*/) {
    return AccessToken{"t", {}, now_micros() + (++fetches == 1 ? micros_per_second / 2 : -micros_per_day)};
  });
  const int64_t expires = cache.get(never).expires_micros;
  while (now_micros() < expires) never.sleep(0.01);
  cache.get(never);
  cache.get(never);
  CHECK(fetches == 2);
}

TEST_CASE("a cancelled caller leaves no failure to the others", "[token]") {
  TokenCache cache([](const CancelToken& cancel) {
    cancel.check();
    return AccessToken{"t"};
  });
  CancelToken cancelled;
  cancelled.cancel();
  CHECK(error_of([&] { cache.get(cancelled); }).kind() == ErrorKind::cancelled);
  CHECK(cache.get(never).secret == "t");
}

}  // namespace
}  // namespace inlet
