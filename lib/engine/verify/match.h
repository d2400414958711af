#pragma once

#include "base/json.h"
#include "engine/verify/prints.h"
#include "task/sink.h"

namespace inlet::verify {

struct MatchRules {
  /// The destination may have rows that the source does not.
  bool keeps_surplus = false;
  /// Of each kind of fault.
  size_t examples_max = 0;
  /// A pending row is never among the due ones too, as one of a log is.
  bool has_pending_apart = false;
};

/// What a comparison has found. The counts are of rows.
struct Differences {
  /// Of the rows that were compared. They are equal if there is no fault.
  Total source;
  Total stored;
  uint64_t missing = 0;
  uint64_t extra = 0;
  uint64_t different = 0;
  /// Rows that one side has, and the other need not.
  uint64_t unchecked = 0;
  /// The extra rows whose key the source lacks, and those of them that are one of several versions.
  uint64_t gone = 0;
  uint64_t gone_versions = 0;
  /// The rows that only the destination has, under a key that is not compared.
  uint64_t stored_ahead = 0;
  std::vector<Json> examples;

  uint64_t faults() const { return missing + extra + different; }
};

/// What would take the differences away.
struct Mending {
  /// The groups of `keys`.
  enum Group : uint32_t { gone, faulty };

  explicit Mending(const Shape& shape) : key(shape.shown_fields()), keys(key) {}

  /// Writes a delete for each key of a group to a merge, and returns how many. The sequence counts on.
  uint64_t write_deletes(Group group, const Schema& target, int64_t& sequence, BatchWriter& writer) const;

  /// The rows to add and to take away, as Fingerprinter::hash gives them.
  RowSetBuilder wanted;
  RowSetBuilder unwanted;
  Schema key;
  /// The stored keys that the source lacks, and the other keys with a fault.
  delta::GroupSpill keys;
  /// Whether replacing the rows of those keys is all that it takes.
  bool is_by_key = true;
};

/// Finds the rows that differ, in bounded memory. `mending` may be null.
Differences match(const Prints& prints, const MatchRules& rules, Mending* mending, const CancelToken& cancel);

}  // namespace inlet::verify
