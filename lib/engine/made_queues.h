#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "connections/connections.h"

// The queues that inlet makes, as inlet-queues(1) prints them.
namespace inlet {

enum class QueueAction { show, create, remove };

/// For a task that has a queue.
Json manage_task_queue(const Task& task, QueueAction action, const Connections& connections,
                       const CancelToken& cancel);

/// Those of the location's bucket. `options` are as FileRules::queue.
std::vector<Json> list_bucket_queues(const Endpoint& location, const Options& options,
                                     const Connections& connections, const CancelToken& cancel);
/// Throws unless inlet has made it for that bucket.
Json remove_bucket_queue(const Endpoint& location, const Options& options, const std::string& name,
                         const Connections& connections, const CancelToken& cancel);

}  // namespace inlet
