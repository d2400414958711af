#include "delta/bitmap_check.h"

#include <bit>

namespace inlet::delta {
namespace {

constexpr uint32_t cookie_without_runs = 12346;
constexpr uint32_t cookie_with_runs = 12347;
constexpr uint32_t container_values = 1 << 16;
constexpr uint32_t array_values_max = 4096;
/// With runs, fewer containers than this have no offsets.
constexpr uint32_t offsets_from = 4;

void require_sound(bool condition) {
  if (!condition) typed::damaged("a bitmap is malformed");
}

/// Takes rising values, or pairs of a start and how many follow it. Returns how many they stand for.
uint32_t take_ranges(typed::Cursor& in, uint32_t count, bool has_lengths) {
  uint32_t values = 0;
  for (uint32_t end = 0; count > 0; --count) {
    const uint32_t start = in.number<uint16_t>();
    const uint32_t length = 1 + (has_lengths ? in.number<uint16_t>() : 0);
    require_sound(start >= end && start + length <= container_values);
    end = start + length;
    values += length;
  }
  return values;
}

uint32_t take_bits(typed::Cursor& in) {
  uint32_t values = 0;
  for (uint32_t word = 0; word < container_values / 64; ++word)
    values += std::popcount(in.number<uint64_t>());
  return values;
}

}  // namespace

std::string_view take_sound_bitmap(typed::Cursor& in) {
  const std::string_view start = in.rest();
  const auto cookie = in.number<uint32_t>();
  const bool has_runs = (cookie & 0xFFFF) == cookie_with_runs;
  require_sound(has_runs || cookie == cookie_without_runs);
  const uint64_t containers = has_runs ? (cookie >> 16) + 1 : in.number<uint32_t>();
  const std::string_view run_flags = in.take(has_runs ? (containers + 7) / 8 : 0);
  typed::Cursor heads(in.take(4 * containers));
  if (!has_runs || containers >= offsets_from) in.take(4 * containers);

  for (uint32_t i = 0, lowest_key = 0; i < containers; ++i) {
    const uint32_t key = heads.number<uint16_t>();
    const uint32_t declared = heads.number<uint16_t>() + 1;
    const bool is_runs = has_runs && (run_flags[i / 8] >> i % 8 & 1) != 0;
    const uint32_t values = is_runs                       ? take_ranges(in, in.number<uint16_t>(), true)
                            : declared > array_values_max ? take_bits(in)
                                                          : take_ranges(in, declared, false);
    require_sound(key >= lowest_key && values == declared);
    lowest_key = key + 1;
  }
  return start.substr(0, start.size() - in.rest().size());
}

}  // namespace inlet::delta
