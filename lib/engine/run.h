#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "definitions/job.h"
#include "engine/capture/capture.h"
#include "engine/load.h"
#include "engine/spread/whole.h"
#include "engine/task_queue.h"
#include "engine/trigger.h"

namespace inlet {

struct RunOptions {
  /// Tasks at once, and threads for all of them. 0 suits the machine.
  size_t jobs = 0;
  size_t threads = 0;
  std::optional<std::string> run_id;
  Takeover takeover = Takeover::refuse;
  /// An incremental load commits about every so many rows.
  uint64_t commit_rows = 20'000'000;
  bool dry_run = false;
  /// One that repeats is not for a dry run or a full load. Each task then has a thread; see repeat_task.
  Trigger trigger = {};
  /// If set, it runs the tasks, or writes the rows of those that are split. Not for a dry run or one that
  /// repeats.
  spread::Cluster* cluster = nullptr;
};

/// The threads of a run, and its tasks at once. `asked` is as in RunOptions.
size_t threads_for(size_t asked);
size_t jobs_for(size_t asked, const Job& job, const Cores& cores);

/// A job's tasks on a pool of threads, which start in the job's order as far as TaskQueue allows. Those that
/// share a change stream are one unit, and go first. One failed task does not stop the others.
class Run {
 public:
  /// Throws if the job cannot start: a connection is unknown, or tasks would overwrite each other. All the
  /// arguments must outlive the run.
  Run(const Job& job, const RunOptions& options, StateFile& state, const Connections& connections);

  /// The folders of the lake that this run is the first to use.
  const std::vector<std::string>& new_lake_folders() const { return new_lake_folders_; }
  /// One for each task. May be read while the run goes on.
  const std::deque<TaskProgress>& progress() const { return progress_; }

  /// Calls `on_report`, one call at a time, as each task ends. Returns the reports in the tasks' order; after
  /// a cancellation, only those of the tasks that began. Call it once.
  std::vector<TaskReport> execute(const CancelToken& cancel,
                                  const std::function<void(const TaskReport&)>& on_report);

 private:
  LoadEnvironment environment_of(size_t task, LoadEnvironment shared) const;
  std::vector<TaskReport> repeat(LoadEnvironment environment, CancelToken& stop,
                                 const std::function<void(const TaskReport&)>& on_report);

  const Job& job_;
  const RunOptions& options_;
  StateFile& state_;
  const Connections& connections_;
  std::vector<capture::Group> groups_;
  spread::WholeTasks handed_out_;
  /// The tasks that are in a group or handed out, and so not in the queue.
  std::set<size_t> grouped_;
  std::optional<TaskQueue> queue_;
  std::vector<std::string> new_lake_folders_;
  std::deque<TaskProgress> progress_;
};

}  // namespace inlet
