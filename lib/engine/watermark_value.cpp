#include "engine/watermark_value.h"

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "columns/parse.h"

namespace inlet {
namespace {

Error wrong_lookback(const Type& type, const std::string& lookback, std::string_view wanted) {
  return {ErrorKind::config,
          fmt::format("cannot look back {} in a column of type {}", quote(lookback), to_string(type)),
          fmt::format("give {}", wanted)};
}

std::optional<std::string> step_back_number(const Type& type, const std::string& value,
                                            const std::string& lookback) {
  Int128 amount = 0;
  if (!parse_decimal(lookback, Type::precision_max, type.scale, amount) || amount < 0) {
    throw wrong_lookback(type, lookback, "a number, such as --lookback 1000");
  }
  Int128 lower = 0;
  if (__builtin_sub_overflow(watermark_value(type, value).integer(0), amount, &lower)) return std::nullopt;
  std::string text;
  append_decimal(text, lower, type.scale);
  Column check(type);
  if (append_parsed(check, text) == Fit::none) return std::nullopt;
  return text;
}

std::optional<std::string> step_back_float(const std::string& value, const std::string& lookback) {
  double amount = 0;
  if (!parse_float(lookback, amount) || !(amount >= 0))
    throw wrong_lookback(TypeId::float64, lookback, "a number, such as --lookback 1000");
  Column lower(TypeId::float64);
  lower.append(std::nextafter(watermark_value(TypeId::float64, value).value<double>(0) - amount, -HUGE_VAL));
  return is_ordinary(lower, 0) ? std::optional(text_of(lower, 0)) : std::nullopt;
}

/// The decimal type for a number of unbounded precision, which travels as text, and a look-back in it.
std::optional<Type> common_decimal(const std::string& value, const std::string& lookback) {
  for (int scale = 0; scale <= Type::precision_max; ++scale) {
    const auto fits = [&](const std::string& text) {
      Int128 unscaled = 0;
      return parse_decimal(text, Type::precision_max, scale, unscaled);
    };
    if (fits(value) && fits(lookback)) return Type::decimal(Type::precision_max, scale);
  }
  return std::nullopt;
}

/// Text that spells a time is stepped back in its own spelling, since it compares as text.
std::optional<std::string> step_back_time(const Type& type, const std::string& value,
                                          const std::string& lookback) {
  const std::optional<int64_t> span = parse_span(lookback);
  if (!span) throw wrong_lookback(type, lookback, "a span, such as --lookback 15m or --lookback 2d");
  const bool is_text = type.id == TypeId::string;
  ParsedTimestamp time;
  if (!parse_timestamp(value, time)) {
    throw Error(ErrorKind::config,
                fmt::format("cannot look back from the watermark {}, which is not a time", quote(value)),
                "leave out --lookback, or use a column of numbers or ISO 8601 times");
  }
  // Text with an offset sorts by its wall clock.
  if (is_text && time.has_zone && !parse_timestamp(value.substr(0, 16), time)) return std::nullopt;
  const int64_t lower = time.micros - *span;
  if (lower < timestamp_min) return std::nullopt;
  std::string text;
  if (!time.has_time) {
    append_date(text, static_cast<int32_t>(floor_div(lower, micros_per_day)));
    return text;
  }
  append_timestamp(text, lower, is_text ? value[10] : ' ');
  // Cut to the minute, it sorts below every spelling of the time itself.
  if (is_text) return text.substr(0, 16);
  return type.id == TypeId::timestamp ? text + 'Z' : text;
}

}  // namespace

void require_watermark_type(const Field& field) {
  const Type& type = field.type;
  if (type.is_exact_number() || type.id == TypeId::float64 || type.is_timestamp() ||
      type.id == TypeId::date || type.id == TypeId::string || field.declared == "sqlserver:rowversion")
    return;
  throw Error(
      ErrorKind::config,
      fmt::format("column {} has type {}, which cannot be a watermark", quote(field.name), to_string(type)),
      "use a column of integers, decimals, dates, timestamps or text");
}

Column watermark_value(const Type& type, const std::string& text) {
  Column value(type);
  if (append_parsed(value, text) == Fit::none) {
    throw Error(ErrorKind::config, fmt::format("the watermark {} is not a {}", quote(text), to_string(type)),
                "write it as `inlet watermark show` does");
  }
  return value;
}

std::string watermark_text(const Column& column, size_t row) {
  return column.type().id == TypeId::binary ? "0x" + to_upper(to_hex(column.bytes(row)))
                                            : text_of(column, row);
}

bool is_ordinary(const Column& column, size_t row) {
  return !column.is_null(row) && (!column.type().is_float() || std::isfinite(column.value<double>(row)));
}

int compare_values(const Column& a, size_t row_a, const Column& b, size_t row_b) {
  if (a.type().is_bytes()) return a.bytes(row_a).compare(b.bytes(row_b));
  const auto compare = [](auto left, auto right) { return left < right ? -1 : left > right ? 1 : 0; };
  if (a.type().is_float()) return compare(a.value<double>(row_a), b.value<double>(row_b));
  return compare(a.integer(row_a), b.integer(row_b));
}

void keep_highest(Column& highest, const Column& column) {
  std::optional<size_t> best;
  for (size_t row = 0; row < column.size(); ++row) {
    if (is_ordinary(column, row) && (!best || compare_values(column, row, column, *best) > 0)) best = row;
  }
  if (!best || (highest.size() > 0 && compare_values(column, *best, highest, 0) <= 0)) return;
  highest.clear();
  highest.append_range(column, *best, 1);
}

std::optional<std::string> step_back(const Type& type, const std::string& value,
                                     const std::string& lookback) {
  if (type.id == TypeId::binary) {
    throw Error(ErrorKind::config, "cannot look back in a rowversion",
                "leave out --lookback: a rowversion misses no late commit");
  }
  if (type.is_float()) return step_back_float(value, lookback);
  const std::optional<Type> number = type.is_bytes()          ? common_decimal(value, lookback)
                                     : type.is_exact_number() ? std::optional(type)
                                                              : std::nullopt;
  return number ? step_back_number(*number, value, lookback) : step_back_time(type, value, lookback);
}

}  // namespace inlet
