#include "base/time.h"

#include <fmt/core.h>

#include <charconv>
#include <chrono>
#include <iterator>

#include "base/text.h"

namespace inlet {
namespace {

// The calendar repeats every 400 years. Counting years from March puts the leap day last.
constexpr int64_t days_per_era = 146'097;
constexpr int64_t days_from_march_of_year_0 = 719'468;

bool two_digits(const char* text, unsigned& value) {
  const unsigned tens = static_cast<unsigned char>(text[0]) - unsigned{'0'};
  const unsigned ones = static_cast<unsigned char>(text[1]) - unsigned{'0'};
  value = tens * 10 + ones;
  return tens < 10 && ones < 10;
}

/// `text` is "-MM-DD".
bool days_of(int64_t year, const char* text, int32_t& days) {
  constexpr uint8_t month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  unsigned month = 0;
  unsigned day = 0;
  if (text[0] != '-' || text[3] != '-' || !two_digits(text + 1, month) || !two_digits(text + 4, day))
    return false;
  if (month - 1 >= 12) return false;
  if (day - 1 >= month_days[month - 1]) {
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (month != 2 || day != 29 || !leap) return false;
  }
  // Shifting by whole eras keeps the divisions unsigned.
  constexpr int64_t eras_shifted = 1000;
  const auto years = static_cast<uint32_t>(year + 400 * eras_shifted - (month <= 2 ? 1 : 0));
  const unsigned day_of_year = (153 * (month <= 2 ? month + 9 : month - 3) + 2) / 5 + day - 1;
  const uint32_t total = years * 365 + years / 4 - years / 100 + years / 400 + day_of_year;
  days = static_cast<int32_t>(total - eras_shifted * days_per_era - days_from_march_of_year_0);
  return true;
}

bool take(std::string_view& text, char c) {
  if (!text.starts_with(c)) return false;
  text.remove_prefix(1);
  return true;
}

bool take_two_digits(std::string_view& text, unsigned limit, unsigned& value) {
  if (text.size() < 2 || !two_digits(text.data(), value) || value >= limit) return false;
  text.remove_prefix(2);
  return true;
}

bool take_time_of_day(std::string_view& text, ParsedTimestamp& parsed) {
  unsigned hour = 0;
  unsigned minute = 0;
  unsigned second = 0;
  if (!take_two_digits(text, 24, hour) || !take(text, ':') || !take_two_digits(text, 60, minute))
    return false;
  const bool has_seconds = take(text, ':');
  if (has_seconds && !take_two_digits(text, 60, second)) return false;
  parsed.micros += (hour * 3600 + minute * 60 + second) * micros_per_second;
  if (!has_seconds || !take(text, '.')) return true;
  if (text.empty() || !is_digit(text[0])) return false;
  for (int64_t unit = 100'000; !text.empty() && is_digit(text[0]); unit /= 10, text.remove_prefix(1)) {
    parsed.micros += (text[0] - '0') * unit;
    parsed.was_cut |= unit == 0 && text[0] != '0';
  }
  return true;
}

bool apply_zone(std::string_view text, ParsedTimestamp& parsed) {
  parsed.has_zone = true;
  take(text, ' ');
  if (text == "Z" || text == "z" || text == "UTC") return true;
  const bool east = take(text, '+');
  if (!east && !take(text, '-')) return false;
  int64_t offset = 0;
  for (int64_t unit = 3600; unit > 0; unit /= 60) {
    unsigned part = 0;
    if (!take_two_digits(text, unit == 3600 ? 24 : 60, part)) return false;
    offset += part * unit * micros_per_second;
    if (text.empty()) {
      parsed.micros += east ? -offset : offset;
      return true;
    }
    take(text, ':');
  }
  return false;
}

std::optional<int64_t> unit_micros(std::string_view word) {
  struct Unit {
    std::string_view names;
    int64_t micros;
  };
  constexpr Unit units[] = {{"us microsecond microseconds", 1},
                            {"ms millisecond milliseconds", 1000},
                            {"s sec secs second seconds", micros_per_second},
                            {"m min mins minute minutes", 60 * micros_per_second},
                            {"h hour hours", 3600 * micros_per_second},
                            {"d day days", micros_per_day},
                            {"w week weeks", 7 * micros_per_day}};
  for (const Unit& unit : units) {
    for (const std::string_view name : split(unit.names, ' ')) {
      if (name == word) return unit.micros;
    }
  }
  return std::nullopt;
}

constexpr int64_t span_max = 1000 * 366 * micros_per_day;

/// [days.]HH:MM:SS[.fraction], as .NET writes spans.
std::optional<int64_t> parse_clock_span(std::string_view text) {
  ParsedTimestamp clock;
  if (const size_t dot = text.find('.'); dot < text.find(':')) {
    const auto days = whole_number<uint16_t>(text.substr(0, dot));
    if (!days) return std::nullopt;
    clock.micros = *days * micros_per_day;
    text.remove_prefix(dot + 1);
  }
  if (!take_time_of_day(text, clock) || !text.empty()) return std::nullopt;
  return clock.micros;
}

/// Exactly `count` digits, at most 6. fmt is too slow for a file full of dates.
void append_digits(std::string& out, int64_t value, size_t count) {
  char digits[6];
  for (size_t at = count; at-- > 0; value /= 10) digits[at] = static_cast<char>('0' + value % 10);
  for (size_t at = 0; at < count; ++at) out += digits[at];
}

}  // namespace

int64_t now_micros() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void append_date(std::string& out, int32_t days) {
  // std::chrono's calendar stops at year 32767, so it is given the day within an era.
  const int64_t era = floor_div(days, days_per_era);
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days - era * days_per_era))};
  const int64_t year = static_cast<int>(date.year()) + era * 400;
  if (year >= 0 && year <= 9999) {
    append_digits(out, year, 4);
  } else {
    out += fmt::format("{:+05}", year);
  }
  out += '-';
  append_digits(out, static_cast<unsigned>(date.month()), 2);
  out += '-';
  append_digits(out, static_cast<unsigned>(date.day()), 2);
}

void append_timestamp(std::string& out, int64_t micros, char separator) {
  append_date(out, static_cast<int32_t>(floor_div(micros, micros_per_day)));
  const int64_t in_day = (micros % micros_per_day + micros_per_day) % micros_per_day;
  const int64_t seconds = in_day / micros_per_second;
  out += separator;
  append_digits(out, seconds / 3600, 2);
  out += ':';
  append_digits(out, seconds / 60 % 60, 2);
  out += ':';
  append_digits(out, seconds % 60, 2);
  if (in_day % micros_per_second == 0) return;
  out += '.';
  append_digits(out, in_day % micros_per_second, 6);
}

std::string format_instant(int64_t micros) {
  std::string text;
  append_timestamp(text, micros, 'T');
  return text + 'Z';
}

bool parse_date(std::string_view text, int32_t& days) {
  if (text.size() == 10) {
    unsigned century = 0;
    unsigned year = 0;
    return two_digits(text.data(), century) && two_digits(text.data() + 2, year) &&
           days_of(century * 100 + year, text.data() + 4, days);
  }
  const bool negative = text.starts_with('-');
  if (text.size() < 11 || (!negative && !text.starts_with('+'))) return false;
  const char* month = text.data() + text.size() - 6;
  uint32_t year = 0;
  const auto [end, fault] = std::from_chars(text.data() + 1, month, year);
  // Beyond this a timestamp's microseconds overflow.
  constexpr uint32_t year_max = 290'000;
  return fault == std::errc() && end == month && year <= year_max &&
         days_of(negative ? -int64_t{year} : year, month, days);
}

bool parse_timestamp(std::string_view text, ParsedTimestamp& parsed) {
  size_t date_end = 10;
  while (date_end < text.size() && text[date_end] != ' ' && text[date_end] != 'T') ++date_end;
  int32_t days = 0;
  if (!parse_date(text.substr(0, date_end), days)) return false;
  parsed = {.micros = days * micros_per_day, .has_time = date_end < text.size()};
  if (!parsed.has_time) return true;
  text.remove_prefix(date_end + 1);
  return take_time_of_day(text, parsed) && (text.empty() || apply_zone(text, parsed));
}

std::optional<int64_t> parse_span(std::string_view text) {
  const std::string lowered = to_lower(trim(text));
  std::string_view rest = lowered;
  if (rest.find(':') != std::string_view::npos) return parse_clock_span(rest);
  if (rest.starts_with("interval")) rest = trim(rest.substr(8));
  if (rest.empty()) return std::nullopt;
  double total = 0;
  while (!rest.empty()) {
    double amount = 0;
    const auto [end, fault] =
        std::from_chars(rest.data(), rest.data() + rest.size(), amount, std::chars_format::fixed);
    if (!is_digit(rest[0]) || fault != std::errc()) return std::nullopt;
    rest = trim(rest.substr(static_cast<size_t>(end - rest.data())));
    size_t length = 0;
    while (length < rest.size() && is_letter(rest[length])) ++length;
    const std::optional<int64_t> unit = unit_micros(rest.substr(0, length));
    if (!unit) return std::nullopt;
    total += amount * static_cast<double>(*unit);
    rest = trim(rest.substr(length));
  }
  if (total > static_cast<double>(span_max)) return std::nullopt;
  return std::chrono::round<std::chrono::microseconds>(std::chrono::duration<double, std::micro>(total))
      .count();
}

}  // namespace inlet
