#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "base/time_zone.h"
#include "definitions/schedule/cron.h"

// When something is due. Times are instants, in microseconds.
namespace inlet::schedule {

/// A cron expression in a zone, or else a period.
struct Timing {
  /// A time that the zone's clocks skip comes when they jump. One that they repeat comes once, the first
  /// time, unless the expression has every hour.
  std::optional<Cron> cron = {};
  const TimeZone* zone = nullptr;
  int64_t period = 0;
  /// One of the period's times.
  int64_t anchor = 0;
  /// Both count.
  int64_t first = timestamp_min;
  int64_t last = timestamp_max;
};

/// Throws a config error for a wrong expression or zone. An empty zone is UTC.
Timing cron_timing(std::string_view expression, std::string_view zone);

/// Whether they have no time after now, as with the 30th of February; and the warning for that.
bool is_over(const std::vector<Timing>& timings);
constexpr const char* no_time_left = "none of its times is still to come, so it will not run";

/// The first time of any of them after `instant`.
std::optional<int64_t> next_time(const std::vector<Timing>& timings, int64_t instant);
/// The last one after `after`, up to and with `until`, however many there are.
std::optional<int64_t> latest_time(const std::vector<Timing>& timings, int64_t after, int64_t until);

/// As TimeZone::find, and Windows' names too, such as "Eastern Standard Time".
const TimeZone* find_zone(std::string_view name);

}  // namespace inlet::schedule
