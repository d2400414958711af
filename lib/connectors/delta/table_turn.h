#pragma once

#include <memory>
#include <mutex>

#include "base/cancel.h"
#include "storage/storage.h"

namespace inlet::delta {

/// Held from the last look at a table's files to the commit that relies on them, so that a load and a
/// compaction of one process never undo each other's work. Safety does not depend on it.
class TableTurn {
 public:
  /// Waits for it. A thread may hold it twice.
  TableTurn(const Storage& table, const CancelToken& cancel);

 private:
  std::shared_ptr<std::recursive_timed_mutex> mutex_;
  std::unique_lock<std::recursive_timed_mutex> lock_;
};

}  // namespace inlet::delta
