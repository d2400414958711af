#pragma once

#include <functional>
#include <string>
#include <vector>

#include "task/watermark.h"

// A watermark's range as SQL, which every database's source builds alike.
namespace inlet::sql {

/// A watermark column, as a statement sees it.
struct OrderedColumn {
  std::string expression;
  /// The SQL for a value. Throws a config error for text that is not one.
  std::function<std::string(const std::string&)> literal;
  /// Conditions for the values that mark no progress and are in every range.
  std::vector<std::string> above_ordinary = {};
  /// The same for those that sort below all others, which only a range with no floor has.
  std::vector<std::string> below_ordinary = {};
};

/// The condition for values that are neither above nor below the ordinary, nor NULL.
std::string ordinary_condition(const OrderedColumn& column);
/// Conditions, each of which an index can serve, for the rows of a range. With a floor, no row meets two.
/// With a high, the last is the one for ordinary values.
std::vector<std::string> range_alternatives(const OrderedColumn& column, const WatermarkRange& range);
/// Them all as one.
std::string range_condition(const OrderedColumn& column, const WatermarkRange& range);
/// An integer expression for a row's Zone.
std::string zone_expression(const OrderedColumn& column, const WatermarkRange& range);

}  // namespace inlet::sql
