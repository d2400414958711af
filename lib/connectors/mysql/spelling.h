#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace inlet::mysql {

/// A type as SHOW COLUMNS has it: name(arguments) attributes COLLATE collation
struct Spelling {
  explicit Spelling(std::string_view type) {
    name = type.substr(0, type.find_first_of("( "));
    rest = type.substr(name.size());
    if (rest.starts_with('(') && rest.find(')') != std::string_view::npos) {
      arguments = rest.substr(1, rest.rfind(')') - 1);
      rest.remove_prefix(arguments.size() + 2);
    }
    constexpr std::string_view collate = " COLLATE ";
    if (const size_t at = rest.find(collate); at != std::string_view::npos)
      collation = rest.substr(at + collate.size());
  }

  bool is_unsigned() const { return rest.starts_with(" unsigned"); }
  std::string_view charset() const { return collation.substr(0, collation.find('_')); }
  /// 0 if there is none.
  int64_t number(size_t index) const {
    const std::vector<std::string_view> parts = split(arguments, ',');
    return index < parts.size() ? std::strtoll(std::string(parts[index]).c_str(), nullptr, 10) : 0;
  }
  /// The place of its name among `prefixes`, each followed by `suffix`, or -1.
  int rank(std::initializer_list<std::string_view> prefixes, std::string_view suffix) const {
    if (!name.ends_with(suffix)) return -1;
    const auto* found = std::ranges::find(prefixes, name.substr(0, name.size() - suffix.size()));
    return found == prefixes.end() ? -1 : static_cast<int>(found - prefixes.begin());
  }

  std::string_view name;
  std::string_view arguments;
  std::string_view rest;
  std::string_view collation;
};

/// From 'a','it''s'.
inline std::vector<std::string> labels_of(std::string_view list) {
  std::vector<std::string> labels;
  for (size_t at = 1; at < list.size(); at += 3) {
    std::string& label = labels.emplace_back();
    for (; at < list.size() && (list[at] != '\'' || list.substr(at, 2) == "''"); ++at) {
      const bool is_escape = list[at] == '\\' && at + 1 < list.size();
      if (is_escape || list[at] == '\'') ++at;
      const char c = list[at];
      label += !is_escape ? c : c == 'n' ? '\n' : c == 'r' ? '\r' : c == '0' ? '\0' : c;
    }
  }
  return labels;
}

}  // namespace inlet::mysql
