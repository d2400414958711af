#include "definitions/schedule/cron.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet::schedule {
namespace {

struct CronField {
  std::string_view name;
  int least;
  int most;
  int step_max;
  /// Three letters for each value.
  std::string_view words = {};

  bool is_year() const { return least == Cron::first_year; }
};

constexpr CronField second_field{"second", 0, 59, 59};
constexpr CronField minute_field{"minute", 0, 59, 59};
constexpr CronField hour_field{"hour", 0, 23, 23};
constexpr CronField day_field{"day of the month", 1, 31, 31};
constexpr CronField month_field{"month", 1, 12, 12, "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"};
constexpr CronField weekday_field{"day of the week", 1, 7, 7, "SUNMONTUEWEDTHUFRISAT"};
constexpr CronField year_field{"year", Cron::first_year, Cron::last_year, Cron::last_year};

Error cron_fault(std::string message) {
  return {
      ErrorKind::config, std::move(message),
      "write SECOND MINUTE HOUR DAY MONTH WEEKDAY [YEAR], with ? for DAY or WEEKDAY, as in '0 30 2 * * ?'"};
}

int cron_value(std::string_view text, const CronField& field) {
  for (size_t at = 0; at < field.words.size(); at += 3) {
    if (text == field.words.substr(at, 3)) return field.least + static_cast<int>(at / 3);
  }
  const auto value = whole_number<uint16_t>(text);
  if (value && *value >= field.least && *value <= field.most) return *value;
  throw cron_fault(
      fmt::format("the {} must be from {} to {}, not {}", field.name, field.least, field.most, quote(text)));
}

/// One of `*`, `N` and `N-M`, with an optional `/STEP`. A range may wrap around.
void add_cron_range(std::string_view item, const CronField& field, std::bitset<256>& values) {
  const size_t slash = item.find('/');
  const std::string step_name = fmt::format("step of the {}", field.name);
  const int step = slash == npos ? 1 : cron_value(item.substr(slash + 1), {step_name, 0, field.step_max, 0});
  const std::string_view range = item.substr(0, slash);
  const bool is_all = range == "*" || slash == 0;
  const size_t dash = range.find('-');
  const int first = is_all ? field.least : cron_value(range.substr(0, dash), field);
  int last = dash != npos              ? cron_value(range.substr(dash + 1), field)
             : is_all || slash != npos ? field.most
                                       : first;
  // For Quartz a step of 0 is no step.
  if (step == 0 && !is_all) last = first;
  if (last < first && field.is_year())
    throw cron_fault(fmt::format("the years {} run backwards", quote(range)));
  const int span = field.most - field.least + 1;
  for (int value = first; value <= (last < first ? last + span : last); value += std::max(step, 1)) {
    const int index = (value - field.least) % span + (field.is_year() ? 0 : field.least);
    values.set(static_cast<size_t>(index));
  }
}

std::bitset<256> cron_values(std::string_view text, const CronField& field) {
  std::bitset<256> values;
  for (const std::string_view item : split(text, ',')) add_cron_range(item, field, values);
  return values;
}

std::chrono::year_month_day calendar_date(int64_t days) {
  return std::chrono::sys_days(std::chrono::days(days));
}

}  // namespace

struct Cron::Day {
  explicit Day(int64_t days) {
    const std::chrono::year_month_day date = calendar_date(days);
    year = static_cast<int>(date.year());
    month = static_cast<int>(static_cast<unsigned>(date.month()));
    number = static_cast<int>(static_cast<unsigned>(date.day()));
    last = static_cast<int>(static_cast<unsigned>((date.year() / date.month() / std::chrono::last).day()));
    weekday = static_cast<int>(std::chrono::weekday(date).c_encoding()) + 1;
  }

  int year, month, number, last, weekday;
};

Cron Cron::parse(std::string_view text) {
  const std::string upper = replace_all(to_upper(trim(text)), "\t", " ");
  std::vector<std::string_view> fields = split(upper, ' ');
  std::erase(fields, std::string_view());
  try {
    if (fields.size() != 6 && fields.size() != 7)
      throw cron_fault(fmt::format("it has {}, and needs 6 or 7", count_of(fields.size(), "field")));
    if ((fields[3] == "?") == (fields[5] == "?"))
      throw cron_fault("exactly one of the day of the month and the day of the week must be '?'");
    Cron cron;
    cron.seconds_ = cron_values(fields[0], second_field);
    cron.minutes_ = cron_values(fields[1], minute_field);
    cron.hours_ = cron_values(fields[2], hour_field);
    cron.months_ = cron_values(fields[4], month_field);
    cron.years_ = cron_values(fields.size() == 7 ? fields[6] : "*", year_field);
    fields[3] == "?" ? cron.parse_days_of_week(fields[5]) : cron.parse_days_of_month(fields[3]);
    return cron;
  } catch (const Error& error) {
    throw error.within(fmt::format("the cron expression {}", quote(text)));
  }
}

void Cron::parse_days_of_month(std::string_view field) {
  for (std::string_view item : split(field, ',')) {
    const bool is_nearest = item.ends_with('W');
    if (is_nearest) item.remove_suffix(1);
    if (item == "L" || item.starts_with("L-")) {
      const int before = item == "L" ? 0 : cron_value(item.substr(2), {"number after L-", 0, 30, 0});
      (is_nearest ? nearest_weekdays_before_last_ : days_before_last_).set(static_cast<size_t>(before));
    } else if (is_nearest) {
      nearest_weekdays_.set(static_cast<size_t>(cron_value(item, day_field)));
    } else {
      add_cron_range(item, day_field, days_);
    }
  }
}

void Cron::parse_days_of_week(std::string_view field) {
  // Alone, L is the last day of the week.
  if (field == "L") field = "SAT";
  const size_t mark = field.find_first_of("#L");
  if (mark == npos) {
    weekdays_ = cron_values(field, weekday_field);
    return;
  }
  if (field.find_first_of(",-/") != npos || (field[mark] == 'L' && mark + 1 != field.size()))
    throw cron_fault("L and # follow one day of the week, which stands alone");
  weekdays_.set(static_cast<size_t>(cron_value(field.substr(0, mark), weekday_field)));
  week_ = field[mark] == 'L' ? -1 : cron_value(field.substr(mark + 1), {"number after #", 1, 5, 0});
}

void Cron::thin_months(int step, int64_t wall_clock) {
  const Day day(floor_div(wall_clock, micros_per_day));
  month_step_ = step;
  month_phase_ = (day.year * 12 + day.month) % step;
}

bool Cron::has_month(int year, int month) const {
  return years_[static_cast<size_t>(year - first_year)] && months_[static_cast<size_t>(month)] &&
         (year * 12 + month) % month_step_ == month_phase_;
}

bool Cron::has_day(const Day& day) const {
  const auto has = [](const Values& values, int value) { return values[static_cast<size_t>(value)]; };
  if (has(weekdays_, day.weekday))
    return week_ == 0 || (week_ < 0 ? day.number + 7 > day.last : (day.number + 6) / 7 == week_);
  if (has(days_, day.number) || has(days_before_last_, day.last - day.number)) return true;
  const auto stands_for = [&](int number) {
    return number >= 1 && number <= day.last &&
           (has(nearest_weekdays_, number) || has(nearest_weekdays_before_last_, day.last - number));
  };
  // Friday stands in for a Saturday and Monday for a Sunday, but neither for a day of another month.
  switch (day.weekday) {
    case 1:
    case 7: return false;
    case 2: return stands_for(day.number) || stands_for(day.number - 1) || (day.number == 3 && stands_for(1));
    case 6:
      return stands_for(day.number) || stands_for(day.number + 1) ||
             (day.number + 2 == day.last && stands_for(day.last));
    default: return stands_for(day.number);
  }
}

std::optional<int> Cron::first_second_from(int second_of_day) const {
  for (int at = second_of_day; at < 86'400;) {
    if (!hours_[static_cast<size_t>(at / 3600)]) {
      at += 3600 - at % 3600;
    } else if (!minutes_[static_cast<size_t>(at / 60 % 60)]) {
      at += 60 - at % 60;
    } else if (!seconds_[static_cast<size_t>(at % 60)]) {
      ++at;
    } else {
      return at;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> Cron::next_after(int64_t wall_clock) const {
  const int64_t start = floor_div(std::clamp<int64_t>(wall_clock, -1, timestamp_max), micros_per_second) + 1;
  int second = static_cast<int>(start % 86'400);
  for (int64_t days = start / 86'400;; ++days, second = 0) {
    const Day day(days);
    if (day.year > last_year) return std::nullopt;
    if (!has_month(day.year, day.month)) {
      days += day.last - day.number;
    } else if (const std::optional<int> found = has_day(day) ? first_second_from(second) : std::nullopt) {
      return days * micros_per_day + *found * micros_per_second;
    }
  }
}

}  // namespace inlet::schedule
