#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Numbers and dates as people write them.
namespace inlet {

/// How one column of one file writes its values.
struct Notation {
  enum class Numbers : uint8_t {
    /// 1234.5, and 1,234.5, which can mean nothing else.
    plain,
    /// Also 1,234.
    point,
    /// 1234,5, 1.234,5 and 1.234.
    comma,
  };
  enum class Dates : uint8_t {
    /// Those that can mean only one day wherever they stand: 2026/03/01, 1 Mar 2026.
    plain,
    day_first,
    month_first,
    /// The user has given patterns, so nothing is respelled.
    given,
  };

  /// The text in the form that Guess and ValueParser take: `text` itself, or a view of `scratch`, past which
  /// Buffer::slack bytes may be read.
  std::string_view respell(std::string_view text, std::string& scratch) const;

  bool operator==(const Notation&) const = default;

  Numbers numbers = Numbers::plain;
  Dates dates = Dates::plain;
};

/// The numbers of a locale such as de-DE. Throws a config error for one that it does not know.
Notation::Numbers numbers_of_locale(std::string_view locale);
bool is_english(std::string_view locale);

/// What the values of a column show about their notation.
struct Clues {
  void add(std::string_view text);

  /// How many more values are numbers than are not.
  int64_t lead_of_numbers = 0;
  /// 1.5, which no comma notation has.
  bool has_points = false;
  /// 1,234.5.
  bool has_grouped_points = false;
  /// 1,5.
  bool has_commas = false;
  /// 1.234,5.
  bool has_grouped_commas = false;
  /// 1.234 and 1,234, which both notations have.
  bool has_doubtful_points = false;
  bool has_doubtful_commas = false;
  /// 1 234 and 1.234.567, which may also be codes.
  bool has_whole_groups = false;
  bool has_day_first = false;
  bool has_month_first = false;
  bool has_doubtful_dates = false;
  /// Dates that are neither ISO 8601 nor in doubt.
  bool has_other_dates = false;
};

/// What would make a number or a date of text that was not read as one, or nothing. Each is a clause such as
/// "give its pattern with --option dateFormat=PATTERN".
std::string_view number_remedy(std::string_view text);
std::string_view date_remedy(std::string_view text);

}  // namespace inlet
