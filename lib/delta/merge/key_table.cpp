#include "delta/merge/key_table.h"

#include <algorithm>

namespace inlet::delta {
namespace {

constexpr size_t slots_min = 1024;
/// Most searches are for keys that are absent, and end at once in a sparse table. A small one can afford
/// more.
constexpr size_t slots_per_key = 4;
constexpr size_t sparse_slots_per_key = 16;
constexpr size_t sparse_slots_max = size_t{1} << 17;

}  // namespace

KeyIndex::KeyIndex() : slots_(slots_min) {}

void KeyIndex::clear() {
  keys_.clear();
  std::ranges::fill(slots_, Slot());
}

uint32_t KeyIndex::add(Digest key) {
  Slot& slot = slots_[find_slot(key)];
  if (slot.number != absent) return slot.number;
  const auto number = static_cast<uint32_t>(keys_.size());
  slot = {tag_of(key), number};
  keys_.push_back(key);
  if (keys_.size() * (slots_.size() < sparse_slots_max ? sparse_slots_per_key : slots_per_key) >
      slots_.size())
    grow();
  return number;
}

void KeyIndex::grow() {
  slots_.assign(slots_.size() * 2, Slot());
  uint32_t number = 0;
  for (const Digest key : keys_) slots_[find_slot(key)] = {tag_of(key), number++};
}

}  // namespace inlet::delta
