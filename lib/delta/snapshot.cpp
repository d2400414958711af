#include "delta/snapshot.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "delta/checkpoint_reader.h"
#include "delta/features.h"

namespace inlet::delta {
namespace {

/// Null if it is missing or damaged: it is only a hint.
Json fetch_hint(const Storage& storage) {
  const std::optional<std::string> text = storage.read_if_exists(last_checkpoint_path);
  try {
    Json hint = text ? Json::parse(*text) : Json();
    return hint["version"].int_or(-1) >= 0 ? hint : Json();
  } catch (const Error&) {
    return {};
  }
}

LogListing list_for(const Storage& storage, const Json& hint, int64_t version) {
  if (!hint.is_null() && hint["version"].as_int() <= version) {
    const int64_t from = hint["version"].as_int();
    std::optional<LogListing> recent = from >= long_log_versions ? probe_log(storage, from) : std::nullopt;
    if (!recent) recent = list_log(storage, from);
    if (recent->checkpoint_for(version) != nullptr) return std::move(*recent);
  }
  return list_log(storage);
}

}  // namespace

Snapshot::Snapshot(std::shared_ptr<Storage> storage, const CancelToken& cancel)
    : storage_(std::move(storage)), cancel_(cancel) {}

Snapshot::~Snapshot() = default;

std::shared_ptr<const Snapshot> Snapshot::load(const std::shared_ptr<Storage>& storage,
                                               const CancelToken& cancel, std::optional<int64_t> version) {
  // Another writer's clean-up can take files away between listing and reading them.
  constexpr int attempts_max = 3;
  for (int attempt = 1;; ++attempt) {
    try {
      const auto snapshot = std::make_shared<Snapshot>(storage, cancel);
      return snapshot->replay(version) ? snapshot : nullptr;
    } catch (const Error& error) {
      const bool may_be_race = error.kind() == ErrorKind::data || error.kind() == ErrorKind::io;
      if (attempt == attempts_max || !may_be_race || error.retryable()) throw;
    }
  }
}

bool Snapshot::replay(std::optional<int64_t> version) {
  const std::string location = storage_->location_of("");
  const Json hint = fetch_hint(*storage_);
  const LogListing listing = list_for(*storage_, hint, version.value_or(INT64_MAX));
  const int64_t latest = listing.latest_version();
  if (latest < 0) return false;
  state_.version = version.value_or(latest);
  if (state_.version > latest) {
    throw Error(ErrorKind::source, fmt::format("the table '{}' has no version {}: the latest is {}", location,
                                               *version, latest));
  }
  state_.protocol.reader_version = 0;
  if (const CheckpointFiles* files = listing.checkpoint_for(state_.version)) {
    checkpoint_version_ = files->version;
    checkpoint_path_ = files->parts[0].path;
    checkpoint_millis_ = files->parts[0].modified_micros / 1000;
    for (const FileInfo& part : files->parts) checkpoint_bytes_ += part.size;
    checkpoint_ = std::make_unique<CheckpointReader>(*storage_, *files, hint, cancel_);
    checkpoint_->apply_to(state_);
  }
  constexpr int64_t fetched_at_once = 32;
  const int64_t first = std::min(checkpoint_version_ + 1, state_.version);
  std::vector<std::shared_ptr<const ActionFile>> fetched(fetched_at_once);
  for (int64_t next = first; next <= state_.version; ++next) {
    cancel_.check();
    const int64_t place = (next - first) % fetched_at_once;
    if (place == 0) {
      storage_->for_each_path(std::min(fetched_at_once, state_.version - next + 1), [&](size_t i) {
        fetched[i] = delta::fetch_commit(*storage_, next + static_cast<int64_t>(i));
      });
    }
    const std::shared_ptr<const ActionFile>& commit = fetched[place];
    if (commit) commits_[next] = commit;
    if (next == checkpoint_version_) continue;
    if (!commit) {
      throw Error(ErrorKind::data,
                  fmt::format("cannot read version {} of the table '{}': its log lacks commit {}",
                              state_.version, location, next),
                  version ? "old versions go with log clean-up; ask for a later one"
                          : "restore the missing file from a backup");
    }
    commit->apply_to(state_);
    replayed_bytes_ += commit->text().size();
  }
  if (state_.protocol.reader_version < 1 || state_.metadata.id.empty()) {
    throw Error(ErrorKind::data,
                fmt::format("the log of the table '{}' has no protocol or no metadata", location));
  }
  check_readable(state_.protocol);
  drop_expired_txns();
  return true;
}

void Snapshot::drop_expired_txns() {
  const std::optional<int64_t> retention =
      state_.metadata.span_millis("delta.setTransactionRetentionDuration");
  if (!retention) return;
  const int64_t cutoff = now_millis() - *retention;
  std::erase_if(state_.txns,
                [&](const auto& entry) { return entry.second.last_updated.value_or(0) <= cutoff; });
}

bool Snapshot::for_each_file(const FileVisitor& visit, bool with_removes) const {
  std::unordered_set<std::string> decided;
  const auto visit_newest = [&](FileAction& file) {
    return !decided.insert(file.identity()).second || (file.is_remove && !with_removes) || visit(file);
  };
  for (const auto& [version, commit] : std::views::reverse(commits_)) {
    cancel_.check();
    if (version > checkpoint_version_ && !commit->for_each_file(visit_newest)) return false;
  }
  const auto visit_undecided = [&](FileAction& file) {
    return decided.contains(file.identity()) || visit(file);
  };
  return !checkpoint_ || checkpoint_->for_each_file(visit_undecided, with_removes);
}

bool Snapshot::has_rows() const {
  const auto is_empty = [](const FileAction& file) { return file.is_remove || file.live_rows() == 0; };
  // What the last commit added is live, and saves reading a checkpoint of that very version.
  const ActionFile* last = commits_.empty() ? nullptr : commits_.rbegin()->second.get();
  if (last != nullptr && !last->has_removes() && !last->for_each_file(is_empty)) return true;
  return !for_each_file(is_empty);
}

std::optional<int64_t> Snapshot::count_rows() const {
  int64_t total = 0;
  const bool is_known = for_each_file([&](const FileAction& file) {
    const std::optional<int64_t> rows = file.live_rows();
    return rows && !__builtin_add_overflow(total, *rows, &total);
  });
  return is_known ? std::optional(total) : std::nullopt;
}

std::shared_ptr<const ActionFile> Snapshot::fetch_commit(int64_t version) const {
  cancel_.check();
  const auto held = commits_.find(version);
  return held != commits_.end() ? held->second : delta::fetch_commit(*storage_, version);
}

bool Snapshot::is_still_in_log() const {
  if (commits_.empty()) return storage_->stat(checkpoint_path_).has_value();
  const std::string& text = commits_.rbegin()->second->text();
  const std::shared_ptr<ReadFile> file = storage_->open_if_exists(commit_path(version()));
  if (!file || file->size() != text.size()) return false;
  // Times and random names tell two commits apart well before this.
  std::string start(std::min<size_t>(text.size(), 4096), '\0');
  file->read(0, start.size(), start.data());
  return text.starts_with(start);
}

}  // namespace inlet::delta
