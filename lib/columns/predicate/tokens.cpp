#include <algorithm>

#include "base/text.h"
#include "columns/predicate/syntax.h"

namespace inlet::predicate {
namespace {

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view text) : text_(text) {}

  Token next() {
    skip_while(is_space);
    const size_t start = at_;
    if (at_ == text_.size()) return {Token::Kind::end, "", start};
    const char first = peek();
    if (first == '`') return {Token::Kind::quoted_name, take_quoted(), start};
    if (first == '\'' || first == '"') return {Token::Kind::string, take_quoted(), start};
    const Token::Kind kind = skip_plain();
    return {kind, std::string(text_.substr(start, at_ - start)), start};
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool comes(std::string_view symbol) const { return text_.substr(at_).starts_with(symbol); }

  void skip_while(bool (*belongs)(char)) {
    while (belongs(peek())) ++at_;
  }

  Token::Kind skip_plain() {
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      skip_number();
      return Token::Kind::number;
    }
    if (is_name_byte(peek())) {
      skip_while(is_name_byte);
      return Token::Kind::word;
    }
    if (comes("--") || comes("/*")) throw unsupported_at(text_, at_, "a comment");
    constexpr std::string_view long_symbols[] = {"<=>", "<=", ">=", "<>", "!=", "==", "||", "::"};
    const auto* symbol = std::ranges::find_if(long_symbols, [&](std::string_view one) { return comes(one); });
    at_ += symbol == std::end(long_symbols) ? 1 : symbol->size();
    return Token::Kind::symbol;
  }

  void skip_number() {
    skip_while(is_digit);
    if (peek() == '.') ++at_;
    skip_while(is_digit);
    const size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) {
      at_ += 1 + sign;
      skip_while(is_digit);
    }
    if (is_name_byte(peek())) throw unsupported_at(text_, at_, "a suffix on a number");
  }

  std::string take_quoted() {
    const size_t start = at_;
    const char mark = text_[at_++];
    std::string value;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == mark && peek() != mark) return value;
      if (c == mark) ++at_;
      if (c == '\\' && mark != '`' && at_ < text_.size()) {
        take_escape(value);
      } else {
        value += c;
      }
    }
    throw fault_at(text_, start, "this quote is never closed");
  }

  void take_escape(std::string& value) {
    const char c = text_[at_++];
    if (c == 'u' || c == 'U' || is_digit(c)) throw unsupported_at(text_, at_ - 2, "an escape by number");
    // LIKE is still to see these two as escaped.
    if (c == '%' || c == '_') value += '\\';
    const size_t control = std::string_view("bnrtZ").find(c);
    value += control == npos ? c : "\b\n\r\t\x1a"[control];
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  if (!is_utf8(text)) throw fault_at(text, valid_utf8_prefix(text), "the condition is not UTF-8");
  Tokenizer tokenizer(text);
  std::vector<Token> tokens = {tokenizer.next()};
  while (tokens.back().kind != Token::Kind::end) tokens.push_back(tokenizer.next());
  return tokens;
}

Error fault_at(std::string_view text, size_t offset, std::string_view message, std::string hint,
               ErrorKind kind) {
  const std::string place = offset == text.size()
                                ? "the end"
                                : fmt::format("character {}", count_characters(text.substr(0, offset)) + 1);
  return {kind, fmt::format("at {} of {}: {}", place, quote(text), message),
          hint.empty() ? "inlet-conditions(7) says what a condition may hold" : std::move(hint)};
}

Error unsupported_at(std::string_view text, size_t offset, std::string_view what) {
  return fault_at(text, offset, fmt::format("{} is not supported", what),
                  "keep to what inlet-conditions(7) lists, or compute a column in a query or a view",
                  ErrorKind::unsupported);
}

}  // namespace inlet::predicate
