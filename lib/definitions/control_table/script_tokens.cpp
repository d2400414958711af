#include "definitions/control_table/script_tokens.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::control_table {
namespace {

using Kind = Token::Kind;

bool is_word_byte(char c) {
  return is_letter(c) || is_digit(c) || c == '_' || c == '#' || c == '$' || c == '@' ||
         static_cast<unsigned char>(c) >= 0x80;
}

char unescaped(char c) {
  const size_t at = std::string_view("nrtbf0Z").find(c);
  return at == npos ? c : std::string_view("\n\r\t\b\f\0\x1A", 7)[at];
}

class Lexer {
 public:
  Lexer(std::string_view script, const std::string& name) : rest_(script), name_(name) {}

  std::vector<Token> run() {
    for (skip_blanks(); !rest_.empty(); skip_blanks()) read_token();
    add(Kind::end, "", 0);
    return std::move(tokens_);
  }

 private:
  [[noreturn]] void fail(std::string_view what) const {
    throw Error(ErrorKind::data, fmt::format("{} line {}: {}", quote(name_), line_, what),
                "check that the file is whole, and that each ' inside a string is doubled");
  }

  void advance(size_t count) {
    for (size_t i = 0; i < std::min(count, rest_.size()); ++i) {
      if (rest_[i] == '\n' || (rest_[i] == '\r' && !rest_.substr(i + 1).starts_with('\n'))) ++line_;
    }
    rest_.remove_prefix(std::min(count, rest_.size()));
  }

  void add(Kind kind, std::string text, size_t length) {
    tokens_.push_back({kind, std::move(text), line_, line_ != last_line_});
    advance(length);
    last_line_ = line_;
  }

  void skip_blanks() {
    while (!rest_.empty()) {
      // A backslash starts a command of psql, and a colon at the start of a line one of sqlcmd.
      const bool is_command = line_ != last_line_ && (rest_[0] == '\\' || rest_[0] == ':');
      if (rest_.starts_with("--") || is_command) {
        advance(rest_.find_first_of("\r\n"));
      } else if (rest_.starts_with("/*")) {
        skip_comment();
      } else if (rest_.starts_with("\xC2\xA0") || rest_.starts_with("\xEF\xBB\xBF")) {
        advance(rest_[0] == '\xC2' ? 2 : 3);
      } else if (is_space(rest_[0]) || rest_[0] == '\x1A') {
        advance(1);
      } else {
        return;
      }
    }
  }

  void skip_comment() {
    size_t depth = 0;
    for (size_t i = 0; i < rest_.size(); ++i) {
      const std::string_view pair = rest_.substr(i, 2);
      if (pair != "/*" && pair != "*/") continue;
      ++i;
      depth = pair == "/*" ? depth + 1 : depth - 1;
      if (depth == 0) return advance(i + 1);
    }
    fail("a comment is never closed");
  }

  void read_quoted(Kind kind, size_t open, char closer, bool has_escapes) {
    std::string text;
    for (size_t i = open + 1; i < rest_.size(); ++i) {
      if (has_escapes && rest_[i] == '\\' && i + 1 < rest_.size()) {
        text += unescaped(rest_[++i]);
      } else if (rest_[i] != closer || rest_.substr(i + 1).starts_with(closer)) {
        text += rest_[i];
        if (rest_[i] == closer) ++i;
      } else {
        return add(kind, std::move(text), i + 1);
      }
    }
    fail(kind == Kind::string ? "a string is never closed" : "a name is never closed");
  }

  void read_hex() {
    const size_t end = rest_.find('\'', 2);
    if (end == npos) fail("a string is never closed");
    std::string text;
    for (size_t i = 2; i < end; i += 2) {
      const auto byte = whole_number<uint8_t>(rest_.substr(i, 2), 16);
      if (!byte) fail("a string is not hex");
      text += static_cast<char>(*byte);
    }
    add(Kind::string, std::move(text), end + 1);
  }

  bool read_dollar_string() {
    const size_t tag_end = rest_.find('$', 1);
    const std::string_view tag = rest_.substr(0, tag_end + 1);
    if (tag_end == npos || !std::ranges::all_of(tag, is_word_byte)) return false;
    const size_t end = rest_.find(tag, tag.size());
    if (end == npos) return false;
    add(Kind::string, std::string(rest_.substr(tag.size(), end - tag.size())), end + tag.size());
    return true;
  }

  void read_copy_data() {
    advance(rest_.find('\n'));
    const size_t end = rest_.find("\n\\.");
    if (end == npos) fail("the rows of a COPY never end");
    add(Kind::data, std::string(rest_.substr(0, end)), end + 3);
  }

  void read_token() {
    const char c = rest_[0];
    const char prefix = rest_.substr(1).starts_with('\'') ? to_lower({&c, 1})[0] : '\0';
    // Only MySQL writes such names, and only its strings always have escapes.
    is_mysql_ |= c == '`';
    if (c == '\'') return read_quoted(Kind::string, 0, c, is_mysql_);
    if (prefix == 'n' || prefix == 'e' || prefix == 'b')
      return read_quoted(Kind::string, 1, '\'', prefix == 'e');
    if (prefix == 'x') return read_hex();
    if (c == '[' || c == '"' || c == '`') return read_quoted(Kind::name, 0, c == '[' ? ']' : c, false);
    if (c == '$' && read_dollar_string()) return;
    if (is_word_byte(c)) {
      size_t end = 1;
      while (end < rest_.size() && (is_word_byte(rest_[end]) || (is_digit(c) && rest_[end] == '.'))) ++end;
      const Kind kind = is_digit(c) ? Kind::number : c == '@' ? Kind::variable : Kind::word;
      return add(kind, std::string(rest_.substr(0, end)), end);
    }
    const bool starts_data = c == ';' && !tokens_.empty() && tokens_.back().kind == Kind::word &&
                             equals_ignoring_case(tokens_.back().text, "stdin");
    const std::string_view pair = rest_.substr(0, 2);
    const size_t length = std::ranges::count(split("<> != <= >= || ::", ' '), pair) > 0 ? 2 : 1;
    add(Kind::symbol, std::string(rest_.substr(0, length)), length);
    if (starts_data) read_copy_data();
  }

  std::string_view rest_;
  const std::string& name_;
  size_t line_ = 1;
  /// Where the last token ended.
  size_t last_line_ = 0;
  bool is_mysql_ = false;
  std::vector<Token> tokens_;
};

}  // namespace

Tokens::Tokens(std::string_view script, std::string name)
    : name_(std::move(name)), tokens_(Lexer(script, name_).run()) {}

const Token& Tokens::next() {
  const Token& token = peek();
  if (!at_end()) ++at;
  return token;
}

size_t Tokens::count_matching(std::string_view words) const {
  for (size_t count = 0;; ++count) {
    const Token& token = peek(count);
    const size_t end = words.find(' ');
    if ((token.kind != Kind::word && token.kind != Kind::symbol) ||
        !equals_ignoring_case(token.text, words.substr(0, end)))
      return 0;
    if (end == npos) return count + 1;
    words.remove_prefix(end + 1);
  }
}

bool Tokens::is(std::string_view words) const { return count_matching(words) > 0; }

bool Tokens::take(std::string_view words) {
  const size_t count = count_matching(words);
  at += count;
  return count > 0;
}

void Tokens::expect(std::string_view words) {
  if (!take(words)) throw unexpected(quote(words));
}

bool Tokens::is_any(std::string_view words) const {
  return std::ranges::any_of(split(words, ' '), [&](std::string_view word) { return is(word); });
}

std::string Tokens::take_name() {
  if (!is_name()) throw unexpected("a name");
  return next().text;
}

std::vector<std::string> Tokens::take_qualified() {
  std::vector<std::string> parts = {take_name()};
  while (take(".")) {
    if (!is(".")) parts.push_back(take_name());
  }
  return parts;
}

void Tokens::skip() {
  size_t depth = 0;
  do {
    if (is("(")) ++depth;
    if (is(")") && depth > 0) --depth;
    if (at_end()) throw unexpected(depth > 0 ? "')'" : "more");
    next();
  } while (depth > 0);
}

std::string Tokens::where() const { return fmt::format("{} line {}", quote(name_), peek().line); }

Error Tokens::unexpected(std::string_view wanted) const {
  // A string may be a secret.
  const std::string found = at_end()                      ? "the end"
                            : peek().kind == Kind::string ? "a string"
                                                          : quote(peek().text);
  return {ErrorKind::data, fmt::format("{}: expected {}, and found {}", where(), wanted, found),
          "inlet-control-table(1) lists the SQL that can be imported; or run the script on its server, and "
          "import a dump of the table"};
}

std::string without_escapes(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i)
    plain += text[i] == '\\' && i + 1 < text.size() ? unescaped(text[++i]) : text[i];
  return plain;
}

}  // namespace inlet::control_table
