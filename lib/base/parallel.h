#pragma once

#include <cstddef>
#include <functional>

namespace inlet {

/// The cores that this process may use, by its affinity, its container's quota and limit_cores.
size_t available_cores();
void limit_cores(size_t count);

/// Runs work(0) ... work(count - 1) at once, the first on the calling thread, and waits for all. When one
/// throws, `on_failure` is called so that the others can stop early, and that first exception is rethrown.
void run_in_parallel(size_t count, const std::function<void(size_t)>& work,
                     const std::function<void()>& on_failure = {});

}  // namespace inlet
