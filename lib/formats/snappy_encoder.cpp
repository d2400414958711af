#include "formats/snappy_encoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// In short strings, whether a position starts a match is a coin toss, and a branch on it is mispredicted as
// often. So the search has no such branch. Each of its steps then waits for the one before, so it works on
// several segments of the input at once, in lanes, and writes their matches out afterwards.
namespace inlet {
namespace {

constexpr size_t lane_count = 4;
constexpr size_t segment_bytes_max = UINT16_MAX;
constexpr size_t segment_bytes_min = 8192;
constexpr size_t hash_bits = 13;
constexpr size_t match_min = 4;
constexpr size_t copy_max = 64;
/// The most that one step compares, and so the farthest that it moves.
constexpr size_t probe_bytes = 32;

struct CopyForm {
  uint8_t tag;
  /// The bits of the tag that hold the offset's high bits.
  uint8_t offset_mask;
  uint16_t size;
};

/// By length, then by whether the offset is below 2048.
constexpr auto copy_forms = [] {
  std::array<std::array<CopyForm, 2>, copy_max + 1> forms{};
  for (size_t length = match_min; length <= copy_max; ++length) {
    forms[length][0] = forms[length][1] = {static_cast<uint8_t>((length - 1) << 2 | 2), 0, 3};
    if (length < 12) forms[length][1] = {static_cast<uint8_t>((length - 4) << 2 | 1), 0xe0, 2};
  }
  return forms;
}();

/// For 4 to 64 bytes. May write a byte too many.
inline char* put_copy(char* out, size_t offset, size_t length) {
  const CopyForm& form = copy_forms[length][(offset - 2048) >> 63];
  const auto low_bits = static_cast<uint16_t>(offset);
  *out = static_cast<char>(form.tag | (offset >> 3 & form.offset_mask));
  std::memcpy(out + 1, &low_bits, sizeof low_bits);
  return out + form.size;
}

char* put_long_copy(char* out, size_t offset, size_t length) {
  while (length > copy_max) {
    const size_t part = std::min(copy_max, length - match_min);
    out = put_copy(out, offset, part);
    length -= part;
  }
  return put_copy(out, offset, length);
}

char* put_literal(char* out, const char* bytes, size_t length) {
  if (length == 0) return out;
  const size_t length_bytes = length <= 60 ? 0 : (std::bit_width(length - 1) + 7) / 8;
  const uint64_t tag = length_bytes == 0 ? (length - 1) << 2 : (59 + length_bytes) << 2 | (length - 1) << 8;
  std::memcpy(out, &tag, sizeof tag);
  std::memcpy(out + 1 + length_bytes, bytes, length);
  return out + 1 + length_bytes + length;
}

/// For 0 to `size` bytes. Reads and writes `size` whatever the length.
template <size_t size>
char* put_short_literal(char* out, const char* bytes, size_t length) {
  *out = static_cast<char>((length - 1) << 2);
  std::memcpy(out + 1, bytes, size);
  return out + length + (length > 0 ? 1 : 0);
}

/// Positions count from the start of the segment.
struct Match {
  uint16_t start;
  uint16_t source;
  uint32_t length;
};

struct Lane {
  std::string_view segment;
  size_t position;
  Match* next_match;
  std::array<uint16_t, size_t{1} << hash_bits> last_seen;
  std::array<Match, segment_bytes_max / match_min + 1> matches;

  void start(std::string_view bytes) {
    segment = bytes;
    // An empty slot points at the first byte, which therefore must not look for a match itself.
    position = 1;
    next_match = matches.data();
    last_seen.fill(0);
  }
  size_t steps_left() const { return (segment.size() - position) / probe_bytes; }
};

/// How many of the first `probe_bytes` agree.
inline size_t common_prefix(const char* a, const char* b) {
#ifdef __SSE2__
  const auto equal = [&](size_t at) {
    return static_cast<uint32_t>(
        _mm_movemask_epi8(_mm_cmpeq_epi8(load<__m128i>(a + at), load<__m128i>(b + at))));
  };
  return static_cast<unsigned>(__builtin_ctzll(~uint64_t{equal(0) | equal(16) << 16}));
#else
  size_t length = 0;
  for (size_t at = 0; at < probe_bytes; at += 8) {
    const size_t same = std::countr_zero(load<uint64_t>(a + at) ^ load<uint64_t>(b + at)) / 8;
    length += length == at ? same : 0;
  }
  return length;
#endif
}

/// Moves past the match at `position`, or by `stride` if there is none.
[[gnu::always_inline]] inline void step(Lane& lane, size_t& position, Match*& next_match, size_t stride) {
  const char* data = lane.segment.data();
  const uint32_t hash = load<uint32_t>(data + position) * 0x9e3779b1 >> (32 - hash_bits);
  const size_t source = std::exchange(lane.last_seen[hash], static_cast<uint16_t>(position));
  const size_t length = common_prefix(data + position, data + source);
  next_match->start = static_cast<uint16_t>(position);
  next_match->length = static_cast<uint32_t>(length);
  next_match->source = static_cast<uint16_t>(source);
  // Arithmetic, because the compiler would turn a comparison into a branch.
  const ptrdiff_t missed = static_cast<ptrdiff_t>(length - match_min) >> 63;
  next_match += 1 + missed;
  position += length + ((stride - length) & missed);
}

/// Searches until one of the lanes nears its end.
template <size_t... i>
void search(Lane* lanes, std::index_sequence<i...> /*lanes*/) {
  constexpr size_t burst_max = 128;
  size_t stride = 1;
  size_t idle_steps = 0;
  while (const size_t burst = std::min({burst_max, lanes[i].steps_left()...})) {
    size_t positions[] = {lanes[i].position...};
    Match* matches[] = {lanes[i].next_match...};
    for (size_t left = burst; left > 0; --left) (step(lanes[i], positions[i], matches[i], stride), ...);
    const size_t found = ((matches[i] - lanes[i].next_match) + ...);
    const size_t moved = ((positions[i] - lanes[i].position) + ...);
    ((lanes[i].position = positions[i], lanes[i].next_match = matches[i]), ...);

    // Hurry through bytes in which a search saves less than a byte for every five steps.
    const size_t steps = burst * sizeof...(i);
    const size_t saved = moved - (steps - found) * stride - found * match_min;
    idle_steps = saved * 5 < steps ? idle_steps + burst : 0;
    stride = std::min(idle_steps / burst_max * 2 + 1, probe_bytes - 1);
  }
}

/// Writes a match as long as it really is, then what is left of the later ones that it overlaps.
char* put_long_match(char* out, const Lane& lane, const Match*& match, size_t& written) {
  const std::string_view segment = lane.segment;
  const size_t offset = match->start - match->source;
  written = match->start + match->length;
  for (size_t same = probe_bytes; same == probe_bytes && written + probe_bytes <= segment.size();
       written += same) {
    same = common_prefix(&segment[written], &segment[written - offset]);
  }
  out = put_long_copy(out, offset, written - match->start);
  for (++match; match != lane.next_match && match->start < written; ++match) {
    const size_t end = match->start + match->length;
    if (end < written + match_min) continue;
    out = put_copy(out, match->start - match->source, end - written);
    written = end;
  }
  return out;
}

char* put_matches(char* out, const Lane& lane) {
  const char* data = lane.segment.data();
  size_t written = 0;
  for (const Match *match = lane.matches.data(), *end = lane.next_match; match != end;) {
    const auto [start, source, length] = *match;
    const size_t literal = start - written;
    out = literal <= probe_bytes ? put_short_literal<probe_bytes>(out, data + written, literal)
                                 : put_literal(out, data + written, literal);
    if (length == probe_bytes) [[unlikely]] {
      out = put_long_match(out, lane, match, written);
      continue;
    }
    out = put_copy(out, start - source, length);
    written = start + length;
    ++match;
  }
  return put_literal(out, data + written, lane.segment.size() - written);
}

char* put_bytes(char* out, std::string_view bytes) {
  if (bytes.size() <= 2 * probe_bytes) return put_literal(out, bytes.data(), bytes.size());
  thread_local const auto storage = std::make_unique_for_overwrite<Lane[]>(lane_count);
  Lane* const lanes = storage.get();
  while (!bytes.empty()) {
    const size_t count = bytes.size() >= lane_count * segment_bytes_min ? lane_count : 1;
    const size_t segment_bytes = std::min((bytes.size() + count - 1) / count, segment_bytes_max);
    for (Lane& lane : std::span(lanes, count)) {
      lane.start(bytes.substr(0, segment_bytes));
      bytes.remove_prefix(lane.segment.size());
    }
    if (count == lane_count) search(lanes, std::make_index_sequence<lane_count>());
    for (Lane& lane : std::span(lanes, count)) {
      search(&lane, std::make_index_sequence<1>());
      out = put_matches(out, lane);
    }
  }
  return out;
}

/// How many low bits, in whole bytes, to ignore so that about a thousand kinds of integer remain.
size_t noisy_bits(const char* data, size_t count) {
  uint64_t varying = 0;
  for (size_t i = 1; i < std::min<size_t>(count, 256); ++i) {
    varying |= load<uint64_t>(data) ^ load<uint64_t>(data + i * sizeof(uint64_t));
  }
  return std::clamp<size_t>((std::bit_width(varying) + 5) / 8, 2, 5) * 8 - 8;
}

/// Integers that are alike share their high bytes, so each needs only two tries: the last one of its kind,
/// and the one before it.
char* put_integers(char* out, const char* data, size_t count) {
  constexpr size_t width = sizeof(uint64_t);
  constexpr size_t table_bits = 12;
  std::array<uint32_t, size_t{1} << table_bits> last_seen{};
  const size_t size = count * width;
  const size_t noise = noisy_bits(data, count);
  size_t written = 0;
  for (size_t at = width; at < size; at += width) {
    const auto value = load<uint64_t>(data + at);
    const uint64_t change = value ^ load<uint64_t>(data + at - width);
    if (change == 0) {
      out = put_literal(out, data + written, at - written);
      for (written = at; written < size && load<uint64_t>(data + written) == value;) written += width;
      out = put_long_copy(out, width, written - at);
      at = written - width;
      continue;
    }
    const size_t hash = (value >> noise) * 0x9e3779b97f4a7c15 >> (64 - table_bits);
    const size_t source = std::exchange(last_seen[hash], static_cast<uint32_t>(at));
    // Masks of all ones or none stand in for branches.
    const size_t is_too_far = 0 - ((UINT16_MAX - (at - source)) >> 63);
    const uint64_t other = (value ^ load<uint64_t>(data + source)) | (change & is_too_far);
    const size_t is_closer = 0 - static_cast<size_t>(other < change >> 4);
    const size_t different = (std::bit_width((change ^ ((change ^ other) & is_closer)) | 1) + 7) / 8;
    if (width - different < match_min) continue;
    const size_t literal = at + different - written;
    out = literal <= width ? put_short_literal<width>(out, data + written, literal)
                           : put_literal(out, data + written, literal);
    out = put_copy(out, width + ((at - source - width) & is_closer), width - different);
    written = at + width;
  }
  return put_literal(out, data + written, size - written);
}

}  // namespace

void append_snappy(Buffer& out, std::string_view bytes, size_t integers) {
  size_t size = bytes.size();
  for (; size >= 0x80; size >>= 7) out.push(static_cast<uint8_t>(size | 0x80));
  out.push(static_cast<uint8_t>(size));
  out.reserve(out.size() + bytes.size() + bytes.size() / 6 + probe_bytes);
  char* const start = out.data() + out.size();
  const size_t head = bytes.size() - integers * sizeof(uint64_t);
  char* end = put_bytes(start, bytes.substr(0, head));
  if (integers > 0) end = put_integers(end, bytes.data() + head, integers);
  out.extend(static_cast<size_t>(end - start));
}

}  // namespace inlet
