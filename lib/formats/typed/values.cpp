#include "formats/typed/values.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "columns/parse.h"
#include "formats/typed/bytes.h"

namespace inlet::typed {
namespace {

/// Printing a decimal takes time with the square of its length.
constexpr int text_precision_max = 2000;

/// Drops the leading bytes of a big-endian number that only repeat its sign.
std::string_view significant(std::string_view bytes) {
  while (bytes.size() > 1 && static_cast<int8_t>(bytes[0]) == static_cast<int8_t>(bytes[1]) >> 7)
    bytes.remove_prefix(1);
  return bytes;
}

Int128 integer_from(std::string_view bytes, const Type& type) {
  if (bytes.size() > sizeof(Int128)) bytes = significant(bytes);
  if (bytes.size() > sizeof(Int128)) refuse_value(type);
  if (bytes.empty()) return 0;
  const Int128 padded =
      Int128{load_big_endian<int64_t>(bytes.data())} << 64 | load_big_endian<uint64_t>(&bytes[0] + 8);
  return padded >> (sizeof(Int128) - bytes.size()) * 8;
}

std::string decimal_text(std::string_view bytes, int precision, int scale) {
  bytes = significant(bytes);
  if (std::cmp_greater(bytes.size(), precision)) damaged("a decimal is longer than its precision");
  std::vector<uint8_t> magnitude(bytes.begin(), bytes.end());
  const bool is_negative = !magnitude.empty() && magnitude[0] >= 0x80;
  if (is_negative) {
    for (uint8_t& byte : magnitude) byte = ~byte;
    for (auto byte = magnitude.rbegin(); ++*byte == 0;) ++byte;
  }
  std::string text;
  for (int digits = 0; digits <= scale || std::ranges::max(magnitude) > 0; ++digits) {
    unsigned remainder = 0;
    for (uint8_t& byte : magnitude) {
      remainder = remainder << 8 | byte;
      byte = static_cast<uint8_t>(remainder / 10);
      remainder %= 10;
    }
    if (digits > 0 && digits == scale) text += '.';
    text += static_cast<char>('0' + remainder);
    if (magnitude.empty()) magnitude.push_back(0);
  }
  if (is_negative) text += '-';
  std::ranges::reverse(text);
  return text;
}

}  // namespace

void refuse_value(const Type& type) {
  throw Error(ErrorKind::data, fmt::format("a value is out of range for {}", to_string(type)),
              "write the file again with a type that holds its values");
}

void check_text(const Column& column, size_t first) {
  const char* data = column.data().data();
  const std::span<const uint32_t> offsets = column.offsets().subspan(first);
  // Text that is valid as a whole is valid in parts, unless a part starts inside a character.
  bool splits_character = false;
  for (const uint32_t offset : offsets)
    splits_character |= offset < offsets.back() && continues_character(data[offset]);
  if (!splits_character && is_utf8({data + offsets.front(), offsets.back() - offsets.front()})) return;
  while (is_utf8(column.bytes(first))) ++first;
  throw Error(ErrorKind::data, fmt::format("{} is not valid UTF-8", quote(column.bytes(first))),
              "write the file again with this column as binary, or as valid text");
}

void check_keys(const Column& column) {
  if (column.type().id == TypeId::map && column.children()[0].null_count() > 0)
    throw Error(ErrorKind::data, "a map has a NULL key", "write the file again without that entry");
}

void copy_nulls(const Column& from, Column& to) {
  for (size_t row = 0; from.null_count() > 0 && row < from.size(); ++row) {
    if (from.is_null(row)) to.set_null(row);
  }
}

Type decimal_type(int64_t precision, int64_t scale) {
  if (precision < 1 || precision > text_precision_max || scale < 0 || scale > precision) {
    throw Error(ErrorKind::unsupported, fmt::format("decimal({},{}) is not supported", precision, scale),
                "write the column as text");
  }
  if (precision > Type::precision_max) return TypeId::string;
  return Type::decimal(static_cast<int>(precision), static_cast<int>(scale));
}

void check_digits(Int128 value, const Type& type) {
  if (value >= powers_of_ten[type.precision] || value <= -powers_of_ten[type.precision]) refuse_value(type);
}

void append_big_endian(Column& out, std::string_view bytes, int precision, int scale) {
  if (out.type().id == TypeId::string) return out.append_bytes(decimal_text(bytes, precision, scale));
  const Int128 value = integer_from(bytes, out.type());
  check_digits(value, out.type());
  out.append_integer(value);
}

std::string time_text(int64_t value, int64_t nanos_per_unit) {
  constexpr int64_t nanos_per_second = 1'000'000'000;
  if (value < 0 || value > micros_per_day * 1000 / nanos_per_unit) {
    throw Error(ErrorKind::data, fmt::format("{} is not a time of day", value),
                "write the file again with a type that holds its values");
  }
  const int64_t seconds = value * nanos_per_unit / nanos_per_second;
  const int64_t nanos = value * nanos_per_unit % nanos_per_second;
  std::string text = fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (nanos != 0)
    text += nanos % 1000 == 0 ? fmt::format(".{:06}", nanos / 1000) : fmt::format(".{:09}", nanos);
  return text;
}

}  // namespace inlet::typed
