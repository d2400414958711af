#include "connectors/mysql/changes/cells.h"

#include <algorithm>
#include <array>

#include "columns/parse.h"
#include "connectors/mysql/changes/events.h"
#include "connectors/mysql/values.h"

namespace inlet::mysql::binlog {
namespace {

constexpr int group_digits = 9;
constexpr uint8_t group_sizes[] = {0, 1, 1, 2, 2, 3, 3, 4, 4, 4};

/// A decimal is groups of nine digits, with a shorter one at each end. Its first bit is flipped, and all are
/// if it is negative. Gives each group and its digits to `take`, and says whether it is negative.
template <class Take>
bool walk_decimal(std::string_view bytes, int precision, int scale, const Take& take) {
  Bytes in(bytes);
  const bool is_negative = Bytes(bytes).byte() < 0x80;
  const auto take_group = [&](int digits) {
    if (digits == 0) return;
    const int bits = 8 * group_sizes[digits];
    const uint64_t sign = in.rest().size() == bytes.size() ? uint64_t{1} << (bits - 1) : 0;
    const uint64_t group = in.big(bits / 8) ^ sign ^ (is_negative ? (uint64_t{1} << bits) - 1 : 0);
    if (group >= powers_of_ten[digits]) throw_damaged("a decimal has a wrong digit");
    take(group, digits);
  };
  const int whole = precision - scale;
  take_group(whole % group_digits);
  for (int count = whole / group_digits + scale / group_digits; count > 0; --count) take_group(group_digits);
  take_group(scale % group_digits);
  return is_negative;
}

/// Each byte of a fraction holds two digits.
int64_t fraction_micros(uint64_t fraction, size_t bytes) {
  return static_cast<int64_t>(fraction * (bytes == 1 ? 10'000 : bytes == 2 ? 100 : 1));
}

int64_t take_fraction(Bytes& in) {
  const size_t bytes = in.rest().size();
  return fraction_micros(in.big(bytes), bytes);
}

}  // namespace

uint8_t decimal_size(int precision, int scale) {
  // A computed decimal in a JSON document may have more digits than a column.
  constexpr int precision_max = 90;
  if (precision < 1 || precision > precision_max || scale > precision)
    throw_damaged("a decimal's size is wrong");
  const auto size_of = [](int digits) {
    return digits / group_digits * 4 + group_sizes[digits % group_digits];
  };
  return static_cast<uint8_t>(size_of(precision - scale) + size_of(scale));
}

Int128 decimal_value(std::string_view bytes, int precision, int scale) {
  Int128 value = 0;
  const auto add = [&](uint64_t group, int digits) { value = value * powers_of_ten[digits] + group; };
  return walk_decimal(bytes, precision, scale, add) ? -value : value;
}

std::string decimal_text(std::string_view bytes, int precision, int scale, bool fills) {
  if (bytes.size() < decimal_size(precision, scale)) throw_damaged("a decimal ends early");
  std::string digits;
  const auto add = [&](uint64_t group, int count) { digits += fmt::format("{:0{}}", group, count); };
  const bool is_negative = walk_decimal(bytes, precision, scale, add);
  const size_t point = precision - scale;
  const size_t first = fills ? 0 : std::min(digits.find_first_not_of('0'), point);
  return fmt::format("{}{}{}{}", is_negative ? "-" : "",
                     first == point ? "0" : digits.substr(first, point - first), scale > 0 ? "." : "",
                     digits.substr(point));
}

int64_t unpack_clock(uint64_t bits) {
  return static_cast<int64_t>(((bits >> 12 & 1023) * 60 + (bits >> 6 & 63)) * 60 + (bits & 63)) *
         micros_per_second;
}

StoredTime unpack_datetime(uint64_t bits) {
  const auto months = static_cast<unsigned>(bits >> 22 & 0x1FFFF);
  return {static_cast<int>(months / 13), months % 13, static_cast<unsigned>(bits >> 17 & 31),
          unpack_clock(bits & 0x1FFFF)};
}

StoredTime date_value(std::string_view bytes) {
  const auto bits = static_cast<unsigned>(Bytes(bytes).little(3));
  return {static_cast<int>(bits >> 9), bits >> 5 & 15, bits & 31};
}

StoredTime datetime_value(std::string_view bytes) {
  Bytes in(bytes);
  StoredTime time = unpack_datetime(in.big(5));
  time.micros += take_fraction(in);
  return time;
}

int64_t timestamp_value(std::string_view bytes) {
  Bytes in(bytes);
  const auto seconds = static_cast<int64_t>(in.big(4));
  return seconds * micros_per_second + take_fraction(in);
}

std::string time_text(std::string_view bytes, int digits) {
  // With its fraction, it is one signed number.
  const size_t fraction_bits = 8 * (bytes.size() - 3);
  const int64_t value =
      static_cast<int64_t>(Bytes(bytes).big(bytes.size())) - (int64_t{0x800000} << fraction_bits);
  const auto size = static_cast<uint64_t>(value < 0 ? -value : value);
  const int64_t fraction = fraction_micros(size & ((uint64_t{1} << fraction_bits) - 1), fraction_bits / 8);
  return (value < 0 ? "-" : "") + clock_text(unpack_clock(size >> fraction_bits) + fraction, digits);
}

std::string address_text(std::string_view bytes) {
  Bytes in(bytes);
  if (bytes.size() == 4) {
    const uint64_t bits = in.big(4);
    return fmt::format("{}.{}.{}.{}", bits >> 24, bits >> 16 & 255, bits >> 8 & 255, bits & 255);
  }
  std::array<uint64_t, 8> words = {};
  // Unlike inet_ntop, the server also shortens a single zero.
  size_t gap_end = 0, gap_length = 0;
  for (size_t i = 0, run = 0; i < words.size(); ++i) {
    words[i] = in.big(2);
    run = words[i] == 0 ? run + 1 : 0;
    if (run <= gap_length) continue;
    gap_length = run;
    gap_end = i + 1;
  }
  if (gap_end == gap_length && (gap_length == 6 || (gap_length == 5 && words[5] == 0xFFFF)))
    return (gap_length == 6 ? "::" : "::ffff:") + address_text(bytes.substr(12, 4));
  const auto words_text = [&](size_t from, size_t to) {
    std::string text;
    for (size_t i = from; i < to; ++i) text += fmt::format("{}{:x}", i > from ? ":" : "", words[i]);
    return text;
  };
  return words_text(0, gap_end - gap_length) + (gap_length > 0 ? "::" : "") +
         words_text(gap_end, words.size());
}

}  // namespace inlet::mysql::binlog
