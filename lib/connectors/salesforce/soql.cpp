#include "connectors/salesforce/soql.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/salesforce/describe.h"

namespace inlet::salesforce {
namespace {

using Words = std::vector<std::string_view>;

Error malformed_query(std::string_view why) {
  return {ErrorKind::config, fmt::format("the query is not SOQL: {}", why),
          "write SELECT FIELD, ... FROM OBJECT [WHERE ...]"};
}

Error unsupported_part(std::string_view part) {
  return {
      ErrorKind::unsupported, fmt::format("{} is not supported in a Salesforce query", quote(part)),
      "select fields by name, or a parent's as in Account.Name; name the object alone for all its fields"};
}

/// Parted by spaces and commas. A comma is a word, and quotes and parentheses keep theirs together.
Words words_of(std::string_view text) {
  Words words;
  size_t start = 0;
  int depth = 0;
  bool is_quoted = false;
  const auto end_word = [&](size_t end) {
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end;
  };
  for (size_t at = 0; at < text.size() && depth >= 0; ++at) {
    const char c = text[at];
    if (is_quoted) {
      if (c == '\\') ++at;
      is_quoted = c != '\'';
    } else if (c == '\'') {
      is_quoted = true;
    } else if (c == '(') {
      if (depth++ == 0 && equals_ignoring_case(text.substr(start, at - start), "where")) end_word(at);
    } else if (c == ')') {
      if (--depth == 0) end_word(at + 1);
    } else if (depth == 0 && (is_space(c) || c == ',')) {
      end_word(at);
      if (c == ',') end_word(at + 1);
      start = at + 1;
    }
  }
  if (is_quoted || depth != 0) throw malformed_query("its quotes or parentheses do not match");
  end_word(text.size());
  return words;
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> keywords) {
  return std::ranges::any_of(keywords, [&](std::string_view one) { return equals_ignoring_case(word, one); });
}

bool starts_clause(std::string_view word) {
  return is_one_of(word, {"using", "with", "group", "order", "limit", "offset", "for", "update"});
}

/// The text from one word to another.
std::string_view stretch(std::string_view first, std::string_view last) {
  return {first.begin(), last.end()};
}

std::vector<std::string> parse_selection(Words::const_iterator at, Words::const_iterator end) {
  std::vector<std::string> fields;
  for (;; ++at) {
    const auto comma = std::find(at, end, ",");
    if (comma == at) throw malformed_query("a field's name is missing");
    const std::string_view item = stretch(*at, *(comma - 1));
    if (!std::ranges::all_of(split(item, '.'), is_api_name)) throw unsupported_part(item);
    fields.emplace_back(item);
    at = comma;
    if (at == end) return fields;
  }
}

}  // namespace

Soql Soql::parse(std::string_view text) {
  const Words words = words_of(text);
  const auto from =
      std::ranges::find_if(words, [](std::string_view word) { return is_one_of(word, {"from"}); });
  if (words.empty() || !is_one_of(words[0], {"select"}))
    throw malformed_query("it does not start with SELECT");
  if (words.end() - from < 2 || !is_api_name(from[1])) throw malformed_query("it names no object after FROM");
  Soql query{parse_selection(words.begin() + 1, from), std::string(from[1])};

  auto at = from + 2;
  if (at != words.end() && is_api_name(*at) && !is_one_of(*at, {"where"}) && !starts_clause(*at))
    query.alias = *at++;
  if (at == words.end()) return query;
  for (auto word = at; word + 1 != words.end(); ++word) {
    if (is_one_of(word[0], {"group"}) && is_one_of(word[1], {"by"})) throw unsupported_part("GROUP BY");
    if (is_one_of(word[0], {"for", "update"}) &&
        is_one_of(word[1], {"view", "reference", "update", "tracking", "viewstat"})) {
      throw Error(
          ErrorKind::unsupported,
          fmt::format("{} would change the org, and inlet only reads", quote(stretch(word[0], word[1]))),
          "take it out of the query");
    }
  }
  if (is_one_of(*at, {"where"}) && at + 1 != words.end() && std::none_of(at, words.end(), starts_clause)) {
    query.condition = stretch(at[1], words.back());
  } else {
    query.tail = stretch(*at, words.back());
  }
  return query;
}

Soql Soql::where(const std::string& more) const {
  if (more.empty()) return *this;
  INLET_CHECK(is_refinable());
  Soql narrower = *this;
  narrower.condition = condition.empty() ? more : fmt::format("({}) AND ({})", condition, more);
  return narrower;
}

std::string Soql::text(std::string_view selection) const {
  std::vector<std::string> parts = {"SELECT", std::string(selection),
                                    "FROM",   object,
                                    alias,    condition.empty() ? tail : "WHERE " + condition};
  std::erase(parts, "");
  return join(parts, " ");
}

std::string Soql::text() const { return text(join(fields, ",")); }

std::string time_literal(int64_t micros) {
  // Salesforce refuses a literal outside these years: 1700 to 4000.
  constexpr int64_t first_second = -8'520'336'000;
  constexpr int64_t last_second = 64'092'124'800;
  return format_instant(std::clamp(floor_div(micros, micros_per_second), first_second, last_second) *
                        micros_per_second);
}

}  // namespace inlet::salesforce
