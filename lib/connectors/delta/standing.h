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

/// After a commit of the folder's task has made `table`: removes another load's files if that has fenced it
/// and it never committed, and its marker once that has no more use.
void settle_load(const Storage& storage, TaskFolder& folder, const std::string& load_id,
                 const TableState& table, const CancelToken& cancel);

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
