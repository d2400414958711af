#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connections/connections.h"
#include "task/sink.h"
#include "task/task.h"

namespace inlet {

/// A task with both its ends open.
struct OpenTask {
  /// `cancel` and `definition` must outlive it. `given` stands in for the task's source.
  OpenTask(const Task& definition, const Connections& connections, const CancelToken& cancel,
           std::unique_ptr<Source> given = nullptr);

  /// Refuses to replace rows that another task's position counts on.
  void require_sole_writer() const;

  /// Sink::tidy. Returns its failure as a warning.
  std::vector<std::string> tidy() const;

  const Task& task;
  std::unique_ptr<Sink> sink;
  std::unique_ptr<Source> source;
  SourceIdentity identity;
  bool reads_files;
  /// Names the task at its destination, wherever that is moved to.
  std::string key;
  /// Names the task on this machine.
  std::string id;
  /// FileRules::move_to, resolved. It may hold a secret.
  std::string archive;
};

/// With Endpoint::needed.
Endpoint resolve_source(const Task& task, const Connections& connections);

/// OpenTask::id, for the task that has this key at a destination.
std::string task_id(const std::string& key, const Sink& sink);

/// Whether the task adds all of its source's rows on every run.
bool appends_in_full(const Task& task);

enum class DestinationKind { delta, database, files };
DestinationKind kind_of(const Sink& sink);

}  // namespace inlet
