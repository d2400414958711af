#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "columns/type.h"

namespace inlet {

/// The values of one column in Arrow's layout: a validity bitmap, fixed-width values or offsets into bytes,
/// and children. NULLs take a slot too. T must be the type's storage (see TypeId); nothing checks that per
/// value. Not thread-safe.
class Column {
 public:
  explicit Column(Type type);

  const Type& type() const { return type_; }
  size_t size() const { return size_; }
  size_t null_count() const { return null_count_; }
  /// Bytes held, children included.
  size_t byte_size() const;

  bool is_null(size_t row) const {
    return row / 64 < validity_.size() && (validity_[row / 64] >> (row % 64) & 1) == 0;
  }
  /// A bit for each of the 64 rows from `first` on, which is set unless the row is NULL.
  uint64_t validity_from(size_t first) const;

  template <class T>
  std::span<const T> values() const {
    return {data_.as<T>(), size_};
  }
  template <class T>
  T value(size_t row) const {
    return data_.as<T>()[row];
  }
  /// The stored integer of a boolean, integer, decimal, date or timestamp column of any width.
  Int128 integer(size_t row) const;

  /// For strings, binaries, lists and maps: size() + 1 offsets from 0 into data() or the children.
  std::span<const uint32_t> offsets() const { return {offsets_.as<uint32_t>(), size_ + 1}; }
  std::string_view bytes(size_t row) const {
    const uint32_t* offset = offsets_.as<uint32_t>() + row;
    return {data_.data() + offset[0], offset[1] - offset[0]};
  }
  const Buffer& data() const { return data_; }

  /// A struct's children have a row for each of its rows, NULL where it is NULL.
  std::vector<Column>& children() { return children_; }
  const std::vector<Column>& children() const { return children_; }

  template <class T>
  void append(T value) {
    data_.push(value);
    ++size_;
  }
  /// Appends `count` rows for the caller to fill in.
  template <class T>
  T* extend(size_t count) {
    size_ += count;
    return reinterpret_cast<T*>(data_.extend(count * sizeof(T)));
  }
  /// The counterpart of integer(). The value must fit.
  void append_integer(Int128 value);

  void append_bytes(std::string_view value) {
    data_.append(value);
    end_bytes();
  }
  /// To build a string in place, add to data() and then call end_bytes().
  Buffer& data() { return data_; }
  void end_bytes() { end_at(data_.size()); }
  /// To append many strings at once: returns `count` slots for their end offsets in data().
  uint32_t* extend_offsets(size_t count) {
    size_ += count;
    return reinterpret_cast<uint32_t*>(offsets_.extend(count * sizeof(uint32_t)));
  }

  /// Ends a list or map whose entries were appended to the children.
  void end_list() { end_at(children_[0].size()); }
  /// Ends `count` structs whose fields were appended to the children.
  void end_struct(size_t count = 1) { size_ += count; }

  void append_null();
  void append_nulls(size_t count);
  /// Marks an existing row as NULL, leaving its slot and its children as they are.
  void set_null(size_t row);
  /// The same for each row from `first` on whose flag is 0 rather than 1.
  void set_nulls(size_t first, std::span<const uint8_t> present);

  /// Copies rows of a column of the same type.
  void append_range(const Column& from, size_t first, size_t count);
  void append_rows(const Column& from, std::span<const uint32_t> rows);

  /// Keeps the first `rows` rows, and drops any unfinished value after them.
  void truncate(size_t rows);
  /// Keeps the memory.
  void clear() { truncate(0); }

  /// Changes the type to one with the same layout, such as a struct with other field names.
  void relabel(const Type& type);

 private:
  bool has_offsets() const { return !offsets_.empty(); }
  void end_at(size_t offset) {
    if (offset > INT32_MAX) [[unlikely]] {
      throw_too_large();
    }
    offsets_.push(static_cast<uint32_t>(offset));
    ++size_;
  }
  [[noreturn]] static void throw_too_large();

  Type type_;
  size_t width_;
  size_t size_ = 0;
  size_t null_count_ = 0;
  // Reaches only as far as the last NULL, so that appending a value never touches it.
  std::vector<uint64_t> validity_;
  Buffer data_;
  Buffer offsets_;
  std::vector<Column> children_;
};

}  // namespace inlet
