#pragma once

#include <atomic>
#include <span>

#include "engine/cores.h"
#include "engine/reading.h"
#include "engine/report.h"
#include "state/runs.h"

namespace inlet {

/// How far one task has come. Any thread may read it.
struct TaskProgress {
  std::atomic<uint64_t> rows = 0;
  /// 0 if unknown.
  std::atomic<uint64_t> rows_estimate = 0;
  std::atomic<bool> ended = false;
};

class Compactor;
struct Standby;
namespace spread {
class Cluster;
}

/// Takes the place of a task's source and way of reading, where one reader feeds many tasks. Each attempt at
/// the load calls both once. The feed sees to refreshes itself.
class Feed {
 public:
  virtual ~Feed() = default;

  virtual std::unique_ptr<Source> open_source() = 0;
  /// `open` outlives the result.
  virtual std::unique_ptr<Reading> begin_reading(OpenTask& open) = 0;
};

/// What a run's tasks share.
struct LoadEnvironment {
  StateFile& state;
  const Connections& connections;
  const CancelToken& cancel;
  Cores& cores;
  /// Null in a dry run, which changes nothing.
  RunRecord* run;
  std::string run_id;
  /// Whether a full append that an interrupted run began keeps that run's id.
  bool resumes;
  Takeover takeover;
  uint64_t commit_rows;
  /// Null unless the one task that is loaded with this repeats.
  Standby* standby = nullptr;
  /// Null unless the one task that is loaded with this is fed.
  Feed* feed = nullptr;
  /// If one task is loaded with this: the run's tasks that have its destination, itself included.
  std::span<const Task* const> sharers = {};
  /// Null unless the run repeats.
  Compactor* compactor = nullptr;
  /// Null unless other machines are to write the rows.
  spread::Cluster* cluster = nullptr;
};

/// Runs one task by the commit protocol, retrying as its policy says. Failures end up in the report.
TaskReport load_task(const Task& task, const LoadEnvironment& environment, TaskProgress& progress);

}  // namespace inlet
