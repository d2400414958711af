#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/text.h"
#include "connectors/delta/source.h"
#include "connectors/delta/task_folder.h"
#include "connectors/delta/upkeep.h"
#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "delta/maintenance.h"
#include "delta/paths.h"

namespace inlet::delta {
namespace {

bool is_hidden(std::string_view name) {
  const bool is_partition = name.find('=') != std::string_view::npos;
  return (name.starts_with('_') || name.starts_with('.')) && !is_partition && name != "_change_data";
}

/// The files of kinds that a Delta writer makes, apart from those of any table inside this one's folder.
std::vector<FileInfo> list_table_files(const Storage& storage) {
  std::vector<FileInfo> files;
  // The log may have many more files than the table.
  storage.walk(
      "", [](std::string_view folder) { return folder != log_folder; },
      [&](FileInfo& file) { files.push_back(std::move(file)); });
  std::set<std::string> inner_tables;
  for (const FileInfo& file : files) {
    const size_t log = file.path.find(fmt::format("/{}/", log_folder));
    if (log != std::string::npos) inner_tables.insert(file.path.substr(0, log + 1));
  }
  std::erase_if(files, [&](const FileInfo& file) {
    const std::vector<std::string_view> names = split(file.path, '/');
    const bool is_data = names.back().ends_with(".parquet") || names.back().starts_with("deletion_vector_");
    return !is_data || std::any_of(names.begin(), names.end(), is_hidden) ||
           std::any_of(inner_tables.begin(), inner_tables.end(),
                       [&](const std::string& table) { return file.path.starts_with(table); });
  });
  return files;
}

/// When the oldest load that may still commit began. One that began before `dead_before_millis` is taken for
/// dead; removing its marker makes sure.
int64_t fence_loads(Storage& storage, int64_t dead_before_millis, bool dry_run) {
  int64_t oldest = INT64_MAX;
  for (const FileInfo& marker : TaskFolder::list_markers(storage)) {
    const int64_t began = marker.modified_micros / 1000;
    if (began >= dead_before_millis) oldest = std::min(oldest, began);
    if (began < dead_before_millis && !dry_run) storage.remove(marker.path);
  }
  return oldest;
}

/// Until when the log needed each file that it names: for ever if it is live.
class LogUse {
 public:
  explicit LogUse(const Snapshot& snapshot) {
    snapshot.for_each_file(
        [&](const FileAction& file) {
          const int64_t until = file.is_remove ? file.time : INT64_MAX;
          note(file.path, until);
          if (const std::optional<std::string> uri = deletion_vector_uri(file.deletion_vector))
            note(*uri, until);
          return true;
        },
        true);
  }

  std::optional<int64_t> needed_until(const std::string& path) const {
    std::optional<int64_t> until;
    for (const std::string& key : {path, elsewhere(path)}) {
      if (const auto found = until_.find(key); found != until_.end())
        until = std::max(until.value_or(0), found->second);
    }
    return until;
  }

 private:
  /// An absolute URI may be another spelling of a path here, so it protects every file of its name.
  static std::string elsewhere(std::string_view path) { return fmt::format("/{}", base_name(path)); }

  void note(const std::string& uri, int64_t until) {
    int64_t& noted = until_[path_in_table(uri).value_or(elsewhere(percent_decode(uri)))];
    noted = std::max(noted, until);
  }

  std::unordered_map<std::string, int64_t> until_;
};

}  // namespace

Json vacuum(const std::shared_ptr<Storage>& storage, const VacuumOptions& options,
            const CancelToken& cancel) {
  const TableState table = require_snapshot(storage, cancel)->state();
  check_writable(table.protocol);
  const int64_t usual_millis = removed_file_retention_millis(table.metadata);
  const int64_t retain_millis = options.retain_millis.value_or(usual_millis);
  if (retain_millis < usual_millis && !options.force) {
    throw Error(ErrorKind::config,
                fmt::format("the table keeps removed files for {} hours", usual_millis / 3'600'000.0),
                "a shorter time can break its readers, and writers other than inlet; pass --force if none is "
                "running");
  }
  const int64_t now = now_millis();
  constexpr int64_t load_millis_max = int64_t{7} * 24 * 3600 * 1000;

  // In this order, a load's file that is listed is protected by its marker, or else named by its commit.
  const std::vector<FileInfo> files = list_table_files(*storage);
  const int64_t oldest_load =
      fence_loads(*storage, now - std::max(retain_millis, load_millis_max), options.dry_run);
  const LogUse use(*require_snapshot(storage, cancel));

  std::vector<std::string> unused;
  uint64_t bytes = 0;
  for (const FileInfo& file : files) {
    cancel.check();
    const int64_t written = file.modified_micros / 1000;
    const std::optional<int64_t> until = use.needed_until(file.path);
    if (std::max(written, until.value_or(0)) > now - retain_millis || (!until && written >= oldest_load))
      continue;
    unused.push_back(file.path);
    bytes += file.size;
  }
  if (!options.dry_run) {
    storage->for_each_path(unused.size(), [&](size_t i) {
      cancel.check();
      storage->remove(unused[i]);
    });
    storage->remove_unpublished("", [&](const FileInfo& file) {
      return file.modified_micros / 1000 < std::min(now - retain_millis, oldest_load);
    });
  }
  return Json::object(
      {{"table", storage->location_of("")}, {"files_removed", unused.size()}, {"bytes_removed", bytes}});
}

}  // namespace inlet::delta
