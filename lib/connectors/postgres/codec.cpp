#include "connectors/postgres/codec.h"

#include <array>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "connectors/postgres/numeric.h"

namespace inlet::postgres {
namespace {

[[noreturn]] [[gnu::noinline]] void throw_malformed() { throw malformed_data(); }

[[gnu::always_inline]] inline bool next_field(const char*& cursor, const char* end, std::string_view& value) {
  // A Buffer's slack allows reading the length before checking that it is there.
  const auto length = load_big_endian<int32_t>(cursor);
  const char* start = cursor + 4;
  const ptrdiff_t size = length < 0 ? 0 : length;
  if (size > end - start) [[unlikely]] {
    throw_malformed();
  }
  value = {start, static_cast<size_t>(size)};
  cursor = start + size;
  return length >= 0;
}

template <class T>
T number_in(std::string_view value) {
  if (value.size() != sizeof(T)) [[unlikely]] {
    throw_malformed();
  }
  if constexpr (sizeof(T) == 1) {
    return static_cast<T>(value[0]);
  } else {
    return load_big_endian<T>(value.data());
  }
}

Numeric numeric_in(std::string_view value) {
  const Numeric number(value);
  if (!number.is_well_formed()) [[unlikely]] {
    throw_malformed();
  }
  return number;
}

constexpr auto hex_pairs = [] {
  std::array<std::array<char, 2>, 256> pairs{};
  for (size_t i = 0; i < pairs.size(); ++i)
    pairs[i] = {"0123456789abcdef"[i / 16], "0123456789abcdef"[i % 16]};
  return pairs;
}();

void write_uuid(std::string_view value, char* out) {
  if (value.size() != 16) throw_malformed();
  constexpr uint8_t places[] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
#pragma GCC unroll 16
  for (size_t i = 0; i < 16; ++i) std::memcpy(out + places[i], &hex_pairs[static_cast<uint8_t>(value[i])], 2);
  out[8] = out[13] = out[18] = out[23] = '-';
}

struct ArrayHeader {
  static constexpr size_t dimensions_max = 6;

  explicit ArrayHeader(std::string_view value) : end(value.data() + value.size()) {
    if (value.size() < 12) throw_malformed();
    dimensions = load_big_endian<uint32_t>(value.data());
    if (dimensions > dimensions_max || value.size() < 12 + 8 * dimensions) throw_malformed();
    for (size_t i = 0; i < dimensions; ++i) {
      lengths[i] = load_big_endian<uint32_t>(value.data() + 12 + 8 * i);
      lower_bounds[i] = load_big_endian<int32_t>(value.data() + 16 + 8 * i);
    }
    elements = value.data() + 12 + 8 * dimensions;
  }

  bool is_list() const { return dimensions == 0 || (dimensions == 1 && lower_bounds[0] == 1); }

  size_t dimensions = 0;
  std::array<uint32_t, dimensions_max> lengths{};
  std::array<int32_t, dimensions_max> lower_bounds{};
  const char* elements = nullptr;
  const char* end;
};

/// Decodes one column of many rows, so that the choice of type is made once and each loop is tight.
class FieldDecoder {
 public:
  FieldDecoder(const ColumnType& type, std::span<const char*> cursors, const char* end, Column& column,
               std::vector<Mishap>& mishaps)
      : type_(type),
        cursors_(cursors),
        end_(end),
        column_(column),
        first_(column.size()),
        mishaps_(mishaps) {}

  void decode() {
    if (column_.type().is_nested()) return decode_arrays();
    switch (type_.wire) {
      case Wire::byte: return decode_numbers<uint8_t>();
      case Wire::int2: return decode_numbers<uint16_t>();
      case Wire::int4:
      case Wire::float4: return decode_numbers<uint32_t>();
      case Wire::int8:
      case Wire::float8: return decode_numbers<uint64_t>();
      case Wire::oid: return decode_numbers<uint32_t, int64_t>();
      case Wire::date: return decode_times<int32_t>(epoch_days, date_min, date_max);
      case Wire::timestamp:
        return decode_times<int64_t>(epoch_days * micros_per_day, timestamp_min, timestamp_max);
      case Wire::decimal:
        return column_.type().is_wide_decimal() ? decode_decimals<Int128, UInt128>()
                                                : decode_decimals<int64_t, uint64_t>();
      case Wire::numeric_text: return decode_numeric_texts();
      case Wire::uuid: return decode_uuids();
      case Wire::bytes: return decode_bytes(0);
      case Wire::jsonb: return decode_bytes(1);
    }
  }

 private:
  void note(size_t row, Mishap::Kind kind) { mishaps_.push_back({static_cast<uint32_t>(row), kind}); }

  /// Makes an appended row NULL, for a reason.
  [[gnu::noinline]] void discard(size_t row, Mishap::Kind kind) {
    note(row, kind);
    column_.set_null(first_ + row);
  }

  template <class T, class Convert>
  void decode_fixed(Convert convert) {
    const std::span<const char*> cursors = cursors_;
    const char* end = end_;
    T* out = column_.extend<T>(cursors.size());
    for (size_t row = 0; row < cursors.size(); ++row) {
      std::string_view value;
      if (next_field(cursors[row], end, value)) [[likely]] {
        out[row] = convert(value, row);
      } else {
        out[row] = 0;
        column_.set_null(first_ + row);
      }
    }
  }

  template <class From, class To = From>
  void decode_numbers() {
    decode_fixed<To>([](std::string_view value, size_t) { return number_in<From>(value); });
  }

  template <class T>
  void decode_times(T epoch, T lowest, T highest) {
    decode_fixed<T>([=, this](std::string_view value, size_t row) -> T {
      const T time = number_in<T>(value);
      if (time >= lowest - epoch && time <= highest - epoch) [[likely]] {
        return time + epoch;
      }
      if (time == std::numeric_limits<T>::min() || time == std::numeric_limits<T>::max()) {
        note(row, Mishap::Kind::infinite_date);
        return time < 0 ? lowest : highest;
      }
      discard(row, Mishap::Kind::far_date);
      return 0;
    });
  }

  template <class T, class Unsigned>
  void decode_decimals() {
    const int scale = column_.type().scale;
    const auto limit = static_cast<Unsigned>(powers_of_ten[column_.type().precision]);
    decode_fixed<T>([=, this](std::string_view value, size_t row) -> T {
      const Numeric number = numeric_in(value);
      Unsigned magnitude = 0;
      if (number.is_finite() && number.magnitude(scale, magnitude) && magnitude < limit) [[likely]] {
        return number.is_negative() ? -static_cast<T>(magnitude) : static_cast<T>(magnitude);
      }
      discard(row, number.is_finite() ? Mishap::Kind::too_many_digits : Mishap::Kind::not_a_number);
      return 0;
    });
  }

  /// `append` adds a value's text to the column's data.
  template <class Append>
  void decode_spelled(Append append) {
    for (const char*& cursor : cursors_) {
      std::string_view value;
      if (next_field(cursor, end_, value)) {
        append(value);
        column_.end_bytes();
      } else {
        column_.append_null();
      }
    }
  }

  void decode_uuids() {
    decode_spelled([&](std::string_view value) { write_uuid(value, column_.data().extend(36)); });
  }

  void decode_numeric_texts() {
    std::string text;
    decode_spelled([&](std::string_view value) {
      text.clear();
      numeric_in(value).append_text(text);
      column_.data().append(text);
    });
  }

  /// Leaves out the first `skipped` bytes of each value.
  void decode_bytes(size_t skipped) {
    const std::span<const char*> cursors = cursors_;
    const char* end = end_;
    Buffer& data = column_.data();
    size_t size = data.size();
    uint32_t* offsets = column_.extend_offsets(cursors.size());
    for (size_t row = 0; row < cursors.size(); ++row) {
      std::string_view value;
      if (!next_field(cursors[row], end, value)) column_.set_null(first_ + row);
      value.remove_prefix(std::min(skipped, value.size()));
      if (size + value.size() > data.capacity()) [[unlikely]] {
        data.resize(size);
        data.reserve(size + value.size());
      }
      // Both buffers have slack, and a copy of fixed size does not branch on the length.
      constexpr size_t short_max = 48;
      if (value.size() <= short_max) {
        std::memcpy(data.data() + size, value.data(), short_max);
      } else {
        std::memcpy(data.data() + size, value.data(), value.size());
      }
      size += value.size();
      offsets[row] = static_cast<uint32_t>(size);
    }
    data.resize(size);
    for (size_t row = 0; type_.check_utf8 && row < cursors.size(); ++row) {
      if (!is_utf8(column_.bytes(first_ + row))) discard(row, Mishap::Kind::invalid_text);
    }
  }

  void decode_arrays() {
    std::vector<const char*> elements;
    for (size_t row = 0; row < cursors_.size(); ++row) {
      std::string_view value;
      if (!next_field(cursors_[row], end_, value)) {
        column_.append_null();
        continue;
      }
      const ArrayHeader array(value);
      elements.clear();
      const char* cursor = array.elements;
      for (size_t i = 0; array.is_list() && i < array.lengths[0]; ++i) {
        elements.push_back(cursor);
        next_field(cursor, array.end, value);
      }
      const size_t known = mishaps_.size();
      FieldDecoder(type_, elements, array.end, column_.children()[0], mishaps_).decode();
      for (size_t i = known; i < mishaps_.size(); ++i) mishaps_[i].row = row;
      column_.end_list();
      if (!array.is_list()) discard(row, Mishap::Kind::array_shape);
    }
  }

  const ColumnType& type_;
  std::span<const char*> cursors_;
  const char* end_;
  Column& column_;
  size_t first_;
  std::vector<Mishap>& mishaps_;
};

/// `time` is the server's count of days or microseconds.
template <class T>
std::string time_text(T time, bool is_instant) {
  if (time == std::numeric_limits<T>::min()) return "-infinity";
  if (time == std::numeric_limits<T>::max()) return "infinity";
  constexpr int64_t units_per_day = sizeof(T) == 8 ? micros_per_day : 1;
  // The calendar repeats every 400 years, so any date can be printed as one in 2000 to 2399.
  constexpr int64_t units_per_era = 146'097 * units_per_day;
  const int64_t within_era = (time % units_per_era + units_per_era) % units_per_era;
  std::string text;
  append_timestamp(text, (within_era + epoch_days * units_per_day) * (micros_per_day / units_per_day));
  if (units_per_day == 1) text.resize(10);
  const int64_t year = std::stoi(text.substr(0, 4)) + 400 * floor_div(time, units_per_era);
  return fmt::format("{:04}{}{}{}", year > 0 ? year : 1 - year, text.substr(4), is_instant ? "+00" : "",
                     year > 0 ? "" : " BC");
}

std::string scalar_text(Wire wire, const Type& type, std::string_view value) {
  if (wire == Wire::date) return time_text(number_in<int32_t>(value), false);
  if (wire == Wire::timestamp) return time_text(number_in<int64_t>(value), type.id == TypeId::timestamp);
  if (type.id == TypeId::binary) return "\\x" + to_hex(value);
  if (wire == Wire::decimal) {
    std::string text;
    numeric_in(value).append_text(text);
    return text;
  }
  Buffer field;
  field.push(__builtin_bswap32(value.size()));
  field.append(value);
  const char* cursor = field.data();
  Column column(type);
  std::vector<Mishap> mishaps;
  decode_fields({wire, type}, {&cursor, 1}, cursor + field.size(), column, mishaps);
  return text_of(column, 0);
}

void append_elements(std::string& out, const ColumnType& type, ArrayHeader& array, size_t dimension) {
  out += '{';
  for (size_t i = 0; i < array.lengths[dimension]; ++i) {
    if (i > 0) out += ',';
    std::string_view value;
    if (dimension + 1 < array.dimensions) {
      append_elements(out, type, array, dimension + 1);
    } else if (next_field(array.elements, array.end, value)) {
      const std::string text = scalar_text(type.wire, type.type.children[0].type, value);
      const bool plain = !text.empty() && text.find_first_of("{}\",\\ \t\n\r\v\f") == std::string::npos &&
                         !equals_ignoring_case(text, "null");
      out += plain ? text : quote_element(text);
    } else {
      out += "NULL";
    }
  }
  out += '}';
}

}  // namespace

void decode_fields(const ColumnType& type, std::span<const char*> cursors, const char* end, Column& column,
                   std::vector<Mishap>& mishaps) {
  FieldDecoder(type, cursors, end, column, mishaps).decode();
}

bool take_field(const char*& cursor, const char* end, std::string_view& value) {
  return next_field(cursor, end, value);
}

std::string value_text(const ColumnType& type, std::string_view value) {
  if (!type.type.is_nested()) return scalar_text(type.wire, type.type, value);
  ArrayHeader array(value);
  std::string bounds;
  bool has_default_bounds = true;
  for (size_t i = 0; i < array.dimensions; ++i) {
    if (array.lengths[i] == 0) throw_malformed();
    const int64_t lower = array.lower_bounds[i];
    bounds += fmt::format("[{}:{}]", lower, lower + array.lengths[i] - 1);
    has_default_bounds &= lower == 1;
  }
  std::string text = has_default_bounds ? "" : bounds + "=";
  append_elements(text, type, array, 0);
  return text;
}

std::string date_text(int32_t days) { return time_text(days, false); }
std::string timestamp_text(int64_t micros, bool is_instant) { return time_text(micros, is_instant); }

std::string quote_element(std::string_view text) {
  return '"' + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

Error malformed_data() {
  return {ErrorKind::source, "PostgreSQL sent data that is not in its binary form",
          "check that the server is PostgreSQL itself, and not another that speaks its protocol"};
}

}  // namespace inlet::postgres
