#include "formats/parquet/bounds.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::parquet {
namespace {

/// The first eight bytes as a number that sorts as they do.
uint64_t prefix_of(std::string_view value) {
  const size_t bits = std::min<size_t>(value.size(), 8) * 8;
  return load_big_endian<uint64_t>(value.data()) & ~(~uint64_t{0} >> bits / 2 >> bits / 2);
}

std::string_view cut(std::string_view value, bool is_text) {
  value = value.substr(0, Bounds::bytes_max);
  return is_text ? value.substr(0, valid_utf8_prefix(value)) : value;
}

char32_t pop_code_point(std::string& text) {
  size_t start = text.size() - 1;
  while (continues_character(text[start])) --start;
  const size_t length = text.size() - start;
  char32_t point = static_cast<uint8_t>(text[start]) & (length == 1 ? 0x7f : 0x7f >> length);
  for (size_t i = start + 1; i < text.size(); ++i) point = point << 6 | (text[i] & 0x3f);
  text.resize(start);
  return point;
}

/// A short value above everything that starts with `prefix`.
std::optional<std::string> successor(std::string prefix, bool is_text) {
  while (!prefix.empty()) {
    if (is_text) {
      const char32_t point = pop_code_point(prefix);
      if (point == 0x10ffff) continue;
      append_utf8(prefix, point == 0xd7ff ? 0xe000 : point + 1);
      return prefix;
    }
    if (++reinterpret_cast<uint8_t&>(prefix.back()) != 0) return prefix;
    prefix.pop_back();
  }
  return std::nullopt;
}

}  // namespace

Bounds::Bounds(Type type) : type_(std::move(type)) {}

void Bounds::add(const Values& values) {
  if (values.count == 0) return;
  switch (physical_of(type_)) {
    case Physical::boolean:
      return add_integers(std::memchr(values.data, 0, values.count) != nullptr ? 0 : 1,
                          std::memchr(values.data, 1, values.count) != nullptr ? 1 : 0);
    case Physical::float32: return add_floats(values.as<float>());
    case Physical::float64: return add_floats(values.as<double>());
    case Physical::bytes: return add_bytes(values);
    case Physical::fixed_bytes:
      for (size_t i = 0; i < values.count; ++i) {
        const char* bytes = values.bytes(i).data();
        const Int128 value =
            Int128{load_big_endian<int64_t>(bytes)} << 64 | load_big_endian<uint64_t>(bytes + 8);
        add_integers(value, value);
      }
      return;
    default:
      const bool is_narrow = physical_of(type_) == Physical::int32;
      const auto [low, high] = is_narrow ? range_of(values.as<int32_t>()) : range_of(values.as<int64_t>());
      add_integers(low, high);
  }
}

void Bounds::add(const Bounds& other) {
  has_nan_ |= other.has_nan_;
  if (!other.has_value_) return;
  if (type_.is_bytes()) {
    add_bytes(other.bytes_.low, other.bytes_.high);
  } else if (type_.is_float()) {
    add_floats<double>({{other.floats_.low, other.floats_.high}});
  } else {
    add_integers(other.integers_.low, other.integers_.high);
  }
}

void Bounds::add_integers(Int128 low, Int128 high) {
  if (!has_value_ || low < integers_.low) integers_.low = low;
  if (!has_value_ || high > integers_.high) integers_.high = high;
  has_value_ = true;
}

template <class T>
void Bounds::add_floats(std::span<const T> values) {
  auto [low, high] = floats_;
  bool has_nan = false;
  for (const double value : values) {
    has_nan |= std::isnan(value);
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  floats_ = {low, high};
  has_nan_ |= has_nan;
  has_value_ = low <= high;
}

void Bounds::add_bytes(std::string_view low, std::string_view high) {
  if (!has_value_ || low < bytes_.low) bytes_.low = low.substr(0, bytes_max + 1);
  if (!has_value_ || high > bytes_.high) bytes_.high = high.substr(0, bytes_max + 1);
  has_value_ = true;
}

void Bounds::add_bytes(const Values& values) {
  Range<std::string_view> range{values.bytes(0), values.bytes(0)};
  Range<uint64_t> prefixes{prefix_of(range.low), prefix_of(range.low)};
  for (size_t i = 1; i < values.count; ++i) {
    const std::string_view value = values.bytes(i);
    const uint64_t prefix = prefix_of(value);
    if (prefix <= prefixes.low && value < range.low) {
      range.low = value;
      prefixes.low = prefix;
    } else if (prefix >= prefixes.high && value > range.high) {
      range.high = value;
      prefixes.high = prefix;
    }
  }
  add_bytes(range.low, range.high);
}

Column Bounds::to_column() const {
  Column column(type_);
  if (!has_value_) return column;
  if (type_.is_bytes()) {
    const bool is_text = type_.id == TypeId::string;
    const std::optional<std::string> high = bytes_.high.size() > bytes_max
                                                ? successor(std::string(cut(bytes_.high, is_text)), is_text)
                                                : bytes_.high;
    if (!high) return column;
    column.append_bytes(cut(bytes_.low, is_text));
    column.append_bytes(*high);
  } else if (type_.is_float()) {
    for (const double bound :
         {floats_.low == 0 ? -0.0 : floats_.low, floats_.high == 0 ? 0.0 : floats_.high}) {
      type_.id == TypeId::float32 ? column.append(static_cast<float>(bound)) : column.append(bound);
    }
  } else {
    column.append_integer(integers_.low);
    column.append_integer(integers_.high);
  }
  return column;
}

std::optional<Statistics> Bounds::to_statistics() const {
  const Column column = to_column();
  if (has_nan_ || column.size() == 0) return std::nullopt;
  const auto encode = [&](size_t row) {
    if (type_.is_bytes()) return std::string(column.bytes(row));
    Buffer plain;
    append_plain(plain, physical_of(type_), Gatherer().range(column, row, 1));
    return std::string(plain.view());
  };
  return Statistics{encode(0), encode(1), bytes_.low.size() <= bytes_max, bytes_.high.size() <= bytes_max};
}

}  // namespace inlet::parquet
