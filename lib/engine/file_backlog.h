#pragma once

#include <deque>
#include <map>

#include "engine/coverage.h"
#include "engine/known_files.h"
#include "storage/scratch.h"
#include "task/file_set.h"

namespace inlet {

class FileQueue;

/// By FileRules::age_max_seconds.
bool is_too_old(const FileInfo& file, const FileRules& rules);

/// Files for one line of a report.
class FileMention {
 public:
  void add(std::string location);
  /// "7 files `what`: 'a', 'b', ...", if there are any.
  void warn(Findings& findings, std::string_view what) const;

 private:
  uint64_t count_ = 0;
  std::vector<std::string> names_;
};

/// The files that a task has found and has yet to load, or to clean away. A task that repeats keeps it from
/// one load to the next.
class FileBacklog {
 public:
  struct Waiting {
    FileInfo file;
    /// What was done with another file on this path.
    std::optional<FileFate> earlier;
  };

  /// What finding files takes from a load.
  struct Search {
    FileSet& files;
    const FileRules& rules;
    const KnownFiles& known;
    /// Of the chain that `known` follows.
    const std::string& head;
    bool may_be_empty;
    Findings& findings;
    /// What the destination says of that chain.
    Coverage coverage = {};
  };

  /// If it `watches`, it learns of new files without listing, where their storage can tell of them.
  explicit FileBacklog(bool watches = false) : watches_(watches) {}

  /// From now on this tells of new files, and says when to list them.
  void listen_to(std::unique_ptr<FileQueue> queue);
  /// Null without one.
  FileQueue* queue() const { return queue_; }
  /// Whether the queue has more to tell of than what is waiting.
  bool has_more() const;

  /// Looks for files if it never has, if another run has moved the chain, or if it has expired.
  void refresh(const Search& search);
  /// This task's own commit has moved the chain.
  void move_on(const std::string& head) { head_ = head; }
  /// Unless files are still waiting, the next refresh looks for more.
  void expire() { has_expired_ = waiting.empty(); }
  /// After a failure: the next refresh starts from what the destination says.
  void forget() { head_.reset(); }

  bool is_watching() const { return watches_ && arrivals_ != nullptr; }
  /// While it is watching, returns once there may be something to do.
  void wait(const CancelToken& cancel);

  /// Whether a writer seems to be at work on the file still.
  bool is_unfinished(const FileSet& files, const FileInfo& file) const;
  /// A file that is taken off the backlog unloaded is found again later.
  void look_again(const FileInfo& file);

  /// Notes a file whose rows were committed at this time, if the rules clean files away.
  void schedule_cleaning(const FileInfo& file, int64_t committed_micros, const FileRules& rules);
  /// The next file whose retention is over.
  std::optional<FileInfo> take_cleanable();

  /// Brings `waiting` to more than `count` files, if there are so many.
  void top_up(size_t count);

  /// In order of path. Of very many it holds only the first; top it up before taking them all.
  std::deque<Waiting> waiting;
  int64_t discovered_micros = 0;

 private:
  class Sieve;

  void start_watching(const Search& search);
  void spill();

  bool watches_;
  bool has_looked_ = false;
  std::unique_ptr<Arrivals> arrivals_;
  /// The same, if it is a queue.
  FileQueue* queue_ = nullptr;
  /// Why watching has ended, until that is reported.
  std::string watch_fault_;
  std::optional<std::string> head_;
  bool has_expired_ = false;
  /// The files that come after `waiting`, and the offset and size of each run of them.
  std::unique_ptr<ScratchFile> spilled_;
  std::deque<std::pair<uint64_t, size_t>> spilled_runs_;
  /// A queue has its own.
  int64_t listing_due_ = INT64_MAX;
  /// By the end of their retention. Those that have long to go are left to a later listing.
  std::multimap<int64_t, FileInfo> cleanable_;
};

}  // namespace inlet
