#include "formats/json/framer.h"

#include <algorithm>

#include "base/text.h"
#include "formats/json/record_parser.h"

namespace inlet::json {
namespace {

constexpr size_t detect_bytes_min = size_t{1} << 10;
constexpr size_t detect_bytes_max = size_t{1} << 20;

bool allows(const Dialect& dialect, Liberties liberties) { return (dialect.liberties() & liberties) != 0; }

/// The length of the value that `text` starts with, by its brackets and quotes alone; npos if it goes on.
size_t value_length(std::string_view text, const Dialect& dialect) {
  size_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || (c == '\'' && allows(dialect, liberty::single_quotes))) {
      for (++at; at < text.size() && text[at] != c; ++at) at += text[at] == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0) {
      if (at > 0 && (c == ',' || c == ']' || c == '\n')) return at;
    } else if (c == '}' || c == ']') {
      if (--depth == 0) return at + 1;
    } else if (c == '/' && allows(dialect, liberty::comments)) {
      const size_t length = comment_length(text.substr(at));
      if (length == npos) break;
      at += length > 0 ? length - 1 : 0;
    }
  }
  return npos;
}

/// Tells a first line that is long or cut short from the start of a large document.
bool has_records_below(std::string_view text, const Dialect& dialect) {
  constexpr size_t lines_max = 20;
  const std::vector<std::string_view> lines = split(text, '\n');
  RecordParser parser(dialect);
  int lead = 0;
  // The last line may go on.
  for (size_t i = 1; i < std::min(lines.size() - 1, lines_max); ++i) {
    const std::string_view line = trim(lines[i]);
    if (!line.empty()) lead += line.starts_with('{') && parser.check(line) ? 1 : -1;
  }
  return lead >= 0;
}

/// `length` is that of the first value. The file goes on unless the text `is_whole`.
bool is_one_value_a_line(std::string_view text, size_t length, bool is_whole, const Dialect& dialect) {
  const size_t line_end = std::min(text.find('\n'), text.find('\r'));
  if (text.starts_with('[') || trim(text.substr(0, line_end)) == "{") return false;
  if (text.starts_with('/') && allows(dialect, liberty::comments)) return false;
  if (length == npos) return is_whole || has_records_below(text, dialect);
  if (line_end < length) return !RecordParser(dialect).check(text.substr(0, length));
  const std::string_view rest = trim(text.substr(length, line_end - length));
  return !text.starts_with('{') || (!rest.starts_with('{') && !rest.starts_with(','));
}

}  // namespace

Framing detect_framing(Window& window, const Dialect& dialect) {
  const std::string& line_end = dialect.line_end();
  if (dialect.multi_line().value_or(false)) return Framing::values;
  if (!line_end.empty() && line_end != "\n" && line_end != "\r\n") return Framing::other_lines;

  std::string_view text;
  size_t length = npos;
  for (size_t bytes = detect_bytes_min; bytes <= detect_bytes_max; bytes *= 4) {
    window.want(bytes);
    text = trim(window.text().substr(0, bytes));
    if (text.starts_with('[') && !dialect.multi_line()) return Framing::values;
    length = value_length(text, dialect);
    if (window.text().size() < bytes || text.find('\n', length) != npos) break;
  }
  const bool is_whole = window.text().size() < detect_bytes_max;
  if (!dialect.multi_line() && !is_one_value_a_line(text, length, is_whole, dialect)) return Framing::values;
  return line_end.empty() && text.find('\n') == npos && text.find('\r') != npos ? Framing::return_lines
                                                                                : Framing::lines;
}

Framer::Framer(Framing framing, Window& window, const Dialect& dialect)
    : framing_(framing),
      window_(window),
      dialect_(dialect),
      line_end_(framing == Framing::lines ? "\n" : "\r") {
  if (framing == Framing::other_lines) line_end_ = dialect.line_end();
}

std::optional<std::string_view> Framer::next() {
  return framing_ == Framing::values ? next_value() : next_line();
}

std::string_view Framer::take_line() {
  const auto find_end = [&] {
    return line_end_.size() == 1 ? window_.text().find(line_end_[0]) : window_.text().find(line_end_);
  };
  size_t end = 0;
  while ((end = find_end()) == npos && !window_.is_last()) window_.grow();
  const std::string_view line = window_.text().substr(0, end);
  window_.consume(line.size() + (end == npos ? 0 : line_end_.size()));
  return line;
}

std::optional<std::string_view> Framer::next_line() {
  while (elements_.empty()) {
    if (window_.at_end()) return std::nullopt;
    offset_ = window_.offset();
    std::string_view line = take_line();
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.starts_with('{')) return line;
    // Files that were joined end to end keep their marks.
    if (line.starts_with(utf8_mark)) line.remove_prefix(utf8_mark.size());
    if (!is_blank(line) && !take_array(trim(line))) return line;
  }
  const std::string_view element = elements_.back();
  elements_.pop_back();
  return element;
}

bool Framer::is_blank(std::string_view line) const {
  line = trim(line);
  while (allows(dialect_, liberty::comments) && line.starts_with('/')) {
    if (line.starts_with("//")) return true;
    const size_t length = comment_length(line);
    if (length == 0 || length == npos) break;
    line = trim(line.substr(length));
  }
  return line.empty();
}

/// Takes the line's elements, if it is an array of nothing but objects.
bool Framer::take_array(std::string_view line) {
  if (!line.starts_with('[') || !line.ends_with(']')) return false;
  std::vector<std::string_view> elements;
  for (std::string_view rest = trim(line.substr(1, line.size() - 2)); !rest.empty();) {
    if (!elements.empty() && !rest.starts_with(',')) return false;
    if (!elements.empty()) rest = trim(rest.substr(1));
    const size_t length = rest.starts_with('{') ? value_length(rest, dialect_) : npos;
    if (length == npos) return false;
    elements.push_back(rest.substr(0, length));
    rest = trim(rest.substr(length));
  }
  elements_.assign(elements.rbegin(), elements.rend());
  return true;
}

std::optional<std::string_view> Framer::next_value() {
  while (!window_.at_end()) {
    const char c = window_.text()[0];
    if (c == '/' && skip_comment()) continue;
    if (c == utf8_mark[0]) window_.want(utf8_mark.size());
    if (c == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (c == utf8_mark[0] && window_.text().starts_with(utf8_mark)) {
      window_.consume(utf8_mark.size() - 1);
    } else if (c != ',' && !is_space(c)) {
      offset_ = window_.offset();
      size_t length = 0;
      while ((length = value_length(window_.text(), dialect_)) == npos && !window_.is_last()) window_.grow();
      if (length == npos && (c == '{' || c == '[' || c == '"')) {
        if (!dialect_.rules()) fail("the value that starts here is never closed");
        in_array_ = false;
      }
      const std::string_view value = window_.text().substr(0, length);
      window_.consume(value.size());
      return value;
    }
    window_.consume(1);
  }
  if (!in_array_ || window_.bytes_to_limit() == 0) return std::nullopt;
  offset_ = window_.offset();
  if (!dialect_.rules()) fail(array_end_lacking);
  in_array_ = false;
  lacks_array_end_ = true;
  return window_.text();
}

bool Framer::skip_comment() {
  if (!allows(dialect_, liberty::comments)) return false;
  size_t length = 0;
  while ((length = comment_length(window_.text())) == npos && !window_.is_last()) window_.grow();
  if (length == npos) length = window_.text().starts_with("//") ? window_.text().size() : 0;
  window_.consume(length);
  return length > 0;
}

void Framer::fail(std::string_view reason) const {
  throw Error(
      ErrorKind::data, fmt::format("{}: {}", window_.where(offset_), reason),
      "if the file is still being written, wait for it; otherwise look for a missing bracket or quote");
}

}  // namespace inlet::json
