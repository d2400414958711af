#include "engine/file_backlog.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "engine/file_queue.h"

namespace inlet {
namespace {

constexpr int64_t cleaning_horizon_micros = 3600 * micros_per_second;
/// A request for a refresh comes by way of the destination, which nothing watches.
constexpr int64_t wait_micros_max = 5 * micros_per_second;
constexpr size_t waiting_in_memory = 50'000;

/// A waiting file in the scratch file. Its path and its version follow.
struct SpilledFile {
  uint64_t size;
  int64_t modified_micros;
  uint32_t path_size;
  uint32_t version_size;
  /// A FileFate, or 0.
  int64_t earlier;
};

}  // namespace

bool is_too_old(const FileInfo& file, const FileRules& rules) {
  // Some web servers give no time.
  return rules.age_max_seconds > 0 && file.modified_micros != 0 &&
         file.modified_micros < now_micros() - micros_of(rules.age_max_seconds);
}

void FileMention::add(std::string location) {
  constexpr size_t named_max = 5;
  if (count_++ < named_max) names_.push_back(std::move(location));
}

void FileMention::warn(Findings& findings, std::string_view what) const {
  if (count_ == 0) return;
  findings.warn(fmt::format("{} {}: '{}'{}", count_of(count_, "file"), what, join(names_, "', '"),
                            count_ > names_.size() ? ", ..." : ""));
}

/// Sorts the files that are found, a few thousand at a time, so that the known ones take no memory.
class FileBacklog::Sieve {
 public:
  Sieve(FileBacklog& backlog, const Search& search) : backlog_(backlog), search_(search) {}

  void add(FileInfo& file) {
    constexpr size_t files_at_once = 4096;
    if (file.path.empty() && backlog_.queue_ != nullptr) {
      throw Error(ErrorKind::config, "a queue tells of the files in a folder, and the source is one file",
                  "name its folder, and choose it with pathGlobFilter");
    }
    files_.push_back(std::move(file));
    if (files_.size() == files_at_once) flush();
  }

  void finish() {
    flush();
    changed_.warn(search_.findings, "changed after being loaded, and will not be loaded again");
    old_.warn(search_.findings, "older than maxFileAge left out");
    if (backlog_.is_watching()) return;
    empty_.warn(search_.findings, backlog_.queue_ != nullptr
                                      ? "had no bytes yet, and will be looked at again once written"
                                      : "had no bytes yet, and will be looked at again by the next run");
  }

 private:
  void flush() {
    const std::vector<std::optional<FileRecord>> records = search_.known.look_up(files_);
    for (size_t i = 0; i < files_.size(); ++i) {
      if (!records[i] || is_due_again(files_[i], *records[i]))
        offer(files_[i], records[i] ? std::optional(records[i]->fate) : std::nullopt);
    }
    files_.clear();
    backlog_.spill();
  }

  bool is_due_again(const FileInfo& file, const FileRecord& record) {
    if (record.fate == FileFate::missing) return true;
    if (has_same_content(file, record.file)) {
      if (record.fate == FileFate::loaded)
        backlog_.schedule_cleaning(file, record.committed_micros, search_.rules);
      return false;
    }
    if (record.fate == FileFate::corrupt || search_.rules.overwrites != FileRules::Overwrites::report)
      return true;
    if (record.fate != FileFate::existing) changed_.add(search_.files.location_of(file));
    return false;
  }

  void offer(FileInfo& file, std::optional<FileFate> earlier) {
    // A file that was emptied takes its old rows away.
    const bool replaces = earlier && search_.rules.overwrites == FileRules::Overwrites::replace;
    if (is_too_old(file, search_.rules)) {
      old_.add(search_.files.location_of(file));
    } else if (file.size == 0 && !replaces && !search_.files.takes_empty_files()) {
      empty_.add(search_.files.location_of(file));
      if (backlog_.arrivals_ && backlog_.is_unfinished(search_.files, file)) backlog_.look_again(file);
    } else {
      backlog_.waiting.push_back({std::move(file), earlier});
    }
  }

  FileBacklog& backlog_;
  const Search& search_;
  std::vector<FileInfo> files_;
  FileMention changed_;
  FileMention old_;
  FileMention empty_;
};

void FileBacklog::listen_to(std::unique_ptr<FileQueue> queue) {
  queue_ = queue.get();
  arrivals_ = std::move(queue);
  forget();
}

bool FileBacklog::has_more() const { return queue_ != nullptr && queue_->has_more(); }

void FileBacklog::refresh(const Search& search) {
  if (head_ == search.head && !has_expired_) return;
  const bool is_current = std::exchange(head_, std::nullopt) == search.head;
  has_expired_ = false;
  discovered_micros = now_micros();
  if (!std::exchange(has_looked_, true) && watches_ && !arrivals_) start_watching(search);
  if (!watch_fault_.empty())
    search.findings.warn(std::exchange(watch_fault_, {}) + "; new files are found by listing instead");

  if (queue_ != nullptr && !is_current) queue_->start_from(search.coverage);
  const bool is_due = queue_ == nullptr && (!is_current || discovered_micros >= listing_due_);
  const Arrivals::News news = arrivals_ ? arrivals_->take() : Arrivals::News{.is_incomplete = true};
  Sieve sieve(*this, search);
  const FileVisit sift = [&](FileInfo& file) { sieve.add(file); };
  waiting.clear();
  spilled_.reset();
  spilled_runs_.clear();
  if (is_due || news.is_incomplete || !search.files.find(news.paths, sift)) {
    if (queue_ != nullptr) queue_->note_listing();
    cleanable_.clear();
    listing_due_ = INT64_MAX;
    search.files.list(search.may_be_empty, search.findings, sift);
    if (const double backfill = search.rules.backfill_seconds; backfill > 0)
      listing_due_ = std::min(listing_due_, now_micros() + micros_of(backfill));
  }
  sieve.finish();
  head_ = search.head;
}

void FileBacklog::spill() {
  if (waiting.size() <= waiting_in_memory) return;
  std::string bytes;
  for (size_t place = waiting_in_memory; place < waiting.size(); ++place) {
    const auto& [file, earlier] = waiting[place];
    const SpilledFile head{file.size, file.modified_micros, static_cast<uint32_t>(file.path.size()),
                           static_cast<uint32_t>(file.version.size()),
                           earlier ? static_cast<int64_t>(*earlier) : 0};
    bytes.append(reinterpret_cast<const char*>(&head), sizeof head).append(file.path).append(file.version);
  }
  if (!spilled_) spilled_ = std::make_unique<ScratchFile>("the list of new files");
  spilled_runs_.emplace_back(spilled_->size(), bytes.size());
  spilled_->write(bytes);
  waiting.resize(waiting_in_memory);
}

void FileBacklog::top_up(size_t count) {
  for (; waiting.size() <= count && !spilled_runs_.empty(); spilled_runs_.pop_front()) {
    std::string bytes(spilled_runs_.front().second, '\0');
    spilled_->read(spilled_runs_.front().first, bytes.size(), bytes.data());
    for (size_t at = 0; at < bytes.size();) {
      SpilledFile head{};
      std::memcpy(&head, &bytes[at], sizeof head);
      const size_t path = at + sizeof head;
      const size_t version = path + head.path_size;
      waiting.push_back(
          {FileInfo{bytes.substr(path, head.path_size), head.size, head.modified_micros, false,
                    bytes.substr(version, head.version_size)},
           head.earlier != 0 ? std::optional(static_cast<FileFate>(head.earlier)) : std::nullopt});
      at = version + head.version_size;
    }
  }
}

void FileBacklog::start_watching(const Search& search) {
  try {
    arrivals_ = search.files.watch();
  } catch (const Error& error) {
    watch_fault_ = error.message();
  }
}

void FileBacklog::wait(const CancelToken& cancel) {
  const int64_t due = std::min({queue_ != nullptr ? INT64_MAX : listing_due_, now_micros() + wait_micros_max,
                                cleanable_.empty() ? INT64_MAX : cleanable_.begin()->first});
  try {
    arrivals_->wait(static_cast<double>(due - now_micros()) / micros_per_second, cancel);
  } catch (const Error& error) {
    cancel.check();
    arrivals_.reset();
    watch_fault_ = error.message();
  }
}

bool FileBacklog::is_unfinished(const FileSet& files, const FileInfo& file) const {
  return arrivals_ ? arrivals_->is_unfinished(file) : files.storage().is_being_written(file.path) == true;
}

void FileBacklog::look_again(const FileInfo& file) {
  if (arrivals_) arrivals_->remind(file.path);
}

void FileBacklog::schedule_cleaning(const FileInfo& file, int64_t committed_micros, const FileRules& rules) {
  if (rules.clean == FileRules::Clean::keep) return;
  const int64_t due = committed_micros + micros_of(rules.retention_seconds);
  if (due <= now_micros() + cleaning_horizon_micros) {
    cleanable_.emplace(due, file);
  } else {
    listing_due_ = std::min(listing_due_, due);
  }
}

std::optional<FileInfo> FileBacklog::take_cleanable() {
  if (cleanable_.empty() || cleanable_.begin()->first > now_micros()) return std::nullopt;
  return std::move(cleanable_.extract(cleanable_.begin()).mapped());
}

}  // namespace inlet
