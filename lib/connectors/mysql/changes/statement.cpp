#include "connectors/mysql/changes/statement.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::mysql::binlog {
namespace {

constexpr uint64_t ansi_quotes_mode = 1 << 2, no_backslash_mode = 1 << 20, strict_modes = 3 << 21;

bool is_in_word(char c) { return is_name_byte(c) || c == '$'; }

void drop_through(std::string_view& text, std::string_view closer) {
  const size_t found = text.find(closer);
  text.remove_prefix(found == npos ? text.size() : found + closer.size());
}

/// A comment that starts with ! is code. The server logs those that it did not run as plain comments.
bool drop_comment(std::string_view& text, bool is_mariadb, bool& is_in_code) {
  if (text.starts_with("/*!") || (is_mariadb && text.starts_with("/*M!"))) {
    drop_through(text, "!");
    for (int i = 0; i < 6 && !text.empty() && is_digit(text[0]); ++i) text.remove_prefix(1);
    is_in_code = true;
  } else if (text.starts_with("/*")) {
    text.remove_prefix(2);
    drop_through(text, "*/");
  } else if (is_in_code && text.starts_with("*/")) {
    text.remove_prefix(2);
    is_in_code = false;
  } else if (text[0] == '#' || (text.starts_with("--") && (text.size() == 2 || is_space(text[2])))) {
    drop_through(text, "\n");
  } else {
    return false;
  }
  return true;
}

std::string take_quoted(std::string_view& text, bool has_escapes) {
  constexpr std::string_view letters = "0bnrtZ", meanings("\0\b\n\r\t\x1A", 6);
  const char mark = text[0];
  std::string value;
  size_t at = 1;
  for (; at < text.size(); ++at) {
    const bool has_next = at + 1 < text.size();
    if (text[at] == '\\' && has_escapes && has_next) {
      const size_t known = letters.find(text[++at]);
      if (text[at] == '%' || text[at] == '_') value += '\\';
      value += known == npos ? text[at] : meanings[known];
      continue;
    }
    if (text[at] == mark && (!has_next || text[at + 1] != mark)) break;
    value += text[at];
    if (text[at] == mark) ++at;
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

}  // namespace

bool Token::is(std::string_view spelling) const {
  return (kind == Kind::word || kind == Kind::symbol) && equals_ignoring_case(text, spelling);
}

Statement::Statement(std::string_view text, uint64_t sql_mode, bool is_on_mariadb)
    : is_mariadb(is_on_mariadb), is_strict((sql_mode & strict_modes) != 0) {
  for (bool is_in_code = false; !text.empty();) {
    if (drop_comment(text, is_mariadb, is_in_code)) continue;
    const char first = text[0];
    if (first == '`' || (first == '"' && (sql_mode & ansi_quotes_mode) != 0)) {
      tokens.push_back({Token::Kind::name, take_quoted(text, false)});
    } else if (first == '\'' || first == '"') {
      tokens.push_back({Token::Kind::string, take_quoted(text, (sql_mode & no_backslash_mode) == 0)});
    } else {
      const size_t length = std::ranges::find_if_not(text, is_in_word) - text.begin();
      if (length > 0) tokens.push_back({Token::Kind::word, std::string(text.substr(0, length))});
      if (length == 0 && first > ' ') tokens.push_back({Token::Kind::symbol, {first}});
      text.remove_prefix(std::max<size_t>(length, 1));
    }
  }
}

const Token& Words::peek(size_t ahead) const {
  static const Token end = {Token::Kind::symbol, {}};
  return ahead < rest_.size() ? rest_[ahead] : end;
}

const Token& Words::next() {
  const Token& token = peek();
  if (!empty()) rest_ = rest_.subspan(1);
  return token;
}

bool Words::take(std::initializer_list<std::string_view> phrase) {
  size_t count = 0;
  if (!std::ranges::all_of(phrase, [&](std::string_view word) { return peek(count++).is(word); }))
    return false;
  rest_ = rest_.subspan(count);
  return true;
}

bool Words::is_at_any(std::initializer_list<std::string_view> choices) const {
  return std::ranges::any_of(choices, [&](std::string_view word) { return peek().is(word); });
}

Words Words::skip() {
  if (!next().is("(")) return Words({});
  const std::span<const Token> inside = rest_;
  size_t count = 0;
  for (size_t depth = 1; !empty(); ++count) {
    const Token& token = next();
    if (token.is("(")) ++depth;
    if (token.is(")") && --depth == 0) break;
  }
  return Words(inside.first(count));
}

Words Words::take_item() {
  const std::span<const Token> start = rest_;
  while (!empty() && !peek().is(",")) skip();
  const Words item(start.first(start.size() - rest_.size()));
  next();
  return item;
}

}  // namespace inlet::mysql::binlog
