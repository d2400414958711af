#pragma once

#include <memory>
#include <vector>

#include "delta/merge/marks.h"
#include "delta/merge/plan.h"
#include "delta/merge/values.h"

namespace inlet::delta {

/// Rows of the table, by what happened to them. With history, a version that is ended counts as updated.
struct MergeCounts {
  uint64_t inserted = 0;
  uint64_t updated = 0;
  uint64_t deleted = 0;
  /// Current rows of the table that shared a changed key with another.
  uint64_t duplicates = 0;
};

/// What one worker has decided.
struct Verdicts {
  MarkWriter table;
  MarkWriter changes;
  MergeCounts counts;

  /// `place` is as in Changes::keys.
  void mark_change(uint64_t place, Mark mark, std::string_view end = {}) {
    changes.add(static_cast<uint32_t>(place >> 32), place & UINT32_MAX, mark, end);
  }
};

/// The columns that stand for the table's current rows, and its ended ones if late versions are placed.
/// `content` is present with history or timelines. The two sort keys are present with timelines; with history
/// `order` is the start.
namespace row_column {
enum : size_t { key, file, position, content, order, end };
}

/// A part of all keys: those whose digest has `prefix` in `bits` of its bits.
struct KeyShare {
  int bits = 0;
  uint64_t prefix = 0;

  bool has(Digest key) const {
    return (static_cast<uint64_t>(key >> 64) & ((uint64_t{1} << bits) - 1)) == prefix;
  }
};

/// Numbers distinct keys, from 0.
class KeyIndex {
 public:
  static constexpr uint32_t absent = UINT32_MAX;

  KeyIndex();

  void clear();
  size_t size() const { return keys_.size(); }
  /// The key's number. A new key takes the next.
  uint32_t add(Digest key);
  uint32_t find(Digest key) const {
    return (sieve_[sieve_place(key)] & sieve_bit(key)) == 0 ? absent : slots_[find_slot(key)].number;
  }

 private:
  struct Slot {
    /// Further bits of the key, which spare most searches a look at the whole.
    uint32_t tag = 0;
    uint32_t number = absent;
  };

  static uint32_t tag_of(Digest key) { return static_cast<uint32_t>(key >> 32); }
  size_t sieve_place(Digest key) const { return static_cast<size_t>(key) & (sieve_.size() - 1); }
  static uint8_t sieve_bit(Digest key) {
    return static_cast<uint8_t>(1U << static_cast<unsigned>(key >> 125));
  }
  /// The key's slot, or the free one that it would take.
  size_t find_slot(Digest key) const {
    const size_t mask = slots_.size() - 1;
    for (size_t index = static_cast<size_t>(key) & mask;; index = (index + 1) & mask) {
      const Slot slot = slots_[index];
      if (slot.number == absent || (slot.tag == tag_of(key) && keys_[slot.number] == key)) return index;
    }
  }
  void grow();

  std::vector<Digest> keys_;
  std::vector<Slot> slots_;
  /// A bit for each key. Most searches are for other keys, and end here, in an eighth of the slots' memory.
  std::vector<uint8_t> sieve_;
};

/// The changes to some keys, in memory.
class KeyTable {
 public:
  virtual ~KeyTable() = default;

  const KeyIndex& keys() const { return keys_; }
  virtual void clear() = 0;
  /// The changes that it holds.
  virtual size_t size() const = 0;

  /// Takes the share's part of a batch of Changes::keys.
  virtual void add(const Batch& changes, KeyShare share, Verdicts& verdicts) = 0;
  /// Takes rows of the table. Thread-safe once all changes are added.
  virtual void match(const Batch& rows, Verdicts& verdicts) = 0;
  /// Makes the verdicts that are left, once all rows of the table are matched.
  virtual void conclude(Verdicts& verdicts) = 0;

 protected:
  KeyIndex keys_;
};

/// For a plan without timelines: only the last change to each key is held. `plan` must outlive it.
std::unique_ptr<KeyTable> make_last_changes(const MergePlan& plan);
/// For one with them.
std::unique_ptr<KeyTable> make_timelines(const MergePlan& plan);

}  // namespace inlet::delta
