#pragma once

#include <span>
#include <string>

#include "connections/connections.h"
#include "definitions/job.h"
#include "definitions/pipeline/spec.h"
#include "state/pipelines.h"

namespace inlet::pipeline {

/// A pipeline that is ready to be run.
struct Pipeline {
  /// Only its name and its spec count, unless it `is_stored`.
  StoredPipeline record;
  bool is_stored = false;
  /// With the connection, the database and the staging of its gateway.
  Spec spec = {};
};

/// Reads the spec and finds its gateway, among `siblings` or else in the state file.
Pipeline open_pipeline(StateFile& state, StoredPipeline record, bool is_stored,
                       std::span<const StoredPipeline> siblings = {});

/// A task for each table. Asks the source only for the tables of whole schemas. Throws for a gateway.
Job compile(const Pipeline& pipeline, const Connections& connections, const CancelToken& cancel);

/// The destination of such a task.
TablePath destination_path(const Task& task);

}  // namespace inlet::pipeline
