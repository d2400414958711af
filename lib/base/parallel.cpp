#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

namespace inlet {
namespace {

std::atomic<size_t>& cores_allowed() {
  static std::atomic<size_t> count = SIZE_MAX;
  return count;
}

size_t count_cores() {
  cpu_set_t allowed;
  size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? static_cast<size_t>(CPU_COUNT(&allowed))
                     : std::thread::hardware_concurrency();
  size_t quota = 0;
  size_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = std::min(cores, (quota + period - 1) / period);
  }
  return cores;
}

}  // namespace

size_t available_cores() { return std::max<size_t>(std::min(count_cores(), cores_allowed().load()), 1); }

void limit_cores(size_t count) { cores_allowed() = count; }

void run_in_parallel(size_t count, const std::function<void(size_t)>& work,
                     const std::function<void()>& on_failure) {
  std::exception_ptr first_failure;
  std::once_flag failed;
  const auto guarded = [&](size_t index) {
    try {
      work(index);
    } catch (...) {
      std::call_once(failed, [&] {
        first_failure = std::current_exception();
        if (on_failure) on_failure();
      });
    }
  };
  {
    std::vector<std::jthread> threads;
    for (size_t index = 1; index < count; ++index) threads.emplace_back(guarded, index);
    if (count > 0) guarded(0);
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace inlet
