#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/json.h"
#include "delta/data_writer.h"
#include "storage/storage.h"

// Looking after a Delta table, without harm to a position or to a load that is running. The results are
// what inlet-table(1) prints.
namespace inlet::delta {

/// The commits that the log still has, newest first.
std::vector<Json> fetch_history(const std::shared_ptr<Storage>& storage, size_t limit,
                                const CancelToken& cancel);

struct OptimizeOptions {
  std::optional<int64_t> target_bytes = {};
  bool dry_run = false;
};

/// Rewrites each partition's small files, and the files that have deleted rows, as few large ones.
Json optimize(const std::shared_ptr<Storage>& storage, const OptimizeOptions& options,
              const CancelToken& cancel);

struct VacuumOptions {
  /// The table's own retention if absent.
  std::optional<int64_t> retain_millis = {};
  /// Allows less than the table's own.
  bool force = false;
  bool dry_run = false;
};

/// Removes the data, change and deletion vector files that no version within the retention needs.
Json vacuum(const std::shared_ptr<Storage>& storage, const VacuumOptions& options, const CancelToken& cancel);

/// Does as much of both as is due for a table that is loaded again and again, and writes checkpoints before
/// the loads would have to.
void keep_up(const std::shared_ptr<Storage>& storage, const FileOptions& options, const CancelToken& cancel);

}  // namespace inlet::delta
