#include "formats/csv/writer.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "columns/format.h"

namespace inlet::csv {
namespace {

std::string special_bytes(const Dialect& dialect) {
  std::string bytes = "\r\n" + dialect.separator.substr(0, 1) + dialect.line_end.substr(0, 1);
  for (const std::optional<char> mark : {dialect.quote, dialect.escape, dialect.comment}) {
    if (mark) bytes += *mark;
  }
  return bytes;
}

/// Whether a reader would find `mark` at the start of `text`, when more of it follows the text.
bool meets(std::string_view text, std::string_view mark) {
  return !mark.empty() && (text.starts_with(mark) || mark.starts_with(text));
}

}  // namespace

void check_style(const Style& style) {
  const Dialect& dialect = style.dialect;
  if (style.quotes_all && !dialect.quote)
    throw Error(ErrorKind::config, "the option 'quoteAll' needs a quote",
                "leave out one of 'quoteAll' and 'quote'");
  const std::string marks = std::string(1, dialect.quote.value_or('\n')) + dialect.separator[0] +
                            dialect.line_end.substr(0, 1) + "\r\n";
  if (dialect.null_value.find_first_of(marks) != npos) {
    throw Error(ErrorKind::config, fmt::format("option 'nullValue' cannot be {}", quote(dialect.null_value)),
                "give text that has no quote, separator or line end");
  }
  if (dialect.separator[0] == dialect.quote || dialect.separator[0] == dialect.escape ||
      dialect.line_end.starts_with(dialect.separator[0])) {
    throw Error(ErrorKind::config,
                fmt::format("the separator {} is also another mark", quote(dialect.separator)),
                "give 'sep', 'quote', 'escape' and 'lineSep' different characters");
  }
}

Writer::Writer(Style style, const Schema& schema, Findings& findings)
    : style_(std::move(style)), names_(names_of(schema)), findings_(findings) {
  if (style_.dialect.line_end.empty()) style_.dialect.line_end = "\n";
  const std::string special = special_bytes(style_.dialect);
  for (const char byte : special) is_special_[static_cast<uint8_t>(byte)] = 1;
  const auto is_in_scalars = [](char c) {
    return is_letter(c) || is_digit(c) || std::string_view("+-.: ").find(c) != npos;
  };
  scalars_are_plain_ =
      !style_.quotes_all && style_.dialect.null_value.empty() && std::ranges::none_of(special, is_in_scalars);
}

void Writer::append_header(std::string& out) const {
  for (size_t i = 0; i < names_.size(); ++i) {
    if (i > 0) out += style_.dialect.separator;
    // Readers drop the spaces around a bare name.
    if (style_.dialect.quote && trim(names_[i]) != names_[i]) {
      append_quoted(out, names_[i]);
    } else {
      append_field(out, names_[i], i);
    }
  }
  out += style_.dialect.line_end;
}

void Writer::append_record(std::string& out, const Batch& batch, size_t row) const {
  const Dialect& dialect = style_.dialect;
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const Column& column = batch.columns[i];
    const Type& type = column.type();
    if (column.is_null(row)) {
      out += dialect.null_value;
    } else if (type.id == TypeId::string) {
      append_field(out, column.bytes(row), i);
    } else if (scalars_are_plain_ && !type.is_bytes() && !type.is_nested()) {
      append_text(out, column, row);
    } else {
      append_field(out, text_of(column, row), i);
    }
    const std::string& end = i + 1 < batch.columns.size() ? dialect.separator : dialect.line_end;
    for (const char byte : end) out += byte;
  }
}

bool Writer::is_plain(std::string_view text) const {
  uint8_t found = 0;
  for (const char byte : text) found |= is_special_[static_cast<uint8_t>(byte)];
  // A line of nothing but spaces counts as blank.
  const bool is_blank = text.empty() || (is_space(text[0]) && trim(text).empty());
  return found == 0 && !is_blank && text != style_.dialect.null_value;
}

void Writer::append_field(std::string& out, std::string_view text, size_t column) const {
  if (!style_.quotes_all && is_plain(text)) {
    out += text;
  } else if (style_.dialect.quote) {
    append_quoted(out, text);
  } else {
    append_unquoted(out, text, column);
  }
}

void Writer::append_quoted(std::string& out, std::string_view text) const {
  const char mark = *style_.dialect.quote;
  const char escape = style_.dialect.escape.value_or(mark);
  const size_t start = out.size();
  out.resize(start + 2 * text.size() + 2);
  char* end = out.data() + start;
  *end++ = mark;
  for (const char byte : text) {
    if (byte == mark || byte == escape) *end++ = escape;
    *end++ = byte;
  }
  *end++ = mark;
  out.resize(static_cast<size_t>(end - out.data()));
}

void Writer::append_unquoted(std::string& out, std::string_view text, size_t column) const {
  const Dialect& dialect = style_.dialect;
  const size_t start = out.size();
  for (size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    const bool is_mark = byte == '\r' || byte == '\n' || byte == dialect.escape ||
                         (at == 0 && column == 0 && byte == dialect.comment) ||
                         meets(text.substr(at), dialect.separator) ||
                         meets(text.substr(at), dialect.line_end);
    if (is_mark && !dialect.escape) {
      throw Error(ErrorKind::data,
                  fmt::format("column {}: {} holds a separator or a line end, and there is no quote",
                              quote(names_[column]), quote(text)),
                  "leave the option 'quote' out, or give 'escape' or another 'sep'");
    }
    if (is_mark) out += *dialect.escape;
    out += byte;
  }
  if (std::string_view(out).substr(start) == dialect.null_value)
    findings_.changed(names_[column], "value that reads as NULL, for lack of a quote");
}

}  // namespace inlet::csv
