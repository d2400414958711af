#pragma once

#include <unordered_set>

#include "delta/merge/changes.h"
#include "delta/merge/key_table.h"
#include "delta/merge/output.h"
#include "delta/snapshot.h"

// Upserts, deletes and history, in three steps that each spill what would outgrow memory:
//
// 1. Writers put the changes into scratch files, or for an empty table into data files (changes.h).
// 2. Digests of the changes' keys are joined with those of the files that statistics do not rule out. The
//    result is a mark for each row that goes (match.h).
// 3. The marked files are written again, or get deletion vectors, and the changes are added (rewrite.h).
namespace inlet::delta {

struct MergeResult {
  MergeFiles files;
  MergeCounts counts;
  uint64_t changes = 0;
};

class Merger {
 public:
  /// `target` has the protocol and metadata that the merge will commit; throws if it cannot take the merge.
  /// `destination` must outlive the merger.
  Merger(const MergeSpec& spec, const TableState& target, bool meets_rows, const FileDestination& destination)
      : plan_(spec, target),
        meets_rows_(meets_rows),
        destination_(destination),
        changes_(plan_, !meets_rows) {}

  /// The columns of the changes.
  const Schema& schema() const { return plan_.input_schema; }
  /// Thread-safe. The writer must not outlive the merger.
  ChangeWriter open_writer(const LoadContext& context) { return {plan_, changes_, destination_, context}; }

  /// Writes the files of the commit, once all writers have finished. `table` may be null if no rows are met.
  MergeResult run(const Snapshot* table, const LoadContext& context);

  /// After run: whether another writer's add or remove could have changed the result.
  bool depends_on(const FileAction& file) const;

 private:
  MergePlan plan_;
  bool meets_rows_;
  const FileDestination& destination_;
  Changes changes_;
  /// Decoded.
  std::unordered_set<std::string> paths_read_;
};

}  // namespace inlet::delta
