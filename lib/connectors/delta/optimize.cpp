#include <algorithm>
#include <map>

#include "connectors/delta/compaction.h"
#include "connectors/delta/source.h"
#include "connectors/delta/table_turn.h"
#include "connectors/delta/upkeep.h"
#include "connectors/own_files.h"
#include "delta/maintenance.h"

namespace inlet::delta {
namespace {

/// The files of a tier are joined once there are so many. Each tier's are that many times as large as the
/// last's.
constexpr size_t tier_files = 8;
constexpr uint64_t lowest_tier_bytes = uint64_t{64} << 10;
/// A file is written again for its deleted rows once they are one in so many, and are not few.
constexpr int64_t worn_share = 5;
constexpr int64_t worn_rows_min = 10'000;
/// A commit takes no more bins after this much, since small files pile up meanwhile.
constexpr int64_t round_bytes = int64_t{256} << 20;
/// As much as loads can be kept waiting for.
constexpr int64_t exclusive_bytes_max = int64_t{16} << 20;

bool has_deleted_rows(const FileAction& file) { return !file.deletion_vector.is_null(); }

/// Rewriting a clustered file in another order would undo its clustering.
bool is_small(const FileAction& file, uint64_t target_bytes) {
  return file.size < static_cast<int64_t>(target_bytes / 2) && file.clustering_provider.is_null();
}

bool is_worn(const FileAction& file) {
  const int64_t deleted = file.deletion_vector["cardinality"].int_or(0);
  return deleted >= worn_rows_min && deleted >= file.stored_rows().value_or(0) / worn_share;
}

std::vector<Bin> choose_all_bins(const Snapshot& snapshot, uint64_t target_bytes) {
  std::vector<FileAction> files;
  snapshot.for_each_file([&](FileAction& file) {
    if (is_small(file, target_bytes) || has_deleted_rows(file)) files.push_back(std::move(file));
    return true;
  });
  std::vector<Bin> bins = pack_bins(std::move(files), target_bytes);
  std::erase_if(bins, [](const Bin& bin) { return bin.size() == 1 && !has_deleted_rows(bin[0]); });
  return bins;
}

/// A row is written again about once for each tier, and once for every few rows that are deleted beside it.
std::vector<Bin> choose_due_bins(const Snapshot& snapshot, uint64_t target_bytes) {
  std::vector<Bin> bins;
  std::map<std::pair<std::string, int>, std::vector<FileAction>> tiers;
  snapshot.for_each_file([&](FileAction& file) {
    if (is_worn(file)) {
      bins.push_back({std::move(file)});
    } else if (is_small(file, target_bytes)) {
      int tier = 0;
      for (uint64_t size = file.size.value_or(0); size >= lowest_tier_bytes; size /= tier_files) ++tier;
      tiers[{file.partition_values.dump(), tier}].push_back(std::move(file));
    }
    return true;
  });
  for (auto& [place, files] : tiers) {
    if (files.size() < tier_files) continue;
    for (Bin& bin : pack_bins(std::move(files), target_bytes)) {
      if (bin.size() > 1) bins.push_back(std::move(bin));
    }
  }
  return bins;
}

/// Takes the cheapest bins first, and leaves the rest for later. Returns false if other writers spoilt one.
bool compact_due(const std::shared_ptr<Storage>& storage, const Snapshot& snapshot,
                 const FileOptions& options, bool loads_wait, const CancelToken& cancel) {
  Compaction compaction(storage, snapshot, options, cancel);
  std::vector<Bin> bins = choose_due_bins(snapshot, compaction.target_bytes());
  std::ranges::stable_sort(bins, {}, bytes_of_bin);
  size_t count = 0;
  for (int64_t bytes = 0; count < bins.size() && bytes < round_bytes; ++count) {
    bytes += bytes_of_bin(bins[count]);
    if (loads_wait && bytes > exclusive_bytes_max) break;
  }
  bins.resize(count);
  // The loads need the other cores.
  return bins.empty() || compaction.run(std::move(bins), Compaction::one_core).is_whole;
}

/// It lists all of the table's files, so it is done a fixed number of times in each retention.
void vacuum_if_due(const std::shared_ptr<Storage>& storage, const Metadata& metadata,
                   const CancelToken& cancel) {
  constexpr int64_t periods = 7;
  const int64_t retention = removed_file_retention_millis(metadata);
  if (now_millis() - metadata.created_time.value_or(0) < retention) return;
  const std::string stamp = join_path(own_folder, "vacuumed");
  const std::optional<FileInfo> last = storage->stat(stamp);
  if (last && now_millis() - last->modified_micros / 1000 < retention / periods) return;
  storage->put(stamp, "", IfExists::replace);
  vacuum(storage, {}, cancel);
}

Json describe_compaction(const Storage& storage, const Compacted& done) {
  return Json::object({{"table", storage.location_of("")},
                       {"version", done.version},
                       {"files_removed", done.files_removed},
                       {"files_added", done.files_added},
                       {"bytes_rewritten", done.bytes_rewritten}});
}

}  // namespace

Json optimize(const std::shared_ptr<Storage>& storage, const OptimizeOptions& options,
              const CancelToken& cancel) {
  constexpr int attempts = 5;
  Compacted total;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    const std::shared_ptr<const Snapshot> snapshot = require_snapshot(storage, cancel);
    Compaction compaction(storage, *snapshot, {.target_bytes = options.target_bytes}, cancel);
    std::vector<Bin> bins = choose_all_bins(*snapshot, compaction.target_bytes());
    if (options.dry_run || bins.empty()) {
      total.version = snapshot->version();
      for (const Bin& bin : bins) total.count(bin, 1);
      return describe_compaction(*storage, total);
    }
    const Compacted done = compaction.run(std::move(bins), Compaction::all_cores);
    total = {done.version, total.files_removed + done.files_removed, total.files_added + done.files_added,
             total.bytes_rewritten + done.bytes_rewritten};
    if (done.is_whole) return describe_compaction(*storage, total);
  }
  throw Error(ErrorKind::destination, "other writers keep changing the files to compact",
              "run it again when the table is quieter");
}

void keep_up(const std::shared_ptr<Storage>& storage, const FileOptions& options, const CancelToken& cancel) {
  const std::shared_ptr<const Snapshot> snapshot = Snapshot::load(storage, cancel);
  if (!snapshot) return;
  maintain_log_early(*storage, *snapshot, cancel);
  const Metadata& metadata = snapshot->state().metadata;
  if (!metadata.flag("delta.autoOptimize.autoCompact", true)) return;
  if (!compact_due(storage, *snapshot, options, false, cancel)) {
    // Without deletion vectors, merges that keep rewriting some of the files would win every time.
    const TableTurn turn(*storage, cancel);
    compact_due(storage, *require_snapshot(storage, cancel), options, true, cancel);
  }
  vacuum_if_due(storage, metadata, cancel);
}

}  // namespace inlet::delta
