#include "connectors/delta/transaction.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/ids.h"
#include "connectors/delta/shared_load.h"
#include "connectors/delta/standing.h"
#include "connectors/delta/table_turn.h"
#include "delta/commit.h"
#include "delta/deletion_vector.h"
#include "delta/maintenance.h"
#include "delta/paths.h"
#include "delta/properties.h"

namespace inlet::delta {
namespace {

bool changes_properties(const TableState& table, const Options& properties) {
  return !properties.empty() &&
         with_properties(table, properties).metadata.properties != table.metadata.properties;
}

bool only_rearranges(const ActionFile& commit) {
  const auto redefines = [](const Json& action) {
    return !action["metaData"].is_null() || !action["protocol"].is_null();
  };
  return commit.info()["operation"].text() == "OPTIMIZE" &&
         std::ranges::none_of(commit.actions(), redefines) &&
         commit.for_each_file([](const FileAction& file) { return !file.data_change; });
}

/// Every commit carries the task's txn, which fences the task's other loads that read an earlier version. One
/// that leaves the position alone repeats the txn's number, or gives 0 if there is none.
class DeltaTransaction : public Transaction {
 public:
  DeltaTransaction(Inspection seen, const LoadRequest& request, const SinkOptions& options)
      : seen_(std::move(seen)),
        folder_(*seen_.storage, seen_.task_key),
        overwrite_(request.overwrite),
        reads_files_(request.overwrite || request.merge || !request.replaced_files.empty()),
        changes_old_rows_(!request.replaced_files.empty() || (request.merge && request.merge->ends_all)),
        sets_properties_(seen_.snapshot && changes_properties(seen_.snapshot->state(), options.properties)),
        target_(plan_target(seen_.snapshot.get(), request, options)),
        layout_(target_, options.files) {
    if (request.marks_dropped && seen_.snapshot && !overwrite_)
      sets_properties_ |= inactive_columns(seen_.snapshot->state()) != inactive_columns(target_);
    const auto next_stem = [this] {
      mark();
      return TaskFolder::data_file_stem(load_id_, next_file_++);
    };
    staging_ = begin_staging({*seen_.storage, layout_, next_stem, load_id_}, seen_.snapshot.get(), target_,
                             request, options, seen_.task_key);
  }
  DeltaTransaction(const DeltaTransaction&) = delete;
  DeltaTransaction& operator=(const DeltaTransaction&) = delete;

  ~DeltaTransaction() override {
    try {
      if (!may_have_files_ || may_be_committed_) return;
      folder_.discard_load(load_id_);
      // Helpers that ended meanwhile still found the marker.
      if (shared_files_) remove_spare_files(*seen_.storage, load_id_, {});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the marker stays for the next commit
    }
  }

  const Schema& schema() const override { return staging_->schema(); }
  bool commits_when_empty() const override { return changes_old_rows_ || sets_properties_; }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return staging_->open_writer(context);
  }

  Json share() override {
    mark();
    shared_files_.emplace();
    return make_ticket(seen_.task_key, load_id_, target_);
  }

  CommitOutcome commit(const Commit& commit, const LoadContext& context) override {
    INLET_CHECK(!may_be_committed_);
    // The marker goes with the folder, or when a later commit of the task removes this load's files.
    if (is_marked_ && !folder_.has_marker(load_id_)) return CommitOutcome::conflict;
    mark();
    std::optional<TableTurn> turn;
    if (reads_files_ && seen_.snapshot) {
      turn.emplace(*seen_.storage, context.cancel);
      pass_compactions(context.cancel);
    }
    std::optional<Staged> staged = finish_staging(commit, context);
    if (!staged || has_lost_files(staged->change)) return CommitOutcome::conflict;
    if (shared_files_) {
      for (const FileAction& file : staged->change.files) {
        if (!file.is_remove) shared_files_->insert(path_in_table(file.path).value_or(""));
      }
    }
    listing_ = folder_.list();
    std::erase(listing_.loads, load_id_);
    dropped_annexes_ = commit.dropped_annexes;
    const CommitResult result = delta::commit(seen_.storage, seen_.snapshot.get(),
                                              make_change(commit, std::move(*staged)), context.cancel);
    if (result.outcome == CommitResult::conflict) return CommitOutcome::conflict;
    may_be_committed_ = true;
    if (result.outcome == CommitResult::unknown) return CommitOutcome::unknown;
    turn.reset();
    tidy(result.table, context);
    return CommitOutcome::committed;
  }

 private:
  void mark() {
    const std::lock_guard lock(mark_mutex_);
    if (is_marked_) return;
    may_have_files_ = true;
    folder_.create_marker({load_id_, target_.metadata.id, target_.version});
    is_marked_ = true;
  }

  /// The rows are the ones that were inspected, so the load need not start again.
  void pass_compactions(const CancelToken& cancel) {
    int64_t version = target_.version;
    while (const std::shared_ptr<const ActionFile> later = fetch_commit(*seen_.storage, version + 1)) {
      if (!only_rearranges(*later)) break;
      ++version;
    }
    if (version == target_.version || !seen_.snapshot->is_still_in_log()) return;
    std::shared_ptr<const Snapshot> now = Snapshot::load(seen_.storage, cancel, version);
    if (!now || now->state().metadata.id != target_.metadata.id) return;
    seen_.snapshot = std::move(now);
    target_.version = version;
  }

  /// None if another writer has taken away files that the load has to read.
  std::optional<Staged> finish_staging(const Commit& commit, const LoadContext& context) {
    try {
      return staging_->finish(commit.receipts, seen_.snapshot.get(), context);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::io || !has_removes_since_read()) throw;
      return std::nullopt;
    }
  }

  /// Another engine's vacuum, if told to keep nothing, takes files that are not committed yet.
  bool has_lost_files(const Change& change) const {
    const auto is_lost = [&](const std::optional<std::string>& uri) {
      const std::optional<std::string> path = uri ? path_in_table(*uri) : std::nullopt;
      return path && !seen_.storage->stat(*path);
    };
    std::atomic<bool> has_lost = false;
    for (const std::vector<FileAction>* files : {&change.files, &change.change_data}) {
      seen_.storage->for_each_path(files->size(), [&](size_t i) {
        const FileAction& file = (*files)[i];
        if (!file.is_remove && (is_lost(file.path) || is_lost(deletion_vector_uri(file.deletion_vector))))
          has_lost = true;
      });
    }
    return has_lost;
  }

  bool has_removes_since_read() const {
    for (int64_t version = target_.version + 1;; ++version) {
      const std::shared_ptr<const ActionFile> later = fetch_commit(*seen_.storage, version);
      if (!later || later->has_removes()) return later != nullptr;
    }
  }

  Change make_change(const Commit& commit, Staged staged) {
    Change change = std::move(staged.change);
    change.id = load_id_;
    change.target = target_;
    if (overwrite_ && seen_.snapshot) {
      seen_.snapshot->for_each_file([&, now = now_millis()](const FileAction& file) {
        change.files.push_back(file.removal(now));
        return true;
      });
    }
    if (commit.rejected)
      change.parameters.set("rejectedRows", folder_.create_rejected(load_id_, *commit.rejected));
    change.app_id = folder_.app_id();
    if (!commit.position) {
      put_annexes(commit.annexes);
      change.stage_txn = [this](const std::string&) { return number_read(); };
      return change;
    }
    PositionRecord record = make_record(*commit.position, staged.rows_added, staged.witness);
    for (const Annex& annex : commit.annexes) {
      if (!annex.is_repeated) record.added_annexes.push_back(annex.name);
    }
    record.dropped_annexes = commit.dropped_annexes;
    // Passing such a commit would hide the gap that it makes.
    if (record.position.incremental) change.conflicts_with = may_take_rows;
    change.stage_txn = [this, record, annexes = commit.annexes](const std::string& table_id) mutable {
      record.table_id = table_id;
      // The record comes first, so that it tells which annexes a killed load has left.
      const int64_t number = folder_.create_record(record);
      put_annexes(annexes);
      return number;
    };
    return change;
  }

  void put_annexes(const std::vector<Annex>& annexes) {
    for (const Annex& annex : annexes)
      seen_.storage->put(folder_.annex_path(annex.name), *annex.content, IfExists::keep);
  }

  int64_t number_read() const { return target_.txn_of(folder_.app_id()).value_or(Txn()).version; }

  PositionRecord make_record(const Position& position, int64_t rows_added,
                             const std::string& file_added) const {
    const int64_t highest =
        std::max<int64_t>(number_read(), listing_.records.empty() ? 0 : listing_.records.back());
    PositionRecord record{highest + 1, {}, target_.version, load_id_, std::nullopt, file_added, position};
    if (!position.incremental) return record;
    const bool keeps_rows = seen_.snapshot && !overwrite_;
    const std::optional<int64_t> rows_kept = keeps_rows ? count_rows(*seen_.snapshot, seen_.record) : 0;
    if (rows_kept) record.table_rows = *rows_kept + rows_added;
    if (file_added.empty() && keeps_rows && seen_.record) record.witness = seen_.record->witness;
    return record;
  }

  void tidy(const TableState& table, const LoadContext& context) {
    const auto attempt = [&](std::string_view what, const std::function<void()>& step) {
      try {
        step();
      } catch (...) {
        context.findings.warn(
            fmt::format("committed, but could not {}: {}", what, current_error().message()));
      }
    };
    bool is_tidy = false;
    attempt("remove the files of earlier loads", [&] {
      settle_loads(*seen_.storage, folder_, listing_, table, table.version, seen_.record, context.cancel);
      for (const std::string& name : dropped_annexes_) seen_.storage->remove(folder_.annex_path(name));
      folder_.prune_records(listing_, table.txn_of(folder_.app_id())->version);
      if (shared_files_) remove_spare_files(*seen_.storage, load_id_, *shared_files_);
      is_tidy = true;
    });
    attempt("checkpoint and clean the log",
            [&] { maintain_log(seen_.storage, table, seen_.snapshot.get(), context.cancel); });
    // Until it goes, it tells the next run that something may be left.
    if (is_tidy) attempt("remove the load's marker", [&] { folder_.remove_marker(load_id_); });
    // Helpers that ended meanwhile still found the marker.
    if (shared_files_) {
      attempt("remove the files of other attempts",
              [&] { remove_spare_files(*seen_.storage, load_id_, *shared_files_); });
    }
  }

  Inspection seen_;
  TaskFolder folder_;
  bool overwrite_;
  bool reads_files_;
  /// Even if it is given none.
  bool changes_old_rows_;
  bool sets_properties_;
  /// The state that was read, with the protocol and metadata that the load needs.
  TableState target_;
  FileLayout layout_;
  std::string load_id_ = random_uuid();
  std::atomic<uint64_t> next_file_ = 0;
  std::mutex mark_mutex_;
  bool is_marked_ = false;
  bool may_have_files_ = false;
  bool may_be_committed_ = false;
  /// Set once other processes may write, and filled with the paths that the commit names.
  std::optional<std::set<std::string>> shared_files_;
  TaskListing listing_;
  std::vector<std::string> dropped_annexes_;
  std::unique_ptr<Staging> staging_;
};

}  // namespace

std::unique_ptr<Transaction> begin_load(Inspection seen, const LoadRequest& request,
                                        const SinkOptions& options) {
  return std::make_unique<DeltaTransaction>(std::move(seen), request, options);
}

}  // namespace inlet::delta
