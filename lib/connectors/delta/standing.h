#pragma once

#include <optional>
#include <string>

#include "connectors/delta/task_folder.h"
#include "delta/snapshot.h"

// What a table's log says about a task's loads.
namespace inlet::delta {

enum class LoadFate {
  committed,
  not_committed,
  /// The commits that would tell have been cleaned away.
  unknown,
};

/// Looks for a load among the commits after `read_version`, up to `last_version`. Its own goes to `found`.
LoadFate fetch_fate(const Storage& storage, const std::string& load_id, int64_t read_version,
                    int64_t last_version, const CancelToken& cancel,
                    std::shared_ptr<const ActionFile>* found = nullptr);

/// Removes what the listed loads have left, if they are committed in `table` or can no longer be. The
/// folder's task has a commit in version `fence` or later, which stops the loads that read an earlier one.
/// `last` is a record that is known to be committed.
void settle_loads(Storage& storage, TaskFolder& folder, const TaskListing& listing, const TableState& table,
                  int64_t fence, const std::optional<PositionRecord>& last, const CancelToken& cancel);

/// Whether the commit restores, overwrites, replaces or truncates the table.
bool may_take_rows(const ActionFile& commit);

/// As Snapshot::count_rows, but counts on from the task's last position if only appends have followed it.
std::optional<int64_t> count_rows(const Snapshot& snapshot, const std::optional<PositionRecord>& last);

struct TaskStanding {
  /// The task's last committed position, if known.
  std::optional<PositionRecord> record;
  /// As DestinationState has it.
  std::string gap;
};

TaskStanding fetch_standing(const Storage& storage, const Snapshot& snapshot, const TaskFolder& folder,
                            const CancelToken& cancel);

}  // namespace inlet::delta
