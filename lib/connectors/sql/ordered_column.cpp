#include "connectors/sql/ordered_column.h"

#include <fmt/core.h>

#include "base/text.h"

namespace inlet::sql {

std::string ordinary_condition(const OrderedColumn& column) {
  std::string condition = column.expression + " IS NOT NULL";
  for (const std::string& other : column.above_ordinary) condition += fmt::format(" AND NOT ({})", other);
  for (const std::string& other : column.below_ordinary) condition += fmt::format(" AND NOT ({})", other);
  return condition;
}

std::vector<std::string> range_alternatives(const OrderedColumn& column, const WatermarkRange& range) {
  std::vector<std::string> alternatives = column.above_ordinary;
  alternatives.push_back(column.expression + " IS NULL");
  if (range.high) {
    std::string ordinary = fmt::format("{} <= {}", column.expression, column.literal(*range.high));
    if (range.floor) {
      ordinary += fmt::format(" AND {} {} {}", column.expression,
                              range.floor->exclusive ? ">" : ">=", column.literal(range.floor->value));
    }
    alternatives.push_back(std::move(ordinary));
  } else if (!range.floor) {
    alternatives.insert(alternatives.end(), column.below_ordinary.begin(), column.below_ordinary.end());
  }
  return alternatives;
}

std::string range_condition(const OrderedColumn& column, const WatermarkRange& range) {
  return fmt::format("({})", join(range_alternatives(column, range), " OR "));
}

std::string zone_expression(const OrderedColumn& column, const WatermarkRange& range) {
  std::string cases =
      fmt::format("WHEN {} IS NULL THEN {}", column.expression, static_cast<int>(Zone::unstamped));
  if (range.next_floor) {
    for (const std::string& above : column.above_ordinary) {
      cases += fmt::format(" WHEN {} THEN {}", above, static_cast<int>(Zone::recent));
    }
    cases += fmt::format(" WHEN {} < {} THEN {}", column.expression, column.literal(*range.next_floor),
                         static_cast<int>(Zone::settled));
  }
  return fmt::format("CASE {} ELSE {} END", cases, static_cast<int>(Zone::recent));
}

}  // namespace inlet::sql
