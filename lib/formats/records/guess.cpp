#include "formats/records/guess.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"
#include "columns/widen.h"

namespace inlet {
namespace {

std::optional<TimePattern> take_pattern(OptionReader& options, std::string_view name) {
  const std::optional<std::string> pattern = options.take(name);
  return pattern ? std::optional(TimePattern(name, *pattern)) : std::nullopt;
}

/// The count is capped far above any precision, so that sums of counts cannot overflow.
int take_digits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  text.remove_prefix(count);
  return static_cast<int>(std::min<size_t>(count, 1 << 20));
}

/// `text` is what follows the 'e'.
bool parse_exponent(std::string_view text, int& exponent) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::optional<uint16_t> magnitude = whole_number<uint16_t>(text);
  exponent = (negative ? -1 : 1) * magnitude.value_or(0);
  return magnitude.has_value();
}

bool is_not_finite(std::string_view text) {
  constexpr std::string_view spellings[] = {"NaN", "nan", "Inf", "inf", "Infinity"};
  return std::ranges::count(spellings, text) > 0;
}

TypeId narrowest_integer(int64_t value) {
  if (value == static_cast<int8_t>(value)) return TypeId::int8;
  if (value == static_cast<int16_t>(value)) return TypeId::int16;
  return value == static_cast<int32_t>(value) ? TypeId::int32 : TypeId::int64;
}

/// The highest set bit that is not above `limit`, or 0.
int highest_bit(uint64_t bits, int limit) {
  return static_cast<int>(std::bit_width((bits & ((uint64_t{2} << limit) - 1)) | 1)) - 1;
}

}  // namespace

Spelling::Spelling(OptionReader& options)
    : infers_types_(options.take_bool("inferSchema").value_or(true)),
      prefers_dates_(options.take_bool("preferDate").value_or(true)),
      date_(take_pattern(options, "dateFormat")),
      timestamp_(take_pattern(options, "timestampFormat")),
      timestamp_ntz_(take_pattern(options, "timestampNTZFormat")) {
  if (const std::optional<std::string> zone = options.take("timeZone")) {
    zone_ = TimeZone::find(*zone);
    if (zone_ == nullptr) {
      throw Error(
          ErrorKind::config, fmt::format("option 'timeZone' cannot be {}", quote(*zone)),
          "give an offset such as +05:30, or a name such as Europe/Oslo, which needs the package tzdata");
    }
  }
  const std::optional<std::string> locale = options.take("locale");
  if (!locale) return;
  numbers_ = numbers_of_locale(*locale);
  for (const std::optional<TimePattern>* pattern : {&date_, &timestamp_, &timestamp_ntz_}) {
    if (!*pattern || !(*pattern)->has_words() || is_english(*locale)) continue;
    throw Error(ErrorKind::config,
                fmt::format("option 'locale' cannot be {} where a pattern has names of months or days",
                            quote(*locale)),
                "only English names are read; leave the locale out, or load the column as text");
  }
}

bool Spelling::parse_time(std::string_view text, ParsedTimestamp& parsed, TypeId wanted) const {
  const auto parse = [&](std::string_view iso) {
    return parse_timestamp(iso, parsed) && parsed.micros >= timestamp_min && parsed.micros <= timestamp_max;
  };
  if (has_patterns()) {
    std::string iso;
    const std::optional<TimePattern>& own = wanted == TypeId::date ? date_
                                            : wanted == TypeId::timestamp_ntz && timestamp_ntz_
                                                ? timestamp_ntz_
                                                : timestamp_;
    if (own && own->to_iso(text, iso)) return parse(iso);
    for (const std::optional<TimePattern>* pattern : {&date_, &timestamp_, &timestamp_ntz_}) {
      if (pattern != &own && *pattern && (*pattern)->to_iso(text, iso)) return parse(iso);
    }
  }
  if (!parse(text)) return false;
  return !parsed.has_time ? !date_ : !timestamp_ && (parsed.has_zone || !timestamp_ntz_);
}

Guess Guess::text() {
  Guess guess;
  guess.kinds_ = text_kind;
  return guess;
}

void Guess::add(std::string_view text, Token token, const Spelling& spelling) {
  if (is_settled() && !spelling.widens()) return;
  const Kind kind = classify(text, token, spelling);
  if ((kinds_ & kind) != 0 && !exceeds_double_) return;
  kinds_ |= kind;
  settle();
}

void Guess::merge(const Guess& other) {
  kinds_ |= other.kinds_;
  exceeds_long_ |= other.exceeds_long_;
  exceeds_double_ |= other.exceeds_double_;
  prefers_decimal_ |= other.prefers_decimal_;
  whole_digits_ = std::max(whole_digits_, other.whole_digits_);
  scale_min_ = std::min(scale_min_, other.scale_min_);
  scale_max_ = std::max(scale_max_, other.scale_max_);
  needs_.wholes |= other.needs_.wholes;
  needs_.scales |= other.needs_.scales;
  needs_.integer = std::max(needs_.integer, other.needs_.integer);
  needs_.exceeds_long |= other.needs_.exceeds_long;
  needs_.exceeds_float |= other.needs_.exceeds_float;
  needs_.has_time_of_day |= other.needs_.has_time_of_day;
  settle();
}

Type Guess::type() const {
  if (is_empty() || is_settled()) return TypeId::string;
  if (kinds_ == boolean_kind) return TypeId::boolean;
  if (kinds_ == date_kind || kinds_ == placed_date_kind) return TypeId::date;
  if ((kinds_ & instant_kind) != 0) return TypeId::timestamp;
  return (kinds_ & local_time_kind) != 0 ? TypeId::timestamp_ntz : number_type();
}

Type Guess::widen(const Type& known) const {
  if (known.id == TypeId::date && needs_.has_time_of_day) return TypeId::timestamp_ntz;
  if (known.id == TypeId::float32 && needs_.exceeds_float) return TypeId::float64;
  if (!known.is_integer() && known.id != TypeId::decimal) return known;

  const Type least = widened(known, Type::decimal(1, 0)).value_or(known);
  const int whole =
      std::max(least.precision - least.scale, highest_bit(needs_.wholes, Type::precision_max - least.scale));
  const int scale = std::max<int>(least.scale, highest_bit(needs_.scales, Type::precision_max - whole));
  if (known.is_integer() && scale == 0 && !needs_.exceeds_long) return std::max(known.id, needs_.integer);
  // A decimal would have to widen again for each longer fraction of numbers that were floats.
  const bool were_floats = (kinds_ & (loose_fraction_kind | exponent_kind)) != 0 && !exceeds_double_;
  if (were_floats && widened(known, TypeId::float64)) return TypeId::float64;
  return widened(known, Type::decimal(whole + scale, scale)).value_or(known);
}

Type Guess::number_type() const {
  if (kinds_ == integer_kind && !exceeds_long_) return TypeId::int64;
  const bool may_be_codes =
      (kinds_ & bare_exponent_kind) != 0 && (kinds_ & (fraction_kind | exponent_kind)) == 0;
  if (may_be_codes || kinds_ == not_finite_kind) return TypeId::string;
  const int digits = whole_digits_ + scale_max_;
  const bool is_uniform = (kinds_ == integer_kind || kinds_ == fraction_kind) && scale_min_ == scale_max_;
  const bool wants_decimal = is_uniform || (prefers_decimal_ && (kinds_ & not_finite_kind) == 0);
  if (!exceeds_double_ && (!wants_decimal || digits > Type::precision_max)) return TypeId::float64;
  return Type::decimal(digits > Type::narrow_precision_max ? Type::precision_max : Type::narrow_precision_max,
                       scale_max_);
}

Guess::Kind Guess::classify(std::string_view text, Token token, const Spelling& spelling) {
  if (text.empty()) return text_kind;
  ParsedTimestamp time;
  const bool may_be_time = spelling.has_patterns() || (text.size() >= 10 && text[4] == '-');
  if (token != Token::literal && may_be_time && spelling.parse_time(text, time)) {
    if (spelling.widens() && !time.has_zone && time.micros % micros_per_day != 0)
      needs_.has_time_of_day = true;
    return classify_time(time, spelling);
  }
  if (token == Token::string) return text_kind;
  if (is_letter(text[0]) && (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false")))
    return boolean_kind;
  return classify_number(text, token, spelling);
}

Guess::Kind Guess::classify_time(const ParsedTimestamp& time, const Spelling& spelling) {
  if (time.was_cut) return text_kind;
  if (time.has_zone) return instant_kind;
  const bool is_date = !time.has_time && spelling.prefers_dates();
  if (spelling.places_times()) return is_date ? placed_date_kind : instant_kind;
  return is_date ? date_kind : local_time_kind;
}

Guess::Kind Guess::classify_number(std::string_view text, Token token, const Spelling& spelling) {
  if (looks_like_code(text)) return text_kind;
  std::string_view rest = text.substr(text.starts_with('-') ? 1 : 0);
  const bool is_below_one = rest.starts_with('0');
  const int whole = take_digits(rest);
  int scale = 0;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    scale = take_digits(rest);
    if (scale == 0) return text_kind;
  }
  if (whole + scale == 0) return is_not_finite(rest) ? not_finite_kind : text_kind;

  Kind kind = scale == 0 ? integer_kind : token == Token::literal ? loose_fraction_kind : fraction_kind;
  int exponent = 0;
  if (!rest.empty()) {
    if ((rest[0] != 'e' && rest[0] != 'E') || !parse_exponent(rest.substr(1), exponent)) return text_kind;
    kind = token == Token::field && scale == 0 && is_digit(rest[1]) ? bare_exponent_kind : exponent_kind;
  }
  if (spelling.widens()) measure_number(text, whole - (is_below_one ? 1 : 0), scale, exponent);
  whole_digits_ = std::max(whole_digits_, whole - (is_below_one ? 1 : 0) + exponent);
  prefers_decimal_ = spelling.prefers_decimals();
  scale_min_ = std::min(scale_min_, scale);
  scale_max_ = std::max(scale_max_, scale - exponent);

  int64_t integer = 0;
  double real = 0;
  if (whole > Type::narrow_precision_max && !parse_integer(text, integer)) exceeds_long_ = true;
  if (!exceeds_double_ && (whole + scale > std::numeric_limits<double>::digits10 || exponent != 0))
    exceeds_double_ = !parse_float(text, real);
  return kind;
}

void Guess::measure_number(std::string_view text, int whole, int scale, int exponent) {
  float single = 0;
  double real = 0;
  if (!needs_.exceeds_float && (whole + scale > std::numeric_limits<float>::digits10 || exponent != 0))
    needs_.exceeds_float = !parse_float(text, single) && parse_float(text, real);

  std::string_view digits = text.substr(0, text.find_first_of("eE"));
  for (; scale > 0 && digits.ends_with('0'); --scale) digits.remove_suffix(1);
  whole = std::max(whole + exponent, 0);
  scale = std::max(scale - exponent, 0);
  if (whole + scale > Type::precision_max) return;
  needs_.wholes |= uint64_t{1} << whole;
  needs_.scales |= uint64_t{1} << scale;
  if (scale > 0) return;
  if (int64_t integer = 0; parse_integer(text, integer)) {
    needs_.integer = std::max(needs_.integer, narrowest_integer(integer));
  } else {
    needs_.exceeds_long = true;
  }
}

/// Notes it if no one type can hold the values any more.
void Guess::settle() {
  constexpr uint16_t numbers = integer_kind | fraction_kind | loose_fraction_kind | exponent_kind |
                               bare_exponent_kind | not_finite_kind;
  const auto only = [&](uint16_t kinds) { return (kinds_ & ~kinds) == 0; };
  const bool fits_decimal =
      whole_digits_ + scale_max_ <= Type::precision_max && (kinds_ & not_finite_kind) == 0;
  const bool has_type = only(boolean_kind) || only(date_kind | local_time_kind) ||
                        only(placed_date_kind | instant_kind) ||
                        (only(numbers) && (!exceeds_double_ || fits_decimal));
  if (!has_type) kinds_ |= text_kind;
}

bool looks_like_code(std::string_view text) {
  if (text.starts_with('+')) return true;
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.size() > 1 && text[0] == '0' && is_digit(text[1]);
}

}  // namespace inlet
