#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "connections/connections.h"
#include "engine/report.h"

namespace inlet {

/// Calls Sink::compact for the tables of a run that repeats, on a thread of its own, so that no load waits
/// for it. Thread-safe.
class Compactor {
 public:
  /// Both outlive it. Destroying it abandons what is under way.
  Compactor(const Connections& connections, const CancelToken& cancel);
  Compactor(const Compactor&) = delete;
  Compactor& operator=(const Compactor&) = delete;
  ~Compactor();

  /// The task has committed rows. Adds the warnings of its table's last compaction to the report.
  void note(const Task& task, TaskReport& report);

 private:
  void work(const std::stop_token& stop);

  const Connections& connections_;
  CancelToken cancel_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  /// These are by TaskReport::destination.
  std::deque<std::string> queue_;
  std::map<std::string, Endpoint> waiting_;
  std::map<std::string, std::vector<std::string>> warnings_;
  std::jthread thread_;
};

}  // namespace inlet
