#include "formats/records/notation.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"
#include "formats/records/time_pattern.h"

namespace inlet {
namespace {

constexpr std::string_view typographic_minus = "\u2212";

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class Test>
std::string_view take_while(std::string_view& text, Test test) {
  size_t count = 0;
  while (count < text.size() && test(text[count])) ++count;
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(count);
  return taken;
}

struct Number {
  /// With the sign and whatever separates the thousands.
  std::string_view whole;
  /// What follows the decimal mark, with any exponent.
  std::string_view fraction = {};
  bool is_grouped = false;
};

std::string_view group_mark_at(std::string_view text, char decimal_mark) {
  // Beside the other mark: a space, an apostrophe, their typographic forms, and a narrow space.
  constexpr std::string_view marks[] = {",", ".", " ", "'", "\u00A0", "\u2019", "\u202F"};
  if (text.empty() || text[0] == decimal_mark) return {};
  const auto* mark =
      std::ranges::find_if(marks, [&](std::string_view m) { return text[0] == m[0] && text.starts_with(m); });
  return mark == std::end(marks) ? std::string_view() : *mark;
}

/// Such as 192.168.100.200. The text is digits in groups.
bool is_address(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  return parts.size() == 4 &&
         std::ranges::all_of(parts, [](std::string_view part) { return part.size() < 3 || part <= "255"; });
}

std::optional<Number> read_number(std::string_view text, char decimal_mark) {
  std::string_view rest = text;
  if (!take(rest, "-")) take(rest, typographic_minus);
  const std::string_view first = take_while(rest, is_digit);
  if (first.empty()) return std::nullopt;
  const std::string_view mark = group_mark_at(rest, decimal_mark);
  if (!mark.empty()) {
    if (first.size() > 3 || first[0] == '0') return std::nullopt;
    size_t size = 0;
    while (take(rest, mark)) {
      size = take_while(rest, is_digit).size();
      // India has pairs of digits above the thousands.
      if (size != 3 && (size != 2 || mark != ",")) return std::nullopt;
    }
    if (size != 3) return std::nullopt;
  }
  Number number{.whole = text.substr(0, text.size() - rest.size()), .is_grouped = !mark.empty()};
  if (rest.empty()) return mark == "." && is_address(text) ? std::nullopt : std::optional(number);
  if (rest[0] != decimal_mark) return std::nullopt;
  rest.remove_prefix(1);
  number.fraction = rest;
  if (take_while(rest, is_digit).empty()) return std::nullopt;
  if (take(rest, "E") || take(rest, "e")) {
    if (!take(rest, "-")) take(rest, "+");
    if (take_while(rest, is_digit).empty()) return std::nullopt;
  }
  return rest.empty() ? std::optional(number) : std::nullopt;
}

std::string_view write_number(const Number& number, std::string& out) {
  out.clear();
  out.reserve(number.whole.size() + number.fraction.size() + 1 + Buffer::slack);
  if (number.whole.starts_with(typographic_minus)) out += '-';
  for (const char c : number.whole) {
    if (is_digit(c) || c == '-') out += c;
  }
  if (!number.fraction.empty()) out.append(".").append(number.fraction);
  return out;
}

/// A date of three parts, and what follows it.
struct Date {
  std::string_view year;
  int month = 0;
  int day = 0;
  /// Month and day were numbers before the year. They were taken in this order, but may be the other way.
  bool is_swappable = false;
  std::string_view rest = {};
};

/// 0 unless it has one or two digits.
int small_number(std::string_view digits) {
  if (digits.empty() || digits.size() > 2 || !is_digit(digits[0])) return 0;
  return digits.size() == 1 ? digits[0] - '0' : (digits[0] - '0') * 10 + (digits[1] - '0');
}

std::string_view take_part(std::string_view& text) {
  return !text.empty() && is_letter(text[0]) ? take_while(text, is_letter) : take_while(text, is_digit);
}

/// The year may have any number of digits.
std::optional<Date> read_date(std::string_view text) {
  const std::string_view first = take_part(text);
  if (first.empty() || text.empty() || std::string_view("/.- ").find(text[0]) == std::string_view::npos)
    return std::nullopt;
  const std::string_view mark = text.substr(0, 1);
  text.remove_prefix(1);
  const std::string_view second = take_part(text);
  if (mark == " ") take(text, ",");
  if (second.empty() || !take(text, mark)) return std::nullopt;
  const std::string_view third = take_while(text, is_digit);

  Date date{.year = third, .rest = text};
  if (is_letter(first[0]) || is_letter(second[0])) {
    const bool is_month_first = is_letter(first[0]);
    date.month = month_named(is_month_first ? first : second);
    date.day = small_number(is_month_first ? second : first);
  } else if (first.size() == 4) {
    // 2026.1.2 is as likely a version.
    if (mark == " " || (mark == "." && second.size() + third.size() < 4)) return std::nullopt;
    date = {first, small_number(second), small_number(third), false, text};
  } else if (mark != " ") {
    date = {third, small_number(first), small_number(second), true, text};
  }
  const bool is_possible = date.month > 0 && date.day > 0 && std::max(date.month, date.day) <= 31 &&
                           std::min(date.month, date.day) <= 12;
  return is_possible ? std::optional(date) : std::nullopt;
}

/// Takes such as ", 9:05 PM". parse_timestamp checks the rest.
bool append_time(std::string_view text, std::string& out) {
  take(text, ",");
  if (!take(text, " ") && !take(text, "T")) return false;
  const std::string_view digits = take_while(text, is_digit);
  if (digits.empty() || digits.size() > 2) return false;
  int hour = small_number(digits);
  const std::string_view half = text.substr(text.size() - std::min<size_t>(text.size(), 2));
  const bool is_late = equals_ignoring_case(half, "PM");
  if (is_late || equals_ignoring_case(half, "AM")) {
    if (hour < 1 || hour > 12) return false;
    hour = hour % 12 + (is_late ? 12 : 0);
    text.remove_suffix(2);
    if (text.ends_with("\u202F")) text.remove_suffix(3);
  }
  fmt::format_to(std::back_inserter(out), " {:02}{}", hour, trim(text));
  return true;
}

bool write_date(Date date, Notation::Dates order, std::string& out) {
  if (date.year.size() != 4) return false;
  if (date.is_swappable && order == Notation::Dates::plain && date.month != date.day) return false;
  if (date.is_swappable && order == Notation::Dates::day_first) std::swap(date.month, date.day);
  out.clear();
  out.reserve(date.rest.size() + 16 + Buffer::slack);
  fmt::format_to(std::back_inserter(out), "{}-{:02}-{:02}", date.year, date.month, date.day);
  ParsedTimestamp parsed;
  return (date.rest.empty() || append_time(date.rest, out)) && parse_timestamp(out, parsed);
}

/// Spares nearly every value of a clean file a closer look.
bool may_be_other_date(std::string_view text) {
  if (text.size() < 8 || text.size() > 48) return false;
  if (!is_digit(text[0]) && std::ranges::none_of(text.substr(4, 7), is_digit)) return false;
  if (text.size() < 10 || text[4] != '-' || text[7] != '-') return true;
  return text.size() > 12 && (text[12] == ':' || (text.back() | 0x20) == 'm');
}

bool may_be_number(std::string_view text) {
  if (text.size() >= 10 && text[4] == '-' && text[7] == '-') return false;
  return !text.empty() && (is_digit(text[0]) || text[0] == '-' || text[0] == typographic_minus[0]);
}

bool has_word(std::string_view words, std::string_view word) {
  return std::ranges::count(split(words, ' '), word) > 0;
}

/// Such as "de-ch".
std::string tag_of(std::string_view locale) {
  return replace_all(to_lower(locale.substr(0, locale.find('.'))), "_", "-");
}

}  // namespace

std::string_view Notation::respell(std::string_view text, std::string& scratch) const {
  const bool is_comma = numbers == Numbers::comma;
  if (const auto number = may_be_number(text) ? read_number(text, is_comma ? ',' : '.') : std::nullopt) {
    const bool has_fraction = !number->fraction.empty();
    const bool differs =
        number->is_grouped ? has_fraction || numbers != Numbers::plain : has_fraction && is_comma;
    if (number->is_grouped && !differs) return text;
    return differs || text.starts_with(typographic_minus) ? write_number(*number, scratch) : text;
  }
  if (double real = 0; is_comma && text.find('.') != std::string_view::npos && parse_float(text, real)) {
    // Among decimal commas 1.5 is no number, and with this it reads as none.
    scratch.reserve(1 + Buffer::slack);
    return scratch = "?";
  }
  if (dates == Dates::given || !may_be_other_date(text)) return text;
  const std::optional<Date> date = read_date(text);
  return date && write_date(*date, dates, scratch) ? std::string_view(scratch) : text;
}

Notation::Numbers numbers_of_locale(std::string_view locale) {
  constexpr std::string_view with_point =
      "us c posix root en zh ja ko he hi th ms ta te bn ur sw fil tl ga mt cy ar de-ch de-li it-ch es-mx "
      "es-us es-pr es-do es-gt es-hn es-ni es-pa es-pe es-sv es-419";
  constexpr std::string_view with_comma =
      "af az be bg bs ca cs da de el es et eu fi fo fr gl hr hu hy id is it ka kk lb lt lv mk nb nl nn no pl "
      "pt ro ru sk sl sq sr sv tr uk uz vi en-za";
  const std::string tag = tag_of(locale);
  for (const std::string& name : {tag, tag.substr(0, tag.find('-'))}) {
    if (has_word(with_comma, name)) return Notation::Numbers::comma;
    if (has_word(with_point, name)) return Notation::Numbers::point;
  }
  throw Error(ErrorKind::config, fmt::format("option 'locale' cannot be {}", quote(locale)),
              "give one that writes numbers alike, such as en-US for 1,234.5 or de-DE for 1.234,5");
}

bool is_english(std::string_view locale) {
  const std::string tag = tag_of(locale);
  return has_word("us c posix root en", tag.substr(0, tag.find('-')));
}

void Clues::add(std::string_view text) {
  if (text.empty()) return;
  ++lead_of_numbers;
  if (may_be_number(text)) {
    const std::optional<Number> point = read_number(text, '.');
    if (point && !point->is_grouped && point->fraction.empty()) return;
    if (point && !point->is_grouped && point->fraction.size() != 3) {
      has_points = true;
      return;
    }
    const std::optional<Number> comma = read_number(text, ',');
    if (point && comma) {
      has_doubtful_points |= !point->fraction.empty();
      has_doubtful_commas |= !comma->fraction.empty();
    } else if (point && !point->fraction.empty()) {
      has_points = true;
      has_grouped_points |= point->is_grouped;
    } else if (comma && !comma->fraction.empty()) {
      has_commas = true;
      has_grouped_commas |= comma->is_grouped;
    }
    const std::optional<Number>& number = point ? point : comma;
    has_whole_groups |= number && number->fraction.empty();
    if (number) return;
  }
  lead_of_numbers -= 2;
  const std::optional<Date> date = may_be_other_date(text) ? read_date(text) : std::nullopt;
  if (!date || date->year.size() != 4) return;
  (!date->is_swappable ? has_other_dates
   : date->month > 12  ? has_day_first
   : date->day > 12    ? has_month_first
                       : has_doubtful_dates) = true;
}

std::string_view number_remedy(std::string_view text) {
  const auto is_number = [](std::string_view part) {
    return read_number(part, '.') || read_number(part, ',');
  };
  if ((text.starts_with('(') && text.ends_with(')') && is_number(text.substr(1, text.size() - 2))) ||
      (text.ends_with('-') && is_number(text.substr(0, text.size() - 1))))
    return "save negative numbers with a minus sign in front";
  if (!is_number(trim(text))) return {};
  if (trim(text) != text)
    return "drop the spaces with --option ignoreLeadingWhiteSpace=true and ignoreTrailingWhiteSpace=true";
  if (text.find_first_not_of("-0123456789") == std::string_view::npos) return {};
  return "say how numbers are written, with --option locale=en-US for 1,234.5 or locale=de-DE for 1.234,5";
}

std::string_view date_remedy(std::string_view text) {
  const std::optional<Date> date = read_date(text);
  if (!date || (date->year.size() == 4 && !may_be_other_date(text))) return {};
  if (date->year.size() != 4 &&
      (date->year.size() != 2 || text.size() < 6 || (text.find('.') < 3 && text[5] != '.')))
    return {};
  if (date->rest.empty()) return "give the pattern, as in --option dateFormat=dd/MM/yyyy or MM/dd/yyyy";
  if (date->rest.find(':') == std::string_view::npos) return {};
  return "give the pattern, as in --option 'timestampFormat=dd/MM/yyyy HH:mm:ss'";
}

}  // namespace inlet
