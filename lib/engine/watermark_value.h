#pragma once

#include <optional>
#include <string>

#include "columns/column.h"

// Watermark values in inlet's own order: numbers and times by value, text by its bytes.
namespace inlet {

/// Throws a config error unless the column has a type that a watermark may have.
void require_watermark_type(const Field& field);

/// A column with this one value. Throws a config error if the text is not of the type.
Column watermark_value(const Type& type, const std::string& text);

/// A value as a position holds it. Bytes, which only a rowversion is, are in hex as its server shows them.
std::string watermark_text(const Column& column, size_t row);

/// False for NULL, NaN and the infinities, which mark no progress.
bool is_ordinary(const Column& column, size_t row);

/// Both columns have the same type, and neither value is NULL.
int compare_values(const Column& a, size_t row_a, const Column& b, size_t row_b);

/// Makes `highest`, which has at most one row, the highest of itself and `column`'s values.
void keep_highest(Column& highest, const Column& column);

/// `value` less a look-back, which is a number for a numeric column and a span otherwise; rounded down. None
/// if that lies below every value of the type. Throws a config error if the two do not go together.
std::optional<std::string> step_back(const Type& type, const std::string& value, const std::string& lookback);

}  // namespace inlet
