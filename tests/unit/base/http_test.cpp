#include "base/http.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <thread>

namespace inlet {
namespace {

/// Gives these answers, one to a connection, on loopback.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::vector<std::string> answers) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    REQUIRE(bind(socket_, reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(listen(socket_, 8) == 0);
    getsockname(socket_, reinterpret_cast<sockaddr*>(&address), &size);
    url = fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port));
    thread_ = std::thread([this, answers = std::move(answers)] {
      for (const std::string& answer : answers) serve(answer);
    });
  }
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer() {
    finish();
    close(socket_);
  }

  /// The requests that came.
  const std::vector<std::string>& finish() {
    shutdown(socket_, SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    return requests_;
  }

  std::string url;

 private:
  static bool is_whole(const std::string& request) {
    const size_t end = request.find("\r\n\r\n");
    const size_t length = request.find("Content-Length: ");
    return end != std::string::npos &&
           (length > end || request.size() >= end + 4 + std::stoul(request.substr(length + 16, 12)));
  }

  void serve(const std::string& answer) {
    const int client = accept(socket_, nullptr, nullptr);
    if (client < 0) return;
    std::string& request = requests_.emplace_back();
    char bytes[1 << 16];
    for (ssize_t size = 0; !is_whole(request) && (size = read(client, bytes, sizeof bytes)) > 0;)
      request.append(bytes, static_cast<size_t>(size));
    send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    close(client);
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  std::vector<std::string> requests_;
  std::thread thread_;
};

std::string http_answer(int status, const std::string& body = "", const std::string& location = "") {
  return fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}Content-Length: {}\r\n\r\n{}", status,
                     location.empty() ? "" : "Location: " + location + "\r\n", body.size(), body);
}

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
