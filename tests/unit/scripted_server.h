#pragma once

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace inlet::test {

/// Gives these answers in turn, on loopback. It hangs up after each, unless that says "keep-alive".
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
    const int client = kept_ >= 0 ? std::exchange(kept_, -1) : accept(socket_, nullptr, nullptr);
    if (client < 0) return;
    std::string request;
    char bytes[1 << 16];
    for (ssize_t size = 0; !is_whole(request) && (size = read(client, bytes, sizeof bytes)) > 0;)
      request.append(bytes, static_cast<size_t>(size));
    if (request.empty()) {
      close(client);
      serve(answer);
      return;
    }
    requests_.push_back(request);
    send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    if (answer.find("keep-alive") != std::string::npos) {
      kept_ = client;
    } else {
      close(client);
    }
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  int kept_ = -1;
  std::vector<std::string> requests_;
  std::thread thread_;
};

inline std::string http_answer(int status, const std::string& body = "", const std::string& location = "") {
  return fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}Content-Length: {}\r\n\r\n{}", status,
                     location.empty() ? "" : "Location: " + location + "\r\n", body.size(), body);
}

}  // namespace inlet::test
