#include "formats/csv/dialect.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace inlet::csv {
namespace {

/// Of the escape that the text starts with, or 0. Any other backslash stands for itself.
size_t escape_size(std::string_view text) {
  if (text.starts_with("\\t") || text.starts_with("\\n") || text.starts_with("\\r")) return 2;
  if (!text.starts_with("\\u") || text.size() < 6) return 0;
  const std::optional<uint16_t> unit = whole_number<uint16_t>(text.substr(2, 4), 16);
  const bool is_character = unit && (*unit < 0xD800 || *unit > 0xDFFF);
  return is_character ? 6 : 0;
}

std::optional<char> take_character(OptionReader& options, std::string_view name,
                                   std::optional<char> fallback) {
  const std::optional<std::string> given = options.take(name);
  if (!given) return fallback;
  const std::string text = unescape_option(*given);
  if (text.empty() || text == std::string_view("\0", 1)) return std::nullopt;
  if (text.size() > 1 || !is_utf8(text) || text == "\n" || text == "\r")
    throw wrong_option(name, *given, "give one ASCII character, or nothing to turn it off");
  return text[0];
}

std::string take_mark(const std::optional<std::string>& given, std::string_view name,
                      std::string_view taken) {
  if (!given) return {};
  std::string text = unescape_option(*given);
  if (text.empty() || !is_utf8(text) || text.find_first_of(taken) != npos)
    throw wrong_option(name, *given, "give characters that differ from the quote, separator and line end");
  return text;
}

/// Drops every other quote, without a branch that JSON inside a field would keep mispredicting.
char* undouble(std::string_view text, char mark, char* out) {
  size_t quotes = 0;
  size_t at = 0;
  for (const char c : text) {
    out[at++ - quotes / 2] = c;
    quotes += c == mark ? 1 : 0;
  }
  return out + at - quotes / 2;
}

char* unescape(std::string_view text, char mark, char escape, char* out) {
  for (size_t at = 0; at < text.size(); ++at) {
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (text[at] == mark || (text[at] == escape && (next == mark || next == escape))) ++at;
    *out++ = text[at];
  }
  return out;
}

}  // namespace

Dialect take_dialect(OptionReader& options) {
  Dialect dialect;
  dialect.quote = take_character(options, "quote", '"');
  dialect.escape = take_character(options, "escape", std::nullopt);
  if (dialect.escape == dialect.quote) dialect.escape.reset();
  dialect.comment = take_character(options, "comment", std::nullopt);
  const std::string quotes = dialect.quote ? std::string(1, *dialect.quote) : "";
  dialect.line_end = take_mark(options.take("lineSep"), "lineSep", quotes);
  dialect.separator = take_mark(options.take("sep", "delimiter"), "sep",
                                quotes + (dialect.line_end.empty() ? "\r\n" : dialect.line_end.substr(0, 1)));
  dialect.null_value = options.take("nullValue").value_or("");

  return dialect;
}

Scanner::Scanner(Dialect dialect) : dialect_(std::move(dialect)) {
  INLET_CHECK(!dialect_.separator.empty());
  const std::string line_starts = dialect_.line_end.empty() ? "\r\n" : dialect_.line_end.substr(0, 1);
  for (const char c : line_starts + dialect_.separator[0]) stops_[static_cast<uint8_t>(c)] = true;
}

std::optional<Record> Scanner::scan(std::string_view text, size_t begin, bool is_last,
                                    std::vector<uint32_t>& ends) const {
  if (begin < text.size() && text[begin] == dialect_.comment)
    return scan_line(text, begin, is_last, Record::Kind::comment);
  // What is decided this near the end of the text may change with the bytes that follow.
  const size_t margin =
      is_last ? 0 : std::max({dialect_.separator.size(), dialect_.line_end.size(), size_t{2}});
  const size_t first = ends.size();
  for (size_t at = begin;; at += dialect_.separator.size()) {
    if (dialect_.trims_start) at = skip_blanks(text, at);
    const bool is_quoted = at < text.size() && text[at] == dialect_.quote;
    if (is_quoted) {
      const size_t opening = at;
      at = find_closing_quote(text, at + 1);
      if (dialect_.stray_quotes == Dialect::StrayQuotes::inside) at = find_last_quote(text, at);
      if (!dialect_.spans_lines && find_line_end(text.substr(0, at), opening) != npos)
        return scan_line(text, begin, is_last, Record::Kind::unclosed_quote);
      if (at == npos)
        return is_last ? scan_line(text, begin, true, Record::Kind::unclosed_quote) : std::nullopt;
      at = skip_blanks(text, at + 1);
    }
    const size_t end = find_field_end(text, at);
    if (end + margin > text.size()) return std::nullopt;
    if (is_quoted && end != at && dialect_.stray_quotes == Dialect::StrayQuotes::fault)
      return scan_line(text, begin, is_last, Record::Kind::text_after_quote);
    if (ends.size() - first <= dialect_.fields_max) ends.push_back(static_cast<uint32_t>(end));
    at = end;
    if (const size_t line_end = line_end_size(text, end); line_end > 0 || end == text.size()) {
      const bool blank = skip_blanks(text, begin) >= end;
      return Record{blank ? Record::Kind::blank : Record::Kind::fields, end - begin, end + line_end - begin};
    }
  }
}

std::optional<Record> Scanner::scan_line(std::string_view text, size_t begin, bool is_last,
                                         Record::Kind kind) const {
  const size_t end = std::min(find_line_end(text, begin), text.size());
  if (!is_last && end + 2 > text.size()) return std::nullopt;
  return Record{kind, end - begin, end + line_end_size(text, end) - begin};
}

std::optional<std::string_view> Scanner::decode(std::string_view field, std::string& scratch) const {
  if (dialect_.trims_start) field.remove_prefix(skip_blanks(field, 0));
  const bool is_quoted = !field.empty() && field[0] == dialect_.quote;
  while ((is_quoted || dialect_.trims_end) && !field.empty() && field.back() != dialect_.quote &&
         is_blank(field.back())) {
    field.remove_suffix(1);
  }
  if (!is_quoted) return field.empty() || field == dialect_.null_value ? std::nullopt : std::optional(field);

  const bool has_stray_quotes = dialect_.stray_quotes != Dialect::StrayQuotes::fault &&
                                find_closing_quote(field, 1) != field.size() - 1;
  if (has_stray_quotes && dialect_.stray_quotes == Dialect::StrayQuotes::unquoted) return field;
  field = field.substr(1, field.size() - 2);
  if (has_stray_quotes) return field;
  if (field.empty() && !dialect_.empty_value.empty()) return dialect_.empty_value;
  const char mark = *dialect_.quote;
  const char escape = dialect_.escape.value_or(mark);
  if (field.find(mark) == npos && (escape == mark || field.find(escape) == npos)) return field;
  if (scratch.size() < field.size() + Buffer::slack) scratch.resize(field.size() + Buffer::slack);
  const char* end =
      escape == mark ? undouble(field, mark, scratch.data()) : unescape(field, mark, escape, scratch.data());
  return std::string_view(scratch.data(), static_cast<size_t>(end - scratch.data()));
}

size_t Scanner::skip_blanks(std::string_view text, size_t at) const {
  while (at < text.size() && is_blank(text[at]) && text[at] != dialect_.quote && line_end_size(text, at) == 0)
    ++at;
  return at;
}

size_t Scanner::line_end_size(std::string_view text, size_t at) const {
  text.remove_prefix(at);
  if (!dialect_.line_end.empty()) return text.starts_with(dialect_.line_end) ? dialect_.line_end.size() : 0;
  if (text.starts_with('\r')) return text.starts_with("\r\n") ? 2 : 1;
  return text.starts_with('\n') ? 1 : 0;
}

size_t Scanner::find_field_end(std::string_view text, size_t at) const {
  const std::string& separator = dialect_.separator;
  for (; at < text.size(); ++at) {
    if (!stops_[static_cast<uint8_t>(text[at])]) continue;
    if (text[at] == separator[0] && (separator.size() == 1 || text.substr(at).starts_with(separator))) break;
    if (line_end_size(text, at) > 0) break;
  }
  return at;
}

size_t Scanner::find_line_end(std::string_view text, size_t at) const {
  if (!dialect_.line_end.empty()) return text.find(dialect_.line_end, at);
  while (at < text.size() && text[at] != '\n' && text[at] != '\r') ++at;
  return at < text.size() ? at : npos;
}

size_t Scanner::find_last_quote(std::string_view text, size_t at) const {
  for (; at != npos; at = text.find(*dialect_.quote, at + 1)) {
    const size_t next = skip_blanks(text, at + 1);
    if (next == text.size() || text.substr(next).starts_with(dialect_.separator) ||
        line_end_size(text, next) > 0)
      break;
  }
  return at;
}

size_t Scanner::find_closing_quote(std::string_view text, size_t at) const {
  const char mark = *dialect_.quote;
  for (; at < text.size(); ++at) {
    if (!dialect_.escape) at = text.find(mark, at);
    if (at == npos) break;
    const char next = at + 1 < text.size() ? text[at + 1] : '\0';
    if (text[at] == mark && next != mark) return at;
    if (text[at] == mark || (text[at] == dialect_.escape && (next == mark || next == dialect_.escape))) ++at;
  }
  return npos;
}

std::string unescape_option(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const size_t size = escape_size(text);
    plain += size == 0 ? std::string(1, text[0]) : Json::parse(enclose(text.substr(0, size), '"')).text();
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return plain;
}

}  // namespace inlet::csv
