#include "definitions/schedule/timing.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace inlet::schedule {
namespace {

/// The least value above `low` for which `holds`, which it does from there to `high`.
template <class Test>
int64_t first_holding(int64_t low, int64_t high, const Test& holds) {
  while (high - low > 1) {
    const int64_t middle = low + (high - low) / 2;
    (holds(middle) ? high : low) = middle;
  }
  return high;
}

/// When the zone's clocks first show this time, or jump past it.
int64_t first_reaching(const TimeZone& zone, int64_t wall_clock) {
  const int64_t instant = zone.instant_of(wall_clock);
  const int64_t jump = instant + zone.offset_at(instant) - wall_clock;
  if (jump <= 0) return instant;
  return first_holding(instant - jump, instant,
                       [&](int64_t at) { return at + zone.offset_at(at) >= wall_clock; });
}

std::optional<int64_t> next_cron_time(const Cron& cron, const TimeZone& zone, int64_t instant) {
  std::optional<int64_t> wall = cron.next_after(instant + zone.offset_at(instant));
  while (wall && first_reaching(zone, *wall) <= instant) wall = cron.next_after(*wall);
  const int64_t once = wall ? first_reaching(zone, *wall) : INT64_MAX;
  if (cron.has_every_hour()) {
    // A repeated time has the offset that follows the change.
    const int64_t end = std::min(once, instant + micros_per_day);
    const int64_t offset = zone.offset_at(instant + micros_per_day);
    for (auto again = cron.next_after(instant + offset); again && *again - offset < end;
         again = cron.next_after(*again)) {
      if (zone.offset_at(*again - offset) == offset) return *again - offset;
    }
  }
  return wall ? std::optional(once) : std::nullopt;
}

}  // namespace

bool is_over(const std::vector<Timing>& timings) {
  return !timings.empty() && !next_time(timings, now_micros());
}

Timing cron_timing(std::string_view expression, std::string_view zone) {
  Timing timing{Cron::parse(expression), find_zone(zone.empty() ? "UTC" : zone)};
  if (timing.zone != nullptr) return timing;
  throw Error(ErrorKind::config, fmt::format("there is no time zone {}", quote(zone)),
              "give one such as Europe/Paris or UTC");
}

std::optional<int64_t> next_time(const std::vector<Timing>& timings, int64_t instant) {
  std::optional<int64_t> soonest;
  for (const Timing& timing : timings) {
    const int64_t after = std::max(instant, timing.first - 1);
    const std::optional<int64_t> next =
        timing.cron ? next_cron_time(*timing.cron, *timing.zone, after)
                    : timing.anchor + (floor_div(after - timing.anchor, timing.period) + 1) * timing.period;
    if (next && *next <= timing.last && (!soonest || *next < *soonest)) soonest = next;
  }
  return soonest;
}

std::optional<int64_t> latest_time(const std::vector<Timing>& timings, int64_t after, int64_t until) {
  const auto has_none_after = [&](int64_t at) { return next_time(timings, at).value_or(INT64_MAX) > until; };
  if (has_none_after(after)) return std::nullopt;
  return first_holding(after, until, has_none_after);
}

}  // namespace inlet::schedule
