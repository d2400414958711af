#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "columns/predicate.h"
#include "columns/predicate/syntax.h"

namespace inlet {
namespace predicate {
namespace {

constexpr int nesting_max = 100;

constexpr std::pair<std::string_view, unsigned> comparators[] = {{"=", order::equal},
                                                                 {"==", order::equal},
                                                                 {"<>", order::less | order::greater},
                                                                 {"!=", order::less | order::greater},
                                                                 {"<", order::less},
                                                                 {"<=", order::less | order::equal},
                                                                 {">", order::greater},
                                                                 {">=", order::greater | order::equal}};

constexpr std::string_view own_words[] = {"AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "IS", "ESCAPE"};
/// SQL's, which would otherwise be taken for columns.
constexpr std::string_view foreign_words[] = {
    "ALL",          "ANY",    "CASE",   "COLLATE", "CURRENT_DATE", "CURRENT_TIMESTAMP",
    "CURRENT_USER", "DIV",    "EXISTS", "ILIKE",   "INTERVAL",     "REGEXP",
    "RLIKE",        "SELECT", "SOME",   "WHERE"};

Condition negated(Condition condition) {
  Condition negation{Condition::Kind::negation};
  negation.parts.push_back(std::move(condition));
  return negation;
}

class ConditionParser {
 public:
  ConditionParser(std::string_view text, const std::vector<Token>& tokens) : text_(text), tokens_(tokens) {}

  Condition parse() {
    Condition condition = disjunction();
    if (peek().kind != Token::Kind::end) throw unexpected("AND, OR or the end");
    return condition;
  }

 private:
  const Token& peek() const { return tokens_[at_]; }

  bool comes(std::string_view word) const {
    const bool is_plain = peek().kind == Token::Kind::word || peek().kind == Token::Kind::symbol;
    return is_plain && equals_ignoring_case(peek().text, word);
  }
  bool comes_one_of(std::span<const std::string_view> words) const {
    return std::ranges::any_of(words, [&](std::string_view word) { return comes(word); });
  }
  bool take(std::string_view word) {
    const bool has_come = comes(word);
    at_ += has_come ? 1 : 0;
    return has_come;
  }
  void expect(std::string_view word) {
    if (!take(word)) throw unexpected(quote(word));
  }

  Error refusal(std::string_view what) const { return unsupported_at(text_, peek().offset, what); }

  Error unexpected(std::string_view wanted) const {
    constexpr std::string_view operators[] = {"+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "||", "::"};
    constexpr std::string_view paths[] = {".", "[", ":"};
    if (comes("SELECT")) return refusal("a subquery");
    if (comes_one_of(foreign_words)) return refusal(to_upper(peek().text));
    if (comes_one_of(operators)) return refusal("the operator " + quote(peek().text));
    if (comes_one_of(paths)) return refusal("a qualified name, or a part of a nested value,");
    const std::string found = peek().kind == Token::Kind::end ? "" : ", not " + quote(peek().text);
    return fault_at(text_, peek().offset, fmt::format("expected {}{}", wanted, found));
  }

  /// A long chain is one node, so that only parentheses and NOT make a condition deep.
  Condition chain(Condition::Kind kind, std::string_view word, Condition (ConditionParser::*part)()) {
    Condition whole{kind};
    do {
      whole.parts.push_back((this->*part)());
    } while (take(word));
    return whole.parts.size() == 1 ? std::move(whole.parts[0]) : std::move(whole);
  }
  Condition disjunction() { return chain(Condition::Kind::any, "OR", &ConditionParser::conjunction); }
  Condition conjunction() { return chain(Condition::Kind::all, "AND", &ConditionParser::factor); }

  Condition factor() {
    if (!comes("NOT") && !comes("(")) return test(operand());
    if (++nesting_ > nesting_max)
      throw fault_at(text_, peek().offset, fmt::format("the condition is nested over {} deep", nesting_max));
    Condition condition = take("NOT") ? negated(factor()) : parenthesized();
    --nesting_;
    return condition;
  }

  Condition parenthesized() {
    expect("(");
    Condition inner = disjunction();
    expect(")");
    return inner.kind == Condition::Kind::boolean ? test(inner.left) : std::move(inner);
  }

  Condition test(const Operand& left) {
    for (const auto& [symbol, orders] : comparators) {
      if (take(symbol)) return {Condition::Kind::comparison, {}, left, operand(), orders};
    }
    if (take("<=>")) return {Condition::Kind::same, {}, left, operand()};
    if (take("IS")) return take("NOT") ? negated(null_test(left)) : null_test(left);
    if (take("NOT")) return negated(membership(left));
    if (comes("IN") || comes("BETWEEN") || comes("LIKE")) return membership(left);
    return {Condition::Kind::boolean, {}, left};
  }

  Condition null_test(const Operand& left) {
    if (comes("TRUE") || comes("FALSE") || comes("UNKNOWN")) throw refusal("IS " + to_upper(peek().text));
    if (comes("DISTINCT")) throw refusal("IS DISTINCT FROM");
    expect("NULL");
    return {Condition::Kind::is_null, {}, left};
  }

  Condition membership(const Operand& left) {
    if (take("LIKE")) return like(left);
    const auto compared = [&](unsigned orders) {
      return Condition{Condition::Kind::comparison, {}, left, operand(), orders};
    };
    if (take("BETWEEN")) {
      Condition range{Condition::Kind::all, {compared(order::greater | order::equal)}};
      expect("AND");
      range.parts.push_back(compared(order::less | order::equal));
      return range;
    }
    if (!take("IN")) throw unexpected("IN, BETWEEN or LIKE");
    expect("(");
    Condition list{Condition::Kind::any};
    do {
      list.parts.push_back(compared(order::equal));
    } while (take(","));
    expect(")");
    return list;
  }

  Condition like(const Operand& left) {
    Condition match{Condition::Kind::like, {}, left, operand()};
    if (match.right.kind != Operand::Kind::string)
      throw unsupported_at(text_, match.right.offset, "a pattern that is not a string literal");
    if (!take("ESCAPE")) return match;
    if (peek().kind != Token::Kind::string || peek().text.size() != 1)
      throw unexpected("one ASCII character in quotes");
    match.escape = tokens_[at_++].text[0];
    return match;
  }

  Operand operand() {
    const Token& first = peek();
    if ((comes("-") || comes("+")) && tokens_[at_ + 1].kind == Token::Kind::number) {
      at_ += 2;
      return {Operand::Kind::number, first.text + tokens_[at_ - 1].text, first.offset};
    }
    if (take("NULL")) return {Operand::Kind::null, "NULL", first.offset};
    if (take("TRUE") || take("FALSE")) return {Operand::Kind::boolean, to_lower(first.text), first.offset};
    if (comes("(")) throw refusal("a subquery or an expression in the place of a value");
    if (first.kind == Token::Kind::symbol || first.kind == Token::Kind::end || comes_one_of(own_words) ||
        comes_one_of(foreign_words))
      throw unexpected("a column or a value");
    ++at_;
    if (first.kind == Token::Kind::number) return {Operand::Kind::number, first.text, first.offset};
    if (first.kind == Token::Kind::string) return {Operand::Kind::string, first.text, first.offset};
    if (comes("(")) throw unsupported_at(text_, first.offset, "the function " + quote(first.text));
    if (first.kind == Token::Kind::word && peek().kind == Token::Kind::string) return typed_literal(first);
    return {Operand::Kind::column, first.text, first.offset};
  }

  Operand typed_literal(const Token& word) {
    const std::string type = to_upper(word.text);
    const Token& value = tokens_[at_++];
    const bool is_date = type == "DATE";
    if (type == "X" || type == "R" || type == "TIMESTAMP_NTZ" || type == "TIMESTAMP_LTZ")
      throw unsupported_at(text_, word.offset, fmt::format("a literal that starts with {}", type));
    if (!is_date && type != "TIMESTAMP")
      throw fault_at(text_, value.offset, "expected an operator before this string");
    ParsedTimestamp time;
    if (!parse_timestamp(value.text, time) || (is_date && time.has_time)) {
      throw fault_at(text_, value.offset, fmt::format("{} is not a {}", quote(value.text), to_lower(type)),
                     is_date ? "write it as '2026-03-01'" : "write it as '2026-03-01 10:00:00'");
    }
    return {is_date ? Operand::Kind::date : Operand::Kind::timestamp, value.text, word.offset};
  }

  std::string_view text_;
  const std::vector<Token>& tokens_;
  size_t at_ = 0;
  int nesting_ = 0;
};

std::string spell_alike(const std::vector<Token>& tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.kind == Token::Kind::end) break;
    text += token.kind == Token::Kind::string        ? enclose(token.text, '\'')
            : token.kind == Token::Kind::quoted_name ? enclose(to_lower(token.text), '`')
                                                     : to_lower(token.text);
    text += ' ';
  }
  return text;
}

}  // namespace
}  // namespace predicate

Predicate Predicate::parse(std::string_view text) {
  const std::vector<predicate::Token> tokens = predicate::tokenize(text);
  Predicate parsed;
  parsed.syntax_ = std::make_shared<predicate::Syntax>(predicate::Syntax{
      std::string(text), predicate::spell_alike(tokens), predicate::ConditionParser(text, tokens).parse()});
  return parsed;
}

const std::string& Predicate::canonical() const { return syntax_->canonical; }

std::vector<std::string> Predicate::columns() const {
  std::vector<std::string> names;
  for (std::vector<const predicate::Condition*> unread = {&syntax_->root}; !unread.empty();) {
    const predicate::Condition& condition = *unread.back();
    unread.pop_back();
    for (const predicate::Condition& part : condition.parts) unread.push_back(&part);
    for (const predicate::Operand* operand : {&condition.left, &condition.right}) {
      if (operand->kind == predicate::Operand::Kind::column) names.push_back(operand->text);
    }
  }
  return names;
}

}  // namespace inlet
