#pragma once

#include <map>

#include "definitions/job.h"
#include "engine/load.h"
#include "engine/spread/cluster.h"

// Tasks that a helper runs from start to commit, as `inlet run` would.
namespace inlet::spread {

/// By their indexes in the job. Each that was asked to be split has the reason why it cannot be.
using WholeTasks = std::map<size_t, std::string>;

/// The folders of the lake that the task's ends fall back on, for a helper to compare with its own.
Json lakes_of(const Task& task, const Connections& connections);

/// The tasks not to load by split, as far as their definitions tell. Throws if any task cannot be handed out.
WholeTasks find_whole_tasks(const Job& job, const Settings& settings, const Connections& connections);

/// Has them run in one round, and reports on each once. Failures end up in the reports.
void hand_out_tasks(const Job& job, const WholeTasks& tasks, const LoadEnvironment& environment,
                    const std::function<void(size_t task, TaskReport)>& on_report);

/// For a load that has turned out to be Indivisible. Adds to the report of what it had done by then.
void hand_out_rest(const Task& task, const std::string& reason, const LoadEnvironment& environment,
                   TaskReport& report);

}  // namespace inlet::spread
