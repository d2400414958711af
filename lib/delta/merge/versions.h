#pragma once

#include "columns/batch.h"
#include "delta/merge/marks.h"
#include "delta/merge/plan.h"

// Filling the history columns of batches that have the table's schema. Without history, nothing happens.
namespace inlet::delta {

/// Makes the rows current. Only the plan's inputs need hold them.
void start_versions(const MergePlan& plan, Batch& rows);
/// Ends them at the time of the merge.
void end_versions(const MergePlan& plan, Batch& rows);
/// Ends them as they were marked, or leaves them current. Each was at `first` plus its offset.
void end_versions(const MergePlan& plan, const MarkedEnds& ends, uint64_t first,
                  std::span<const uint32_t> offsets, Batch& rows);

}  // namespace inlet::delta
