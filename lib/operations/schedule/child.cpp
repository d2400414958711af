#include "operations/schedule/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "base/text.h"
#include "storage/local.h"

namespace inlet::schedule {
namespace {

constexpr size_t child_line_bytes_max = size_t{1} << 20;

/// By its name, which `ps` then shows, unless that is gone.
std::string own_executable() {
  std::string path = canonical_path("/proc/self/exe");
  return access(path.c_str(), X_OK) == 0 ? path : "/proc/self/exe";
}

std::vector<std::string> environment_with(const Options& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(std::string(split(*entry, '=')[0]))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Child::Child(const std::vector<std::string>& arguments, const Options& variables, const std::string& folder) {
  const std::string executable = own_executable();
  std::vector<std::string> words = {"inlet"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> entries = environment_with(variables);
  const std::vector<char*> argv = pointers_to(words);
  const std::vector<char*> envp = pointers_to(entries);
  const Descriptor place(
      open(folder.empty() ? "/proc/self/cwd" : folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), folder);
  if (place.number() < 0) throw system_error("enter", folder, errno);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("start", executable, errno).as_retryable();
  output_.emplace(ends[0], "a job's output");
  const Descriptor writing(ends[1], "a job's output");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);

  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) throw system_error("start", executable, errno).as_retryable();
  if (id_ > 0) return;
  std::signal(SIGTERM, SIG_DFL);
  // In our group it would get a terminal's interrupt and then our signal, and a second one ends its clean-up.
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() == parent && fchdir(place.number()) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0 &&
      dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0)
    execve(executable.c_str(), argv.data(), envp.data());
  _exit(127);
}

Child::~Child() {
  if (status_) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

std::vector<std::string> Child::take_lines() {
  std::vector<std::string> lines;
  char bytes[1 << 16];
  const ssize_t size = output_ ? read(output_->number(), bytes, sizeof bytes) : 0;
  // What it started itself may keep the pipe open beyond its end.
  if (size == 0 || (size < 0 && status_)) output_.reset();
  for (ssize_t i = 0; i < size; ++i) {
    if (bytes[i] == '\n') {
      lines.push_back(std::exchange(partial_line_, {}));
    } else if (partial_line_.size() < child_line_bytes_max) {
      partial_line_ += bytes[i];
    }
  }
  return lines;
}

std::optional<int> Child::ended() {
  if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
  return output_ ? std::nullopt : status_;
}

void Child::signal(int number) const {
  if (!status_) kill(id_, number);
}

}  // namespace inlet::schedule
