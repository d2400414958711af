#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Dates are days, and times microseconds, since 1970 in the proleptic Gregorian calendar. Nothing here
// consults the process's time zone.
namespace inlet {

constexpr int64_t micros_per_second = 1'000'000;
constexpr int64_t micros_per_day = 86'400 * micros_per_second;

/// 0001-01-01 and 9999-12-31: the range that every Delta reader takes.
constexpr int32_t date_min = -719'162;
constexpr int32_t date_max = 2'932'896;
constexpr int64_t timestamp_min = date_min * micros_per_day;
constexpr int64_t timestamp_max = (date_max + 1) * micros_per_day - 1;

constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// A span that can be added to any instant: one of over 3,000 years is cut to that.
constexpr int64_t micros_of(double seconds) {
  return static_cast<int64_t>((seconds < 1e11 ? seconds : 1e11) * micros_per_second);
}

int64_t now_micros();
/// Seconds on a clock that never steps.
double steady_seconds();

/// 2026-03-01. Years outside 0 to 9999 get a sign, as in ISO 8601.
void append_date(std::string& out, int32_t days);
/// 2026-03-01 10:00:00.123456, without the fraction if it is zero.
void append_timestamp(std::string& out, int64_t micros, char separator = ' ');
/// 2026-03-01T10:00:00.123456Z, for reports.
std::string format_instant(int64_t micros);

/// Takes what append_date writes.
bool parse_date(std::string_view text, int32_t& days);

struct ParsedTimestamp {
  /// In UTC if the text has a zone.
  int64_t micros = 0;
  bool has_time = false;
  bool has_zone = false;
  /// Digits below a microsecond were not all zero.
  bool was_cut = false;
};

/// Takes a date, then optionally ' ' or 'T', HH:MM[:SS[.fraction]], and Z, UTC or an offset.
bool parse_timestamp(std::string_view text, ParsedTimestamp& parsed);

/// Microseconds in a span such as "90s", "1h30m", "2 days", "interval 1 week" or "0.12:00:00".
std::optional<int64_t> parse_span(std::string_view text);

}  // namespace inlet
