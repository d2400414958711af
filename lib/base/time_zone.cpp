#include "base/time_zone.h"

#include <date/tz.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

/// The database lists changes until the end of 2037, and the library reads no rule for later years.
constexpr int last_listed_year = 2037;
constexpr int64_t listed_end = 24'837 * micros_per_day;

constexpr std::pair<std::string_view, std::string_view> java_abbreviations[] = {
    {"AET", "Australia/Sydney"}, {"AST", "America/Anchorage"},   {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},       {"CST", "America/Chicago"},     {"CTT", "Asia/Shanghai"},
    {"ECT", "Europe/Paris"},     {"IST", "Asia/Kolkata"},        {"JST", "Asia/Tokyo"},
    {"NST", "Pacific/Auckland"}, {"PST", "America/Los_Angeles"}, {"PNT", "America/Phoenix"}};

std::optional<int64_t> parse_offset(std::string_view text) {
  if (text == "Z") return 0;
  if (text.starts_with("Etc/") && text.size() == 7) text.remove_prefix(4);
  if (text.starts_with("UTC") || text.starts_with("GMT")) {
    text.remove_prefix(3);
    if (text.empty()) return 0;
  }
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const std::string digits = replace_all(text.substr(1), ":", "");
  const auto written = whole_number<unsigned>(digits);
  if (!written || digits.size() > 4) return std::nullopt;
  const unsigned number = digits.size() <= 2 ? *written * 100 : *written;
  if (number > 1800 || number % 100 > 59) return std::nullopt;
  return (text[0] == '-' ? -60 : 60) * micros_per_second * (number / 100 * 60 + number % 100);
}

/// The same day and weekday in the latest listed year that has both, where a yearly rule says the same.
int64_t in_listed_year(int64_t instant) {
  constexpr int64_t days_per_era = 146'097;
  const int64_t days = instant / micros_per_day;
  const int64_t first = listed_end / micros_per_day;
  const date::sys_days day{date::days(first + (days - first) % days_per_era)};
  const date::year_month_day given(day);
  for (date::year year(last_listed_year);; --year) {
    const date::sys_days twin = year / given.month() / given.day();
    if (date::weekday(twin) == date::weekday(day))
      return twin.time_since_epoch().count() * micros_per_day + instant % micros_per_day;
  }
}

}  // namespace

std::vector<TimeZone::Span> TimeZone::fetch_spans(std::string_view name) {
  if (const std::optional<int64_t> offset = parse_offset(name)) return {{INT64_MIN, *offset}};
  for (const auto& [abbreviation, full] : java_abbreviations) {
    if (name == abbreviation) name = full;
  }
  std::vector<Span> spans;
  try {
    const date::time_zone* zone = date::locate_zone(std::string(name));
    for (date::sys_seconds at = date::sys_days(date::year(1800) / 1 / 1);;) {
      const date::sys_info info = zone->get_info(at);
      spans.push_back({spans.empty() ? INT64_MIN : at.time_since_epoch().count() * micros_per_second,
                       info.offset.count() * micros_per_second});
      at = info.end;
      if (at.time_since_epoch().count() >= listed_end / micros_per_second) return spans;
    }
  } catch (const std::runtime_error&) {
    return {};
  }
}

const TimeZone* TimeZone::find(std::string_view name) {
  static std::mutex mutex;
  static std::map<std::string, TimeZone, std::less<>> zones;
  const std::scoped_lock lock(mutex);
  if (const auto known = zones.find(name); known != zones.end()) return &known->second;
  TimeZone zone;
  zone.spans_ = fetch_spans(name);
  return zone.spans_.empty() ? nullptr : &zones.emplace(name, std::move(zone)).first->second;
}

int64_t TimeZone::offset_at(int64_t instant) const {
  if (instant >= listed_end && spans_.back().start > listed_end - 365 * micros_per_day)
    instant = in_listed_year(instant);
  return std::prev(std::ranges::upper_bound(spans_, instant, {}, &Span::start))->offset;
}

int64_t TimeZone::standard_offset() const {
  return std::min(offset_at(listed_end - 1), offset_at(listed_end - 183 * micros_per_day));
}

int64_t TimeZone::instant_of(int64_t wall_clock) const {
  const int64_t before = offset_at(wall_clock - micros_per_day);
  if (offset_at(wall_clock - before) == before) return wall_clock - before;
  const int64_t after = offset_at(wall_clock + micros_per_day);
  return wall_clock - (offset_at(wall_clock - after) == after ? after : before);
}

}  // namespace inlet
