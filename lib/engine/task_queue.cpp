#include "engine/task_queue.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "connections/url.h"
#include "connectors/files/sink.h"
#include "definitions/job.h"

namespace inlet {
namespace {

bool is_delta(const Endpoint& destination, const Connections& connections) {
  try {
    const Endpoint resolved = connections.resolve(destination);
    return !is_database(resolved.location) && !is_file_destination(resolved);
  } catch (const Error&) {
    // The task will say what is wrong.
    return false;
  }
}

/// Whether the table ends up with the same rows, whichever of such tasks commits first.
bool commutes(const Task& task, const Task& first) {
  return task.write.mode == WriteMode::append && !task.write.truncate_first && task.source.location != "-" &&
         task.read.method == first.read.method &&
         (task.read.method == ReadMethod::full || task.read.method == ReadMethod::watermark);
}

}  // namespace

TaskQueue::TaskQueue(const std::vector<Task>& tasks, const std::set<size_t>& apart,
                     const Connections& connections)
    : has_overlapped_(tasks.size()), waiting_(tasks.size() - apart.size()) {
  std::map<std::string, size_t> lane_at;
  for (size_t i = 0; i < tasks.size(); ++i) {
    const Task& task = tasks[i];
    const std::string destination = task.refusal.empty() ? destination_of(task, connections) : "";
    const size_t lane =
        task.refusal.empty() ? lane_at.emplace(destination, lanes_.size()).first->second : lanes_.size();
    lane_of_.push_back(lane);
    if (lane == lanes_.size()) lanes_.emplace_back();
    lanes_[lane].tasks.push_back(&task);
    std::list<size_t>& waiting = lanes_[lane].waiting;
    waiting.push_back(i);
    if (waiting.size() == 1) continue;
    const Task& first = tasks[waiting.front()];
    if (first.write.mode == WriteMode::overwrite || task.write.mode == WriteMode::overwrite) {
      throw Error(ErrorKind::config,
                  fmt::format("{} and {} both load {}, and one overwrites it", quote(label_of(first)),
                              quote(label_of(task)), quote(destination)),
                  "give each a destination of its own, or let both append");
    }
  }
  for (Lane& lane : lanes_) {
    lane.waiting.remove_if([&](size_t task) { return apart.contains(task); });
    if (lane.waiting.empty()) continue;
    const Task& first = tasks[lane.waiting.front()];
    lane.may_overlap =
        lane.waiting.size() > 2 &&
        std::ranges::all_of(lane.waiting, [&](size_t i) { return commutes(tasks[i], first); }) &&
        is_delta(first.destination, connections);
    release(lane);
  }
}

bool TaskQueue::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_stopped_ || !ready_.empty() || waiting_ == 0; });
  return !is_stopped_ && !ready_.empty();
}

std::optional<size_t> TaskQueue::take() {
  const std::scoped_lock lock(mutex_);
  if (is_stopped_ || ready_.empty()) return std::nullopt;
  return ready_.extract(ready_.begin()).value();
}

void TaskQueue::end(size_t task) {
  const std::scoped_lock lock(mutex_);
  advance(task);
}

bool TaskQueue::put_back(size_t task) {
  const std::scoped_lock lock(mutex_);
  if (!has_overlapped_[task]) return false;
  has_overlapped_[task] = false;
  lanes_[lane_of_[task]].waiting.push_back(task);
  ++waiting_;
  advance(task);
  return true;
}

void TaskQueue::stop() {
  const std::scoped_lock lock(mutex_);
  is_stopped_ = true;
  changed_.notify_all();
}

void TaskQueue::advance(size_t ended) {
  Lane& lane = lanes_[lane_of_[ended]];
  if (--lane.active > 0 || lane.waiting.empty()) return;
  if (std::exchange(lane.may_overlap, false)) {
    for (const size_t task : lane.waiting) has_overlapped_[task] = true;
    while (lane.waiting.size() > 1) release(lane);
  }
  release(lane);
  changed_.notify_all();
}

void TaskQueue::release(Lane& lane) {
  ready_.insert(lane.waiting.front());
  lane.waiting.pop_front();
  ++lane.active;
  --waiting_;
}

}  // namespace inlet
