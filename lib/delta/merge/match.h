#pragma once

#include "delta/merge/changes.h"
#include "delta/merge/key_table.h"
#include "delta/merge/table_files.h"

namespace inlet::delta {

/// What becomes of each row. A row with no mark stays in the table, or is added to it.
struct Matches {
  /// By the index of the file.
  SpillSet table;
  /// By segment.
  SpillSet changes;
  MergeCounts counts;
};

/// Finds the changes that count for each key, and the table's rows that they concern. It reads the files'
/// key columns; with history also the end column, and the contents of row groups that may hold a match.
void find_matches(const Storage& storage, const MergePlan& plan, const Changes& changes,
                  const std::vector<TableFile>& files, const LoadContext& context, Matches& matches);

}  // namespace inlet::delta
