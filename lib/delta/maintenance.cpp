#include "delta/maintenance.h"

#include <set>

#include "base/text.h"
#include "base/time.h"
#include "delta/checkpoint_reader.h"
#include "delta/features.h"

namespace inlet::delta {
namespace {

constexpr int64_t checkpoint_interval_default = 10;
constexpr std::string_view interval_property = "delta.checkpointInterval";
constexpr uint64_t small_checkpoint_bytes = uint64_t{32} << 10;
constexpr int64_t log_millis_default = int64_t{30} * 24 * 3600 * 1000;

/// The last of the commits that are all as old as the cut-off, or -1.
int64_t last_expired_commit(const LogListing& listing, int64_t cutoff_millis) {
  int64_t expired = -1;
  for (const FileInfo& file : listing.files) {
    const int64_t version = *leading_number(base_name(file.path));
    if (file.path != commit_path(version)) continue;
    if (file.modified_micros / 1000 > cutoff_millis) break;
    expired = version;
  }
  return expired;
}

void remove_with_checksum(Storage& storage, std::string_view folder, std::string_view name) {
  storage.remove(join_path(folder, name));
  // Hadoop keeps these on local disks only.
  if (scheme_of(storage.location_of("")).empty()) storage.remove(fmt::format("{}/.{}.crc", folder, name));
}

void remove_unused_sidecars(Storage& storage, const LogListing& listing, int64_t kept_from,
                            const CancelToken& cancel) {
  std::set<std::string> unused;
  for (const FileInfo& file : storage.list(sidecar_folder)) {
    // A younger one may belong to a checkpoint that is being written.
    const bool is_old = file.modified_micros < now_micros() - micros_per_day;
    if (is_old && file.path.ends_with(".parquet")) unused.emplace(base_name(file.path));
  }
  for (const CheckpointFiles& files : listing.checkpoints) {
    if (unused.empty() || files.version < kept_from) continue;
    for (const std::string& uri : CheckpointReader(storage, files, {}, cancel).sidecars()) {
      unused.erase(percent_decode(base_name(uri)));
    }
  }
  for (const std::string& name : unused) remove_with_checksum(storage, sidecar_folder, name);
}

int64_t log_retention_millis(const Metadata& metadata) {
  return metadata.span_millis("delta.logRetentionDuration").value_or(log_millis_default);
}

/// Every load reads the commits since the checkpoint. A new one is due once that has cost as much.
bool is_checkpoint_worthwhile(const Snapshot& read, int64_t commits_since) {
  // Writing a byte of a checkpoint again takes about as long as reading this many of a commit.
  constexpr uint64_t rewrite_cost = 8;
  if (read.checkpoint_bytes() <= small_checkpoint_bytes || commits_since >= checkpoint_interval_max)
    return true;
  return read.replayed_bytes() * commits_since / 2 >= read.checkpoint_bytes() * rewrite_cost;
}

bool is_checkpoint_due(const TableState& table, const Snapshot* read) {
  const int64_t interval =
      std::max<int64_t>(1, table.metadata.number(interval_property, checkpoint_interval_default));
  const int64_t since =
      table.version - std::max<int64_t>(read != nullptr ? read->checkpoint_version() : 0, 0);
  if (table.version == 0 || (table.version % interval != 0 && since <= interval)) return false;
  return read == nullptr || table.metadata.property(interval_property) ||
         is_checkpoint_worthwhile(*read, since);
}

/// Clean-up lists the whole log. Doing so a fixed number of times in each retention gives every commit a
/// fixed share: a long log is cleaned at the first checkpoint of each period, by default a day.
bool is_cleaning_due(const Snapshot& snapshot) {
  constexpr int64_t periods = 30;
  if (snapshot.version() < long_log_versions) return true;
  const int64_t period = log_retention_millis(snapshot.state().metadata) / periods;
  return period <= 0 || snapshot.checkpoint_millis() / period != now_millis() / period;
}

void checkpoint_and_clean(Storage& storage, const Snapshot& snapshot, const CancelToken& cancel) {
  write_checkpoint(storage, snapshot);
  if (is_cleaning_due(snapshot)) clean_log(storage, snapshot.state(), cancel);
}

}  // namespace

int64_t removed_file_retention_millis(const Metadata& metadata) {
  return metadata.span_millis("delta.deletedFileRetentionDuration").value_or(7 * micros_per_day / 1000);
}

void clean_log(Storage& storage, const TableState& table, const CancelToken& cancel) {
  if (!table.metadata.flag("delta.enableExpiredLogCleanup", true)) return;
  // That feature guards history written under features that have since been dropped.
  if (has_feature(table.protocol, "checkpointProtection")) return;
  const int64_t retention = log_retention_millis(table.metadata);
  const LogListing listing = list_log(storage);
  const CheckpointFiles* kept =
      listing.checkpoint_for(last_expired_commit(listing, now_millis() - retention));
  if (kept == nullptr) return;
  // Oldest first, so that what is left never has a hole.
  for (const FileInfo& file : listing.files) {
    cancel.check();
    const std::string_view name = base_name(file.path);
    const int64_t version = *leading_number(name);
    if (version < kept->version || (version == kept->version && name.ends_with(".compacted.json"))) {
      remove_with_checksum(storage, log_folder, name);
    }
  }
  if (has_feature(table.protocol, "v2Checkpoint"))
    remove_unused_sidecars(storage, listing, kept->version, cancel);
}

void maintain_log(const std::shared_ptr<Storage>& storage, const TableState& table, const Snapshot* read,
                  const CancelToken& cancel) {
  if (!is_checkpoint_due(table, read)) return;
  const std::shared_ptr<const Snapshot> snapshot = Snapshot::load(storage, cancel, table.version);
  if (snapshot) checkpoint_and_clean(*storage, *snapshot, cancel);
}

void maintain_log_early(Storage& storage, const Snapshot& snapshot, const CancelToken& cancel) {
  const int64_t since = snapshot.version() - snapshot.checkpoint_version();
  if (snapshot.checkpoint_bytes() <= small_checkpoint_bytes || since < checkpoint_interval_default / 2)
    return;
  if (!snapshot.state().metadata.property(interval_property) && is_checkpoint_worthwhile(snapshot, 2 * since))
    checkpoint_and_clean(storage, snapshot, cancel);
}

}  // namespace inlet::delta
