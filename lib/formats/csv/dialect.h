#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/options.h"

namespace inlet::csv {

struct Dialect {
  /// What becomes of a quoted field that has more text after a quote that is not doubled.
  enum class StrayQuotes : uint8_t {
    fault,
    /// It runs to a quote that ends a field, and is all that lies between those two.
    inside,
    /// It runs to the next separator, and keeps its quotes.
    unquoted,
  };

  bool operator==(const Dialect&) const = default;

  /// Empty until it has been detected.
  std::string separator;
  std::optional<char> quote = '"';
  /// Inside quotes, makes a quote or another escape after it plain. A doubled quote always is one quote.
  std::optional<char> escape;
  std::optional<char> comment;
  /// Empty for any of LF, CRLF and CR.
  std::string line_end;
  /// Unquoted, this is NULL, as an empty field is.
  std::string null_value;
  /// What `""` stands for.
  std::string empty_value;
  bool trims_start = false;
  bool trims_end = false;
  /// Whether quotes may hold line ends.
  bool spans_lines = true;
  StrayQuotes stray_quotes = StrayQuotes::fault;
  /// The scanner notes one field more than this at most, so that a line of separators cannot fill the memory.
  size_t fields_max = SIZE_MAX;
};

/// Takes sep, quote, escape, comment, lineSep and nullValue.
Dialect take_dialect(OptionReader& options);

/// One line of a file, or several if quotes hold line breaks.
struct Record {
  enum class Kind { fields, blank, comment, unclosed_quote, text_after_quote };

  Kind kind = Kind::fields;
  /// Without and with the line end.
  size_t length = 0;
  size_t size = 0;
};

/// Reads any dialect a byte at a time. It defines what a record is; vectors.h only finds the usual ones
/// sooner.
class Scanner {
 public:
  explicit Scanner(Dialect dialect);

  const Dialect& dialect() const { return dialect_; }

  /// Reads the record at `begin` and appends the offset in `text` of each field's end. Gives nothing if more
  /// text is needed. A record whose quotes are wrong ends with its first line, which spares its neighbours.
  std::optional<Record> scan(std::string_view text, size_t begin, bool is_last,
                             std::vector<uint32_t>& ends) const;
  /// The line at `begin`, whatever quotes it holds.
  std::optional<Record> scan_line(std::string_view text, size_t begin, bool is_last, Record::Kind kind) const;

  /// The value of a field as scan() cut it, or nothing for NULL. It may point into `scratch`, and either way
  /// Buffer::slack bytes past it may be read if they may past the field, unless it is the empty_value.
  std::optional<std::string_view> decode(std::string_view field, std::string& scratch) const;

 private:
  bool is_blank(char c) const { return (c == ' ' || c == '\t') && c != dialect_.separator[0]; }
  size_t skip_blanks(std::string_view text, size_t at) const;
  size_t line_end_size(std::string_view text, size_t at) const;
  size_t find_field_end(std::string_view text, size_t at) const;
  size_t find_line_end(std::string_view text, size_t at) const;
  size_t find_closing_quote(std::string_view text, size_t at) const;
  /// Under StrayQuotes::inside, the first quote from `at` on that a field's end follows.
  size_t find_last_quote(std::string_view text, size_t at) const;

  Dialect dialect_;
  /// The bytes that a separator or a line end can start with.
  std::array<bool, 256> stops_{};
};

/// Control characters are hard to type, so their usual escapes are taken too.
std::string unescape_option(std::string_view text);

}  // namespace inlet::csv
