#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/options.h"

namespace inlet {

/// Which files a task that loads new files takes, and what becomes of them afterwards.
struct FileRules {
  /// What to do about a loaded file that has since changed.
  enum class Overwrites {
    report,
    /// Load it again, and keep its old rows.
    load_again,
    /// Load it again, and remove its old rows in the same commit.
    replace,
  };

  /// What becomes of a loaded file once `retention_seconds` have passed since its commit.
  enum class Clean { keep, remove, move };

  Overwrites overwrites = Overwrites::report;
  /// A first load that finds no file is no failure.
  bool may_be_empty = false;
  /// The files that are there at the very first start are not loaded.
  bool skips_existing = false;
  /// A file that its format cannot read is noted and passed over.
  bool skips_corrupt = false;
  /// A file that goes before it is read is noted, and gives no warning.
  bool skips_missing = false;

  /// For one commit; 0 leaves it to inlet. The file that reaches the limit on bytes is the last.
  uint64_t batch_files_max = 0;
  uint64_t batch_bytes_max = 0;
  /// Files modified longer ago are not loaded; 0 for no limit.
  double age_max_seconds = 0;
  /// How often a load that is told of new files lists them all the same; 0 for never.
  double backfill_seconds = 0;
  /// If set, a queue of notifications tells of new files; see queues/options.h.
  std::optional<Options> queue = {};

  Clean clean = Clean::keep;
  double retention_seconds = 30 * 86'400;
  /// The folder for Clean::move.
  std::string move_to = {};
};

}  // namespace inlet
