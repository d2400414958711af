#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "definitions/copyjob/parts.h"

namespace inlet::copyjob {
namespace {

const Node::Words weekdays = {"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};

/// `date` goes before a text that is only a time of day.
std::optional<ParsedTimestamp> read_time(const Node& node, const std::string& date,
                                         std::string_view example) {
  const std::string text = node.text();
  ParsedTimestamp parsed;
  if (text.empty()) return std::nullopt;
  if (parse_timestamp(date + text, parsed)) return parsed;
  node.error(fmt::format("{} is not a time such as {}", quote(text), example));
  return std::nullopt;
}

std::optional<int64_t> read_bound(const Node& node, const TimeZone& zone) {
  const std::optional<ParsedTimestamp> time = read_time(node, "", "2026-03-01T10:00:00");
  if (!time) return std::nullopt;
  return time->has_zone ? time->micros : zone.instant_of(time->micros);
}

/// After a fault, these two give 1.
int read_in_range(const Node& node, int most) {
  const int64_t number = node.required().count().value_or(1);
  if (number >= 1 && number <= most) return static_cast<int>(number);
  node.error(fmt::format("expected a number from 1 to {}", most));
  return 1;
}

std::string read_rank(const Node& node, const Node::Words& words) {
  const auto found = std::ranges::find(words, node.required().one_of(words));
  return std::to_string(found == words.end() ? 1 : found - words.begin() + 1);
}

/// As a cron expression's day of the month, month and day of the week. Empty if there is no day.
std::string read_schedule_days(const Node& configuration, const std::string& type) {
  if (type == "Daily") return "* * ?";
  if (type == "Weekly") {
    std::vector<std::string> days;
    for (const Node& day : configuration["weekdays"].required().items())
      days.push_back(read_rank(day, weekdays));
    return days.empty() ? "" : "? * " + join(days, ",");
  }
  const Node occurrence = configuration["occurrence"].required();
  const std::string kind = occurrence["occurrenceType"].required().one_of({"DayOfMonth", "OrdinalWeekday"});
  if (kind == "DayOfMonth") return fmt::format("{} * ?", read_in_range(occurrence["dayOfMonth"], 31));
  if (kind.empty()) {
    occurrence.skip();
    return "";
  }
  const std::string week =
      read_rank(occurrence["weekIndex"], {"First", "Second", "Third", "Fourth", "Fifth"});
  return fmt::format("? * {}#{}", read_rank(occurrence["weekday"], weekdays), week);
}

std::vector<schedule::Timing> read_calendar(const Node& configuration, const std::string& type,
                                            schedule::Timing timing) {
  const std::string days = read_schedule_days(configuration, type);
  const int months = type == "Monthly" ? read_in_range(configuration["recurrence"], 12) : 1;
  std::vector<schedule::Timing> timings;
  for (const Node& node : configuration["times"].required().items()) {
    const std::optional<ParsedTimestamp> time = read_time(node, "2000-01-01 ", "09:30");
    if (!time || days.empty()) continue;
    const int64_t second = time->micros % micros_per_day / micros_per_second;
    timing.cron =
        schedule::Cron::parse(fmt::format("{} {} {} {}", second % 60, second / 60 % 60, second / 3600, days));
    timing.cron->thin_months(months, timing.anchor + timing.zone->offset_at(timing.anchor));
    timings.push_back(timing);
  }
  return timings;
}

std::vector<schedule::Timing> read_schedule_configuration(const Node& configuration) {
  const Node zone_name = configuration["localTimeZoneId"];
  const TimeZone* zone = schedule::find_zone(zone_name.text().empty() ? "UTC" : zone_name.text());
  if (zone == nullptr)
    zone_name.warn(
        fmt::format("there is no time zone {}, so this schedule never runs", quote(zone_name.text())));
  schedule::Timing timing{.zone = zone != nullptr ? zone : TimeZone::find("UTC")};
  const std::optional<int64_t> start = read_bound(configuration["startDateTime"], *timing.zone);
  timing.last = read_bound(configuration["endDateTime"], *timing.zone).value_or(timing.last);
  if (start) timing.first = timing.anchor = floor_div(*start, micros_per_second) * micros_per_second;
  if (start && timing.last < *start) configuration["endDateTime"].error("the schedule ends before it starts");
  configuration["parameters"].skip();
  const std::string type = configuration["type"].required().one_of({"Cron", "Daily", "Weekly", "Monthly"});
  std::vector<schedule::Timing> timings;
  if (type.empty()) {
    configuration.skip();
  } else if (type == "Cron") {
    timing.period = 60 * micros_per_second * read_in_range(configuration["interval"], INT32_MAX);
    timings = {timing};
  } else {
    timings = read_calendar(configuration, type, timing);
  }
  if (zone == nullptr) timings.clear();
  return timings;
}

}  // namespace

std::vector<schedule::Timing> read_schedules(const Node& root) {
  root["$schema"].text();
  std::vector<schedule::Timing> all;
  for (const Node& one : root["schedules"].required().items()) {
    one["jobType"].text();
    one["parameters"].skip();
    const std::vector<schedule::Timing> timings =
        read_schedule_configuration(one["configuration"].required());
    if (one["enabled"].boolean().value_or(true)) all.insert(all.end(), timings.begin(), timings.end());
  }
  return all;
}

}  // namespace inlet::copyjob
