#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "context.h"
#include "engine/spread/helper.h"
#include "running.h"
#include "storage/scratch.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

/// An executor that is killed cannot stop its children, but its end of their stdout closes.
void stop_when_unheard(const std::stop_token& stop) {
  for (pollfd output{STDOUT_FILENO, 0, 0}; !stop.stop_requested();) {
    if (poll(&output, 1, CancelToken::poll_ms) <= 0 || stop.stop_requested()) continue;
    std::raise(SIGTERM);
    return;
  }
}

int work(const Arguments& arguments, Context& context) {
  const size_t threads = limit_threads(arguments);
  std::jthread watcher(stop_when_unheard);
  const spread::Answer answer = spread::do_work(
      read_input("-", context.cancel), {context.state, context.connections, context.cancel, threads});
  watcher.request_stop();
  print(answer.line.dump() + '\n');
  return answer.is_busy ? exit_busy : exit_done;
}

}  // namespace

Command work_command() {
  return {"work",
          "Do one work line of `inlet run --spread`, for a cluster's launcher",
          {"inlet work --threads 1 < work.json > result.json"},
          {{"--threads", "N", "threads for the line's work (default: the cores, at most 16)"}},
          work};
}

}  // namespace inlet::cmd
