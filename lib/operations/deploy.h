#pragma once

#include <string>
#include <vector>

#include "definitions/pipeline/bundle.h"
#include "state/state_file.h"

namespace inlet {

struct Deployment {
  /// For each resource and task: `resource`, `action`, and as they apply `name`, `pipeline_id` and `reason`.
  std::vector<Json> lines = {};
  std::vector<std::string> warnings = {};
};

/// Stores the bundle's pipelines and its jobs' schedules, all or none. The schedules that have left it are
/// removed. A pipeline that has left it stays, with its tables.
Deployment deploy(const pipeline::Bundle& bundle, StateFile& state, bool is_dry_run);

}  // namespace inlet
