#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/findings.h"
#include "columns/type.h"

// What the rows of queries and of the binary log share, so that both give the same values.
namespace inlet::mysql {

/// False for a date that no calendar has.
inline bool to_days(int year, unsigned month, unsigned day, int32_t& days) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (year < 1 || year > 9999 || !date.ok()) return false;
  days = static_cast<int32_t>(std::chrono::sys_days(date).time_since_epoch().count());
  return true;
}

/// Takes away `columns`, which has the column of each impossible date.
inline void report_impossible_dates(std::vector<uint32_t>& columns, const Schema& schema,
                                    Findings& findings) {
  std::ranges::sort(columns);
  for (auto first = columns.begin(); first != columns.end();) {
    const auto last = std::upper_bound(first, columns.end(), *first);
    findings.changed(schema[*first].name, change::zero_date, last - first);
    first = last;
  }
  columns.clear();
}

inline std::string clock_text(int64_t micros, int digits) {
  const int64_t seconds = micros / micros_per_second;
  const std::string text = fmt::format("{:02}:{:02}:{:02}.{:06}", seconds / 3600, seconds / 60 % 60,
                                       seconds % 60, micros % micros_per_second);
  return text.substr(0, text.size() - (digits == 0 ? 7 : 6 - digits));
}

inline bool is_ascii(std::string_view value) {
  uint64_t seen = 0;
  if (value.size() >= 8) {
    for (size_t i = 0; i + 8 < value.size(); i += 8) seen |= load<uint64_t>(value.data() + i);
    seen |= load<uint64_t>(value.data() + value.size() - 8);
  } else {
    for (const char c : value) seen |= static_cast<uint8_t>(c);
  }
  return (seen & 0x8080808080808080) == 0;
}

/// The server's UTF-8 may hold surrogates.
inline bool is_text(std::string_view value) { return is_ascii(value) || is_utf8(value); }

}  // namespace inlet::mysql
