#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>

namespace inlet::schedule {

/// A Quartz expression: second, minute, hour, day of month, month, day of week and an optional year. It knows
/// only wall clocks, in microseconds as in base/time.h.
class Cron {
 public:
  static constexpr int first_year = 1970;
  static constexpr int last_year = 2199;

  /// Throws a config error that names the field. What Quartz would pass over in silence is a fault.
  static Cron parse(std::string_view text);

  /// None if it never comes again.
  std::optional<int64_t> next_after(int64_t wall_clock) const;
  bool has_every_hour() const { return hours_.count() == 24; }
  /// Keeps only each `step`th month, counted both ways from that of `wall_clock`.
  void thin_months(int step, int64_t wall_clock);

 private:
  /// Indexed by the value; a year counts from `first_year`.
  using Values = std::bitset<256>;
  struct Day;

  void parse_days_of_month(std::string_view field);
  void parse_days_of_week(std::string_view field);
  bool has_month(int year, int month) const;
  bool has_day(const Day& day) const;
  std::optional<int> first_second_from(int second_of_day) const;

  Values seconds_, minutes_, hours_, months_, years_;
  /// N, L-N, NW and L-NW.
  Values days_, days_before_last_, nearest_weekdays_, nearest_weekdays_before_last_;
  /// From 1 for Sunday.
  Values weekdays_;
  /// Which of the month's such weekdays: 0 for any, and -1 for the last.
  int week_ = 0;
  int month_step_ = 1;
  int month_phase_ = 0;
};

}  // namespace inlet::schedule
