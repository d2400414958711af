#include "delta/merge/key_table.h"

#include <algorithm>

namespace inlet::delta {
namespace {

constexpr size_t slots_min = 1024;
constexpr size_t slots_per_key = 4;

}  // namespace

KeyIndex::KeyIndex() : slots_(slots_min), sieve_(slots_min) {}

void KeyIndex::clear() {
  keys_.clear();
  std::ranges::fill(slots_, Slot());
  std::ranges::fill(sieve_, 0);
}

uint32_t KeyIndex::add(Digest key) {
  Slot& slot = slots_[find_slot(key)];
  if (slot.number != absent) return slot.number;
  const auto number = static_cast<uint32_t>(keys_.size());
  slot = {tag_of(key), number};
  sieve_[sieve_place(key)] |= sieve_bit(key);
  keys_.push_back(key);
  if (keys_.size() * slots_per_key > slots_.size()) grow();
  return number;
}

void KeyIndex::grow() {
  slots_.assign(slots_.size() * 2, Slot());
  sieve_.assign(slots_.size(), 0);
  uint32_t number = 0;
  for (const Digest key : keys_) {
    slots_[find_slot(key)] = {tag_of(key), number++};
    sieve_[sieve_place(key)] |= sieve_bit(key);
  }
}

}  // namespace inlet::delta
