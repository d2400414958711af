#include "delta/spill.h"

#include <algorithm>
#include <numeric>

#include "columns/pack.h"

namespace inlet::delta {
namespace {

constexpr size_t pending_bytes_max = size_t{12} << 20;

}  // namespace

GroupSpill::GroupSpill(const Schema& schema) : schema_(schema), pending_(schema), file_("spilled rows") {}

void GroupSpill::add(std::span<const Column* const> columns, std::span<const uint32_t> rows,
                     std::span<const uint32_t> groups) {
  for (size_t i = 0; i < columns.size(); ++i) pending_.columns[i].append_rows(*columns[i], rows);
  for (const uint32_t row : rows) pending_groups_.push_back(groups[row]);
  flush_if_full();
}

void GroupSpill::add(std::span<const Column* const> columns, std::span<const uint32_t> groups) {
  for (size_t i = 0; i < columns.size(); ++i) pending_.columns[i].append_range(*columns[i], 0, groups.size());
  pending_groups_.insert(pending_groups_.end(), groups.begin(), groups.end());
  flush_if_full();
}

void GroupSpill::add_to(uint32_t group, std::span<const Column* const> columns) {
  flush();
  for (const Column* column : columns) pack(*column, unwritten_);
  chunks_.resize(std::max(chunks_.size(), group + size_t{1}));
  chunks_[group].push_back({file_.size(), unwritten_.size()});
  file_.write(unwritten_.view());
  unwritten_.clear();
}

void GroupSpill::flush_if_full() {
  if (pending_.byte_size() + pending_groups_.size() * 2 * sizeof(uint32_t) >= pending_bytes_max) flush();
}

void GroupSpill::flush() {
  if (pending_groups_.empty()) return;
  const size_t count = *std::max_element(pending_groups_.begin(), pending_groups_.end()) + size_t{1};
  chunks_.resize(std::max(chunks_.size(), count));
  // A counting sort, after which each group's entry has moved from its start in `order` to its end.
  std::vector<uint32_t> edges(count + 1);
  for (const uint32_t group : pending_groups_) ++edges[group + 1];
  std::partial_sum(edges.begin(), edges.end(), edges.begin());
  std::vector<uint32_t> order(pending_groups_.size());
  for (uint32_t row = 0; row < order.size(); ++row) order[edges[pending_groups_[row]]++] = row;

  Batch piece(schema_);
  for (size_t start = 0; start < order.size();) {
    const uint32_t group = pending_groups_[order[start]];
    const auto rows =
        std::span(order).subspan(start, std::min<size_t>(edges[group] - start, Batch::rows_target));
    const size_t before = unwritten_.size();
    for (size_t i = 0; i < piece.columns.size(); ++i) {
      piece.columns[i].clear();
      piece.columns[i].append_rows(pending_.columns[i], rows);
      pack(piece.columns[i], unwritten_);
    }
    chunks_[group].push_back({file_.size() + before, unwritten_.size() - before});
    start += rows.size();
    if (unwritten_.size() >= Batch::bytes_target || start == order.size()) {
      file_.write(unwritten_.view());
      unwritten_.clear();
    }
  }
  pending_.clear();
  pending_groups_.clear();
}

void GroupSpill::seal() {
  flush();
  pending_ = {};
  std::vector<uint32_t>().swap(pending_groups_);
  unwritten_ = {};
}

void GroupSpill::read(uint32_t group, const std::function<void(Batch&)>& visit) const {
  if (!has(group)) return;
  Buffer bytes;
  Batch piece(schema_);
  for (const Chunk& chunk : chunks_[group]) {
    bytes.resize(chunk.size);
    file_.read(chunk.offset, chunk.size, bytes.data());
    piece.clear();
    unpack(bytes.view(), piece);
    visit(piece);
  }
}

void SpillSet::adopt(std::unique_ptr<GroupSpill> spill) {
  spill->seal();
  const std::scoped_lock lock(mutex_);
  spills_.push_back(std::move(spill));
}

bool SpillSet::has(uint32_t group) const {
  return std::any_of(spills_.begin(), spills_.end(), [&](const auto& spill) { return spill->has(group); });
}

void SpillSet::read(uint32_t group, const std::function<void(Batch&)>& visit) const {
  for (const std::unique_ptr<GroupSpill>& spill : spills_) spill->read(group, visit);
}

}  // namespace inlet::delta
