#include <algorithm>
#include <cstring>
#include <utility>

#include "storage/stores/blocks.h"
#include "storage/stores/objects.h"

namespace inlet::stores {
namespace {

/// In blocks: what one request brings, and how far a scan is read ahead of.
constexpr uint64_t run_max = 16;
constexpr uint64_t window_max = 64;

/// Reads in blocks that all of the file's readers share, and runs ahead of those that go from block to block.
/// It stops at what it has fetched before, which is where another reader's split starts.
class ObjectReader : public ReadFile {
 public:
  ObjectReader(std::shared_ptr<Bucket> bucket, FileInfo object)
      : bucket_(std::move(bucket)),
        object_(std::move(object)),
        name_(bucket_->location_of(object_.path)),
        count_((object_.size + block_bytes - 1) / block_bytes),
        transfers_(bucket_->threads()) {}
  ObjectReader(const ObjectReader&) = delete;
  ObjectReader& operator=(const ObjectReader&) = delete;

  ~ObjectReader() override {
    transfers_.abandon();
    const std::scoped_lock lock(cache_.mutex);
    cache_.drop_all(set_);
  }

  const std::string& name() const override { return name_; }
  uint64_t size() const override { return object_.size; }

  void read(uint64_t offset, size_t count, char* out) const override {
    require_range(offset, count);
    const uint64_t end = (offset + count + block_bytes - 1) / block_bytes;
    while (count > 0) {
      const std::shared_ptr<const Block> block = take(offset / block_bytes, end);
      const size_t start = offset % block_bytes;
      const size_t length = std::min(count, block->size - start);
      std::memcpy(out, block->bytes.get() + start, length);
      out += length;
      offset += length;
      count -= length;
    }
  }

  void expect(uint64_t offset, uint64_t count) const override {
    if (offset >= size() || count == 0) return;
    const uint64_t first = offset / block_bytes;
    const uint64_t end = (offset + std::min(count, size() - offset) + block_bytes - 1) / block_bytes;
    const std::scoped_lock lock(cache_.mutex);
    fetch_later(first, std::min(end, first + window_max));
  }

  /// Takes the first block from the request that found the object.
  void adopt(std::string_view bytes) {
    if (count_ == 0 || bytes.size() != size_of(0)) return;
    const std::scoped_lock lock(cache_.mutex);
    const Run run = claim(0, 1);
    bytes.copy(run[0]->room(), bytes.size());
    cache_.settle(*run[0], true);
  }

 private:
  using Run = std::vector<std::shared_ptr<Block>>;

  size_t size_of(uint64_t index) const {
    return std::min<uint64_t>(block_bytes, size() - index * block_bytes);
  }
  bool was_fetched(uint64_t index) const { return index < fetched_.size() && fetched_[index]; }

  Block* find(uint64_t index) const {
    const auto found = set_.blocks.find(index);
    return found == set_.blocks.end() ? nullptr : found->second.get();
  }

  /// The caller's read goes on up to the block `end`.
  std::shared_ptr<const Block> take(uint64_t index, uint64_t end) const {
    std::unique_lock lock(cache_.mutex);
    while (true) {
      const bool is_refetch = find(index) == nullptr && was_fetched(index);
      const Run own = claim(index, end);
      const std::shared_ptr<Block> block = set_.blocks.at(index);
      cache_.keep(*block);
      if (!std::exchange(block->is_read, true)) {
        fetch_later(index + 1, std::min(end, index + window_max));
        read_ahead(*block, is_refetch);
      }
      if (!own.empty()) {
        lock.unlock();
        fetch(own, bucket_->errand().token_with_grace());
        return block;
      }
      cache_.settled.wait(lock, [&] { return block->state != Block::State::pending; });
      if (block->state == Block::State::ready) return block;
      if (const CancelToken* cancel = bucket_->errand().token()) cancel->check();
    }
  }

  void read_ahead(Block& block, bool is_refetch) const {
    // A reader ends a little way into the next split, so the start of a scan is kept for it.
    constexpr uint32_t streak_kept = 3;
    constexpr uint32_t refetches_max = 3;
    if (Block* before = find(block.index - 1); before != nullptr && before->is_read) {
      block.streak = before->streak + 1;
      block.refetches = is_refetch ? before->refetches + 1 : 0;
      if (before->streak >= streak_kept) cache_.spend(*before);
    }
    // The file is being read once more.
    if (block.refetches >= refetches_max) fetched_.clear();
    // Many columns are read side by side.
    if (std::exchange(set_.has_lost_unread, false) && window_ > 0) window_cap_ = (window_cap_ + 1) / 2;
    const uint64_t earned = block.streak == 0 ? 0 : uint64_t{1} << std::min<uint32_t>(block.streak, 16);
    const uint64_t window = std::min(window_cap_, std::max(window_, earned));
    if (block.streak > streak_kept) window_ = window;

    const uint64_t limit = std::min(count_, block.index + 1 + window);
    uint64_t first = block.index + 1;
    while (first < limit && find(first) != nullptr && !find(first)->is_read) ++first;
    uint64_t end = first;
    while (end < limit && !was_fetched(end) && find(end) == nullptr) ++end;
    // Short requests are made only where the way ends.
    const uint64_t run = std::clamp<uint64_t>(window / 2, 1, run_max);
    if (end == limit && limit < count_) end -= (end - first) % run;
    fetch_later(first, end);
  }

  /// Adds the missing blocks from `first` on, as many as one request brings.
  Run claim(uint64_t first, uint64_t end) const {
    Run run;
    for (uint64_t index = first; index < std::min(end, first + run_max) && find(index) == nullptr; ++index) {
      run.push_back(cache_.add(set_, index, size_of(index)));
      if (fetched_.size() <= index) fetched_.resize(index + 1);
      fetched_[index] = true;
    }
    return run;
  }

  void fetch_later(uint64_t first, uint64_t end) const {
    for (; first < end && cache_.takes_more(); ++first) {
      const Run run = claim(first, end);
      if (run.empty()) continue;
      const auto job = [this, run](const CancelToken& cancel) {
        try {
          fetch(run, cancel);
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): whoever needs them asks again, and is told
        }
      };
      try {
        transfers_.start(job, bucket_->errand().token());
      } catch (const std::exception&) {
        return settle(run, false);
      }
    }
  }

  /// Without the lock.
  void fetch(const Run& run, const CancelToken& cancel) const {
    const auto store = [&](size_t at, std::string_view piece) {
      while (!piece.empty()) {
        Block& block = *run[at / block_bytes];
        const size_t length = piece.copy(block.room() + at % block_bytes, block.size - at % block_bytes);
        piece.remove_prefix(length);
        at += length;
      }
    };
    std::exception_ptr failure;
    try {
      cancel.check();
      bucket_->get(object_, run[0]->index * block_bytes, (run.size() - 1) * block_bytes + run.back()->size,
                   store, cancel);
    } catch (...) {
      failure = std::current_exception();
    }
    const std::scoped_lock lock(cache_.mutex);
    settle(run, !failure);
    if (failure) std::rethrow_exception(failure);
  }

  void settle(const Run& run, bool has_arrived) const {
    for (const std::shared_ptr<Block>& block : run) cache_.settle(*block, has_arrived);
    cache_.settled.notify_all();
  }

  std::shared_ptr<Bucket> bucket_;
  FileInfo object_;
  std::string name_;
  uint64_t count_;
  BlockCache& cache_ = BlockCache::shared();
  // Guarded by the cache's mutex.
  mutable BlockSet set_;
  mutable std::vector<bool> fetched_;
  /// What a scan of this file has earned, so that the next split starts at full speed.
  mutable uint64_t window_ = 0;
  mutable uint64_t window_cap_ = window_max;
  mutable Transfers transfers_;
};

}  // namespace

std::shared_ptr<ReadFile> read_object(std::shared_ptr<Bucket> bucket, FileInfo object) {
  return std::make_shared<ObjectReader>(std::move(bucket), std::move(object));
}

std::shared_ptr<ReadFile> read_object_if_exists(std::shared_ptr<Bucket> bucket, const std::string& key) {
  std::string start;
  const std::optional<Object> object = bucket->get_start(key, block_bytes, start);
  if (!object) return nullptr;
  const auto reader = std::make_shared<ObjectReader>(std::move(bucket), *object);
  reader->adopt(start);
  return reader;
}

}  // namespace inlet::stores
