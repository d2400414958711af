#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "engine/capture/member.h"

namespace inlet::capture {

/// Loads snapshots on threads of its own, while the rounds go on. Those of one destination take turns.
class Snapshots {
 public:
  /// `setting` outlives it. Its destructor waits for all snapshots.
  explicit Snapshots(const Setting& setting) : setting_(setting) {}

  /// The member and the stream outlive this.
  void begin(Member& member, SnapshotOrder order, SharedStream& stream);
  /// Tells the members whose snapshots have ended. If it `waits`, that is all of them.
  void collect(bool waits);

 private:
  struct Job {
    Member& member;
    SnapshotOrder order;
    SharedStream& stream;
    Fed fed = {};
  };

  void work();

  const Setting& setting_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Job> waiting_;
  std::list<Job> ended_;
  /// The destinations of those that are running.
  std::set<std::string> running_;
  size_t workers_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace inlet::capture
