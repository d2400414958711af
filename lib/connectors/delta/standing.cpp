#include "connectors/delta/standing.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "columns/parse.h"
#include "connectors/delta/shared_load.h"
#include "delta/commit.h"

namespace inlet::delta {
namespace {

bool is_restore(const ActionFile& commit) { return commit.info()["operation"].text() == "RESTORE"; }

/// "overwritten", "replaced" or "truncated", by the names that Spark and delta-rs give operations; or "".
std::string_view emptying_of(const ActionFile& commit) {
  const std::string& operation = commit.info()["operation"].text();
  const Json& parameters = commit.info()["operationParameters"];
  const std::string& predicate = parameters["predicate"].text();
  const bool is_partial =
      !predicate.empty() && predicate != "[]" && predicate != "true" && predicate != R"(["true"])";
  if (operation.find("REPLACE TABLE") != std::string::npos) return "replaced";
  if (operation == "CLONE" && commit.has_removes()) return "replaced";
  if (operation == "TRUNCATE") return "truncated";
  if (operation == "DELETE" && !is_partial && commit.has_removes()) return "truncated";
  const bool overwrites = equals_ignoring_case(parameters["mode"].text(), "overwrite") ||
                          equals_ignoring_case(parameters["outputMode"].text(), "complete");
  return overwrites && (!is_partial || commit.has_removes()) ? "overwritten" : "";
}

/// What a commit adds to a sum that is equal for two versions with the same files.
uint64_t change_of_files(const ActionFile& commit) {
  uint64_t sum = 0;
  commit.for_each_file([&](const FileAction& file) {
    const uint64_t hash = std::hash<std::string>()(file.identity());
    // Otherwise it only repeats a live file, with new statistics or row ids.
    if (file.data_change || commit.has_removes()) sum += file.is_remove ? -hash : hash;
    return true;
  });
  return sum;
}

/// Whether reading the checkpoint costs less than reading the commits from this version on.
bool is_far_back(const Snapshot& snapshot, int64_t version) {
  const int64_t commits_max = 100 + static_cast<int64_t>(snapshot.checkpoint_bytes() / 1000);
  return snapshot.checkpoint_version() - version > commits_max;
}

/// The record's count, and the rows that others have appended to what it read. None if more has happened.
std::optional<int64_t> count_on_from(const PositionRecord& record, const Snapshot& snapshot) {
  if (!record.table_rows || is_far_back(snapshot, record.read_version + 1)) return std::nullopt;
  int64_t total = *record.table_rows;
  const auto add = [&](const FileAction& file) {
    const std::optional<int64_t> rows = file.live_rows();
    return file.data_change && rows && !__builtin_add_overflow(total, *rows, &total);
  };
  bool has_own = false;
  for (int64_t version = record.read_version + 1; version <= snapshot.version(); ++version) {
    const std::shared_ptr<const ActionFile> commit = snapshot.fetch_commit(version);
    if (!commit || commit->has_removes()) return std::nullopt;
    if (change_id_of(*commit) == record.load_id) {
      has_own = true;
    } else if (commit->has_files()) {
      // Other operations may add a live file again.
      const std::string& operation = commit->info()["operation"].text();
      const bool appends = operation == "WRITE" || operation == "STREAMING UPDATE";
      if (!appends || !commit->for_each_file(add)) return std::nullopt;
    }
  }
  return has_own ? std::optional(total) : std::nullopt;
}

/// Follows the commits after a position's own, to see whether its rows may have gone.
class GapFinder {
 public:
  GapFinder(const Storage& storage, const Snapshot& snapshot, const PositionRecord& record)
      : storage_(storage), snapshot_(snapshot), record_(record), own_version_(record.read_version + 1) {}

  std::string find() {
    if (is_far_back(snapshot_, own_version_) && is_witness_live()) return {};
    follow_commits();
    std::string gap = gap_at(snapshot_.version());
    return gap.empty() && has_missed_commits_ ? judge_by_rows() : gap;
  }

 private:
  void follow_commits() {
    for (int64_t version = own_version_; version <= snapshot_.version(); ++version) {
      const std::shared_ptr<const ActionFile> commit = snapshot_.fetch_commit(version);
      if (!commit) {
        has_missed_commits_ = true;
        const std::vector<int64_t> later = list_log(storage_, version + 1).commits;
        if (later.empty()) return;
        version = later[0] - 1;
      } else if (change_id_of(*commit) == record_.load_id) {
        own_version_ = version;
        has_missed_commits_ = false;
        gaps_.clear();
      } else if (is_restore(*commit)) {
        gaps_[version] = gap_after_restore(*commit, version);
      } else if (const std::string_view what = emptying_of(*commit); !what.empty()) {
        gaps_[version] = fmt::format("the table was {} (in version {})", what, version);
      }
    }
  }

  std::string gap_at(int64_t version) const {
    const auto after = gaps_.upper_bound(version);
    return after == gaps_.begin() ? "" : std::prev(after)->second;
  }

  std::string gap_after_restore(const ActionFile& commit, int64_t version) const {
    int64_t target = 0;
    if (parse_integer(commit.info()["operationParameters"]["version"].text(), target)) {
      if (target >= own_version_) return gap_at(target);
      return fmt::format("the table was restored to version {} (in version {})", target, version);
    }
    // A restore to a time does not say which version that was, nor in which zone; the files tell.
    uint64_t sum = 0;
    for (int64_t undone = version; undone > own_version_; --undone) {
      const std::shared_ptr<const ActionFile> earlier = snapshot_.fetch_commit(undone);
      if (!earlier) break;
      sum += change_of_files(*earlier);
      if (sum == 0) return gap_at(undone - 1);
    }
    return fmt::format("the table was restored to an earlier time (in version {})", version);
  }

  bool is_witness_live() const {
    const std::string path = percent_decode(record_.witness);
    return !path.empty() && !snapshot_.for_each_file(
                                [&](const FileAction& file) { return percent_decode(file.path) != path; });
  }

  std::string judge_by_rows() const {
    if (is_witness_live()) return {};
    const int64_t before = record_.table_rows.value_or(record_.witness.empty() ? 0 : 1);
    const std::optional<int64_t> now = snapshot_.count_rows();
    if (!now || *now >= before) return {};
    return fmt::format("the table shrank from {} to {}, in commits that have been cleaned from its log",
                       before, count_of(*now, "row"));
  }

  const Storage& storage_;
  const Snapshot& snapshot_;
  const PositionRecord& record_;
  /// The lowest that it can be, until the commit is found.
  int64_t own_version_;
  bool has_missed_commits_ = false;
  /// The gap, or "", from each of these versions on.
  std::map<int64_t, std::string> gaps_;
};

/// For a task that has no txn: the newest position that was committed to this table all the same.
std::optional<PositionRecord> find_expired(const Storage& storage, const Snapshot& snapshot,
                                           const TaskFolder& folder, const CancelToken& cancel) {
  const TaskListing listing = folder.list();
  for (const int64_t number : std::views::reverse(listing.records)) {
    std::optional<PositionRecord> record = folder.fetch_record(number);
    if (!record || record->table_id != snapshot.state().metadata.id) continue;
    const LoadFate fate =
        fetch_fate(storage, record->load_id, record->read_version, snapshot.version(), cancel);
    // A load that never committed keeps its marker for as long as its record.
    const bool is_marked = std::ranges::find(listing.loads, record->load_id) != listing.loads.end();
    if (fate == LoadFate::committed || (fate == LoadFate::unknown && !is_marked)) return record;
  }
  return std::nullopt;
}

}  // namespace

LoadFate fetch_fate(const Storage& storage, const std::string& load_id, int64_t read_version,
                    int64_t last_version, const CancelToken& cancel,
                    std::shared_ptr<const ActionFile>* found) {
  for (int64_t version = read_version + 1; version <= last_version; ++version) {
    cancel.check();
    const std::shared_ptr<const ActionFile> commit = fetch_commit(storage, version);
    if (!commit) return LoadFate::unknown;
    if (change_id_of(*commit) != load_id) continue;
    if (found != nullptr) *found = commit;
    return LoadFate::committed;
  }
  return LoadFate::not_committed;
}

void settle_loads(Storage& storage, TaskFolder& folder, const TaskListing& listing, const TableState& table,
                  int64_t fence, const std::optional<PositionRecord>& last, const CancelToken& cancel) {
  if (listing.has_hidden || !listing.loads.empty()) folder.remove_hidden();
  for (const std::string& load_id : listing.loads) {
    const std::optional<LoadMarker> marker = folder.fetch_marker(load_id);
    if (!marker) continue;
    // A load that set out to create the table joins the one that it finds.
    const bool is_for_table = marker->read_version < 0 || marker->table_id == table.metadata.id;
    LoadFate fate = LoadFate::unknown;
    if (last && last->load_id == load_id) {
      fate = LoadFate::committed;
    } else if (is_for_table) {
      fate = fetch_fate(storage, load_id, marker->read_version, table.version, cancel);
    }
    if (fate == LoadFate::committed) {
      remove_spare_files_by_log(storage, folder, load_id, table.version, cancel);
      folder.finish_load(load_id);
    } else if (!is_for_table || marker->read_version < fence) {
      fate == LoadFate::not_committed ? folder.discard_load(load_id) : folder.remove_marker(load_id);
    }
  }
}

bool may_take_rows(const ActionFile& commit) { return is_restore(commit) || !emptying_of(commit).empty(); }

std::optional<int64_t> count_rows(const Snapshot& snapshot, const std::optional<PositionRecord>& last) {
  const std::optional<int64_t> rows = last ? count_on_from(*last, snapshot) : std::nullopt;
  return rows ? rows : snapshot.count_rows();
}

TaskStanding fetch_standing(const Storage& storage, const Snapshot& snapshot, const TaskFolder& folder,
                            const CancelToken& cancel) {
  const std::optional<Txn> txn = snapshot.state().txn_of(folder.app_id());
  if (!txn) {
    std::optional<PositionRecord> expired = find_expired(storage, snapshot, folder, cancel);
    if (!expired || !expired->position.incremental) return {};
    return {std::move(expired),
            "the task's txn has expired from the table's log (delta.setTransactionRetentionDuration)"};
  }
  if (txn->version == 0) return {};
  std::optional<PositionRecord> record = folder.fetch_record(txn->version);
  const std::string path = folder.record_path(txn->version);
  if (!record) return {std::nullopt, fmt::format("the position file '{}' is missing or damaged", path)};
  const bool is_of_table = record->table_id == snapshot.state().metadata.id;
  if (!record->position.incremental) return {is_of_table ? std::move(record) : std::nullopt};
  std::string gap = GapFinder(storage, snapshot, *record).find();
  // Replacing a table gives it a new id, yet keeps its log and its txns.
  const bool was_replaced = !is_of_table && !gap.empty() &&
                            fetch_fate(storage, record->load_id, record->read_version, snapshot.version(),
                                       cancel) == LoadFate::committed;
  if (is_of_table || was_replaced) return {std::move(record), std::move(gap)};
  return {std::nullopt, fmt::format("the position file '{}' belongs to another table", path)};
}

}  // namespace inlet::delta
