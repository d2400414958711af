#include "columns/cast.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "columns/parse.h"

namespace inlet {
namespace {

bool is_number(const Type& type) {
  return type.is_integer() || type.is_float() || type.id == TypeId::decimal || type.id == TypeId::boolean;
}
bool is_counted(const Type& type) { return type.is_exact_number() || type.id == TypeId::boolean; }
bool is_time(const Type& type) { return type.id == TypeId::date || type.is_timestamp(); }

bool in_range(Int128 value, const Type& type) {
  if (type.id == TypeId::boolean) return value == 0 || value == 1;
  if (type.id == TypeId::decimal)
    return value > -powers_of_ten[type.precision] && value < powers_of_ten[type.precision];
  const Int128 limit = Int128{1} << (type.width() * 8 - 1);
  return value >= -limit && value < limit;
}

/// A number's text with zeros for its digits below 10^-scale. Any other text stays no number.
std::string without_digits_below(std::string_view number, int scale) {
  const size_t end = std::min(number.find_first_of("eE"), number.size());
  const size_t exponent_start = std::min(number.find_first_not_of('+', end + 1), number.size());
  int exponent = 0;
  std::from_chars(number.data() + exponent_start, number.data() + number.size(), exponent);
  const auto point = static_cast<int64_t>(std::min(number.find('.'), end));
  std::string text(number);
  for (int64_t at = 0; at < static_cast<int64_t>(end); ++at) {
    const int64_t power = point - at - (at < point ? 1 : 0) + exponent;
    if (power < -scale && is_digit(text[at])) text[at] = '0';
  }
  return text;
}

template <class T>
bool append_nearest(std::string_view text, Column& to) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value = 0;
  const auto [end, fault] = fast_float::from_chars(text.data(), text.data() + text.size(), value);
  if (fault != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return false;
  to.append(value);
  return true;
}

/// For text that does not fit exactly.
bool append_truncated(std::string_view text, Column& to) {
  const Type& type = to.type();
  if (type.id == TypeId::float32) return append_nearest<float>(text, to);
  if (type.id == TypeId::float64) return append_nearest<double>(text, to);
  if (type.is_integer() || type.id == TypeId::decimal)
    return append_parsed(to, without_digits_below(text, type.scale)) == Fit::exact;
  ParsedTimestamp parsed;
  if (!is_time(type) || !parse_timestamp(text, parsed)) return false;
  to.append_integer(type.id == TypeId::date ? floor_div(parsed.micros, micros_per_day) : parsed.micros);
  return true;
}

/// The first `length` characters of a string, or bytes of a binary.
std::string_view head_of(std::string_view value, const Type& type, uint32_t length) {
  if (type.id == TypeId::binary) return value.substr(0, length);
  size_t characters = 0;
  for (size_t at = 0; at < value.size(); ++at) {
    if (!continues_character(value[at]) && ++characters > length) return value.substr(0, at);
  }
  return value;
}

class Caster {
 public:
  Caster(const CastRules& rules, CastFaults& faults) : rules_(rules), faults_(faults) {}

  /// Appends one row, or returns false and may leave part of a value behind.
  bool append(const Column& from, size_t row, Column& to) {
    if (from.is_null(row)) {
      to.append_null();
      return true;
    }
    const Type& source = from.type();
    const Type& target = to.type();
    if (target.id == TypeId::structure) return append_struct(from, row, to);
    if (target.is_nested()) return append_entries(from, row, to);
    if ((is_counted(source) && is_counted(target)) || (is_time(source) && is_time(target))) {
      return append_rescaled(from, row, to);
    }
    if (source.is_float() && target.is_float()) return append_float(from, row, to);
    if (source.is_bytes()) return append_spelled(from.bytes(row), to);
    if (source.id == TypeId::boolean && (rules_.booleans_as_numbers || target.is_float()))
      return append_spelled(from.integer(row) == 0 ? "0" : "1", to);
    text_.clear();
    append_text(text_, from, row);
    return append_spelled(text_, to);
  }

 private:
  bool append_rescaled(const Column& from, size_t row, Column& to) {
    const Int128 from_units = units_of(from.type());
    const Int128 to_units = units_of(to.type());
    Int128 value = from.integer(row);
    Int128 rest = 0;
    if (to_units > from_units) {
      if (__builtin_mul_overflow(value, to_units / from_units, &value)) return false;
    } else if (to_units < from_units) {
      rest = value % (from_units / to_units);
      value /= from_units / to_units;
    }
    if (rest != 0 && (!rules_.truncates || to.type().id == TypeId::boolean)) return false;
    // A time before 1970 belongs to the day that began before it.
    if (rest < 0 && to.type().id == TypeId::date) --value;
    if (!in_range(value, to.type())) return false;
    to.append_integer(value);
    faults_.truncated += rest != 0 ? 1 : 0;
    return true;
  }

  bool append_spelled(std::string_view text, Column& to) {
    const bool may_be_long = rules_.length > 0 && text.size() > rules_.length && to.type().is_bytes();
    const std::string_view kept = may_be_long ? head_of(text, to.type(), rules_.length) : text;
    if (kept.size() < text.size() && !rules_.truncates) return false;
    const Fit fit = append_parsed(to, kept);
    if (fit == Fit::none && !(rules_.truncates && append_truncated(text, to))) return false;
    faults_.cut += fit == Fit::cut ? 1 : 0;
    faults_.truncated += fit == Fit::none || kept.size() < text.size() ? 1 : 0;
    return true;
  }

  bool append_float(const Column& from, size_t row, Column& to) {
    const double value = from.type().id == TypeId::float32 ? from.value<float>(row) : from.value<double>(row);
    if (to.type().id == TypeId::float64) {
      to.append(value);
    } else if (std::isnan(value) || static_cast<float>(value) == value) {
      to.append(static_cast<float>(value));
    } else {
      return append_spelled(text_of(from, row), to);
    }
    return true;
  }

  bool append_struct(const Column& from, size_t row, Column& to) {
    for (size_t i = 0; i < to.children().size(); ++i) {
      const std::optional<size_t> match = find_field(from.type().children, to.type().children[i].name);
      if (!match) to.children()[i].append_null();
      if (match && !append(from.children()[*match], row, to.children()[i])) return false;
    }
    to.end_struct();
    return true;
  }

  bool append_entries(const Column& from, size_t row, Column& to) {
    for (size_t entry = from.offsets()[row]; entry < from.offsets()[row + 1]; ++entry) {
      for (size_t i = 0; i < to.children().size(); ++i) {
        if (!append(from.children()[i], entry, to.children()[i])) return false;
      }
    }
    to.end_list();
    return true;
  }

  const CastRules& rules_;
  CastFaults& faults_;
  std::string text_;
};

}  // namespace

Int128 units_of(const Type& type) { return type.is_timestamp() ? micros_per_day : powers_of_ten[type.scale]; }

bool can_cast(const Type& from, const Type& to) {
  if (to.id == TypeId::string) return true;
  if (from.id == TypeId::string) return !to.is_nested();
  if (!from.is_nested())
    return from.id == to.id || (is_number(from) && is_number(to)) || (is_time(from) && is_time(to));
  if (from.id != to.id) return false;
  for (size_t i = 0; i < from.children.size(); ++i) {
    const std::optional<size_t> match =
        to.id == TypeId::structure ? find_field(to.children, from.children[i].name) : i;
    if (!match || !can_cast(from.children[i].type, to.children[*match].type)) return false;
  }
  return true;
}

bool may_exceed(const Column& column, uint32_t length) {
  if (length == 0 || !column.type().is_bytes()) return false;
  const std::span<const uint32_t> offsets = column.offsets();
  uint32_t longest = 0;
  for (size_t row = 0; row < column.size(); ++row)
    longest = std::max(longest, offsets[row + 1] - offsets[row]);
  return longest > length;
}

CastFaults cast(const Column& from, Column& to, const CastRules& rules) {
  INLET_CHECK(can_cast(from.type(), to.type()));
  CastFaults faults;
  if (from.type() == to.type() && !may_exceed(from, rules.length)) {
    to.append_range(from, 0, from.size());
    return faults;
  }
  Caster caster(rules, faults);
  const size_t start = to.size();
  for (uint32_t row = 0; row < from.size(); ++row) {
    if (caster.append(from, row, to)) continue;
    to.truncate(start + row);
    to.append_null();
    faults.misfits.push_back(row);
  }
  return faults;
}

}  // namespace inlet
