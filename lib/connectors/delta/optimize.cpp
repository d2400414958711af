#include <algorithm>
#include <atomic>
#include <set>

#include "base/ids.h"
#include "connectors/delta/source.h"
#include "connectors/delta/task_folder.h"
#include "connectors/delta/upkeep.h"
#include "delta/commit.h"
#include "delta/features.h"
#include "delta/maintenance.h"
#include "delta/rearrange.h"

namespace inlet::delta {
namespace {

bool has_deleted_rows(const FileAction& file) { return !file.deletion_vector.is_null(); }

std::vector<Bin> choose_bins(const Snapshot& snapshot, uint64_t target_bytes) {
  std::vector<FileAction> files;
  snapshot.for_each_file([&](FileAction& file) {
    // Rewriting a clustered file in another order would undo its clustering.
    const bool is_small =
        file.size < static_cast<int64_t>(target_bytes / 2) && file.clustering_provider.is_null();
    if (is_small || has_deleted_rows(file)) files.push_back(std::move(file));
    return true;
  });
  std::vector<Bin> bins = pack_bins(std::move(files), target_bytes);
  std::erase_if(bins, [](const Bin& bin) { return bin.size() == 1 && !has_deleted_rows(bin[0]); });
  return bins;
}

/// Stages its files as a load does, under a task of its own, so that vacuum leaves them alone.
class Compaction {
 public:
  Compaction(std::shared_ptr<Storage> storage, const OptimizeOptions& options, const CancelToken& cancel)
      : storage_(std::move(storage)),
        cancel_(cancel),
        snapshot_(require_snapshot(storage_, cancel)),
        layout_(snapshot_->state(), {.target_bytes = options.target_bytes}),
        folder_(*storage_, digest("optimize")),
        bins_(choose_bins(*snapshot_, layout_.target_bytes)) {
    check_writable(snapshot_->state().protocol);
  }

  bool is_needed() const { return !bins_.empty(); }

  Json describe(int64_t version, size_t files_added) const {
    size_t files = 0;
    int64_t bytes = 0;
    for (const Bin& bin : bins_) {
      files += bin.size();
      for (const FileAction& file : bin) bytes += file.size.value_or(0);
    }
    return Json::object({{"table", storage_->location_of("")},
                         {"version", version},
                         {"files_removed", files},
                         {"files_added", files_added},
                         {"bytes_rewritten", bytes}});
  }
  Json describe_plan() const { return describe(snapshot_->version(), bins_.size()); }

  /// None if another writer changed one of the files meanwhile.
  std::optional<Json> run() {
    folder_.create_marker({id_, snapshot_->state().metadata.id, snapshot_->version()});
    size_t files_added = 0;
    CommitResult result{CommitResult::conflict};
    try {
      const auto next_stem = [&] { return TaskFolder::data_file_stem(id_, next_file_++); };
      std::vector<FileAction> actions = rearrange({*storage_, layout_, next_stem, id_}, bins_, cancel_);
      files_added = std::ranges::count(actions, false, &FileAction::is_remove);
      if (folder_.has_marker(id_))
        result = commit(storage_, snapshot_.get(), make_change(std::move(actions)), cancel_);
    } catch (...) {
      folder_.discard_load(id_);
      throw;
    }
    if (result.outcome == CommitResult::unknown) {
      throw Error(ErrorKind::io, "cannot tell whether the compaction was committed",
                  "the rows are the same either way; run it again");
    }
    if (result.outcome == CommitResult::conflict) {
      folder_.discard_load(id_);
      return std::nullopt;
    }
    folder_.remove_marker(id_);
    maintain_log(storage_, result.table, snapshot_.get(), cancel_);
    return describe(result.table.version, files_added);
  }

 private:
  Change make_change(std::vector<FileAction> actions) const {
    Change change{
        .id = id_, .target = snapshot_->state(), .operation = "OPTIMIZE", .parameters = Json::object()};
    std::set<std::string> removed;
    for (const FileAction& file : actions) {
      if (file.is_remove) removed.insert(file.identity());
    }
    change.metrics = Json::object({{"numRemovedFiles", std::to_string(removed.size())},
                                   {"numAddedFiles", std::to_string(actions.size() - removed.size())}});
    change.files = std::move(actions);
    change.keeps_row_ids = false;
    change.reads_rows = true;
    change.app_id = folder_.app_id();
    change.stage_txn = [](const std::string& /*table_id*/) { return int64_t{0}; };
    change.depends_on = [removed = std::move(removed)](const FileAction& file) {
      return removed.contains(file.identity());
    };
    return change;
  }

  std::shared_ptr<Storage> storage_;
  const CancelToken& cancel_;
  std::shared_ptr<const Snapshot> snapshot_;
  FileLayout layout_;
  TaskFolder folder_;
  std::vector<Bin> bins_;
  std::string id_ = random_uuid();
  std::atomic<uint64_t> next_file_ = 0;
};

}  // namespace

Json optimize(const std::shared_ptr<Storage>& storage, const OptimizeOptions& options,
              const CancelToken& cancel) {
  constexpr int attempts = 5;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Compaction compaction(storage, options, cancel);
    if (options.dry_run || !compaction.is_needed()) return compaction.describe_plan();
    if (std::optional<Json> done = compaction.run()) return *done;
  }
  throw Error(ErrorKind::destination, "other writers keep changing the files to compact",
              "run it again when the table is quieter");
}

}  // namespace inlet::delta
