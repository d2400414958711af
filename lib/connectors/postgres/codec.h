#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "columns/column.h"
#include "connectors/postgres/types.h"

// Values in PostgreSQL's binary form to columns. A field is a 32-bit length, or -1 for NULL, and that many
// bytes; a row of a COPY and an array both hold their values so.
namespace inlet::postgres {

/// The server counts from 2000-01-01.
constexpr int32_t epoch_days = 10'957;

/// A value that did not arrive exactly.
struct Mishap {
  enum class Kind : uint8_t {
    // Stored changed:
    infinite_date,
    not_a_number,
    // Stored as NULL, and its row is bad:
    far_date,
    too_many_digits,
    invalid_text,
    array_shape,
  };

  /// An index into the cursors.
  uint32_t row;
  Kind kind;

  bool spoils_row() const { return kind >= Kind::far_date; }
};

/// Appends to `column` the field at each cursor, and moves the cursors past them. The fields lie before
/// `end`, the end of a Buffer. Throws malformed_data().
void decode_fields(const ColumnType& type, std::span<const char*> cursors, const char* end, Column& column,
                   std::vector<Mishap>& mishaps);

/// Takes the field at `cursor`. Returns false for NULL.
bool take_field(const char*& cursor, const char* end, std::string_view& value);

/// Text from which the server would read the same value, also for one that no column can hold. Slow.
std::string value_text(const ColumnType& type, std::string_view value);

/// The same for the server's count of days, or of microseconds.
std::string date_text(int32_t days);
std::string timestamp_text(int64_t micros, bool is_instant);
/// Such text as an element of an array.
std::string quote_element(std::string_view text);

Error malformed_data();

}  // namespace inlet::postgres
