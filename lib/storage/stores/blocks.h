#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace inlet::stores {

constexpr size_t block_bytes = size_t{256} << 10;

struct Block;

/// One object's blocks that are in memory or on their way.
struct BlockSet {
  std::unordered_map<uint64_t, std::shared_ptr<Block>> blocks;
  /// One was dropped for lack of room before anybody had read it.
  bool has_lost_unread = false;
};

struct Block {
  enum class State { pending, ready, failed };

  Block(BlockSet& set, uint64_t number, size_t length) : owner(set), index(number), size(length) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// Only the one who fetches it calls this.
  char* room();

  BlockSet& owner;
  uint64_t index;
  size_t size;
  std::unique_ptr<char[]> bytes;
  State state = State::pending;
  bool is_read = false;
  /// How many blocks just before it had been read when it was, and how many of those were fetched anew.
  uint32_t streak = 0;
  uint32_t refetches = 0;
  /// Its place in one of the cache's lists, once it is ready.
  std::list<Block*>* list = nullptr;
  std::list<Block*>::iterator place;
};

/// The process's budget for the blocks of all objects. Every call, and every use of a BlockSet or of a
/// Block's state, needs `mutex`.
class BlockCache {
 public:
  static BlockCache& shared();

  /// Whether blocks that nobody waits for may be asked for.
  bool takes_more() const { return pending_bytes_ < bytes_max_ / 2; }

  /// Adds a pending block, and drops others if that needs room.
  std::shared_ptr<Block> add(BlockSet& set, uint64_t index, size_t size);
  /// Ends a pending block's wait. One that has not arrived is dropped.
  void settle(Block& block, bool has_arrived);
  /// Makes a ready block the last to be dropped.
  void keep(Block& block);
  /// Says that a scan has passed a ready block, which soon goes.
  void spend(Block& block);
  /// No block of the set is pending.
  void drop_all(BlockSet& set);

  std::mutex mutex;
  std::condition_variable settled;

 private:
  BlockCache();

  static void enlist(Block& block, std::list<Block*>& list);
  void drop(Block& block);

  size_t bytes_max_;
  size_t bytes_ = 0;
  size_t pending_bytes_ = 0;
  // The oldest first.
  std::list<Block*> kept_;
  std::list<Block*> spent_;
};

}  // namespace inlet::stores
