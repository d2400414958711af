#include "task/column_choice.h"

#include <algorithm>

#include "base/text.h"

namespace inlet {

bool lists_name(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::any_of(names, [&](const std::string& one) { return equals_ignoring_case(one, name); });
}

bool ColumnChoice::has(std::string_view name) const {
  return !lists_name(except, name) && (only.empty() || lists_name(only, name));
}

void ColumnChoice::add(const std::string& name) {
  std::erase_if(except, [&](const std::string& listed) { return equals_ignoring_case(listed, name); });
  if (!has(name)) only.push_back(name);
}

}  // namespace inlet
