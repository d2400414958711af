#pragma once

#include "engine/load.h"
#include "engine/transfer.h"
#include "task/shared_scan.h"

namespace inlet::spread {

/// What a pass has settled by the time that it turns to the rows.
struct PassPlan {
  const PassInput& input;
  /// What the source's fetch_schema was given.
  const Schema& known;
  const LoadRequest& load;
  const ScanRequest& scan;
  Pass& pass;
  Transaction& transaction;
  const Provenance& provenance;
};

/// Takes the place of run_transfer in one task's load: it has helpers write the rows, a part each.
class Leader {
 public:
  /// `task` is as its job has it. Throws Indivisible if either end is for one process. The arguments outlive
  /// it.
  Leader(const Task& task, OpenTask& open, const LoadEnvironment& environment, TaskReport& report);

  size_t width() const;
  /// Adds one result of each part to `moved`, to the findings and to the pass. Throws what a helper met, and
  /// Replan or Indivisible.
  void transfer(const PassPlan& plan, TaskProgress& progress, Transferred& moved);

 private:
  Json work_of(const PassPlan& plan, const Division& division) const;

  const Task& task_;
  const LoadEnvironment& environment_;
  TaskReport& report_;
  SharedScan* scan_;
};

}  // namespace inlet::spread
