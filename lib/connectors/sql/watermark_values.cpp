#include "connectors/sql/watermark_values.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"

namespace inlet::sql {
namespace {

/// A number of any length, in parts that compare as text.
struct Number {
  Number(std::string_view column, const std::string& text) {
    std::string_view rest = text;
    const bool minus = rest.starts_with('-');
    if (minus || rest.starts_with('+')) rest.remove_prefix(1);
    const size_t point = std::min(rest.find('.'), rest.size());
    whole = rest.substr(0, point);
    fraction = rest.substr(std::min(point + 1, rest.size()));
    const std::string digits = whole + fraction;
    if (digits.empty() || !std::ranges::all_of(digits, is_digit)) {
      throw not_a_watermark(text, column, "a number such as 120 or 12.5");
    }
    whole.erase(0, whole.find_first_not_of('0'));
    fraction.erase(fraction.find_last_not_of('0') + 1);
    sign = whole.empty() && fraction.empty() ? 0 : minus ? -1 : 1;
  }

  int compare(const Number& other) const {
    if (sign != other.sign) return sign - other.sign;
    if (whole.size() != other.whole.size()) return whole.size() < other.whole.size() ? -sign : sign;
    return sign * std::clamp((whole + fraction).compare(other.whole + other.fraction), -1, 1);
  }

  int sign;
  std::string whole;
  std::string fraction;
};

}  // namespace

Error not_a_watermark(std::string_view text, std::string_view column, std::string_view expected) {
  return {ErrorKind::config,
          fmt::format("{} is not a value of watermark column {}", quote(text), quote(column)),
          fmt::format("give {}", expected)};
}

void require_utf8_watermark(std::string_view column, std::string_view text) {
  if (is_utf8(text)) return;
  throw Error(ErrorKind::data,
              fmt::format("watermark column {} holds {}, which is not UTF-8", quote(column), quote(text)),
              "correct the row");
}

int64_t parse_time(std::string_view column, TypeId type, const std::string& text) {
  ParsedTimestamp parsed;
  const bool is_instant = type == TypeId::timestamp;
  if (parse_timestamp(text, parsed) && (is_instant || !parsed.has_zone)) return parsed.micros;
  throw not_a_watermark(text, column,
                        is_instant ? "a time such as '2026-03-01 10:00:00Z'"
                                   : "a date or a time with no zone, such as '2026-03-01 10:00:00'");
}

std::string format_time(TypeId type, int64_t micros) {
  std::string text;
  if (type == TypeId::date) {
    append_date(text, static_cast<int32_t>(floor_div(micros, micros_per_day)));
  } else {
    append_timestamp(text, micros);
  }
  return type == TypeId::timestamp ? text + 'Z' : text;
}

void require_number(std::string_view column, const std::string& text) {
  static_cast<void>(Number(column, text));
}

int compare_numbers(std::string_view column, const std::string& a, const std::string& b) {
  return Number(column, a).compare(Number(column, b));
}

void warn_of_late_commits(std::string_view reason, Findings& findings) {
  findings.warn(fmt::format("late commits cannot be ruled out: {}; cover them with --lookback", reason));
}

std::string settled_time(TypeId type, bool is_rounded, int64_t high, const Horizon& horizon) {
  constexpr int64_t hour = 3600 * micros_per_second;
  // An open transaction's stamps are no older than it is. Its zone is unknown, but a stamp that came from
  // the clock is not ahead of it; one that is ahead in every zone did not, and says nothing.
  const int64_t lowest = type == TypeId::timestamp ? horizon.oldest_start
                         : high > horizon.oldest_start + horizon.age + 14 * hour
                             ? horizon.oldest_start - 12 * hour
                             : high - horizon.age;
  // A column with fewer digits may round a stamp down.
  const int64_t rounded = floor_div(lowest, micros_per_second) * micros_per_second;
  const int64_t settled = lowest < high || is_rounded ? std::min(rounded, high) : high;
  return format_time(type, std::max(settled, timestamp_min));
}

}  // namespace inlet::sql
