#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace inlet {

/// Ignores case.
bool lists_name(const std::vector<std::string>& names, std::string_view name);

/// Some of a source's columns, by names that ignore case. By default, all.
struct ColumnChoice {
  /// If not empty, no others.
  std::vector<std::string> only = {};
  std::vector<std::string> except = {};

  bool has(std::string_view name) const;
  bool has_all() const { return only.empty() && except.empty(); }
  void add(const std::string& name);
};

}  // namespace inlet
