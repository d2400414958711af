#include "delta/merge/marks.h"

#include <algorithm>
#include <array>

namespace inlet::delta {

void MarkWriter::add(uint32_t group, uint64_t row, Mark mark, std::string_view end) {
  pending_.append<uint64_t>(row * 2 + (mark == Mark::updated ? 1 : 0));
  ends_.append_bytes(end);
  groups_.push_back(group);
  if (groups_.size() == Batch::rows_target) flush();
}

void MarkWriter::flush() {
  spill_->add(std::array<const Column*, 2>{&pending_, &ends_}, groups_);
  pending_.clear();
  ends_.clear();
  groups_.clear();
}

void MarkWriter::finish(SpillSet& marks) {
  flush();
  marks.adopt(std::move(spill_));
}

std::string_view MarkedEnds::find(uint64_t row) const {
  const auto found = std::ranges::lower_bound(rows, std::pair{row, uint32_t{0}});
  return found != rows.end() && found->first == row ? keys.bytes(found->second) : std::string_view();
}

MarkedRows::MarkedRows(const SpillSet& marks, uint32_t group) : marks_(marks), group_(group) {
  marks.read(group, [&](const Batch& batch) {
    for (const uint64_t mark : batch.columns[0].values<uint64_t>())
      (mark % 2 == 1 ? updated : dropped).add(mark / 2);
  });
}

MarkedEnds MarkedRows::fetch_ends(uint64_t first, uint64_t end) const {
  MarkedEnds ends;
  marks_.read(group_, [&](const Batch& batch) {
    for (size_t i = 0; i < batch.rows(); ++i) {
      const uint64_t row = batch.columns[0].value<uint64_t>(i) / 2;
      const std::string_view key = batch.columns[1].bytes(i);
      if (row < first || row >= end || key.empty()) continue;
      ends.rows.emplace_back(row, ends.keys.size());
      ends.keys.append_bytes(key);
    }
  });
  std::ranges::sort(ends.rows);
  return ends;
}

}  // namespace inlet::delta
