#pragma once

#include "delta/snapshot.h"

// Keeping the log short. None of this changes what the table holds.
namespace inlet::delta {

/// How long the table keeps the files that it has removed, and their tombstones.
int64_t removed_file_retention_millis(const Metadata& metadata);

/// Writes a checkpoint of the snapshot, unless there is one, and points `_last_checkpoint` at it.
void write_checkpoint(Storage& storage, const Snapshot& snapshot);

/// Removes the log files that are past the table's retention and lie before a checkpoint that stays.
void clean_log(Storage& storage, const TableState& table, const CancelToken& cancel);

/// What is due after a commit: a checkpoint, and then clean-up. Both come less often as they grow dearer.
/// `table` is the state that the commit made, and `read` the one that it read, or null.
void maintain_log(const std::shared_ptr<Storage>& storage, const TableState& table, const Snapshot* read,
                  const CancelToken& cancel);

/// The same for one who is not loading, somewhat before it is due, where a checkpoint would hold up a load.
void maintain_log_early(Storage& storage, const Snapshot& snapshot, const CancelToken& cancel);

}  // namespace inlet::delta
