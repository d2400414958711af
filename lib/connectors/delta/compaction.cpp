#include "connectors/delta/compaction.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "connectors/delta/standing.h"
#include "connectors/delta/table_turn.h"
#include "delta/features.h"
#include "delta/later_deletes.h"
#include "delta/maintenance.h"

namespace inlet::delta {

int64_t bytes_of_bin(const Bin& bin) {
  int64_t bytes = 0;
  for (const FileAction& file : bin) bytes += file.size.value_or(0);
  return bytes;
}

void Compacted::count(const Bin& bin, size_t files) {
  files_removed += bin.size();
  files_added += files;
  bytes_rewritten += bytes_of_bin(bin);
}

Compaction::Compaction(std::shared_ptr<Storage> storage, const Snapshot& snapshot, const FileOptions& options,
                       const CancelToken& cancel)
    : storage_(std::move(storage)),
      snapshot_(snapshot),
      cancel_(cancel),
      layout_(snapshot.state(), options),
      folder_(*storage_, digest("optimize")),
      id_(random_uuid()) {
  check_writable(snapshot.state().protocol);
}

Compacted Compaction::run(std::vector<Bin> bins, Cores cores) {
  bins_ = std::move(bins);
  const TaskListing earlier = folder_.list();
  folder_.create_marker({id_, snapshot_.state().metadata.id, snapshot_.version()});
  Compacted done;
  CommitResult result{CommitResult::conflict};
  try {
    const FileDestination destination{*storage_, layout_,
                                      [&] { return TaskFolder::data_file_stem(id_, next_file_++); }, id_};
    if (cores == all_cores) written_ = rewrite_bins(destination, bins_, cancel_);
    while (written_.size() < bins_.size())
      written_.push_back(rewrite_bin(destination, bins_[written_.size()], cancel_));
    result = try_commit(done);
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
    return {.version = snapshot_.version(), .is_whole = false};
  }
  done.version = result.table.version;
  for (const std::string& uri : unused_) storage_->remove(percent_decode(uri));
  folder_.remove_marker(id_);
  settle_loads(*storage_, folder_, earlier, result.table, result.table.version, std::nullopt, cancel_);
  maintain_log(storage_, result.table, base_.get(), cancel_);
  return done;
}

CommitResult Compaction::try_commit(Compacted& done) {
  const TableTurn turn(*storage_, cancel_);
  base_ = Snapshot::load(storage_, cancel_);
  if (!base_ || !is_still_wanted(base_->state())) return {CommitResult::conflict};
  const LiveFiles live = fetch_live(*base_);
  DeletionVectorWriter vectors(*storage_, id_);
  std::vector<FileAction> actions;
  for (size_t bin = 0; bin < bins_.size(); ++bin) {
    if (add_actions(bin, live, vectors, actions)) {
      done.count(bins_[bin], written_[bin].size());
      continue;
    }
    done.is_whole = false;
    for (const FileAction& file : written_[bin]) unused_.push_back(file.path);
  }
  vectors.finish();
  if (actions.empty() || !folder_.has_marker(id_)) return {CommitResult::conflict};
  return commit(storage_, base_.get(), make_change(base_->state(), std::move(actions)), cancel_);
}

/// A compaction that has committed meanwhile may take this one's files for those of a killed run.
bool Compaction::is_still_wanted(const TableState& now) const {
  const TableState& read = snapshot_.state();
  return now.metadata.id == read.metadata.id && now.metadata.schema == read.metadata.schema &&
         now.metadata.partition_columns == read.metadata.partition_columns && now.protocol == read.protocol &&
         now.txn_of(folder_.app_id()) == read.txn_of(folder_.app_id());
}

Compaction::LiveFiles Compaction::fetch_live(const Snapshot& now) const {
  std::set<std::string> paths;
  for (const Bin& bin : bins_) {
    for (const FileAction& file : bin) paths.insert(percent_decode(file.path));
  }
  LiveFiles live;
  now.for_each_file([&](FileAction& file) {
    if (std::string path = percent_decode(file.path); paths.contains(path))
      live.emplace(std::move(path), std::move(file));
    return live.size() < paths.size();
  });
  return live;
}

/// False if the bin must be left out.
bool Compaction::add_actions(size_t bin, const LiveFiles& live, DeletionVectorWriter& vectors,
                             std::vector<FileAction>& actions) {
  std::vector<const FileAction*> now;
  bool has_changed = false;
  for (const FileAction& file : bins_[bin]) {
    const auto found = live.find(percent_decode(file.path));
    now.push_back(found == live.end() ? nullptr : &found->second);
    has_changed |= found == live.end() || found->second.identity() != file.identity();
  }
  if (has_changed &&
      (!takes_deletion_vectors(base_->state()) || std::ranges::count(now, nullptr) == std::ssize(now)))
    return false;
  const std::vector<FileAction>& written = written_[bin];
  const std::optional<std::vector<DeletionVector>> deleted =
      has_changed ? find_later_deletes(*storage_, bins_[bin], now, written)
                  : std::vector<DeletionVector>(written.size());
  if (!deleted) return false;
  for (const FileAction* file : now) {
    if (file != nullptr) actions.push_back(file->removal(now_millis()));
  }
  for (size_t i = 0; i < written.size(); ++i) {
    const DeletionVector& gone = (*deleted)[i];
    const uint64_t rows = written[i].stored_rows().value();
    if (gone.size() == rows) {
      unused_.push_back(written[i].path);
    } else {
      actions.push_back(gone.size() == 0 ? written[i]
                                         : with_deletion_vector(written[i], rows, vectors.write(gone)));
    }
  }
  return true;
}

Change Compaction::make_change(const TableState& now, std::vector<FileAction> actions) const {
  Change change{.id = id_, .target = now, .operation = "OPTIMIZE", .parameters = Json::object()};
  std::set<std::string> removed;
  for (FileAction& file : actions) {
    file.data_change = false;
    if (file.is_remove) removed.insert(file.identity());
  }
  change.metrics = Json::object({{"numRemovedFiles", std::to_string(removed.size())},
                                 {"numAddedFiles", std::to_string(actions.size() - removed.size())}});
  change.files = std::move(actions);
  change.keeps_row_ids = false;
  change.reads_rows = true;
  change.app_id = folder_.app_id();
  change.stage_txn = [number = now.txn_of(change.app_id).value_or(Txn()).version](
                         const std::string& /*table_id*/) { return number + 1; };
  change.depends_on = [removed = std::move(removed)](const FileAction& file) {
    return removed.contains(file.identity());
  };
  return change;
}

}  // namespace inlet::delta
