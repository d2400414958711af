#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "connections/connections.h"
#include "state/pipelines.h"

// What may be done to a stored pipeline.
namespace inlet {

/// A spec that has been checked. Its `dry_run`, `allow_duplicate_names` and `expected_last_modified` ask
/// something of this one edit, and are not kept.
struct PipelineEdit {
  StoredPipeline pipeline;
  bool is_new = true;
  bool shares_name = false;
  bool is_dry_run = false;
  std::vector<std::string> warnings = {};
};

/// These two store nothing, and throw one error that lists every fault; `origin` is what it calls the spec. A
/// new pipeline takes the spec's `id`, or gets one. An old one's spec is replaced whole, if that changes
/// nothing immutable.
PipelineEdit check_new_pipeline(const Json& spec, const std::string& origin);
PipelineEdit check_changed_pipeline(const StoredPipeline& stored, const Json& spec,
                                    const std::string& origin);

/// Belongs in a WriteTransaction. A continuous update that is running starts again by itself.
void save_pipeline(sqlite::Database& database, const PipelineEdit& edit);

/// Asks the pipeline's update to stop, if it has one. Throws if that has not ended within `wait_seconds`,
/// unless that is none.
void stop_pipeline(StateFile& state, const StoredPipeline& pipeline, std::optional<double> wait_seconds,
                   const CancelToken& cancel);

struct PipelineDeletion {
  /// Its tables go too.
  bool cascades = false;
  /// What cannot be released or dropped is only a warning.
  bool is_forced = false;
};

/// Stops it, and releases what inlet created on its source. Returns warnings.
std::vector<std::string> delete_pipeline(StateFile& state, const Connections& connections,
                                         const StoredPipeline& pipeline, const PipelineDeletion& deletion,
                                         const CancelToken& cancel);

}  // namespace inlet
