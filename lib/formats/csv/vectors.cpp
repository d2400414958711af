#include "formats/csv/vectors.h"

#include <algorithm>
#include <bit>

#include "formats/records/quick.h"

// Highway compiles this file once for each instruction set. The disabled ones would add build time only.
#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "formats/csv/vectors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace inlet::csv::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// A bit for each of 64 bytes that equals one of the two.
HWY_INLINE uint64_t match(const char* text, char one, char other) {
  const hn::CappedTag<uint8_t, 64> tag;
  uint64_t all = 0;
  HWY_UNROLL(4)
  for (size_t at = 0; at < 64; at += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(text) + at);
    uint64_t bits = 0;
    const auto is_one = hn::Eq(bytes, hn::Set(tag, static_cast<uint8_t>(one)));
    const auto is_other = hn::Eq(bytes, hn::Set(tag, static_cast<uint8_t>(other)));
    hn::StoreMaskBits(tag, hn::Or(is_one, is_other), reinterpret_cast<uint8_t*>(&bits));
    all |= bits << at;
  }
  return all;
}

HWY_INLINE uint64_t match(const char* text, char wanted) { return match(text, wanted, wanted); }

/// Sets each bit at or after an odd number of set bits.
HWY_INLINE uint64_t running_parity(uint64_t bits) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3_DL
  const hn::FixedTag<uint64_t, 2> tag;
  return hn::GetLane(hn::CLMulLower(hn::Set(tag, bits), hn::Set(tag, ~uint64_t{0})));
#else
  HWY_UNROLL(6)
  for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
  return bits;
#endif
}

#if HWY_TARGET == HWY_AVX3_DL
HWY_INLINE uint32_t* write_offsets(uint64_t bits, uint32_t base, uint32_t* out) {
  const hn::FixedTag<uint8_t, 64> bytes;
  const hn::FixedTag<uint32_t, 16> offsets;
  uint32_t* const end = out + std::popcount(bits);
  // Highway 1.0 cannot compress single bytes. On AMD the zeroing form waits for its last result.
  const __m512i all = hn::Iota(bytes, 0).raw;
  __m512i places = _mm512_mask_compress_epi8(all, bits, all);
  do {
    const auto first = hn::LowerHalf(hn::LowerHalf(decltype(hn::Zero(bytes)){places}));
    hn::StoreU(hn::Add(hn::PromoteTo(offsets, first), hn::Set(offsets, base)), offsets, out);
    places = _mm512_maskz_alignr_epi32(0xFFFF, places, places, 4);
    out += 16;
  } while (out < end);
  return end;
}
#else
/// Takes eight bits at a time from a table, since a loop over the set ones would often be mispredicted.
HWY_INLINE uint32_t* write_offsets(uint64_t bits, uint32_t base, uint32_t* out) {
  using Offsets = uint32_t __attribute__((vector_size(32)));
  alignas(Offsets) static constexpr auto places = [] {
    std::array<std::array<uint32_t, 8>, 256> all{};
    for (size_t byte = 0; byte < all.size(); ++byte) {
      for (size_t rest = byte, i = 0; rest != 0; rest &= rest - 1) all[byte][i++] = std::countr_zero(rest);
    }
    return all;
  }();
  Offsets bases = Offsets{} + base;
  HWY_UNROLL(8)
  for (int i = 0; i < 8; ++i, bits >>= 8, bases += 8) {
    const auto byte = static_cast<uint32_t>(bits & 0xFF);
    Offsets offsets;
    std::memcpy(&offsets, &places[byte], sizeof offsets);
    offsets += bases;
    std::memcpy(out, &offsets, sizeof offsets);
    out += std::popcount(byte);
  }
  return out;
}
#endif

Index index(std::string_view text, char separator, int quote, uint32_t* marks) {
  uint32_t* out = marks;
  size_t break_count = 0;
  uint64_t doubled = 0;
  uint64_t stray = 0;
  // What the last byte of the previous 64 was.
  uint64_t was_inside = 0;
  uint64_t was_mark = 1;
  uint64_t was_closing = 0;
  const uint64_t has_quotes = quote < 0 ? 0 : ~uint64_t{0};
  for (size_t at = 0; at < text.size(); at += 64) {
    const char* bytes = text.data() + at;
    const uint64_t valid = text.size() - at < 64 ? (uint64_t{1} << (text.size() - at)) - 1 : ~uint64_t{0};
    const uint64_t quotes = match(bytes, static_cast<char>(quote)) & valid & has_quotes;
    const uint64_t inside = running_parity(quotes) ^ was_inside;
    const uint64_t breaks = match(bytes, '\n', '\r') & valid & ~inside;
    const uint64_t found = breaks | (match(bytes, separator) & valid & ~inside);

    const uint64_t closing = quotes & ~inside;
    const uint64_t after_closing = closing << 1 | was_closing;
    stray |= quotes & inside & ~(found << 1 | was_mark | after_closing);
    stray |= after_closing & valid & ~(found | quotes);
    doubled |= after_closing & quotes;

    was_inside = 0 - (inside >> 63);
    was_mark = found >> 63;
    was_closing = closing >> 63;
    break_count += static_cast<size_t>(std::popcount(breaks));
    out = write_offsets(found, static_cast<uint32_t>(at), out);
  }
  return {static_cast<size_t>(out - marks), break_count, doubled != 0, stray != 0};
}

// Each lane holds eight bytes of one field. A comparison sets all of a lane's bits or none.
constexpr size_t lanes = std::clamp(HWY_MAX_BYTES / 8, 2, 8);
using Words = uint64_t __attribute__((vector_size(lanes * 8)));
using Truths = int64_t __attribute__((vector_size(lanes * 8)));

HWY_INLINE Words where(Truths truths) { return reinterpret_cast<Words>(truths); }

HWY_INLINE Words non_digits(Words values) {
  return (values | (values + quick::each_byte(0x76))) & quick::each_byte(0x80);
}

/// The number of two digits that starts at each byte.
HWY_INLINE Words digit_pairs(Words values) { return (values << 3) + (values << 1) + (values >> 8); }

/// Copies each field's first bytes side by side, where `parse` can take many at once. It gets the first eight
/// bytes, the size, and if `Width` says so the two bytes after the eight; it gives values and faults.
template <size_t Width, class Value, class Parse>
HWY_INLINE bool parse_fields(const Fields fields, Value* values, uint8_t* refused, Parse parse) {
  constexpr size_t step = 256;
  alignas(Words) uint64_t heads[step + lanes];
  alignas(Words) uint64_t rests[step + lanes];
  Words all_faults = {};
  for (size_t first = 0; first < fields.rows; first += step) {
    const size_t count = std::min(step, fields.rows - first);
    for (size_t i = 0; i < count; ++i) {
      const std::string_view field = fields[first + i];
      heads[i] = load<uint64_t>(field.data());
      rests[i] = Width > 8 ? load<uint64_t>(field.data() + 8) << 32 | field.size() : field.size();
    }
    std::fill_n(heads + count, lanes, heads[0]);
    std::fill_n(rests + count, lanes, rests[0]);
    for (size_t i = 0; i < count; i += lanes) {
      Words head;
      Words rest;
      Words faults;
      std::memcpy(&head, heads + i, sizeof head);
      std::memcpy(&rest, rests + i, sizeof rest);
      const Words parsed = parse(head, rest & 0xFFFFFFFF, rest >> 32 & 0xFFFF, faults);
      all_faults |= faults;
      using Values [[gnu::vector_size(lanes * sizeof(Value))]] = Value;
      using Flags [[gnu::vector_size(lanes)]] = uint8_t;
      const Values narrowed = __builtin_convertvector(parsed, Values);
      const Flags flags = __builtin_convertvector(faults != 0, Flags);
      std::memcpy(values + first + i, &narrowed, sizeof narrowed);
      std::memcpy(refused + first + i, &flags, sizeof flags);
    }
  }
  uint64_t any = 0;
  for (size_t i = 0; i < lanes; ++i) any |= all_faults[i];
  return any != 0;
}

struct NumberLanes {
  HWY_INLINE Words operator()(Words head, Words size, Words /*tail*/, Words& faults) const {
    const Words negative = where((head & 0xFF) == '-');
    faults = (size - 1) >> 3;
    head = (head >> (negative & 8)) ^ quick::each_byte('0');
    size += negative;
    const Words whole = size - fraction_size;
    faults |= where(whole - 1 >= whole_max) | (where((head & 0xFF) == 0) & (whole - 1));

    Words digits = head << ((64 - (size << 3)) & 63);
    faults |= (digits ^ quick::each_byte('.' ^ '0')) & point;
    digits = (digits & ~(point | before_point)) | (digits & before_point) << 8;
    faults |= non_digits(digits);
    digits = digit_pairs(digits) & 0x00FF00FF00FF00FF;
    digits = (digits * 100 + (digits >> 16)) & 0x0000FFFF0000FFFF;
    digits = (digits & 0xFFFF) * 10'000 + (digits >> 32);
    return (digits ^ negative) - negative;
  }

  uint64_t whole_max;
  /// With the point.
  uint64_t fraction_size = 0;
  // Masks of a word that ends with the number.
  uint64_t point = 0;
  uint64_t before_point = 0;
};

bool parse_numbers(const Fields& fields, size_t scale, size_t whole_max, int64_t* values, uint8_t* refused) {
  NumberLanes parse{whole_max};
  if (scale > 0) parse.fraction_size = scale + 1;
  if (scale > 0 && scale < 8) {
    parse.point = uint64_t{0xFF} << (56 - 8 * scale);
    parse.before_point = (uint64_t{1} << (56 - 8 * scale)) - 1;
  }
  return parse_fields<8>(fields, values, refused, parse);
}

/// As quick::Date, with its divisions and tables turned into multiplications and shifts.
struct DateLanes {
  HWY_INLINE Words operator()(Words head, Words size, Words tail, Words& faults) const {
    head ^= quick::Date::pattern;
    const Words digits = (head & 0xFFFFFFFF) | (head >> 8 & 0xFFFF00000000) | (tail ^ 0x3030) << 48;
    const Words pairs = digit_pairs(digits);
    const Words year = (pairs & 0xFF) * 100 + (pairs >> 16 & 0xFF);
    const Words month = pairs >> 32 & 0xFF;
    const Words day = pairs >> 48 & 0xFF;
    // Two bits a month, for its days beyond 28.
    const Words month_days = 28 + ((Words{} + 0x3BBEECC) >> (month << 1 & 63) & 3);
    faults = (size ^ 10) | (head & quick::Date::dashes) | non_digits(digits) |
             ((year - 1) | (month - 1) | (12 - month) | (day - 1) | (month_days - day)) >> 63;

    const Words is_early = where(month <= 2);
    const Words years = year + is_early;
    const Words centuries = years * 5243 >> 19;
    const Words days_from_march = ((month - 3 + (is_early & 12)) * 979 + 15) >> 5;
    return (years * 1461 >> 2) - centuries + (centuries >> 2) + days_from_march + day - quick::Date::epoch;
  }
};

bool parse_dates(const Fields& fields, int32_t* values, uint8_t* refused) {
  return parse_fields<10>(fields, values, refused, DateLanes());
}

constexpr Kernels kernels = {index, parse_numbers, parse_dates};

}  // namespace inlet::csv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlet::csv {

// Highway's own dispatch lives in its shared library, which spends 5 ms on a timer whenever it is loaded.
const std::vector<Kernels>& supported_kernels() {
  static const std::vector<Kernels> supported = [] {
    std::vector<Kernels> all;
#if HWY_TARGETS & HWY_AVX3_DL
    if (__builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512bitalg") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq")) {
      all.push_back(N_AVX3_DL::kernels);
    }
#endif
#if HWY_TARGETS & HWY_AVX2
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("pclmul"))
      all.push_back(N_AVX2::kernels);
#endif
#if HWY_TARGETS & HWY_SSE4
    if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("popcnt")) all.push_back(N_SSE4::kernels);
#endif
    all.push_back(HWY_STATIC_DISPATCH(kernels));
    return all;
  }();
  return supported;
}

}  // namespace inlet::csv
#endif
