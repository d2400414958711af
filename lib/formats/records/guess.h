#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/options.h"
#include "base/time.h"
#include "base/time_zone.h"
#include "columns/type.h"
#include "formats/records/notation.h"
#include "formats/records/time_pattern.h"
#include "formats/schema_rules.h"

namespace inlet {

/// What a value's syntax says about it.
enum class Token {
  /// A CSV field, which may spell anything.
  field,
  /// A JSON string: text, or a date or timestamp.
  string,
  /// A JSON number or boolean.
  literal,
};

/// How a user wants text to become values.
class Spelling {
 public:
  /// Takes inferSchema, preferDate, dateFormat, timestampFormat, timestampNTZFormat, timeZone and locale.
  explicit Spelling(OptionReader& options);

  /// From now on a known type holds even if no type is inferred, and widens if the rules say so. It comes
  /// before any value is added to a Guess.
  void follow(const SchemaRules& rules) {
    follows_rules_ = true;
    widens_ = rules.widens;
  }
  /// From now on numbers that are not all whole become decimals, if any holds them.
  void prefer_decimals() { prefers_decimals_ = true; }
  bool prefers_decimals() const { return prefers_decimals_; }

  /// If not, a column is text unless it keeps a known type.
  bool infers_types() const { return infers_types_; }
  bool keeps_known_types() const { return infers_types_ || follows_rules_; }
  bool widens() const { return widens_; }
  bool has_patterns() const { return date_ || timestamp_ || timestamp_ntz_; }
  /// Reads a date or a timestamp of the years 1 to 9999. A pattern replaces the ISO form of its kind.
  /// Where several fit, that of the `wanted` type counts.
  bool parse_time(std::string_view text, ParsedTimestamp& parsed, TypeId wanted = TypeId::date) const;
  /// Where a time without a zone is meant, if the user said.
  const TimeZone* zone() const { return zone_; }
  /// Whether such a time is inferred to be an instant.
  bool places_times() const { return zone_ != nullptr && !timestamp_ntz_; }
  /// If not, dates are inferred to be timestamps.
  bool prefers_dates() const { return prefers_dates_; }
  /// How the user's locale writes numbers, if there is one.
  std::optional<Notation::Numbers> numbers() const { return numbers_; }

 private:
  bool infers_types_;
  bool prefers_dates_;
  bool follows_rules_ = false;
  bool widens_ = false;
  bool prefers_decimals_ = false;
  std::optional<TimePattern> date_;
  std::optional<TimePattern> timestamp_;
  std::optional<TimePattern> timestamp_ntz_;
  const TimeZone* zone_ = nullptr;
  std::optional<Notation::Numbers> numbers_;
};

/// The narrowest type that holds every value of a column with nothing lost. The order of the values does not
/// matter.
class Guess {
 public:
  /// One that is settled.
  static Guess text();

  void add(std::string_view text, Token token, const Spelling& spelling);
  void merge(const Guess& other);

  bool is_empty() const { return kinds_ == 0; }
  /// Whether the type is string whatever else is added.
  bool is_settled() const { return (kinds_ & text_kind) != 0; }
  /// Whether a survey can learn anything from more values.
  bool wants_values(const Spelling& spelling) const {
    return spelling.widens() || (spelling.infers_types() && !is_settled());
  }
  Type type() const;
  /// What a column of type `known` must become, as `widened` allows, to hold as many of the values as it can:
  /// a long that meets 1.5 and "n/a" becomes decimal(21,1). Only for values added under Spelling::widens.
  Type widen(const Type& known) const;

  bool operator==(const Guess&) const = default;

 private:
  enum Kind : uint16_t {
    text_kind = 1 << 0,
    boolean_kind = 1 << 1,
    date_kind = 1 << 2,
    local_time_kind = 1 << 3,
    instant_kind = 1 << 4,
    integer_kind = 1 << 5,
    fraction_kind = 1 << 6,
    exponent_kind = 1 << 7,
    /// Such as 12E3, which is as likely a code as a number.
    bare_exponent_kind = 1 << 8,
    not_finite_kind = 1 << 9,
    /// JSON's writers drop the zeros that end a number, so its digits do not tell a column's scale.
    loose_fraction_kind = 1 << 10,
    /// A date in a known zone, which may join instants.
    placed_date_kind = 1 << 11,
  };

  Kind classify(std::string_view text, Token token, const Spelling& spelling);
  static Kind classify_time(const ParsedTimestamp& time, const Spelling& spelling);
  Kind classify_number(std::string_view text, Token token, const Spelling& spelling);
  void measure_number(std::string_view text, int whole, int scale, int exponent);
  void settle();
  Type number_type() const;

  uint16_t kinds_ = 0;
  bool exceeds_long_ = false;
  bool exceeds_double_ = false;
  bool prefers_decimal_ = false;
  int whole_digits_ = 0;
  int scale_min_ = INT32_MAX;
  int scale_max_ = 0;

  /// The room that values need, each on its own, so that one which no type holds does not spoil the others.
  struct Needs {
    /// Bit n is set if a number needs n digits before the point, or after it.
    uint64_t wholes = 0;
    uint64_t scales = 0;
    /// Of the whole numbers that a long holds.
    TypeId integer = TypeId::int8;
    bool exceeds_long = false;
    bool exceeds_float = false;
    bool has_time_of_day = false;

    bool operator==(const Needs&) const = default;
  };
  Needs needs_;
};

/// Whether text starts with a plus sign or a padding zero, which a number would not keep.
bool looks_like_code(std::string_view text);

}  // namespace inlet
