#pragma once

#include "delta/deletion_vector.h"
#include "delta/spill.h"

// What a merge has decided about rows, of the table's files or of the changes' segments. Marks spill, and are
// read back for one file or segment at a time.
namespace inlet::delta {

enum class Mark : uint8_t {
  /// A row of the table that is deleted, or a change that adds no row.
  dropped,
  /// A row of the table that is replaced or ended, or a change that replaces one. Where every version is
  /// kept, a row or a change that gets an end.
  updated,
};

/// One worker's marks. Giving a row the same mark again does no harm.
class MarkWriter {
 public:
  /// `end` is a sort key.
  void add(uint32_t group, uint64_t row, Mark mark, std::string_view end = {});
  void finish(SpillSet& marks);

 private:
  void flush();

  Column pending_{TypeId::int64};
  Column ends_{TypeId::binary};
  std::vector<uint32_t> groups_;
  std::unique_ptr<GroupSpill> spill_ =
      std::make_unique<GroupSpill>(Schema{{"mark", TypeId::int64}, {"end", TypeId::binary}});
};

/// The ends that some rows were given, as sort keys.
struct MarkedEnds {
  /// Empty if the row has none.
  std::string_view find(uint64_t row) const;

  Column keys{TypeId::binary};
  /// Rising, each with the index of its key.
  std::vector<std::pair<uint64_t, uint32_t>> rows;
};

class MarkedRows {
 public:
  /// `marks` must outlive it.
  MarkedRows(const SpillSet& marks, uint32_t group);

  /// Those of the rows from `first` to before `end`.
  MarkedEnds fetch_ends(uint64_t first, uint64_t end) const;

  DeletionVector dropped;
  DeletionVector updated;

 private:
  const SpillSet& marks_;
  uint32_t group_;
};

}  // namespace inlet::delta
