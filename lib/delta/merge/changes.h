#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "delta/merge/key_filter.h"
#include "delta/merge/output.h"
#include "delta/spill.h"

namespace inlet::delta {

/// Keys are spilled in groups, by their digest, so that each group can be matched on its own.
constexpr uint32_t key_groups = 256;
void assign_key_groups(const Column& keys, std::vector<uint32_t>& groups);

/// The columns of Changes::keys. `place` is the change's segment times 2^32, plus its row there. `order` is
/// present if the plan has such columns; with timelines it is a sort key, or NULL for a removal. `content`
/// comes last if the plan keeps history.
namespace change_column {
enum : size_t { key, place, sequence, deleted, order };
}

/// The changes of one merge, in scratch files. Rows and keys are kept apart, so that the rows stay in the
/// order in which they came, and the table's new files get statistics as narrow as an append's.
struct Changes {
  Changes(const MergePlan& plan, bool table_is_empty)
      : are_data_files(table_is_empty && plan.schema.partitions.empty()), filter(plan) {}

  /// Whether the rows go straight into data files, each of which is a segment. In a first load few keys
  /// repeat, so most of these files stay as they are. With partitions, a row's place in its file would be
  /// unknown.
  bool are_data_files;
  /// Otherwise they are here, in numbered segments, with the plan's input schema.
  SpillSet rows;
  std::atomic<uint32_t> segments = 0;
  SpillSet keys;

  std::mutex mutex;
  /// The changes that have a key, and the rows that are added whatever their key.
  uint64_t count = 0;
  uint64_t inserts = 0;
  KeyFilter filter;
  std::map<uint32_t, FileAction> data_files;
};

/// One worker's part of the changes. They count only once it has finished.
class ChangeWriter {
 public:
  /// The first three must outlive it.
  ChangeWriter(const MergePlan& plan, Changes& changes, const FileDestination& destination,
               const LoadContext& context);

  /// The batch has the plan's input schema, then a sequence and whether the change is a delete.
  void write(const Batch& batch);
  /// Adds rows that replace none, and that no change overrides. The batch has the plan's input schema.
  void insert(const Batch& batch);
  void finish();

 private:
  void start_segment();
  void write_rows(std::span<const Column* const> inputs);
  void write_keys(const Batch& batch, std::span<const Column* const> table_columns);

  const MergePlan& plan_;
  Changes& changes_;
  Digester key_digester_;
  Digester content_digester_;
  KeyFilter filter_;
  std::unique_ptr<GroupSpill> rows_;
  std::unique_ptr<GroupSpill> keys_;
  std::optional<DataWriter> data_;
  Batch table_rows_;
  uint64_t count_ = 0;
  uint64_t inserts_ = 0;
  std::vector<uint32_t> segments_;
  uint64_t segment_rows_ = 0;
  Column key_digests_{digest_type()};
  Column content_digests_{digest_type()};
  Column sort_keys_{TypeId::binary};
  Column places_{TypeId::int64};
  std::vector<uint32_t> groups_;
};

}  // namespace inlet::delta
