#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace inlet {

constexpr size_t npos = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
/// Whether it may stand in a name that has no quotes.
constexpr bool is_name_byte(char c) { return is_letter(c) || is_digit(c) || c == '_' || (c & 0x80) != 0; }

/// Nothing unless the whole text is an integer that T holds. There is no plus sign, space or "0x".
template <class T>
std::optional<T> whole_number(std::string_view text, int base = 10) {
  T number{};
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return fault == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Case is folded for ASCII only, so results never depend on the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool equals_ignoring_case(std::string_view a, std::string_view b);

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Wraps text in `mark` and doubles the marks inside, as SQL and CSV do.
std::string enclose(std::string_view text, char mark);

/// A value for a message: in single quotes, cut short, with control and invalid bytes escaped.
std::string quote(std::string_view text);
std::string quote_all(const std::vector<std::string>& names);

/// "1 row", "2 rows".
std::string count_of(unsigned long long count, std::string_view noun);

/// The candidate that `word` most likely misspells, if any is near.
std::optional<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates);

/// The length of the longest prefix that is valid UTF-8.
size_t valid_utf8_prefix(std::string_view text);
bool is_utf8(std::string_view text);
void append_utf8(std::string& out, char32_t code_point);
/// Whether a byte of UTF-8 is not the first of its character.
constexpr bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }
size_t count_characters(std::string_view text);
/// Where the character at `at` ends.
size_t after_character(std::string_view text, size_t at);

/// Escapes as %XX every byte but letters, digits, `-._~` and those in `keep`.
std::string percent_encode(std::string_view text, std::string_view keep = {});
/// A '%' that two hex digits do not follow stays as it is.
std::string percent_decode(std::string_view text);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
/// Passes over white space, and does not need the padding.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace inlet
