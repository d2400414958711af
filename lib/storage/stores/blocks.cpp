#include "storage/stores/blocks.h"

#include <algorithm>

#include "base/parallel.h"

namespace inlet::stores {
namespace {

constexpr size_t spent_blocks_max = 32;

size_t cost_of(const Block& block) { return block.size + 2 * sizeof block; }

/// The system would map and clear each new block, which costs as much as receiving it.
class SpareBlocks {
 public:
  static SpareBlocks& shared() {
    static SpareBlocks spare;
    return spare;
  }

  std::unique_ptr<char[]> take() {
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) return std::make_unique_for_overwrite<char[]>(block_bytes);
    std::unique_ptr<char[]> bytes = std::move(spare_.back());
    spare_.pop_back();
    return bytes;
  }

  void give(std::unique_ptr<char[]> bytes) {
    const std::scoped_lock lock(mutex_);
    if (spare_.size() < spare_.capacity()) spare_.push_back(std::move(bytes));
  }

 private:
  SpareBlocks() { spare_.reserve(64); }

  std::mutex mutex_;
  std::vector<std::unique_ptr<char[]>> spare_;
};

}  // namespace

Block::~Block() {
  if (bytes && size == block_bytes) SpareBlocks::shared().give(std::move(bytes));
}

char* Block::room() {
  if (!bytes)
    bytes = size == block_bytes ? SpareBlocks::shared().take() : std::make_unique_for_overwrite<char[]>(size);
  return bytes.get();
}

BlockCache::BlockCache() : bytes_max_(std::clamp<size_t>(40 * available_cores(), 96, 640) << 20) {}

BlockCache& BlockCache::shared() {
  static BlockCache cache;
  return cache;
}

std::shared_ptr<Block> BlockCache::add(BlockSet& set, uint64_t index, size_t size) {
  auto block = std::make_shared<Block>(set, index, size);
  set.blocks[index] = block;
  bytes_ += cost_of(*block);
  pending_bytes_ += cost_of(*block);
  while (bytes_ > bytes_max_ && !(spent_.empty() && kept_.empty())) {
    Block& oldest = *(spent_.empty() ? kept_ : spent_).front();
    oldest.owner.has_lost_unread |= !oldest.is_read;
    drop(oldest);
  }
  return block;
}

void BlockCache::settle(Block& block, bool has_arrived) {
  pending_bytes_ -= cost_of(block);
  block.state = has_arrived ? Block::State::ready : Block::State::failed;
  has_arrived ? enlist(block, kept_) : drop(block);
}

void BlockCache::keep(Block& block) {
  if (block.list != nullptr) enlist(block, kept_);
}

void BlockCache::spend(Block& block) {
  if (block.list == nullptr) return;
  enlist(block, spent_);
  if (spent_.size() > spent_blocks_max) drop(*spent_.front());
}

void BlockCache::drop_all(BlockSet& set) {
  while (!set.blocks.empty()) drop(*set.blocks.begin()->second);
}

void BlockCache::enlist(Block& block, std::list<Block*>& list) {
  if (block.list == nullptr) {
    block.place = list.insert(list.end(), &block);
  } else {
    list.splice(list.end(), *block.list, block.place);
  }
  block.list = &list;
}

void BlockCache::drop(Block& block) {
  if (block.list != nullptr) block.list->erase(block.place);
  block.list = nullptr;
  bytes_ -= cost_of(block);
  block.owner.blocks.erase(uint64_t{block.index});
}

}  // namespace inlet::stores
