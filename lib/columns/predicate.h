#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "columns/batch.h"

// Conditions on rows, in the part of Databricks SQL that inlet-conditions(7) describes.
namespace inlet {

namespace predicate {
struct Syntax;
struct Test;
}  // namespace predicate

/// A condition that is not yet tied to columns.
class Predicate {
 public:
  /// Throws a config error for text that is no condition, and an unsupported error that names any other part
  /// of SQL. Both say where.
  static Predicate parse(std::string_view text);

  /// Equal for texts that differ only in spaces, or in the case of names and keywords. Positions hold its
  /// digest, so its form never changes.
  const std::string& canonical() const;
  /// The names that it reads, perhaps with repeats.
  std::vector<std::string> columns() const;

 private:
  friend class RowTest;

  std::shared_ptr<const predicate::Syntax> syntax_;
};

/// A condition on the batches of one schema. Thread-safe.
class RowTest {
 public:
  /// Throws a config error for a column that the schema lacks, or values that cannot be compared.
  RowTest(const Predicate& condition, const Schema& schema);

  /// For each row, 1 if the condition is true, and 0 if it is false or unknown. The batch may have more
  /// columns after the schema's. Throws a data error for text that is compared as what it does not spell.
  std::vector<uint8_t> run(const Batch& batch) const;

 private:
  std::shared_ptr<const predicate::Test> test_;
};

}  // namespace inlet
