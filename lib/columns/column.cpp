#include "columns/column.h"

#include <bit>

#include "base/error.h"

namespace inlet {
namespace {

/// Calls `action` with a zero of the signed integer type that is `width` bytes wide.
template <class Action>
auto with_width(size_t width, Action action) {
  switch (width) {
    case 1: return action(int8_t{});
    case 2: return action(int16_t{});
    case 4: return action(int32_t{});
    case 8: return action(int64_t{});
    default: INLET_CHECK(width == 16); return action(Int128{});
  }
}

}  // namespace

Column::Column(Type type) : type_(std::move(type)), width_(type_.width()) {
  // Reserving gives even an empty column its slack.
  if (!type_.is_nested()) data_.reserve(1);
  if (width_ == 0 && type_.id != TypeId::structure) offsets_.push(uint32_t{0});
  for (const Field& child : type_.children) children_.emplace_back(child.type);
}

size_t Column::byte_size() const {
  size_t total = data_.size() + offsets_.size();
  for (const Column& child : children_) total += child.byte_size();
  return total;
}

uint64_t Column::validity_from(size_t first) const {
  const auto word = [&](size_t index) { return index < validity_.size() ? validity_[index] : ~uint64_t{0}; };
  return static_cast<uint64_t>((UInt128{word(first / 64 + 1)} << 64 | word(first / 64)) >> first % 64);
}

Int128 Column::integer(size_t row) const {
  return with_width(width_, [&]<class T>(T) -> Int128 { return value<T>(row); });
}

void Column::append_integer(Int128 value) {
  with_width(width_, [&]<class T>(T) { append(static_cast<T>(value)); });
}

void Column::append_null() {
  if (width_ > 0) {
    // The buffer's slack allows one store of the greatest width.
    std::memset(data_.extend(width_), 0, sizeof(Int128));
  } else if (has_offsets()) {
    offsets_.push(offsets()[size_]);
  } else {
    for (Column& child : children_) child.append_null();
  }
  set_null(size_++);
}

void Column::append_nulls(size_t count) {
  for (size_t i = 0; i < count; ++i) append_null();
}

void Column::set_null(size_t row) {
  if (row / 64 >= validity_.size()) validity_.resize(row / 64 + 1, ~uint64_t{0});
  null_count_ += validity_[row / 64] >> (row % 64) & 1;
  validity_[row / 64] &= ~(uint64_t{1} << (row % 64));
}

void Column::set_nulls(size_t first, std::span<const uint8_t> present) {
  for (size_t i = 0; i < present.size();) {
    const size_t word = (first + i) / 64;
    uint64_t nulls = 0;
    for (size_t bit = (first + i) % 64; bit < 64 && i < present.size(); ++bit)
      nulls |= uint64_t{present[i++] ^ 1U} << bit;
    if (nulls == 0) continue;
    if (word >= validity_.size()) validity_.resize(word + 1, ~uint64_t{0});
    null_count_ += static_cast<size_t>(std::popcount(validity_[word] & nulls));
    validity_[word] &= ~nulls;
  }
}

void Column::append_range(const Column& from, size_t first, size_t count) {
  INLET_CHECK(from.type_.id == type_.id && from.width_ == width_ && first + count <= from.size_);
  const size_t start = size_;
  if (width_ > 0) {
    data_.append({from.data_.data() + first * width_, count * width_});
    size_ += count;
  } else if (has_offsets()) {
    const std::span<const uint32_t> ends = from.offsets().subspan(first, count + 1);
    const size_t base = offsets()[size_];
    const size_t length = ends[count] - ends[0];
    if (type_.is_bytes()) data_.append({from.data_.data() + ends[0], length});
    for (size_t i = 0; i < children_.size(); ++i)
      children_[i].append_range(from.children_[i], ends[0], length);
    for (size_t i = 1; i <= count; ++i) end_at(base + ends[i] - ends[0]);
  } else {
    for (size_t i = 0; i < children_.size(); ++i) children_[i].append_range(from.children_[i], first, count);
    size_ += count;
  }
  for (size_t i = 0; from.null_count_ > 0 && i < count; ++i) {
    if (from.is_null(first + i)) set_null(start + i);
  }
}

void Column::append_rows(const Column& from, std::span<const uint32_t> rows) {
  INLET_CHECK(from.type_.id == type_.id && from.width_ == width_);
  if (type_.is_nested()) {
    for (const uint32_t row : rows) append_range(from, row, 1);
    return;
  }
  const size_t start = size_;
  if (width_ > 0) {
    with_width(width_, [&]<class T>(T) {
      char* out = reinterpret_cast<char*>(extend<T>(rows.size()));
      for (const uint32_t row : rows) {
        std::memcpy(out, from.data_.data() + row * sizeof(T), sizeof(T));
        out += sizeof(T);
      }
    });
  } else {
    for (const uint32_t row : rows) append_bytes(from.bytes(row));
  }
  for (size_t i = 0; from.null_count_ > 0 && i < rows.size(); ++i) {
    if (from.is_null(rows[i])) set_null(start + i);
  }
}

void Column::truncate(size_t rows) {
  INLET_CHECK(rows <= size_);
  size_ = rows;
  const size_t end = has_offsets() ? offsets()[rows] : rows;
  if (has_offsets()) offsets_.resize((rows + 1) * sizeof(uint32_t));
  if (!type_.is_nested()) data_.resize(width_ > 0 ? rows * width_ : end);
  for (Column& child : children_) child.truncate(end);

  for (; validity_.size() > rows / 64; validity_.pop_back()) {
    const bool partly_kept = validity_.size() == rows / 64 + 1;
    const uint64_t dropped = partly_kept ? ~uint64_t{0} << (rows % 64) : ~uint64_t{0};
    null_count_ -= static_cast<size_t>(std::popcount(~validity_.back() & dropped));
    validity_.back() |= dropped;
    if (partly_kept) break;
  }
}

void Column::relabel(const Type& type) {
  INLET_CHECK(type.width() == width_ && type.is_bytes() == type_.is_bytes() &&
              type.children.size() == children_.size());
  type_ = type;
  for (size_t i = 0; i < children_.size(); ++i) children_[i].relabel(type.children[i].type);
}

void Column::throw_too_large() {
  throw Error(ErrorKind::data, "a value is too large: one batch of a column holds at most 2 GiB",
              "leave that column out, or split its values");
}

}  // namespace inlet
