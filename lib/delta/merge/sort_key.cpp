#include "delta/merge/sort_key.h"

#include <algorithm>
#include <bit>

#include "delta/merge/values.h"

namespace inlet::delta {
namespace {

/// A zero byte is followed by one of these, so that a string sorts before the longer ones that start with it.
constexpr char after_last_byte = 0;
constexpr char after_zero_byte = 1;

/// Floats take the width of their rank.
size_t sorted_width(const Type& type) { return type.is_float() ? sizeof(int64_t) : type.width(); }
UInt128 sign_bit(size_t width) { return UInt128{1} << (8 * width - 1); }

void encode_sorted(const Column& column, size_t row, Buffer& out) {
  out.push<char>(column.is_null(row) ? 0 : 1);
  if (column.is_null(row)) return;
  if (column.type().is_bytes()) {
    for (const char byte : column.bytes(row)) {
      out.push(byte);
      if (byte == 0) out.push(after_zero_byte);
    }
    out.push<char>(0);
    out.push(after_last_byte);
  } else if (const size_t width = sorted_width(column.type()); width > 0) {
    const UInt128 bits = static_cast<UInt128>(rank_of(column, row)) + sign_bit(width);
    for (size_t i = width; i-- > 0;) out.push(static_cast<char>(bits >> (8 * i)));
  } else {
    for (const Column& field : column.children()) encode_sorted(field, row, out);
  }
}

void append_ranked(Column& column, Int128 rank) {
  if (!column.type().is_float()) return column.append_integer(rank);
  const auto size = std::bit_cast<double>(static_cast<int64_t>(rank < 0 ? -rank : rank));
  const double value = rank < 0 ? -size : size;
  column.type().id == TypeId::float32 ? column.append(static_cast<float>(value)) : column.append(value);
}

void decode_sorted(const char*& in, Column& column) {
  if (*in++ == 0) return column.append_null();
  if (column.type().is_bytes()) {
    for (; in[0] != 0 || in[1] != after_last_byte; in += in[0] == 0 ? 2 : 1) column.data().push(in[0]);
    in += 2;
    column.end_bytes();
  } else if (const size_t width = sorted_width(column.type()); width > 0) {
    UInt128 bits = 0;
    for (size_t i = 0; i < width; ++i) bits = bits << 8 | static_cast<unsigned char>(*in++);
    append_ranked(column, static_cast<Int128>(bits - sign_bit(width)));
  } else {
    for (Column& field : column.children()) decode_sorted(in, field);
    column.end_struct();
  }
}

}  // namespace

void append_sort_keys(std::span<const Column* const> table_columns, std::span<const size_t> columns,
                      Column& keys) {
  for (size_t row = 0; row < table_columns[columns[0]]->size(); ++row) {
    if (!std::ranges::all_of(columns, [&](size_t column) { return table_columns[column]->is_null(row); })) {
      if (columns.size() > 1) keys.data().push<char>(1);
      for (const size_t column : columns) encode_sorted(*table_columns[column], row, keys.data());
    }
    keys.end_bytes();
  }
}

void append_from_sort_key(Column& column, std::string_view key) {
  const char* in = key.data();
  key.empty() ? column.append_null() : decode_sorted(in, column);
}

}  // namespace inlet::delta
