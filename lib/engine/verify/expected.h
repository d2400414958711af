#pragma once

#include <atomic>

#include "engine/conformer.h"
#include "engine/cores.h"
#include "engine/row_choice.h"
#include "engine/verify/prints.h"

// A source's rows as a load would hand them to the destination.
namespace inlet::verify {

/// One thread's part in a scan of the source.
class RowTaker {
 public:
  virtual ~RowTaker() = default;

  /// See BatchWriter::begin_split.
  virtual void begin_split(const std::string& /*file*/) {}
  /// The batch starts with the shape's columns, and is left fit only to be cleared. Rows that are neither due
  /// nor optional hold only what identifies them.
  virtual void take(Batch& rows, std::span<const Role> roles, std::span<const int64_t> sequences) = 0;
  virtual void finish() {}
};

std::unique_ptr<RowTaker> take_prints(Prints& prints);

/// Filters and converts a source's batches. Thread-safe.
class Projection {
 public:
  /// What one thread keeps from batch to batch.
  struct Lane {
    RowTaker& taker;
    /// For the rows that do not fit.
    Findings& findings;
    /// Null unless the destination has more to say about values than their types do.
    std::unique_ptr<BatchWriter> screen = {};
    Provenance provenance = {};
    int64_t sequence = 0;
    Batch converted = {};
  };

  /// Of `read` only the conditions and the method count. `shape` outlives it.
  Projection(const ReadSpec& read, const Schema& source, const MappedSchema& mapped, const Shape& shape);

  /// `batch` starts with the source's columns, and is left fit only to be cleared. It changes `roles`.
  void apply(Batch& batch, std::vector<Role>& roles, Lane& lane) const;

 private:
  Batch copy_names(const Batch& batch) const;
  void give(Batch& rows, const std::vector<Role>& roles, Lane& lane) const;

  const Shape& shape_;
  /// The conditions that leave a row out, and those that make it a delete.
  RowChoice filter_;
  RowChoice deleter_;
  Conformer conformer_;
  /// The source's columns that identify a row, and what converts just those.
  std::vector<size_t> naming_;
  std::optional<Conformer> namer_;
};

struct SourceScan {
  Source& source;
  const std::vector<Json>& splits;
  /// Of the readers' batches.
  const Schema& schema;
  const Projection& projection;
  /// Changes the roles of a batch's rows, which are all due. Thread-safe.
  std::function<void(const Batch&, const Json& split, std::span<Role>)> judge;
  std::function<std::unique_ptr<RowTaker>()> open_taker;
  /// For the rows that were read, and do not fit.
  Findings& misfits;
  /// Null, or the transaction whose writers screen the rows.
  Transaction* screen = nullptr;
  Provenance provenance = {};
  /// Whether one taker must get all the rows, in the source's order.
  bool keeps_order = false;
  /// May be null.
  std::atomic<uint64_t>* rows_seen = nullptr;
};

/// The context's findings get the rows that cannot be read.
void scan_source(const SourceScan& scan, Cores& cores, const LoadContext& context);

}  // namespace inlet::verify
