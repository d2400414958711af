#pragma once

#include <optional>
#include <vector>

#include "columns/predicate.h"
#include "engine/mapping.h"

namespace inlet {

/// What a task's filter and its condition for deletes make of each row. Thread-safe.
class RowChoice {
 public:
  /// For a pass that loads. Throws if a condition does not fit the source's columns.
  RowChoice(const PassInput& input, const Pass& pass, const MappedSchema& mapped,
            const std::optional<Merge>& merge);
  /// Takes only the rows that the destination should have.
  RowChoice(const ReadSpec& read, const Schema& source);

  /// Takes the rows that are left out off the batch, and says for each of the others whether it is a delete.
  std::vector<uint8_t> apply(Batch& batch) const;

 private:
  void blank(Batch& batch, size_t row) const;

  std::optional<RowTest> filter_;
  std::optional<RowTest> deleted_when_;
  /// The batch ends with the source's own marks of deletes.
  bool has_marks_ = false;
  /// Whether the rows that fail the filter, and those that count as deleted, become deletes.
  bool deletes_others_ = false;
  bool deletes_ = false;
  /// The columns that a delete has no use for, and whose values must not make it a bad row.
  std::vector<size_t> spare_;
};

}  // namespace inlet
