#include "engine/row_set.h"

#include <algorithm>
#include <queue>
#include <ranges>

namespace inlet {
namespace {

std::string_view bytes_of(std::span<const RowHash> hashes) {
  return {reinterpret_cast<const char*>(hashes.data()), hashes.size_bytes()};
}

void read_hashes(const ReadFile& file, uint64_t first, std::span<RowHash> out) {
  file.read(first * sizeof(RowHash), out.size_bytes(), reinterpret_cast<char*>(out.data()));
}

/// Walks a range of a file's hashes, a small block at a time.
class Cursor {
 public:
  Cursor(const ReadFile& file, uint64_t first, uint64_t end) : file_(&file), next_(first), end_(end) {
    refill();
  }

  bool done() const { return block_.empty(); }
  RowHash hash() const { return block_[at_]; }
  void advance() {
    if (++at_ == block_.size()) refill();
  }

 private:
  void refill() {
    block_.resize(std::min<uint64_t>(end_ - next_, 1024));
    read_hashes(*file_, next_, block_);
    next_ += block_.size();
    at_ = 0;
  }

  const ReadFile* file_;
  uint64_t next_;
  uint64_t end_;
  std::vector<RowHash> block_;
  size_t at_ = 0;
};

/// Writes hashes in blocks.
class Appender {
 public:
  explicit Appender(ScratchFile& file) : file_(file) {}

  void add(RowHash hash) {
    block_.push_back(hash);
    if (block_.size() == 4096) flush();
  }
  void flush() {
    file_.write(bytes_of(block_));
    block_.clear();
  }

 private:
  ScratchFile& file_;
  std::vector<RowHash> block_;
};

/// The first index in [0, count) for which `is_before` is false. It must be true for a prefix.
template <class Predicate>
size_t first_not(size_t count, Predicate is_before) {
  const auto indexes = std::views::iota(size_t{0}, count);
  return static_cast<size_t>(std::ranges::partition_point(indexes, is_before) - indexes.begin());
}

}  // namespace

void RowSetBuilder::add(std::span<const RowHash> hashes) {
  const std::scoped_lock lock(mutex_);
  for (const RowHash hash : hashes) {
    pending_.push_back(hash);
    if (pending_.size() == memory_max_) spill();
  }
}

void RowSetBuilder::spill() {
  std::sort(pending_.begin(), pending_.end());
  runs_->write(bytes_of(pending_));
  run_ends_.push_back(runs_->size() / sizeof(RowHash));
  pending_.clear();
}

std::shared_ptr<const ReadFile> RowSetBuilder::finish() {
  if (!pending_.empty()) spill();
  if (run_ends_.size() <= 1) return run_ends_.empty() ? nullptr : runs_;

  std::vector<Cursor> runs;
  runs.reserve(run_ends_.size());
  const auto later = [](const Cursor* a, const Cursor* b) { return a->hash() > b->hash(); };
  std::priority_queue<Cursor*, std::vector<Cursor*>, decltype(later)> heads;
  for (size_t i = 0; i < run_ends_.size(); ++i)
    heads.push(&runs.emplace_back(*runs_, i == 0 ? 0 : run_ends_[i - 1], run_ends_[i]));

  auto merged = std::make_shared<ScratchFile>(runs_->name());
  Appender out(*merged);
  while (!heads.empty()) {
    Cursor* run = heads.top();
    heads.pop();
    out.add(run->hash());
    run->advance();
    if (!run->done()) heads.push(run);
  }
  out.flush();
  return merged;
}

uint64_t count_repeats(const ReadFile* file) {
  if (file == nullptr) return 0;
  uint64_t repeats = 0;
  std::optional<RowHash> last;
  for (Cursor in(*file, 0, file->size() / sizeof(RowHash)); !in.done(); in.advance()) {
    if (last == in.hash()) ++repeats;
    last = in.hash();
  }
  return repeats;
}

RowSet::RowSet(const ReadFile* file) {
  if (file == nullptr) return;
  taken_.resize(file->size() / sizeof(RowHash));
  Appender out(hashes_);
  size_t index = 0;
  for (Cursor in(*file, 0, taken_.size()); !in.done(); in.advance()) {
    if (index++ % block_size == 0) fences_.push_back(in.hash());
    out.add(in.hash());
  }
  out.flush();
}

bool RowSet::take(RowHash hash) {
  const std::scoped_lock lock(mutex_);
  const std::optional<size_t> index = find(hash);
  if (!index) return false;
  taken_[*index] = true;
  ++taken_count_;
  return true;
}

std::optional<size_t> RowSet::find(RowHash hash) const {
  if (empty()) return std::nullopt;
  // Equal hashes are taken in order, so the taken ones sort with the smaller ones.
  const auto is_before = [&](RowHash entry, size_t index) {
    return entry < hash || (entry == hash && taken_[index]);
  };
  const size_t fence =
      first_not(fences_.size(), [&](size_t i) { return is_before(fences_[i], i * block_size); });

  // The entry lies after the fence before, up to and including this fence.
  const size_t first = fence == 0 ? 0 : (fence - 1) * block_size + 1;
  RowHash block[block_size];
  const size_t count = std::min(block_size, taken_.size() - first);
  read_hashes(hashes_, first, {block, count});
  const size_t found = first_not(count, [&](size_t i) { return is_before(block[i], first + i); });
  return found < count && block[found] == hash ? std::optional(first + found) : std::nullopt;
}

}  // namespace inlet
