#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace inlet::salesforce {

/// A query of fields, taken apart so that conditions can be added.
struct Soql {
  /// Throws an unsupported error that names what is selected, unless it is all fields and parents' fields.
  static Soql parse(std::string_view text);

  /// Whether other selections, conditions and clauses keep its meaning.
  bool is_refinable() const { return tail.empty(); }
  /// With a further condition, which may be empty.
  Soql where(const std::string& more) const;
  /// With another selection, such as "COUNT()".
  std::string text(std::string_view selection) const;
  std::string text() const;

  /// Names, or paths such as Account.Owner.Name.
  std::vector<std::string> fields;
  std::string object;
  std::string alias = {};
  std::string condition = {};
  /// All that follows the object, if that is more than a condition.
  std::string tail = {};
};

/// The literal of the second in which a time lies.
std::string time_literal(int64_t micros);

}  // namespace inlet::salesforce
