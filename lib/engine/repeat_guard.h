#pragma once

#include <atomic>
#include <optional>

#include "engine/pass.h"
#include "engine/row_hasher.h"

namespace inlet {

/// Tells a new task that shares a table from an old one whose source has been renamed, and which would append
/// everything again: most of that one's rows are there already.
class RepeatGuard {
 public:
  static constexpr const char* why_indivisible = "its first load is compared with the rows of other tasks";

  explicit RepeatGuard(const PassInput& input);

  /// Takes each batch that is about to be written. Thread-safe.
  void see(const Batch& batch);
  /// Throws if the load looks like a repeat. `remedy` says how to carry on from the old task.
  void check(std::string_view remedy) const;

 private:
  std::optional<RowHasher> hasher_;
  std::optional<RowSet> stored_;
  uint64_t rows_stored_ = 0;
  std::atomic<uint64_t> rows_seen_ = 0;
  std::atomic<uint64_t> rows_found_ = 0;
};

}  // namespace inlet
