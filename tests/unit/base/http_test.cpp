#include "base/http.h"

#include <catch2/catch.hpp>

#include "scripted_server.h"

namespace inlet {
namespace {

using test::http_answer;
using test::ScriptedServer;

TEST_CASE("a client sends any method, and keeps the body of an error", "[http]") {
  ScriptedServer server({http_answer(503, "slow down"), http_answer(500), http_answer(201),
                         "HTTP/1.1 200 X\r\nConnection: close\r\nContent-Length: 9\r\n\r\n", http_answer(204),
                         http_answer(200, "abc")});
  const CancelToken cancel;
  HttpClient client(cancel, 30);
  const std::string body = std::string(2 << 20, '\0') + "end";
  CHECK(client.send({.url = server.url, .method = "POST", .body = "x"}).error_body == "slow down");
  CHECK(client.send({.url = server.url, .method = "PUT", .body = body, .attempts = 2}).status == 201);
  CHECK(client.send({.url = server.url, .method = "HEAD"}).header("content-length") == "9");
  CHECK(client.send({.url = server.url, .method = "DELETE"}).status == 204);
  std::string got;
  client.send({.url = server.url, .on_body = [&](std::string_view bytes) { got += bytes; }});
  CHECK(got == "abc");
  CHECK_THROWS_AS(client.send({.url = server.url, .headers = {"A: b\r\nC: d"}}), Error);

  std::string methods;
  for (const std::string& request : server.finish()) methods += request.substr(0, request.find('/'));
  REQUIRE(methods == "POST PUT PUT HEAD DELETE GET ");
  CHECK(server.finish()[2].ends_with("\r\n\r\n" + body));
  CHECK_THAT(server.finish()[5], !Catch::Contains("Content-"));
}

TEST_CASE("a redirect takes no credential and no body to another server", "[http]") {
  ScriptedServer other({http_answer(200), http_answer(200)});
  ScriptedServer server({http_answer(302, "", "/near"), http_answer(302, "", other.url),
                         http_answer(307, "", other.url), http_answer(302, "", other.url)});
  const CancelToken cancel;
  HttpClient client(cancel, 30);
  CHECK(client.send({.url = server.url, .headers = {"Range: r"}, .credentials = {"X-Token: t"}}).status ==
        200);
  CHECK(client.send({.url = server.url, .method = "PUT", .body = "x"}).status == 307);
  CHECK(client.send({.url = server.url, .follows_redirects = false}).status == 302);
  CHECK_THAT(server.finish().at(1), Catch::StartsWith("GET /near") && Catch::Contains("X-Token: t"));
  REQUIRE(other.finish().size() == 1);
  CHECK_THAT(other.finish()[0], Catch::Contains("Range: r") && !Catch::Contains("X-Token"));
}

}  // namespace
}  // namespace inlet
