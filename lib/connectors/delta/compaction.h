#pragma once

#include <atomic>
#include <unordered_map>

#include "connectors/delta/task_folder.h"
#include "delta/commit.h"
#include "delta/rearrange.h"

namespace inlet::delta {

int64_t bytes_of_bin(const Bin& bin);

struct Compacted {
  int64_t version = 0;
  size_t files_removed = 0;
  size_t files_added = 0;
  int64_t bytes_rewritten = 0;
  /// False if other writers' changes left some bin out.
  bool is_whole = true;

  void count(const Bin& bin, size_t files);
};

/// Writes bins as fewer files, and commits them. Rows that other writers delete meanwhile are deleted from
/// the new files, where the table takes deletion vectors. It stages its files as a load does, under a task of
/// its own, so that vacuum leaves them alone.
class Compaction {
 public:
  /// `snapshot` and `cancel` must outlive it. Throws if the table cannot be written.
  Compaction(std::shared_ptr<Storage> storage, const Snapshot& snapshot, const FileOptions& options,
             const CancelToken& cancel);

  uint64_t target_bytes() const { return layout_.target_bytes; }

  enum Cores { one_core, all_cores };
  /// Call it once. It commits nothing if no bin is left.
  Compacted run(std::vector<Bin> bins, Cores cores);

 private:
  /// The bins' files that are still live, by their decoded path.
  using LiveFiles = std::unordered_map<std::string, FileAction>;

  CommitResult try_commit(Compacted& done);
  bool is_still_wanted(const TableState& now) const;
  LiveFiles fetch_live(const Snapshot& now) const;
  bool add_actions(size_t bin, const LiveFiles& live, DeletionVectorWriter& vectors,
                   std::vector<FileAction>& actions);
  Change make_change(const TableState& now, std::vector<FileAction> actions) const;

  std::shared_ptr<Storage> storage_;
  const Snapshot& snapshot_;
  const CancelToken& cancel_;
  FileLayout layout_;
  TaskFolder folder_;
  std::string id_;
  std::atomic<uint64_t> next_file_ = 0;
  std::vector<Bin> bins_;
  /// For each bin.
  std::vector<std::vector<FileAction>> written_;
  /// The version that the commit was made on, and the URIs of the written files that it leaves out.
  std::shared_ptr<const Snapshot> base_;
  std::vector<std::string> unused_;
};

}  // namespace inlet::delta
