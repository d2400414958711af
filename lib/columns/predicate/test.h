#pragma once

#include <optional>

#include "columns/batch.h"
#include "columns/predicate/syntax.h"

namespace inlet::predicate {

/// One of a batch's columns, or a constant.
struct Value {
  /// As it is compared. Text is converted to this type first, if it is another.
  Type type;
  size_t column = 0;
  /// One row.
  std::shared_ptr<const Column> constant = {};
  /// For messages.
  std::string name = {};
};

/// A LIKE pattern has a byte to match, or one of these, in each place.
constexpr int any_character = -1;
constexpr int any_text = -2;

/// A Condition with its operands found and typed. A bare boolean has become a comparison.
struct Test {
  Condition::Kind kind;
  std::vector<Test> parts = {};
  Value left = {};
  Value right = {};
  unsigned orders = order::equal;
  std::vector<int> pattern = {};
};

}  // namespace inlet::predicate
