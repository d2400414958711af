#include "connectors/files/ledger.h"

#include <algorithm>
#include <charconv>
#include <mutex>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "connectors/own_files.h"
#include "storage/hidden.h"

namespace inlet::files {
namespace {

constexpr int64_t manifests_kept = 8;
constexpr std::string_view pending_part = "pending";

int64_t leading_version(std::string_view text) {
  int64_t version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  return version;
}

}  // namespace

Ledger::Ledger(Storage& storage, const std::string& name)
    : storage_(storage), folder_(fmt::format("{}/files/{}", own_folder, digest(name))) {}

std::string Ledger::task_folder(const std::string& task_key) const {
  return fmt::format("{}/tasks/{}", folder_, task_key);
}

std::string Ledger::manifest_path(const std::string& task_key, int64_t version) const {
  return fmt::format("{}/{:020}.manifest", task_folder(task_key), version);
}

std::string Ledger::staged_path(const LoadName& load, std::string_view part) const {
  return fmt::format("{}/staged/{}.{}.{}.{}", folder_, load.task_key, load.version, load.id, part);
}

std::string Ledger::annex_path(const std::string& task_key, const std::string& name) const {
  return fmt::format("{}/annexes/{}", task_folder(task_key), name);
}

std::string Ledger::lists_folder(const std::string& source) const {
  return fmt::format("{}/written/{}", folder_, digest(source));
}

std::vector<std::string> Ledger::list_tasks() const {
  std::vector<std::string> keys;
  for (const FileInfo& entry : storage_.list(folder_ + "/tasks")) keys.emplace_back(base_name(entry.path));
  return keys;
}

std::vector<int64_t> Ledger::list_versions(const std::string& task_key) const {
  std::vector<int64_t> versions;
  for (const FileInfo& file : storage_.list(task_folder(task_key))) {
    const int64_t version = leading_version(base_name(file.path));
    if (file.path == manifest_path(task_key, version)) versions.push_back(version);
  }
  return versions;
}

std::optional<Manifest> Ledger::fetch_latest(const std::string& task_key) const {
  while (true) {
    const std::vector<int64_t> versions = list_versions(task_key);
    if (versions.empty()) return std::nullopt;
    const std::string path = manifest_path(task_key, versions.back());
    // If it is gone, later commits have pruned it.
    if (const std::optional<std::string> text = storage_.read_if_exists(path)) {
      Manifest manifest = parse_manifest(*text, storage_.location_of(path));
      manifest.version = versions.back();
      return manifest;
    }
  }
}

std::shared_ptr<const ReadFile> Ledger::open(const Manifest& latest, const std::string& path) const {
  const auto move = std::ranges::find(latest.moves, path, &Move::path);
  const std::shared_ptr<const ReadFile> staged =
      move == latest.moves.end() ? nullptr : storage_.open_if_exists(move->staged);
  return staged ? staged : storage_.open_if_exists(path);
}

std::vector<std::string> Ledger::list_staged(const LoadName& load) const {
  const std::string prefix = staged_path(load, "");
  std::vector<std::string> paths;
  for (FileInfo& file : storage_.list(folder_ + "/staged", {.start_after = prefix})) {
    if (file.path.starts_with(prefix)) paths.push_back(std::move(file.path));
  }
  return paths;
}

bool Ledger::may_commit(const LoadName& load, const Manifest& manifest) const {
  const std::vector<int64_t> versions = list_versions(load.task_key);
  if ((versions.empty() ? 0 : versions.back()) + 1 != load.version) return false;
  const std::vector<std::string> staged = list_staged(load);
  return std::ranges::all_of(
      manifest.moves, [&](const Move& move) { return std::ranges::binary_search(staged, move.staged); });
}

void Ledger::mark_pending(const LoadName& load) {
  storage_.put(staged_path(load, pending_part), "", IfExists::keep);
}

CommitOutcome Ledger::create_manifest(const LoadName& load, const Manifest& manifest) {
  const std::string path = manifest_path(load.task_key, load.version);
  const std::string text = to_text(manifest);
  // A refusal may be the answer to the storage's own retry of a request that succeeded.
  if (!storage_.put(path, text, IfExists::keep) && storage_.read_if_exists(path) != text)
    return CommitOutcome::conflict;
  // The name may have been free only because its manifest was pruned. Then this one is never the latest, and
  // counts for nothing.
  const std::vector<int64_t> versions = list_versions(load.task_key);
  const bool is_recent = !versions.empty() && versions.back() < load.version + manifests_kept;
  return is_recent ? CommitOutcome::committed : CommitOutcome::unknown;
}

std::vector<Move> Ledger::publish(const LoadName& load, const Manifest& manifest) {
  std::vector<Move> diverted;
  std::mutex mutex;
  storage_.for_each_path(manifest.moves.size(), [&](size_t i) {
    const Move& move = manifest.moves[i];
    if (storage_.move(move.staged, move.path, move.alternative.empty() ? IfExists::replace : IfExists::keep))
      return;
    storage_.move(move.staged, move.alternative, IfExists::replace);
    const std::scoped_lock lock(mutex);
    diverted.push_back(move);
  });
  const std::string marker = staged_path(load, pending_part);
  storage_.for_each_path(manifest.removals.size(), [&](size_t i) {
    // Once somebody else has finished, a later load may use the name again.
    if (storage_.stat(marker)) storage_.remove(manifest.removals[i]);
  });
  storage_.remove(marker);
  return diverted;
}

void Ledger::recover() {
  std::set<std::string> seen;
  for (const FileInfo& file : storage_.list(folder_ + "/staged")) {
    const std::vector<std::string_view> parts = split(base_name(file.path), '.');
    if (parts.size() != 4 || !seen.emplace(parts[2]).second) continue;
    const LoadName load{std::string(parts[0]), leading_version(parts[1]), std::string(parts[2])};
    const std::optional<Manifest> latest = fetch_latest(load.task_key);
    if (!latest || latest->version < load.version) continue;
    // A manifest is carried out before the next is written, so an earlier one has nothing staged.
    if (latest->load_id == load.id) {
      publish(load, *latest);
      prune(load.task_key, load.version);
    } else {
      discard(load);
    }
  }
}

void Ledger::discard(const LoadName& load) {
  const std::vector<std::string> paths = list_staged(load);
  storage_.for_each_path(paths.size(), [&](size_t i) { storage_.remove(paths[i]); });
}

void Ledger::prune(const std::string& task_key, int64_t latest) {
  bool has_hidden = false;
  for (const FileInfo& file : storage_.list(task_folder(task_key))) {
    const int64_t version = leading_version(base_name(file.path));
    if (version <= latest - manifests_kept && file.path == manifest_path(task_key, version))
      storage_.remove(file.path);
    has_hidden |= path_behind(file.path).has_value();
  }
  if (has_hidden) {
    storage_.remove_unpublished(task_folder(task_key), [&](const FileInfo& file) {
      return leading_version(base_name(file.path)) <= latest;
    });
  }
  storage_.remove_unpublished(folder_ + "/staged", [&](const FileInfo& file) {
    const std::vector<std::string_view> parts = split(base_name(file.path), '.');
    return parts.size() == 4 && parts[0] == task_key && leading_version(parts[1]) <= latest;
  });
}

}  // namespace inlet::files
