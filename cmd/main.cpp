#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "connectors/sql/pool.h"
#include "context.h"
#include "parser.h"
#include "running.h"
#include "scheduled_run.h"
#include "storage/stores/scope.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

CancelToken interrupted;
std::atomic<int> caught_signal = 0;

[[noreturn]] void die_by(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
  std::_Exit(128 + number);
}

void on_signal(int number) {
  // SIGALRM ends a clean-up that hangs. The next run does not depend on it.
  constexpr unsigned clean_up_seconds = 20;
  if (caught_signal != 0) die_by(caught_signal);
  caught_signal = number;
  interrupted.cancel();
  std::signal(SIGALRM, on_signal);
  alarm(clean_up_seconds);
}

void prepare_process() {
  Errand::cancel_all_with(interrupted);
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_NODEFER;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
  // These are better reported as the errors of the writes that cause them.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  // By default glibc serves ever larger blocks from its heaps as they are freed, and the holes add up over a
  // long load.
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  // That also stops it from learning to keep a heap's free top, which would be faulted in again for each
  // file.
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  // A partitioned load keeps many files open.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

int run_command_line(const std::vector<std::string>& words) {
  const Command root = root_command();
  const std::optional<Invocation> invocation = parse_command_line(root, words_after_program(root, words));
  if (!invocation) return exit_done;
  if (std::ranges::count(invocation->command.parameters, "--max-connections", &Parameter::name) > 0)
    limit_connections(invocation->arguments);
  Context context(invocation->arguments, interrupted);
  return invocation->command.run(invocation->arguments, context);
}

int run_and_report(int argc, char** argv) {
  try {
    return run_command_line({argv, argv + argc});
  } catch (...) {
    const Error error = current_error();
    if (error.kind() != ErrorKind::cancelled) print_error(error);
    tell_scheduler(error);
    return error.kind() == ErrorKind::usage ? exit_usage : exit_failed;
  }
}

}  // namespace
}  // namespace inlet::cmd

int main(int argc, char** argv) {
  using namespace inlet::cmd;
  prepare_process();
  const int code = run_and_report(argc, argv);
  inlet::sql::close_idle_connections();
  if (caught_signal != 0) die_by(caught_signal);
  return code;
}
