#pragma once

#include <string>

#include "columns/column.h"

// Values as binary formats store them. One that its own type rules out is a data error.
namespace inlet::typed {

/// The Field::declared of a string column that stands for a type with no value but NULL.
constexpr std::string_view null_type = "null";
/// The same for a timestamp that Parquet keeps in twelve bytes.
constexpr std::string_view int96_type = "parquet:int96";
/// The same for a column whose file gives it no name, so that a given schema may name it by its place.
constexpr std::string_view unnamed = "unnamed";

/// A string of this text stands for a struct with no fields, which Delta cannot hold.
constexpr std::string_view empty_struct = "{}";

[[noreturn]] void refuse_value(const Type& type);

/// Checks that the rows from `first` on are UTF-8.
void check_text(const Column& column, size_t first);
/// Checks that no key is NULL, if the column is a map.
void check_keys(const Column& column);

/// For a column that was rebuilt from the parts of another.
void copy_nulls(const Column& from, Column& to);

/// A decimal, or a string if it has more digits than one holds. Refuses one that is too long to print.
Type decimal_type(int64_t precision, int64_t scale);
void check_digits(Int128 value, const Type& type);
/// Appends a big-endian number, which lies in a Buffer, to a column of decimal_type.
void append_big_endian(Column& out, std::string_view bytes, int precision, int scale);

/// 10:00:00.123456, with nine digits if it needs them and none if they are zero.
std::string time_text(int64_t value, int64_t nanos_per_unit);

}  // namespace inlet::typed
