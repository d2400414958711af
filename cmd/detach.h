#pragma once

#include <functional>
#include <string>

namespace inlet::cmd {

/// Lets the caller of run_detached go, after it has printed this.
using Detach = std::function<void(const std::string& last_words)>;

/// Runs `work` in a new process, in a session of its own. Until it detaches, it has the caller's stdout and
/// stderr, and if it ends before that, its exit code is the caller's. It returns in both processes, so call
/// it last, and before any thread or database is open.
int run_detached(const std::function<int(const Detach&)>& work);

}  // namespace inlet::cmd
