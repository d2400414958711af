#include "formats/parquet/values.h"

#include <algorithm>
#include <array>

#include "base/error.h"

#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define INLET_VECTOR_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define INLET_VECTOR_CLONES
#endif

namespace inlet::parquet {
namespace {

constexpr int int32_precision_max = 9;

size_t width_of(Physical physical) {
  if (physical == Physical::boolean) return 1;
  if (physical == Physical::fixed_bytes) return sizeof(Int128);
  return physical == Physical::int32 || physical == Physical::float32 ? 4 : 8;
}

template <size_t width>
void copy_picked(const char* from, std::span<const uint32_t> indices, char* out) {
  for (const size_t index : indices) {
    std::memcpy(out, from + index * width, width);
    out += width;
  }
}

template <class T>
Values to_int32(const Values& values, Buffer& out) {
  out.resize(values.count * sizeof(int32_t));
  std::ranges::transform(values.as<T>(), out.as<int32_t>(),
                         [](T value) { return static_cast<int32_t>(value); });
  return {out.data(), nullptr, values.count};
}

/// Works in independent lanes, which the compiler turns into vectors.
template <class T>
[[gnu::always_inline]] inline Range<int64_t> scan_range(std::span<const T> values) {
  constexpr size_t lanes = 64 / sizeof(T);
  std::array<T, lanes> low;
  low.fill(values[0]);
  std::array<T, lanes> high = low;
  size_t at = 0;
  for (; at + lanes <= values.size(); at += lanes) {
    for (size_t i = 0; i < lanes; ++i) {
      const T value = values[at + i];
      low[i] = value < low[i] ? value : low[i];
      high[i] = value > high[i] ? value : high[i];
    }
  }
  Range<int64_t> range{std::ranges::min(low), std::ranges::max(high)};
  for (const int64_t value : values.subspan(at))
    range = {std::min(range.low, value), std::max(range.high, value)};
  return range;
}

INLET_VECTOR_CLONES Range<int64_t> scan_int32(std::span<const int32_t> values) { return scan_range(values); }
INLET_VECTOR_CLONES Range<int64_t> scan_int64(std::span<const int64_t> values) { return scan_range(values); }

}  // namespace

Range<int64_t> range_of(std::span<const int32_t> values) { return scan_int32(values); }
Range<int64_t> range_of(std::span<const int64_t> values) { return scan_int64(values); }

Physical physical_of(const Type& type) {
  if (type.id == TypeId::boolean) return Physical::boolean;
  if (type.is_float()) return type.id == TypeId::float32 ? Physical::float32 : Physical::float64;
  if (type.is_bytes()) return Physical::bytes;
  if (type.is_wide_decimal()) return Physical::fixed_bytes;
  const bool is_narrow =
      type.id == TypeId::decimal ? type.precision <= int32_precision_max : type.width() <= 4;
  return is_narrow ? Physical::int32 : Physical::int64;
}

Values Gatherer::range(const Column& column, size_t first, size_t count) {
  if (column.type().is_bytes()) return {column.data().data(), column.offsets().data() + first, count};
  return to_physical(column.type(), {column.data().data() + first * column.type().width(), nullptr, count});
}

Values Gatherer::rows(const Column& column, std::span<const uint32_t> rows) {
  if (rows.empty()) return {};
  if (rows.back() - rows.front() + 1 == rows.size()) return range(column, rows.front(), rows.size());
  if (!column.type().is_bytes()) {
    return to_physical(column.type(), pick_fixed(column.type().width(), column.data().data(), rows));
  }
  // The rows left out are nearly always empty, and then the bytes can stay where they are.
  const uint32_t* from = column.offsets().data();
  offsets_.resize((rows.size() + 1) * sizeof(uint32_t));
  auto* end = offsets_.as<uint32_t>();
  *end = from[rows.front()];
  uint32_t gaps = 0;
  for (const uint32_t row : rows) {
    gaps |= from[row] ^ *end;
    *++end = from[row + 1];
  }
  if (gaps != 0) return pick_bytes(range(column, 0, column.size()), rows);
  return {column.data().data(), offsets_.as<uint32_t>(), rows.size()};
}

Values Gatherer::pick(Physical physical, const Values& from, std::span<const uint32_t> indices) {
  return from.offsets != nullptr ? pick_bytes(from, indices)
                                 : pick_fixed(width_of(physical), from.data, indices);
}

Values Gatherer::pick_fixed(size_t width, const char* from, std::span<const uint32_t> indices) {
  picked_.resize(indices.size() * width);
  switch (width) {
    case 1: copy_picked<1>(from, indices, picked_.data()); break;
    case 2: copy_picked<2>(from, indices, picked_.data()); break;
    case 4: copy_picked<4>(from, indices, picked_.data()); break;
    case 8: copy_picked<8>(from, indices, picked_.data()); break;
    default: copy_picked<sizeof(Int128)>(from, indices, picked_.data());
  }
  return {picked_.data(), nullptr, indices.size()};
}

Values Gatherer::pick_bytes(const Values& from, std::span<const uint32_t> indices) {
  picked_.clear();
  picked_.reserve(1);
  offsets_.clear();
  offsets_.push(uint32_t{0});
  for (const uint32_t index : indices) {
    picked_.append(from.bytes(index));
    offsets_.push(static_cast<uint32_t>(picked_.size()));
  }
  return {picked_.data(), offsets_.as<uint32_t>(), indices.size()};
}

Values Gatherer::to_physical(const Type& type, const Values& values) {
  const Physical physical = physical_of(type);
  if (physical == Physical::int32 && type.width() == 1) return to_int32<int8_t>(values, converted_);
  if (physical == Physical::int32 && type.width() == 2) return to_int32<int16_t>(values, converted_);
  if (physical == Physical::int32 && type.width() == 8) return to_int32<int64_t>(values, converted_);
  if (physical != Physical::fixed_bytes) return values;

  converted_.resize(values.count * sizeof(Int128));
  offsets_.resize((values.count + 1) * sizeof(uint32_t));
  const auto* in = reinterpret_cast<const uint64_t*>(values.data);
  for (size_t i = 0; i < values.count * 2; ++i)
    converted_.as<uint64_t>()[i] = load_big_endian<uint64_t>(in + (i ^ 1));
  for (size_t i = 0; i <= values.count; ++i)
    offsets_.as<uint32_t>()[i] = static_cast<uint32_t>(i * sizeof(Int128));
  return {converted_.data(), offsets_.as<uint32_t>(), values.count};
}

void append_plain(Buffer& out, Physical physical, const Values& values) {
  if (values.count == 0) return;
  if (physical != Physical::bytes) {
    const size_t start = values.offsets != nullptr ? values.offsets[0] : 0;
    out.append({values.data + start, values.count * width_of(physical)});
    return;
  }
  // One copy of a fixed size, into the buffers' slack if need be, spares short values a branch on their
  // length.
  constexpr size_t short_max = 48;
  static_assert(short_max <= Buffer::slack);
  const Values in = values;
  char* next = out.extend(in.offsets[in.count] - in.offsets[0] + in.count * sizeof(uint32_t));
  for (size_t i = 0; i < in.count; ++i) {
    const std::string_view value = in.bytes(i);
    const auto size = static_cast<uint32_t>(value.size());
    std::memcpy(next, &size, sizeof size);
    next += sizeof size;
    std::memcpy(next, value.data(), short_max);
    if (size > short_max) std::memcpy(next, value.data(), size);
    next += size;
  }
}

}  // namespace inlet::parquet
