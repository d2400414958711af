#include "connectors/files/sink.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/delta/connector.h"
#include "connectors/files/source.h"
#include "connectors/files/transaction.h"
#include "storage/stores/location.h"

namespace inlet {
namespace files {
namespace {

/// Whether there is a file below `folder` that is not hidden.
bool has_visible_file(const Storage& storage, const std::string& folder, int depth = 0) {
  // Links can make a folder endless.
  constexpr int depth_max = 32;
  return std::ranges::any_of(storage.list(folder), [&](const FileInfo& entry) {
    const std::string_view name = base_name(entry.path);
    if (name.starts_with('.') || name.starts_with('_')) return false;
    return !entry.is_folder || (depth < depth_max && has_visible_file(storage, entry.path, depth + 1));
  });
}

class FileSink : public Sink {
 public:
  FileSink(const Endpoint& destination, const CancelToken& cancel, std::shared_ptr<Storage> storage)
      : target_(destination),
        storage_(storage ? std::move(storage) : open_storage(target_.folder + target_.settings)),
        ledger_(*storage_, name()),
        seen_{*storage_, target_, ledger_},
        cancel_(cancel) {}

  std::string identity() const override { return "files:" + join_path(storage_->canonical_root(), name()); }

  void recover() override { ledger_.recover(); }

  DestinationState inspect(const std::string& task_key) override {
    seen_.task_key = task_key;
    DestinationState state;
    // In this order, the files of a rival's commit are never seen without its position.
    state.has_rows = has_files();
    while (!fetch_position(state)) cancel_.check();
    // A folder's files may be taken away by whoever reads them. A single file that is gone is loaded afresh.
    if (target_.is_file && !state.has_rows) state.position = seen_.latest.position = std::nullopt;
    const bool is_incremental = state.position && state.position->incremental;
    if (is_incremental) state.schema = seen_.latest.schema;
    state.exists = seen_.exists = state.has_rows || is_incremental;
    return state;
  }

  std::vector<std::string> fetch_other_tasks() override {
    std::vector<std::string> names;
    for (const std::string& key : ledger_.list_tasks()) {
      const std::optional<Manifest> latest = key == seen_.task_key ? std::nullopt : ledger_.fetch_latest(key);
      if (latest && latest->position && latest->position->incremental)
        names.push_back(latest->position->task);
    }
    return names;
  }

  std::shared_ptr<const ReadFile> open_annex(const std::string& annex) override {
    return ledger_.open(seen_.latest, ledger_.annex_path(seen_.task_key, annex));
  }

  std::unique_ptr<Transaction> begin(const LoadRequest& request) override {
    INLET_CHECK(!seen_.task_key.empty());
    target_.check(request);
    check_folder();
    const bool appends =
        !request.overwrite && !request.schema.empty() && (seen_.exists || request.incremental);
    if (target_.is_file && appends) {
      throw Error(
          ErrorKind::destination,
          fmt::format("cannot append to the single file '{}'", storage_->location_of(target_.file_name)),
          fmt::format("name a folder and give --to-option format={}, so that each load adds a file; or "
                      "replace the file with --mode overwrite",
                      target_.output.format().name));
    }
    return begin_load(seen_, request);
  }

  std::unique_ptr<Source> read_back() override {
    Endpoint files{.location = storage_->with_settings(
                       storage_->location_of(target_.is_file ? target_.file_name : target_.subfolder)),
                   .options = target_.output.reader_options()};
    if (!target_.is_file && !target_.file_name.empty())
      files.options["pathGlobFilter"] = glob_of(base_name(target_.file_name));
    return open_file_source(files, cancel_);
  }

 private:
  /// Tells this destination from others in its folder.
  std::string name() const {
    const std::string& file = target_.undated_file_name;
    return join_path(target_.undated_subfolder,
                     file.empty() ? fmt::format("/{}", target_.output.format().name) : file);
  }

  /// Matches a name, and its tagged forms.
  static std::string glob_of(std::string_view name) {
    std::string file;
    for (const char c : name) {
      if (std::string_view("*?[]{},\\").find(c) != npos) file += '\\';
      file += c;
    }
    return fmt::format("{{{},{}}}", file, Target::tagged(file, "[0-9]*-[0-9]*-*"));
  }

  /// False if another run committed meanwhile, and took the attachment away.
  bool fetch_position(DestinationState& state) {
    seen_.latest = ledger_.fetch_latest(seen_.task_key).value_or(Manifest());
    state.position = seen_.latest.position;
    if (!state.position || seen_.latest.attachment.empty()) return true;
    state.position->attachment = ledger_.open(seen_.latest, seen_.latest.attachment);
    if (state.position->attachment) return true;
    const std::vector<int64_t> versions = ledger_.list_versions(seen_.task_key);
    if (versions.empty() || versions.back() != seen_.latest.version) return false;
    state.position.reset();
    state.gap = fmt::format("'{}' is missing", storage_->location_of(seen_.latest.attachment));
    return true;
  }

  bool has_files() const {
    return target_.file_name.empty()
               ? has_visible_file(*storage_, target_.subfolder)
               : storage_->stat(join_path(target_.subfolder, target_.file_name)).has_value();
  }

  void check_folder() const {
    const std::optional<FileInfo> root = storage_->stat("");
    const bool is_table = !target_.is_file && storage_->stat("_delta_log");
    if (!is_table && (!root || root->is_folder)) return;
    throw Error(ErrorKind::destination,
                fmt::format("'{}' is {}, not a folder for files", storage_->location_of(""),
                            is_table ? "a Delta table" : "a file"),
                "name another folder; with the option 'format', the destination is always one");
  }

  Target target_;
  std::shared_ptr<Storage> storage_;
  Ledger ledger_;
  Inspection seen_;
  const CancelToken& cancel_;
};

}  // namespace
}  // namespace files

bool is_file_destination(const Endpoint& destination) {
  const std::string& location = destination.location;
  if (location == "-" || OptionReader(destination.options).take("format")) return true;
  const std::string_view bare = without_settings(location);
  // A bucket's name may end as a file's does.
  if (is_store(location) && StoreLocation(location).key.empty()) return false;
  return format_of_path(unpacked_name(bare)) != nullptr && !is_delta_table(location);
}

std::unique_ptr<Sink> open_file_sink(const Endpoint& destination, const CancelToken& cancel,
                                     std::shared_ptr<Storage> storage) {
  if (destination.location == "-") return open_stdout_sink(destination);
  return std::make_unique<files::FileSink>(destination, cancel, std::move(storage));
}

}  // namespace inlet
