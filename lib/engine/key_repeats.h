#pragma once

#include <memory>

#include "engine/mapping.h"
#include "engine/row_hasher.h"

namespace inlet {

/// Counts the rows that a merge loses by chance: they have another row's key, and nothing orders the two.
class KeyRepeats {
 public:
  /// Null where that cannot happen: the key includes the source's primary key, or the rows come from files,
  /// whose order is their writer's. `written` are the transaction's columns.
  static std::unique_ptr<KeyRepeats> watch(const PassInput& input, const MappedSchema& mapped,
                                           const Merge& merge, const Schema& written);

  KeyRepeats(const Merge& merge, const Schema& written);

  /// Thread-safe.
  void see(const Batch& written) { rows_.add(hasher_.hash(written)); }
  /// Call it once, after the last row.
  void report(Findings& findings);

 private:
  /// The key's columns, and then those that order its changes.
  std::vector<std::string> columns_;
  RowHasher hasher_;
  RowSetBuilder rows_;
};

}  // namespace inlet
