#pragma once

#include <optional>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "columns/cast.h"
#include "columns/findings.h"
#include "engine/mapping.h"

namespace inlet {

/// Where a batch comes from: what audit columns say of it.
struct Provenance {
  int64_t time_micros = 0;
  std::string run_id = {};
  std::optional<std::string> window_start = {};
  std::optional<std::string> window_end = {};
  std::string file = {};
  std::string origin = {};
  /// Null unless the batch has exactly the rows that this reader gave last.
  BatchReader* reader = nullptr;
};

/// Turns a source's batches into a destination's: picks columns by name, converts them, adds the audit
/// columns, and fills those that the source lacks with NULL. Thread-safe.
class Conformer {
 public:
  /// Throws if a column can never be converted, or must not be NULL and is not offered. `key` names rows in
  /// messages.
  Conformer(Schema source, const MappedSchema& mapped, Schema target, std::vector<std::string> key);

  /// Warns of what the difference between the two schemas does to every row.
  void report(Findings& findings) const;

  /// Fills the first columns of `out`, which are empty and have the target schema, and leaves `in` fit only
  /// to be cleared. Rows that do not fit are rejected, and dropped from any further columns of `out` too.
  void apply(Batch& in, Batch& out, Findings& findings, const Provenance& provenance = {}) const;

 private:
  struct Step {
    std::optional<size_t> origin;
    std::optional<AuditColumn> audit;
    CastRules rules;
    /// The column can be handed over as it is, if no value is too long.
    bool moves = false;
    bool changes_meaning = false;
  };

  void fill_audit(size_t target_index, const Provenance& provenance, size_t rows, Column& to,
                  Findings& findings) const;
  void count_changes(size_t target_index, const CastFaults& faults, size_t times, Findings& findings) const;
  std::string why_misfit(const Column& from, size_t row, size_t target_index) const;
  BadRow bad_row(const Batch& in, uint32_t row, size_t target_index, const Provenance& provenance) const;
  std::string where(const Batch& in, uint32_t row, const Provenance& provenance) const;

  Schema source_;
  Schema target_;
  std::vector<std::string> key_;
  std::vector<Step> steps_;
};

}  // namespace inlet
