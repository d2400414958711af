#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "definitions/job.h"
#include "engine/load.h"
#include "engine/trigger.h"

// Loading many tables from one reading of their database's log; see lib/README.md.
namespace inlet::capture {

/// Tasks that follow one database's changes in the same way. They are one unit of scheduling.
struct Group {
  /// Indexes into Job::tasks and Job::left_out.
  std::vector<size_t> tasks = {};
  std::vector<size_t> left_out = {};
};

/// Each has at least one of Job::tasks.
std::vector<Group> find_groups(const Job& job, const Connections& connections);

/// As load_task, or as repeat_task if the trigger repeats; only then is `on_report` called, from any thread.
/// Loads `jobs` tables at once. Returns a report for each of Group::tasks.
std::vector<TaskReport> run_group(const Job& job, const Group& group, const Trigger& trigger, size_t jobs,
                                  const LoadEnvironment& environment, std::deque<TaskProgress>& progress,
                                  const std::function<void(const TaskReport&)>& on_report);

}  // namespace inlet::capture
