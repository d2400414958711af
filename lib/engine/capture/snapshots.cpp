#include "engine/capture/snapshots.h"

#include <algorithm>

namespace inlet::capture {

void Snapshots::begin(Member& member, SnapshotOrder order, SharedStream& stream) {
  const std::scoped_lock lock(mutex_);
  waiting_.push_back({member, std::move(order), stream});
  if (workers_ == setting_.jobs) return;
  threads_.emplace_back([this] { work(); });
  ++workers_;
}

void Snapshots::collect(bool waits) {
  std::list<Job> ended;
  std::vector<std::jthread> idle;
  {
    std::unique_lock lock(mutex_);
    if (waits) changed_.wait(lock, [&] { return workers_ == 0; });
    ended.swap(ended_);
    if (workers_ == 0) idle.swap(threads_);
  }
  for (const Job& job : ended) job.member.end_snapshot(job.fed);
}

void Snapshots::work() {
  const LoadEnvironment& environment = setting_.environment;
  Cores::Share core(environment.cores);
  core.take();
  std::unique_lock lock(mutex_);
  for (;;) {
    // One that has to wait is taken by the worker that it waits for.
    const auto job = std::ranges::find_if(
        waiting_, [&](const Job& waiting) { return !running_.contains(waiting.order.table.destination); });
    if (job == waiting_.end()) break;
    std::list<Job> own;
    own.splice(own.end(), waiting_, job);
    running_.insert(job->order.table.destination);
    lock.unlock();
    job->fed = load_snapshot(job->order, job->stream, environment);
    lock.lock();
    running_.erase(job->order.table.destination);
    ended_.splice(ended_.end(), own);
  }
  --workers_;
  changed_.notify_all();
}

}  // namespace inlet::capture
