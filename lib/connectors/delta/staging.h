#pragma once

#include <memory>
#include <string>

#include "delta/commit.h"
#include "delta/merge/output.h"
#include "delta/merge/plan.h"
#include "task/sink.h"

// From a load's rows to the files of its commit: by writing them as they come, or by a merge.
namespace inlet::delta {

struct SinkOptions {
  FileOptions files;
  Options properties;
  size_t keys_in_memory = MergeSpec::keys_in_memory_default;
};

/// The state that was read, with the protocol and metadata that the load needs. `snapshot` is null for a new
/// table. Throws if the table cannot take the load.
TableState plan_target(const Snapshot* snapshot, const LoadRequest& request, const SinkOptions& options);

struct Staged {
  /// Its operation and its files, apart from the removes of an overwrite, and what it relies on.
  Change change;
  /// Negative if the table shrinks.
  int64_t rows_added = 0;
  /// The URI of a new data file, or "".
  std::string witness = {};
};

/// The calls mean what those of Transaction do.
class Staging {
 public:
  virtual ~Staging() = default;

  virtual const Schema& schema() const = 0;
  virtual std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) = 0;
  /// `table` has the rows of the snapshot that the staging began with, perhaps in other files. The result
  /// must not outlive the staging.
  virtual Staged finish(const std::vector<Json>& receipts, const Snapshot* table,
                        const LoadContext& context) = 0;
};

/// What `destination` refers to must outlive the result.
std::unique_ptr<Staging> begin_staging(FileDestination destination, const Snapshot* snapshot,
                                       const TableState& target, const LoadRequest& request,
                                       const SinkOptions& options, const std::string& task_key);

}  // namespace inlet::delta
