#include "base/glob.h"

#include <algorithm>
#include <string>
#include <vector>
#include "base/text.h"

namespace inlet {
namespace {

/// Removes the first character of `text` and returns its bytes, which order as its code point does.
std::string_view take_character(std::string_view& text) {
  const size_t length = after_character(text, 0);
  const std::string_view character = text.substr(0, length);
  text.remove_prefix(length);
  return character;
}

bool in_class(std::string_view members, std::string_view character) {
  const bool negated = members.starts_with('!') || members.starts_with('^');
  if (negated) members.remove_prefix(1);
  while (!members.empty()) {
    const std::string_view low = take_character(members);
    std::string_view high = low;
    if (members.size() > 1 && members[0] == '-') {
      members.remove_prefix(1);
      high = take_character(members);
    }
    if (low <= character && character <= high) return !negated;
  }
  return negated;
}

/// The alternatives of the group that `pattern` starts with, which is removed. None if it never closes, or
/// nests so deep that matching it could exhaust the stack.
std::vector<std::string_view> take_alternatives(std::string_view& pattern) {
  constexpr int depth_max = 100;
  std::vector<std::string_view> alternatives;
  size_t start = 1;
  int depth = 0;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\\') ++i;
    if (c == '{' && ++depth > depth_max) break;
    if (depth == 1 && (c == ',' || c == '}')) {
      alternatives.push_back(pattern.substr(start, i - start));
      start = i + 1;
    }
    if (c == '}' && --depth == 0) {
      pattern.remove_prefix(i + 1);
      return alternatives;
    }
  }
  return {};
}

/// The offsets in the text at which a match of the pattern so far can end. Following all of them at once
/// keeps the time polynomial, where backtracking would not.
using Ends = std::vector<char>;

template <class Accepts>
Ends after_character(const Ends& ends, std::string_view text, Accepts accepts) {
  Ends next(ends.size());
  for (size_t at = 0; at < text.size(); ++at) {
    if (!ends[at]) continue;
    std::string_view rest = text.substr(at);
    const std::string_view character = take_character(rest);
    if (accepts(character)) next[at + character.size()] = true;
  }
  return next;
}

Ends after_star(Ends ends, std::string_view text, bool crosses_folders) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (ends[at] && (crosses_folders || text[at] != '/')) ends[at + 1] = true;
  }
  return ends;
}

void merge(Ends& into, const Ends& more) {
  for (size_t at = 0; at < into.size(); ++at) into[at] |= more[at];
}

Ends after_pattern(Ends ends, std::string_view pattern, std::string_view text, const GlobRules& rules) {
  while (!pattern.empty() && !(rules.text_is_cut && ends.back())) {
    const size_t class_end = pattern[0] == '[' ? pattern.find(']', 2) : npos;
    if (pattern.starts_with("**/")) {
      merge(ends, after_pattern(after_star(ends, text, true), "/", text, rules));
      pattern.remove_prefix(3);
    } else if (pattern[0] == '*') {
      ends = after_star(std::move(ends), text, rules.star_crosses_folders || pattern.starts_with("**"));
      pattern.remove_prefix(1);
    } else if (pattern[0] == '?') {
      ends = after_character(ends, text, [](std::string_view c) { return c != "/"; });
      pattern.remove_prefix(1);
    } else if (class_end != npos) {
      const std::string_view members = pattern.substr(1, class_end - 1);
      ends =
          after_character(ends, text, [&](std::string_view c) { return c != "/" && in_class(members, c); });
      pattern.remove_prefix(class_end + 1);
    } else if (const auto group =
                   pattern[0] == '{' ? take_alternatives(pattern) : std::vector<std::string_view>();
               !group.empty()) {
      Ends any(ends.size());
      for (const std::string_view alternative : group)
        merge(any, after_pattern(ends, alternative, text, rules));
      ends = std::move(any);
    } else {
      if (pattern[0] == '\\' && pattern.size() > 1) pattern.remove_prefix(1);
      const std::string_view literal = take_character(pattern);
      ends = after_character(ends, text, [&](std::string_view c) { return c == literal; });
    }
  }
  return ends;
}

}  // namespace

bool glob_match(std::string_view pattern, std::string_view text, const GlobRules& rules) {
  Ends start(text.size() + 1);
  start[0] = true;
  const Ends ends = after_pattern(std::move(start), pattern, text, rules);
  return rules.is_prefix ? std::ranges::count(ends, 1) > 0 : ends.back() != 0;
}

bool has_glob(std::string_view text) { return text.find_first_of("*?[{") != npos; }

}  // namespace inlet
