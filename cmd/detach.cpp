#include "detach.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "command.h"
#include "storage/descriptor.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

constexpr int first_own_descriptor = 3;

int work_as_child(int pipe, const std::function<int(const Detach&)>& work) {
  setsid();
  // The caller's pipes and locks must not stay open for as long as the work lasts.
  dup2(pipe, first_own_descriptor);
  closefrom(first_own_descriptor + 1);
  std::optional<Descriptor> parent(std::in_place, first_own_descriptor, "the pipe to the caller");
  return work([&](const std::string& last_words) {
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC), "/dev/null");
    if (nothing.number() < 0) throw system_error("open", nothing.name(), errno);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.number(), stream);
    parent->write(last_words);
    parent.reset();
  });
}

int await_detachment(const Descriptor& pipe, pid_t child) {
  std::string words;
  char buffer[256];
  for (ssize_t count = 0; (count = read(pipe.number(), buffer, sizeof buffer)) > 0;)
    words.append(buffer, static_cast<size_t>(count));
  if (!words.empty()) {
    print(words);
    return exit_done;
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : exit_failed;
}

}  // namespace

int run_detached(const std::function<int(const Detach&)>& work) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("create", "a pipe", errno);
  const pid_t child = fork();
  if (child < 0) throw system_error("start", "a process", errno);
  if (child == 0) return work_as_child(ends[1], work);
  close(ends[1]);
  return await_detachment(Descriptor(ends[0], "a pipe"), child);
}

}  // namespace inlet::cmd
