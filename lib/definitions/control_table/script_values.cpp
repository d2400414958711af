#include "definitions/control_table/script_values.h"

#include <algorithm>
#include <ranges>

#include "base/glob.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/parse.h"
#include "definitions/control_table/cells.h"

namespace inlet::control_table {
namespace {

using Kind = Token::Kind;

struct Step {
  std::string key;
  std::optional<size_t> index = {};
};

std::vector<Step> parse_json_path(std::string_view whole) {
  std::string_view path = trim(whole.substr(std::min(whole.find('$'), whole.size())));
  const Error fault(ErrorKind::data, fmt::format("{} is not a JSON path", quote(whole)), "write it as $.key");
  if (path.empty()) throw Error(fault);
  std::vector<Step> steps;
  for (path.remove_prefix(1); !path.empty();) {
    const bool is_quoted = path.starts_with(".\"");
    const size_t start = is_quoted ? 2 : 1;
    const bool is_closed = is_quoted || path[0] == '[';
    const size_t end = path.find_first_of(is_quoted ? "\"" : is_closed ? "]" : ".[", start);
    Step& step = steps.emplace_back(Step{std::string(path.substr(start, end - start))});
    if (int64_t index = 0; path[0] == '[' && parse_integer(step.key, index) && index >= 0) step.index = index;
    if ((is_closed && end == std::string_view::npos) || (path[0] != '.' && !step.index)) throw Error(fault);
    path.remove_prefix(std::min(end, path.size()) + (is_closed ? 1 : 0));
  }
  return steps;
}

/// As JSON_MODIFY: NULL removes a key, unless the path is strict, and a missing parent changes nothing.
Json modified(Json document, std::span<const Step> steps, const Json& value, std::string_view mode) {
  const bool appends = mode.find("append") != std::string_view::npos;
  if (steps.empty()) {
    if (!appends) return value;
    if (document.is_array() || document.is_null()) document.push(value);
    return document;
  }
  const Step& step = steps[0];
  if (step.index && document.is_array() && *step.index < document.items().size()) {
    std::vector<Json> items = document.items();
    items[*step.index] = modified(items[*step.index], steps.subspan(1), value, mode);
    return Json::array(std::move(items));
  }
  if (step.index || !document.is_object()) return document;
  if (steps.size() == 1 && value.is_null() && !appends && mode.find("strict") == std::string_view::npos) {
    document.erase(step.key);
  } else if (steps.size() == 1 || document.find(step.key) != nullptr) {
    document.set(step.key, modified(document[step.key], steps.subspan(1), value, mode));
  }
  return document;
}

/// A few statements can double a text without end.
constexpr uint64_t made_bytes_max = uint64_t{64} << 20;

void limit_length(uint64_t bytes) {
  if (bytes > made_bytes_max)
    throw Error(ErrorKind::data, fmt::format("it makes a text of more than {} MiB", made_bytes_max >> 20));
}

std::string replaced(const std::string& text, const std::string& from, const std::string& to) {
  if (from.empty()) return text;
  const size_t kept = replace_all(text, from, "").size();
  limit_length(kept + (text.size() - kept) / from.size() * to.size());
  return replace_all(text, from, to);
}

bool is_nested(const Json& value) { return value.is_object() || value.is_array(); }

/// None if either is NULL. Text compares as under SQL Server's usual collation, without case.
std::optional<int> compare(const Json& a, const Json& b) {
  if (a.is_null() || b.is_null()) return std::nullopt;
  const auto number_of = [](const Json& value, int64_t& number) {
    number = value.text() == "true" ? 1 : 0;
    return value.is_boolean() || parse_integer(value.text(), number);
  };
  int64_t left = 0;
  int64_t right = 0;
  if ((!a.is_string() || !b.is_string()) && number_of(a, left) && number_of(b, right))
    return left < right ? -1 : left > right ? 1 : 0;
  return to_lower(text_of_value(a)).compare(to_lower(text_of_value(b)));
}

Json is_like(const Json& value, const Json& pattern) {
  if (value.is_null() || pattern.is_null()) return {};
  // A glob's wildcards stop at a slash.
  const auto plain = [](const Json& text) { return replace_all(to_lower(text_of_value(text)), "/", "\1"); };
  std::string glob;
  bool in_set = false;
  for (const char c : plain(pattern)) {
    if (!in_set && std::string_view("*?{}\\").find(c) != std::string_view::npos) glob += '\\';
    glob += in_set ? (c == '^' && glob.back() == '[' ? '!' : c) : c == '%' ? '*' : c == '_' ? '?' : c;
    in_set = in_set ? c != ']' : c == '[';
  }
  return glob_match(glob, plain(value));
}

bool is_true(const Json& value) { return value.is_boolean() && value.as_bool(); }
bool is_false(const Json& value) { return value.is_boolean() && !value.as_bool(); }
Json negated(const Json& value) { return value.is_null() ? value : Json(!is_true(value)); }

Json either(const Json& a, const Json& b) {
  if (is_true(a) || is_true(b)) return true;
  return is_false(a) && is_false(b) ? Json(false) : Json();
}

Json equal(const Json& a, const Json& b) {
  const std::optional<int> order = compare(a, b);
  return order ? Json(*order == 0) : Json();
}

std::optional<Json> call_json(const std::string& name, const std::vector<Json>& arguments) {
  if (arguments.empty() || !name.starts_with("json_")) return std::nullopt;
  const Json document = nested(arguments[0]);
  const std::string path = arguments.size() > 1 ? arguments[1].text() : "$";
  if (name == "json_modify" && arguments.size() == 3) {
    if (document.is_null()) return Json();
    if (!is_nested(document)) throw Error(ErrorKind::data, "JSON_MODIFY is given text that is not JSON");
    return Json(
        modified(document, parse_json_path(path), arguments[2], path.substr(0, path.find('$'))).dump());
  }
  if (arguments.size() > 2) return std::nullopt;
  const Json found = follow_path(document, path);
  if (name == "json_query") return is_nested(found) ? found : Json();
  if (name == "json_value") return is_nested(found) || found.is_null() ? Json() : Json(found.text());
  return std::nullopt;
}

/// None for a function that is unknown, or takes other arguments.
std::optional<Json> call(const std::string& name, const std::vector<Json>& arguments) {
  const auto is_any = [&](std::string_view names) { return std::ranges::count(split(names, ' '), name) > 0; };
  if (is_any("getdate getutcdate sysdatetime sysutcdatetime now")) return Json(format_instant(now_micros()));
  if (is_any("isnull ifnull coalesce")) {
    const auto found = std::ranges::find_if_not(arguments, &Json::is_null);
    return found == arguments.end() ? Json() : *found;
  }
  std::vector<std::string> texts;
  texts.reserve(arguments.size());
  for (const Json& argument : arguments) texts.push_back(text_of_value(argument));
  if (name == "concat") return Json(join(texts, ""));
  std::optional<std::string> text;
  if (name == "replace" && texts.size() == 3) text = replaced(texts[0], texts[1], texts[2]);
  if (name == "lower" && texts.size() == 1) text = to_lower(texts[0]);
  if (name == "upper" && texts.size() == 1) text = to_upper(texts[0]);
  if (int64_t code = 0; is_any("char nchar chr") && texts.size() == 1 && parse_integer(texts[0], code) &&
                        code > 0 && code < 0xD800)
    append_utf8(text.emplace(), static_cast<char32_t>(code));
  if (text) return std::ranges::any_of(arguments, &Json::is_null) ? Json() : Json(*text);
  return call_json(name, arguments);
}

}  // namespace

std::string text_of_value(const Json& value) { return is_nested(value) ? value.dump() : value.text(); }

Json follow_path(const Json& document, std::string_view path) {
  const Json* found = &document;
  for (const Step& step : parse_json_path(path)) {
    if (step.index && (!found->is_array() || *step.index >= found->items().size())) return {};
    found = step.index ? &found->items()[*step.index] : &(*found)[step.key];
  }
  return *found;
}

Evaluator::Scope::Scope(Evaluator& evaluator, std::string alias, const Cells& row) : evaluator_(evaluator) {
  evaluator.scopes_.emplace_back(std::move(alias), &row);
}

Json Evaluator::take_value() {
  constexpr int depth_max = 100;
  if (depth_ >= depth_max) throw tokens_.unexpected("fewer parentheses");
  const struct Deeper {
    int& depth;
    ~Deeper() { --depth; }
  } deeper{++depth_};
  Json value = take_conjunction();
  while (tokens_.take("OR")) value = either(value, take_conjunction());
  return value;
}

bool Evaluator::take_condition() { return is_true(take_value()); }

Json Evaluator::take_conjunction() {
  Json value = take_comparison();
  while (tokens_.take("AND")) value = negated(either(negated(value), negated(take_comparison())));
  return value;
}

Json Evaluator::take_comparison() {
  if (tokens_.take("NOT"))
    return tokens_.is("NOT") ? throw tokens_.unexpected("a condition") : negated(take_comparison());
  Json left = take_sum();
  if (tokens_.take("IS NULL")) return left.is_null();
  if (tokens_.take("IS NOT NULL")) return !left.is_null();
  if (tokens_.is_any("= <> != < <= > >=")) {
    const std::string sign = tokens_.next().text;
    const std::optional<int> order = compare(left, take_sum());
    if (!order) return {};
    return sign == "!=" ? *order != 0
                        : sign.find(*order < 0   ? '<'
                                    : *order > 0 ? '>'
                                                 : '=') != std::string::npos;
  }
  const bool is_negated = (tokens_.is("NOT LIKE") || tokens_.is("NOT IN")) && tokens_.take("NOT");
  Json result = false;
  if (tokens_.take("LIKE")) {
    result = is_like(left, take_sum());
  } else if (tokens_.take("IN (")) {
    do result = either(result, equal(left, take_sum()));
    while (tokens_.take(","));
    tokens_.expect(")");
  } else {
    return left;
  }
  return is_negated ? negated(result) : result;
}

Json Evaluator::take_sum() {
  Json value = take_operand();
  while (tokens_.is_any("+ - || ::")) {
    const std::string sign = tokens_.next().text;
    if (sign == "::") {
      skip_type();
      continue;
    }
    const Json other = take_operand();
    int64_t a = 0;
    int64_t b = 0;
    if (value.is_null() || other.is_null()) {
      value = {};
    } else if (sign == "||" || (sign == "+" && !value.is_number() && !other.is_number())) {
      value = text_of_value(value) + text_of_value(other);
      if (value.text().size() > made_bytes_max) throw tokens_.unexpected("a shorter text before this");
    } else if (parse_integer(value.text(), a) && parse_integer(other.text(), b) &&
               !(sign == "+" ? __builtin_add_overflow(a, b, &a) : __builtin_sub_overflow(a, b, &a))) {
      value = a;
    } else {
      throw tokens_.unexpected(fmt::format("whole numbers around the {} before this", sign));
    }
  }
  return value;
}

Json Evaluator::take_operand() {
  // MySQL names a string's character set before it.
  if (tokens_.peek(1).kind == Kind::string && tokens_.is_any("_utf8mb4 _utf8 _binary")) {
    const bool is_binary = tokens_.is("_binary");
    tokens_.next();
    const std::string& text = tokens_.next().text;
    return is_binary && text.size() == 1 && (text[0] == 0 || text[0] == 1) ? Json(text[0] == 1) : Json(text);
  }
  const bool is_negative = tokens_.peek(1).kind == Kind::number && tokens_.take("-");
  const Token& token = tokens_.peek();
  if (token.kind == Kind::string) return tokens_.next().text;
  if (token.kind == Kind::number) {
    const std::string text = (is_negative ? "-" : "") + tokens_.next().text;
    return is_json_number(text) ? Json::number(text) : Json(text);
  }
  if (token.kind == Kind::variable) {
    const auto found = variables.find(to_lower(token.text));
    if (found == variables.end()) throw tokens_.unexpected("a variable that is declared");
    tokens_.next();
    return found->second;
  }
  if (tokens_.take("(")) {
    Json value = take_value();
    tokens_.expect(")");
    return value;
  }
  if (tokens_.take("NULL") || tokens_.take("DEFAULT")) return {};
  if (tokens_.is_any("TRUE FALSE")) return to_lower(tokens_.next().text) == "true";
  if (tokens_.take("CURRENT_TIMESTAMP")) return *call("now", {});
  if (tokens_.take("EXISTS (")) return take_exists();
  if (!tokens_.is_name() || tokens_.is_any("SELECT CASE")) throw tokens_.unexpected("a value");
  const bool is_call = tokens_.peek(1).kind == Kind::symbol && tokens_.peek(1).text == "(";
  return is_call ? take_call(to_lower(token.text)) : take_column();
}

Json Evaluator::take_column() {
  const size_t start = tokens_.at;
  const std::vector<std::string> parts = tokens_.take_qualified();
  for (const auto& [alias, row] : std::views::reverse(scopes_)) {
    if (parts.size() == 1 || equals_ignoring_case(parts[parts.size() - 2], alias))
      return member_of(*row, parts.back());
  }
  tokens_.at = start;
  throw tokens_.unexpected("a value");
}

Json Evaluator::take_call(const std::string& function) {
  const size_t start = tokens_.at;
  tokens_.at += 2;
  std::vector<Json> arguments;
  if (function == "convert") {
    skip_type();
    tokens_.expect(",");
  }
  while (!tokens_.is(")") && (arguments.empty() || tokens_.take(","))) arguments.push_back(take_value());
  const bool is_bit = function == "cast" && tokens_.is("AS bit");
  if (function == "cast" && tokens_.take("AS")) skip_type();
  tokens_.expect(")");
  if ((function == "cast" || function == "convert") && !arguments.empty()) {
    // JSON_MODIFY writes a bit as true or false.
    bool flag = false;
    return is_bit && parse_boolean(arguments[0].text(), flag) ? Json(flag) : arguments[0];
  }
  try {
    if (std::optional<Json> value = call(function, arguments)) {
      limit_length(value->text().size());
      return std::move(*value);
    }
  } catch (const Error& error) {
    tokens_.at = start;
    throw error.within(tokens_.where());
  }
  tokens_.at = start;
  throw tokens_.unexpected("a function that inlet knows");
}

Json Evaluator::take_exists() {
  // Each level runs the next once for every row.
  constexpr size_t levels_max = 4;
  if (scopes_.size() >= levels_max) throw tokens_.unexpected("fewer subqueries inside each other");
  tokens_.expect("SELECT");
  while (!tokens_.take("FROM")) tokens_.skip();
  const std::string table = tokens_.take_qualified().back();
  const std::vector<Cells>& rows = find_rows_(table);
  const bool exists = !take_filter(rows, take_alias(table)).empty();
  tokens_.expect(")");
  return exists;
}

std::vector<size_t> Evaluator::take_filter(const std::vector<Cells>& rows, const std::string& alias) {
  const bool has_condition = tokens_.take("WHERE");
  const size_t start = tokens_.at;
  const auto holds = [&](const Cells& row) {
    const Scope scope(*this, alias, row);
    tokens_.at = start;
    return !has_condition || take_condition();
  };
  std::vector<size_t> found;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i].is_null() && holds(rows[i])) found.push_back(i);
  }
  // With no rows, the condition has yet to be read.
  holds(Json());
  return found;
}

std::string Evaluator::take_alias(std::string fallback) {
  const bool is_bare = tokens_.is_name() && !tokens_.peek().starts_line && !tokens_.is_any(statement_words) &&
                       !tokens_.is_any("WHERE WITH UNION ORDER JOIN INNER LEFT CROSS");
  if (tokens_.take("AS") || is_bare) fallback = tokens_.take_name();
  if (tokens_.is("WITH (") && tokens_.take("WITH")) tokens_.skip();
  return fallback;
}

void Evaluator::skip_type() {
  tokens_.take_qualified();
  if (tokens_.is("(")) tokens_.skip();
}

}  // namespace inlet::control_table
