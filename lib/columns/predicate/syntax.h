#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace inlet::predicate {

struct Token {
  enum class Kind { word, quoted_name, number, string, symbol, end };

  Kind kind;
  /// Without its quotes and escapes.
  std::string text;
  size_t offset;
};

/// The last is of the kind `end`.
std::vector<Token> tokenize(std::string_view text);

/// An error that says at which character of the condition it lies.
Error fault_at(std::string_view text, size_t offset, std::string_view message, std::string hint = {},
               ErrorKind kind = ErrorKind::config);
/// The same, for SQL that lies outside the subset.
Error unsupported_at(std::string_view text, size_t offset, std::string_view what);

struct Operand {
  enum class Kind { column, null, boolean, number, string, date, timestamp };

  Kind kind = Kind::null;
  std::string text = {};
  size_t offset = 0;
};

/// The outcomes of comparing two values, as bits.
namespace order {
constexpr unsigned less = 1;
constexpr unsigned equal = 2;
constexpr unsigned greater = 4;
}  // namespace order

/// IN and BETWEEN are written as the comparisons that they stand for.
struct Condition {
  enum class Kind { all, any, negation, comparison, same, is_null, like, boolean };

  Kind kind;
  std::vector<Condition> parts = {};
  Operand left = {};
  Operand right = {};
  /// The orders under which a comparison is true.
  unsigned orders = order::equal;
  /// For LIKE.
  char escape = '\\';
};

struct Syntax {
  std::string text;
  std::string canonical;
  Condition root;
};

}  // namespace inlet::predicate
