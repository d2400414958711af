#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/json.h"
#include "state/lock.h"
#include "state/state_file.h"

namespace inlet {

/// A run in progress, in the history. If it is destroyed before end(), it counts as interrupted. Thread-safe.
class RunRecord {
 public:
  RunRecord(StateFile& state, std::string id, const std::string& job, size_t tasks);
  RunRecord(const RunRecord&) = delete;
  RunRecord& operator=(const RunRecord&) = delete;
  ~RunRecord();

  /// Notes durably that a full load of `task` begins, and returns the run id to commit it under: that of an
  /// interrupted run that began it, if `resume`, and otherwise this one's. None if a live run has begun it.
  std::optional<std::string> open_load(const std::string& task, bool resume);
  /// Whether another run has begun it and not ended, or it was left open.
  bool has_open_load(const std::string& task);
  /// Keeps a load open beyond the end of this run, because nobody knows whether it was committed.
  void leave_load_open(const std::string& task);

  /// No load depends on these two, so they are written a moment later, many to a transaction.
  void add_report(const Json& report);
  void note_position(const std::string& task, Json description);
  /// Writes them now. If it throws, they are kept for the next attempt.
  void flush();

  /// Closes this run's loads: the next run starts them anew.
  void end(std::string_view status);

  /// Writes a report now, in place of the one whose number it returned before, if that is given.
  int64_t put_report(std::optional<int64_t> number, const Json& report);

 private:
  struct Unwritten {
    std::vector<std::string> reports;
    std::map<std::string, Json> positions;
  };

  /// For the holder of the mutex, before it adds to the queue.
  void wake_writer();
  void try_flush() noexcept;

  StateFile& state_;
  std::string id_;
  int64_t number_ = 0;
  bool has_loads_ = false;
  std::optional<Lock> alive_;

  std::mutex mutex_;
  Unwritten queued_;
  /// Only for the holder of the state file.
  Unwritten writing_;
  std::condition_variable_any tick_;
  std::jthread writer_;
};

bool is_run_alive(const StateFile& state, int64_t number);

/// The newest runs first, each with its totals.
std::vector<Json> fetch_runs(StateFile& state, size_t limit);
/// The newest run whose id starts so, with its tasks' reports.
std::optional<Json> fetch_run(StateFile& state, std::string_view id_prefix);

}  // namespace inlet
