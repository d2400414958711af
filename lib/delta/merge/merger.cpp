#include "delta/merge/merger.h"

#include "base/error.h"
#include "base/text.h"
#include "delta/merge/rewrite.h"

namespace inlet::delta {

MergeResult Merger::run(const Snapshot* table, const LoadContext& context) {
  changes_.filter.seal();
  std::vector<TableFile> files;
  if (meets_rows_ && (changes_.count > 0 || plan_.ends_all))
    files = find_candidates(destination_.storage, *table, changes_.filter, context);
  for (const TableFile& file : files) paths_read_.insert(percent_decode(file.add.path));

  Matches matches;
  find_matches(destination_.storage, plan_, changes_, files, context, matches);
  matches.counts.inserted += changes_.inserts;
  if (matches.counts.duplicates > 0 && !plan_.keys_repeat) {
    context.findings.warn(fmt::format("{} {} that repeated a changed key in the table",
                                      plan_.keeps_history() ? "ended" : "removed",
                                      count_of(matches.counts.duplicates, "row")));
  }
  return {write_matches(destination_, plan_, changes_, files, matches, context), matches.counts,
          changes_.count + changes_.inserts};
}

bool Merger::depends_on(const FileAction& file) const {
  if (paths_read_.contains(percent_decode(file.path))) return true;
  // Rows that were only rearranged came from files that the same commit removes.
  return !file.is_remove && file.data_change && changes_.filter.may_match(file);
}

}  // namespace inlet::delta
