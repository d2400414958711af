#pragma once

#include <functional>
#include <memory>

#include "engine/mapping.h"
#include "engine/open_task.h"

namespace inlet {

/// A destination's rows, turned back into those columns of the source that they hold.
class StoredRows {
 public:
  /// The destination has been inspected, and exists. `cancel` must outlive this.
  StoredRows(const OpenTask& open, const Schema& source, const CancelToken& cancel);
  /// Only the lookup's columns and current versions, and of those at least the rows that it asks for.
  StoredRows(const OpenTask& open, const Schema& source, const Lookup& lookup, const CancelToken& cancel);

  const Schema& schema() const { return reversed_.fields; }
  /// Reads until `take` returns false.
  void scan(const std::function<bool(const Batch&)>& take);
  /// A column with the highest value in inlet's own order, or with none. The end of the year 9999 does not
  /// count, since it stands for infinity. `has_null`, if given, is set if a row has no value.
  Column fetch_highest(size_t column, bool* has_null = nullptr);

 private:
  /// `lookup` may be null.
  void reverse_mapping(const Task& task, const Schema& source, const Lookup* lookup);

  const CancelToken& cancel_;
  std::unique_ptr<Source> table_;
  Schema stored_;
  MappedSchema reversed_;
  /// A column that is NULL in the rows to give.
  std::optional<size_t> end_;
};

}  // namespace inlet
