#pragma once

#include "connectors/files/manifest.h"

namespace inlet::files {

/// Names one attempt to commit one version of a task's manifest.
struct LoadName {
  std::string task_key;
  int64_t version = 0;
  std::string id;
};

/// What the loads into one file destination keep under its `_inlet/`, as inlet-file-destinations(7) lays out.
/// Thread-safe.
class Ledger {
 public:
  /// `storage` must outlive it. `name` tells apart the destinations in one folder.
  Ledger(Storage& storage, const std::string& name);

  std::string staged_path(const LoadName& load, std::string_view part) const;
  std::string annex_path(const std::string& task_key, const std::string& name) const;
  /// Holds, for each load from this source since its last overwrite, the list of the files that it wrote.
  std::string lists_folder(const std::string& source) const;

  std::vector<std::string> list_tasks() const;
  /// Rising.
  std::vector<int64_t> list_versions(const std::string& task_key) const;
  std::optional<Manifest> fetch_latest(const std::string& task_key) const;
  /// One of the ledger's own files, also if `latest` has yet to publish it. Null if there is none.
  std::shared_ptr<const ReadFile> open(const Manifest& latest, const std::string& path) const;

  /// Whether the load can commit: its version is the next, and nobody has taken its staged files away.
  bool may_commit(const LoadName& load, const Manifest& manifest) const;
  /// Stages the marker that says that the manifest, should it come to exist, has not been carried out.
  void mark_pending(const LoadName& load);
  /// The compare-and-swap. After an exception the manifest may or may not exist.
  CommitOutcome create_manifest(const LoadName& load, const Manifest& manifest);
  /// Carries out a committed manifest. Returns the moves that took their alternative path.
  std::vector<Move> publish(const LoadName& load, const Manifest& manifest);

  /// Publishes every load that is committed, and discards every one that no longer can be.
  void recover();
  /// Removes the staged files of a load that will never commit.
  void discard(const LoadName& load);
  /// Removes all but a task's last few manifests, and what its killed loads had begun to stage.
  void prune(const std::string& task_key, int64_t latest);

 private:
  std::string task_folder(const std::string& task_key) const;
  std::string manifest_path(const std::string& task_key, int64_t version) const;
  std::vector<std::string> list_staged(const LoadName& load) const;

  Storage& storage_;
  std::string folder_;
};

}  // namespace inlet::files
