#include "cloud/sources.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>

#include "base/environment.h"
#include "base/secrets.h"
#include "base/text.h"

namespace inlet {
namespace {

constexpr size_t credential_bytes_max = size_t{4} << 20;
constexpr double program_seconds = 60;

using OpenFile = std::unique_ptr<FILE, int (*)(FILE*)>;

OpenFile open_for_reading(const std::string& path) {
  return {fopen((path.starts_with("~/") ? in_home(path.substr(2)) : path).c_str(), "re"), fclose};
}

std::string read_rest(FILE* file, std::string_view name) {
  std::string text;
  char bytes[4096];
  while (const size_t size = fread(bytes, 1, sizeof bytes, file)) {
    text.append(bytes, size);
    if (text.size() > credential_bytes_max)
      throw Error(ErrorKind::config, fmt::format("'{}' is too large to hold credentials", name));
  }
  if (ferror(file) != 0) throw system_error("read", name, errno);
  return text;
}

/// Holds what a program prints, so that it never waits for a reader.
class Capture {
 public:
  Capture() : file_(fdopen(memfd_create("output", MFD_CLOEXEC), "r"), fclose) {
    if (!file_) throw system_error("keep", name, errno);
  }
  int number() const { return fileno(file_.get()); }
  std::string text() const {
    if (fseek(file_.get(), 0, SEEK_SET) != 0) throw system_error("read", name, errno);
    return read_rest(file_.get(), name);
  }

 private:
  static constexpr std::string_view name = "a program's output";
  OpenFile file_;
};

/// Gives errno.
int spawn(pid_t& id, std::vector<std::string>& words, const Capture& output, const Capture& complaints) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, complaints.number(), STDERR_FILENO);
  const int fault = posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return fault;
}

bool uses_machine_identity() {
  const std::string choice = to_lower(variable("INLET_MACHINE_IDENTITY").value_or("on"));
  if (choice == "on" || choice == "off") return choice == "on";
  throw Error(ErrorKind::config, fmt::format("INLET_MACHINE_IDENTITY cannot be {}", quote(choice)),
              "give on or off");
}

ServiceResponse send_to_machine(const ServiceRequest& request, const CancelToken& cancel) {
  try {
    ServiceResponse response =
        ServiceClient(nullptr, {.attempts = 1, .stall_seconds = 1, .uses_proxy = false})
            .send(request, cancel);
    if (!response.asks_for_another_try() && !(request.is_passing && request.is_passing(response)))
      return response;
  } catch (const Error& error) {
    if (!error.retryable() || error.code() == http_unsent) throw;
  }
  // Something is there, so it is worth a longer wait.
  return ServiceClient(nullptr,
                       {.attempts = 3, .stall_seconds = 5, .first_pause_seconds = 0.5, .uses_proxy = false})
      .send(request, cancel);
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* value = filled_variable(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

std::string in_home(std::string_view path) {
  const char* home = filled_variable("HOME");
  return home == nullptr ? "" : fmt::format("{}/{}", home, path);
}

std::optional<std::string> read_usual_file(const std::string& path) {
  if (const OpenFile file = open_for_reading(path)) return read_rest(file.get(), path);
  // A service's HOME is often another user's.
  if (errno == ENOENT || errno == ENOTDIR || errno == EACCES) return std::nullopt;
  throw system_error("read", path, errno);
}

std::string read_named_file(const std::string& path) {
  // People put a file's content where its name belongs.
  if (path.find_first_of("{\n") != npos || path.starts_with("eyJ") || path.starts_with("-----")) {
    throw Error(ErrorKind::config, "credentials are given where the name of their file should be",
                "name the file");
  }
  const OpenFile file = open_for_reading(path);
  if (!file) throw system_error("read the credentials in", path, errno);
  return read_rest(file.get(), path);
}

std::string read_token_file(const std::string& path) {
  std::string token(trim(read_named_file(path)));
  if (token.empty())
    throw Error(ErrorKind::config, fmt::format("the token file '{}' is empty", path)).as_retryable();
  remember_secret(token);
  return token;
}

Json parse_secret_json(std::string_view text, std::string_view what) {
  try {
    Json object = Json::parse(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
    if (object.is_object()) return object;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): its message may quote the text
  }
  throw Error(ErrorKind::config, fmt::format("{} is not a JSON object", what), "see inlet-credentials(7)");
}

std::string required_text(const Json& object, std::string_view key, std::string_view what) {
  if (object[key].is_string() && !object[key].text().empty()) return object[key].text();
  throw Error(ErrorKind::config, fmt::format("{} has no {}", what, quote(key)), "see inlet-credentials(7)");
}

void check_plain_name(std::string_view name, std::string_view marks, std::string_view what) {
  const auto is_plain = [&](char c) { return is_letter(c) || is_digit(c) || marks.find(c) != npos; };
  if (!name.empty() && marks.find(name[0]) == npos && std::ranges::all_of(name, is_plain)) return;
  throw Error(ErrorKind::config, fmt::format("{} is not the name of {}", quote(name), what),
              fmt::format("it may hold only letters, digits and {}", quote(marks)));
}

ProgramResult run_program(std::vector<std::string> words, const CancelToken& cancel) {
  const Capture output;
  const Capture complaints;
  pid_t id = 0;
  if (const int fault = spawn(id, words, output, complaints); fault != 0)
    return {"", fault == ENOENT ? "it is not installed" : system_error("start", words[0], fault).message()};
  const CancelToken patience(&cancel, program_seconds);
  int status = 0;
  while (waitpid(id, &status, WNOHANG) == 0) {
    if (patience.is_cancelled()) {
      kill(id, SIGKILL);
      waitpid(id, nullptr, 0);
      cancel.check();
      return {"", fmt::format("it did not end within {} seconds", program_seconds)};
    }
    usleep(2000);
  }
  if (status == 0) return {output.text(), ""};
  const std::string complaint = hide_secrets(std::string(trim(complaints.text())));
  return {"", complaint.empty() ? "it failed"
                                : "it failed: " + complaint.substr(0, complaint.find_first_of("\r\n"))};
}

ServiceClient sign_in_client(std::shared_ptr<Signer> signer) {
  ServiceOptions options = ServiceOptions::from_environment();
  options.attempts = std::min(options.attempts, 6);
  options.stall_seconds = std::min(options.stall_seconds, 20.0);
  return ServiceClient(std::move(signer), std::move(options));
}

ServiceResponse post_form(const std::string& url, const Form& form, std::shared_ptr<Signer> signer,
                          const CancelToken& cancel) {
  const std::string body = encode_form(form);
  return sign_in_client(std::move(signer))
      .send({.kind = "token",
             .method = "POST",
             .url = url,
             .headers = {"Content-Type: application/x-www-form-urlencoded"},
             .body = body},
            cancel);
}

Error sign_in_error(std::string_view action, const ServiceResponse& response) {
  Error error = service_error(ErrorKind::connection, action, response);
  if (error.retryable()) return error;
  return Error(ErrorKind::config, error.message(),
               error.hint().empty() ? "check the credentials; see inlet-credentials(7)" : error.hint())
      .with_code(error.code());
}

void CredentialSearch::note(std::string_view place, std::string_view outcome) {
  tried_ += fmt::format("\n  {}: {}", place, outcome);
}

std::optional<ServiceResponse> CredentialSearch::ask_machine(std::string_view place,
                                                             const ServiceRequest& request) {
  if (!uses_machine_identity()) {
    note(place, "INLET_MACHINE_IDENTITY is off");
    return std::nullopt;
  }
  try {
    ServiceResponse response = send_to_machine(request, cancel_);
    if (response.is_success()) return response;
    const Error error = service_error(ErrorKind::connection, "get credentials", response);
    may_pass_ = may_pass_ || error.retryable();
    note(place, error.message());
  } catch (const Error& error) {
    cancel_.check();
    note(place, error.message());
  }
  return std::nullopt;
}

Error CredentialSearch::nothing_found(std::string_view cloud, std::string hint) const {
  const Error error(ErrorKind::config, fmt::format("found no credentials for {}; tried:{}", cloud, tried_),
                    std::move(hint) + "; see inlet-credentials(7)");
  return may_pass_ ? error.as_retryable() : error;
}

}  // namespace inlet
