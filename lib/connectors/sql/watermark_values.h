#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "columns/findings.h"
#include "columns/type.h"

// The numbers and times that watermarks are, as text. What takes a column's name throws a config error for
// text that is not a value.
namespace inlet::sql {

/// `expected` is such as "a date".
Error not_a_watermark(std::string_view text, std::string_view column, std::string_view expected);
/// Throws a data error for a column's value that no position can hold.
void require_utf8_watermark(std::string_view column, std::string_view text);

/// As Watermarks::compare answers.
template <class T>
int compare_values(T a, T b) {
  return a < b ? -1 : a > b ? 1 : 0;
}

/// Microseconds since 1970, for a date or timestamp column.
int64_t parse_time(std::string_view column, TypeId type, const std::string& text);
std::string format_time(TypeId type, int64_t micros);

/// Digits of any length, with perhaps a sign and a point, are safe in a statement as they are.
void require_number(std::string_view column, const std::string& text);
/// Negative, zero or positive.
int compare_numbers(std::string_view column, const std::string& a, const std::string& b);

/// How far back the transactions that are still open reach. Only times have one that is not zero.
struct Horizon {
  /// The start of the oldest, or of the look itself if none is older: microseconds since 1970.
  int64_t oldest_start = 0;
  /// How long the oldest has been open, or 0.
  int64_t age = 0;
};

/// For a source that cannot see every open transaction. `reason` says why not.
void warn_of_late_commits(std::string_view reason, Findings& findings);

/// WatermarkProbe::settled for a column stamped by the server's clock. `is_rounded` says that it keeps fewer
/// digits than microseconds.
std::string settled_time(TypeId type, bool is_rounded, int64_t high, const Horizon& horizon);

}  // namespace inlet::sql
