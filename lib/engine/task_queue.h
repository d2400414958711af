#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "connections/connections.h"
#include "task/task.h"

namespace inlet {

/// Hands out a job's tasks by their indexes, the lowest first. One that has to wait for another of its
/// destination is passed over, and holds up nobody. Thread-safe.
class TaskQueue {
 public:
  /// Throws if tasks would overwrite each other. Those that are `apart` count for that, but are not handed
  /// out.
  TaskQueue(const std::vector<Task>& tasks, const std::set<size_t>& apart, const Connections& connections);

  /// The tasks that have this one's destination, itself included.
  const std::vector<const Task*>& sharers_of(size_t task) const { return lanes_[lane_of_[task]].tasks; }

  /// Waits until a task may start, and gives false once none is left to.
  bool wait();
  /// None if no task may start now.
  std::optional<size_t> take();
  void end(size_t task);
  /// Instead of end, for a task that others got in the way of. If those may be of this queue, it will be
  /// handed out again when they have ended, and this gives true.
  bool put_back(size_t task);
  /// No more tasks start.
  void stop();

 private:
  /// The tasks of one destination. They run one after another, except that appends to a Delta table overlap
  /// once the first has made the table.
  struct Lane {
    std::vector<const Task*> tasks = {};
    std::list<size_t> waiting = {};
    /// Ready or running.
    size_t active = 0;
    bool may_overlap = false;
  };

  void advance(size_t ended);
  void release(Lane& lane);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Lane> lanes_;
  std::vector<size_t> lane_of_;
  std::vector<bool> has_overlapped_;
  std::set<size_t> ready_;
  size_t waiting_ = 0;
  bool is_stopped_ = false;
};

}  // namespace inlet
