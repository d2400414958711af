#include "engine/file_cleaner.h"

#include <mutex>

#include "base/error.h"
#include "base/http_url.h"
#include "base/time.h"
#include "storage/stores/store.h"

namespace inlet {
namespace {

/// Returns where the file went. It never replaces one that was moved there earlier.
std::string move_file(Storage& source, const FileInfo& file, Storage& archive) {
  const std::string plain = file.path.empty() ? std::string(base_name(source.canonical_root())) : file.path;
  std::string target = plain;
  for (int copy = 2; !move_between(source, file.path, archive, target, IfExists::keep); ++copy)
    target = fmt::format("{}.{}", plain, copy);
  return join_path(archive.canonical_root(), target);
}

}  // namespace

void check_cleaning(const FileSet& files, const FileRules& rules) {
  if (rules.clean == FileRules::Clean::keep) return;
  const std::string root = files.canonical_root();
  if (is_http(root)) {
    throw Error(ErrorKind::unsupported, fmt::format("files cannot be cleaned away from '{}'", root),
                "leave cleanSource out");
  }
  if (rules.clean != FileRules::Clean::move) return;
  const std::string archive = open_storage(rules.move_to)->canonical_root();
  const std::string inside = as_folder(root);
  if (archive != root && !archive.starts_with(inside)) return;
  if (archive != root && !files.enters(archive.substr(inside.size()))) return;
  throw Error(ErrorKind::config,
              fmt::format("files moved to '{}' would be loaded again", without_settings(rules.move_to)),
              "give a moveDestination outside the source, or one whose name starts with '_'");
}

void clean_files(FileBacklog& backlog, const FileSet& files, const FileRules& rules, KnownFiles& known,
                 double seconds_max, const LoadContext& context) {
  constexpr size_t taken_at_once = 64;
  constexpr size_t noted_at_once = 1000;
  if (rules.clean == FileRules::Clean::keep) return;
  const double end = steady_seconds() + seconds_max;
  Storage& source = files.storage();
  const std::shared_ptr<Storage> archive =
      rules.clean == FileRules::Clean::move ? open_storage(rules.move_to) : nullptr;
  std::mutex mutex;
  std::vector<FileRecord> cleaned;
  FileMention failed;
  std::string fault;
  const auto clean = [&](const FileInfo& file) {
    try {
      if (source.is_being_written(file.path) == true || files.has_changed(file)) return;
      FileRecord record{.file = file, .archived_micros = now_micros()};
      if (archive) {
        record.moved_to = move_file(source, file, *archive);
      } else {
        source.remove(file.path);
      }
      const std::scoped_lock lock(mutex);
      cleaned.push_back(std::move(record));
    } catch (const Error& error) {
      const std::scoped_lock lock(mutex);
      failed.add(files.location_of(file));
      fault = error.message();
    }
  };
  while (!context.cancel.is_cancelled() && steady_seconds() < end) {
    std::vector<FileInfo> due;
    for (std::optional<FileInfo> file; due.size() < taken_at_once && (file = backlog.take_cleanable());)
      due.push_back(std::move(*file));
    if (due.empty()) break;
    source.for_each_path(due.size(), [&](size_t i) { clean(due[i]); });
    if (cleaned.size() >= noted_at_once) known.note_archived(std::exchange(cleaned, {}));
  }
  known.note_archived(cleaned);
  failed.warn(context.findings, fmt::format("could not be cleaned away ({})", fault));
}

}  // namespace inlet
