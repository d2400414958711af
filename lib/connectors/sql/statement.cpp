#include "connectors/sql/statement.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace inlet::sql {
namespace {

constexpr size_t unclosed = std::string_view::npos;

bool starts_word(char c) { return is_letter(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80; }

size_t length_through(std::string_view text, std::string_view closer, size_t from) {
  const size_t found = text.find(closer, from);
  return found == std::string_view::npos ? unclosed : found + closer.size();
}

size_t block_comment_length(std::string_view text, bool nested) {
  if (!nested) return length_through(text, "*/", 2);
  size_t depth = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    if (text.substr(i, 2) == "/*") {
      ++depth;
      ++i;
    } else if (text.substr(i, 2) == "*/") {
      if (--depth == 0) return i + 2;
      ++i;
    }
  }
  return unclosed;
}

/// `open` is where the opening quote is.
size_t escape_string_length(std::string_view text, size_t open) {
  const char mark = text[open];
  for (size_t i = open + 1; i < text.size(); ++i) {
    if (text[i] == '\\' || (text[i] == mark && text.substr(i + 1).starts_with(mark))) {
      ++i;
    } else if (text[i] == mark) {
      return i + 1;
    }
  }
  return unclosed;
}

size_t bracket_name_length(std::string_view text, bool has_doubled) {
  size_t length = length_through(text, "]", 1);
  while (has_doubled && length < text.size() && text[length] == ']')
    length = length_through(text, "]", length + 1);
  return length;
}

size_t dollar_string_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && (starts_word(text[end]) || (end > 1 && is_digit(text[end])))) ++end;
  if (end == text.size() || text[end] != '$') return 1;
  return length_through(text, text.substr(0, end + 1), end + 1);
}

bool starts_line_comment(std::string_view text, const Syntax& syntax) {
  if (!syntax.mysql_tokens) return text.starts_with("--");
  return text[0] == '#' || (text.starts_with("--") && (text.size() == 2 || is_space(text[2])));
}

bool starts_comment(std::string_view text, const Syntax& syntax) {
  if (syntax.mysql_tokens && (text.starts_with("/*!") || text.starts_with("/*M!"))) return false;
  return starts_line_comment(text, syntax) || text.starts_with("/*");
}

/// The length of the comment, quoted text, word or other character that `text` starts with.
size_t token_length(std::string_view text, const Syntax& syntax) {
  const char first = text[0];
  if (starts_line_comment(text, syntax)) {
    return std::min(text.find_first_of(syntax.mysql_tokens ? "\n" : "\r\n"), text.size());
  }
  if (text.starts_with("/*")) return block_comment_length(text, syntax.nested_comments);
  if (first == '\'' || first == '"') {
    return syntax.backslash_strings ? escape_string_length(text, 0)
                                    : length_through(text, text.substr(0, 1), 1);
  }
  if ((syntax.bracket_names || syntax.mysql_tokens) && first == '`') return length_through(text, "`", 1);
  if (syntax.bracket_names && first == '[') return bracket_name_length(text, syntax.doubled_brackets);
  if (syntax.postgres_strings) {
    if (text.starts_with("E'") || text.starts_with("e'")) return escape_string_length(text, 1);
    if (first == '$') return dollar_string_length(text);
  }
  size_t length = 1;
  while (starts_word(first) && length < text.size() &&
         (starts_word(text[length]) || is_digit(text[length]) || text[length] == '$')) {
    ++length;
  }
  return length;
}

std::vector<std::string_view> find_statements(std::string_view text, const Syntax& syntax,
                                              std::string_view noun) {
  refuse_nul(text);
  std::vector<std::string_view> statements;
  bool is_between = true;
  size_t start = 0;
  for (size_t at = 0, length = 0; at < text.size(); at += length) {
    const std::string_view rest = text.substr(at);
    length = token_length(rest, syntax);
    if (length == unclosed) {
      throw Error(ErrorKind::config, fmt::format("the {} never closes {}", noun, quote(rest)),
                  "close the quotes or the comment");
    }
    is_between |= rest[0] == ';';
    if (rest[0] == ';' || starts_comment(rest, syntax) || is_space(rest[0])) continue;
    if (std::exchange(is_between, false)) {
      start = at;
      statements.emplace_back();
    }
    statements.back() = text.substr(start, at + length - start);
  }
  return statements;
}

}  // namespace

void refuse_nul(std::string_view text) {
  if (text.find('\0') == std::string_view::npos) return;
  throw Error(ErrorKind::config, fmt::format("{} holds a NUL character", quote(text)), "remove it");
}

std::string quote_name(std::string_view name, char mark) {
  refuse_nul(name);
  return enclose(name, mark);
}

std::string with_values(const std::string& statement, const std::vector<Value>& values, const Syntax& syntax,
                        std::string (*quote_text)(std::string_view)) {
  std::string text;
  std::string_view rest = statement;
  for (auto value = values.begin(); value != values.end();) {
    INLET_CHECK(!rest.empty());
    const std::string_view token = rest.substr(0, token_length(rest, syntax));
    rest.remove_prefix(token.size());
    if (token != "?") {
      text += token;
      continue;
    }
    const auto* number = std::get_if<int64_t>(&*value);
    text += number != nullptr ? std::to_string(*number) : quote_text(std::get<std::string>(*value));
    ++value;
  }
  return text.append(rest);
}

std::string bare_query(std::string_view query, const Syntax& syntax) {
  const std::vector<std::string_view> statements = find_statements(query, syntax, "query");
  if (statements.empty()) throw Error(ErrorKind::config, "the query is empty", "give one SELECT");
  const auto offset_of = [&](std::string_view part) {
    return static_cast<size_t>(part.data() - query.data());
  };
  if (statements.size() > 1) {
    throw Error(
        ErrorKind::config,
        fmt::format("the query has a second statement, {}", quote(query.substr(offset_of(statements[1])))),
        "give one SELECT");
  }
  // Comments before it may be hints.
  return std::string(query.substr(0, offset_of(statements[0]) + statements[0].size()));
}

std::string as_subquery(std::string_view query, const Syntax& syntax) {
  return fmt::format("({})", bare_query(query, syntax));
}

std::vector<std::string> split_statements(std::string_view script, const Syntax& syntax) {
  const std::vector<std::string_view> statements = find_statements(script, syntax, "script");
  return {statements.begin(), statements.end()};
}

}  // namespace inlet::sql
