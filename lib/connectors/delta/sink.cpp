#include "base/text.h"
#include "connectors/delta/connector.h"
#include "connectors/delta/lookup.h"
#include "connectors/delta/shared_load.h"
#include "connectors/delta/source.h"
#include "connectors/delta/standing.h"
#include "connectors/delta/transaction.h"
#include "connectors/delta/upkeep.h"
#include "delta/properties.h"

namespace inlet {
namespace delta {
namespace {

/// The first file under `folder` that is neither hidden nor left by a load of ours.
std::optional<std::string> find_foreign_file(const Storage& storage, const std::string& folder,
                                             int depth = 0) {
  // Deeper than any partitioning; links can make a folder endless.
  constexpr int depth_max = 32;
  for (const FileInfo& entry : storage.list(folder)) {
    const std::string_view name = base_name(entry.path);
    if (entry.is_folder && (entry.path == own_folder || entry.path == log_folder)) continue;
    if (entry.is_folder && depth < depth_max) {
      if (std::optional<std::string> found = find_foreign_file(storage, entry.path, depth + 1)) return found;
    } else if (!name.starts_with('.') && !TaskFolder::is_data_file(name)) {
      return entry.path;
    }
  }
  return std::nullopt;
}

void check_free_for_table(const Storage& storage) {
  std::string location = storage.location_of("");
  const std::optional<FileInfo> root = storage.stat("");
  if (root && !root->is_folder) {
    throw Error(ErrorKind::destination, fmt::format("'{}' is a file, not a Delta table", location),
                "name a folder that is new or empty");
  }
  const std::string canonical = storage.canonical_root();
  const std::string parent = canonical.substr(0, canonical.rfind('/') + 1);
  if (!parent.ends_with("://") && is_delta_table(storage.with_settings(parent))) {
    throw Error(ErrorKind::destination,
                fmt::format("'{}' would be a table inside the table '{}'", location, parent),
                "to load that table itself, leave out the final '/' of the destination");
  }
  const std::optional<std::string> foreign = find_foreign_file(storage, "");
  // If another writer has just made a table here, the commit will meet it.
  if (!foreign || list_log(storage).latest_version() >= 0) return;
  throw Error(
      ErrorKind::destination,
      fmt::format("'{}' is not a Delta table, and holds other files, such as {}", location, quote(*foreign)),
      "name a folder that is new or empty; with a final '/', `inlet copy` makes one in it for each table");
}

SinkOptions parse_options(const Options& options) {
  SinkOptions parsed;
  Options others;
  for (const auto& [name, value] : options) {
    const std::optional<std::string> property = property_of_option(name);
    property ? parsed.properties.emplace(*property, value) : others.emplace(name, value);
  }
  OptionReader reader(others);
  const auto take_positive = [&](std::string_view name) {
    const std::optional<int64_t> count = reader.take_count(name);
    if (count == 0) throw Error(ErrorKind::config, fmt::format("the option '{}' must be above 0", name));
    return count;
  };
  if (const std::optional<std::string> codec = reader.take("compression"))
    parsed.files.codec = parse_codec(*codec);
  parsed.files.target_bytes = take_positive("targetFileSize");
  if (const std::optional<int64_t> keys = take_positive("mergeKeysInMemory"))
    parsed.keys_in_memory = std::min<int64_t>(*keys, INT32_MAX);
  reader.finish("a Delta destination");
  return parsed;
}

class DeltaSink : public Sink {
 public:
  DeltaSink(std::shared_ptr<Storage> storage, SinkOptions options, const CancelToken& cancel)
      : seen_{std::move(storage)}, options_(std::move(options)), cancel_(cancel) {}

  std::string identity() const override { return "delta:" + seen_.storage->canonical_root(); }

  bool can_widen() const override { return true; }
  bool can_replace_files() const override { return true; }
  bool can_share() const override { return true; }

  std::unique_ptr<Writing> join(const Json& ticket) override {
    return join_load(seen_.storage, ticket, options_);
  }

  DestinationState inspect(const std::string& task_key) override {
    seen_ = {seen_.storage, task_key};
    const TaskFolder folder(*seen_.storage, task_key);
    TaskStanding standing;
    do {
      seen_.snapshot = Snapshot::load(seen_.storage, cancel_);
      if (!seen_.snapshot) return {};
      standing = fetch_standing(*seen_.storage, *seen_.snapshot, folder, cancel_);
    } while (!standing.gap.empty() && !standing.record && has_moved_on(folder));
    seen_.record = std::move(standing.record);
    DestinationState state{true, seen_.snapshot->has_rows(), TableSchema(seen_.snapshot->state()).logical};
    if (seen_.record) state.position = seen_.record->position;
    state.gap = std::move(standing.gap);
    state.progress = folder.fetch_progress(seen_.snapshot->state());
    return state;
  }

  void tidy() override {
    if (!seen_.record) return;
    TaskFolder folder(*seen_.storage, seen_.task_key);
    settle_loads(*seen_.storage, folder, folder.list(), seen_.snapshot->state(),
                 seen_.record->read_version + 1, seen_.record, cancel_);
  }

  std::vector<std::string> fetch_other_tasks() override {
    std::vector<std::string> names;
    if (!seen_.snapshot) return names;
    const TableState& table = seen_.snapshot->state();
    for (const auto& [app_id, txn] : table.txns) {
      const std::optional<std::string> key = TaskFolder::key_of(app_id);
      if (!key || *key == seen_.task_key) continue;
      const std::optional<PositionRecord> record = TaskFolder(*seen_.storage, *key).fetch_record(txn.version);
      if (record && record->position.incremental && record->table_id == table.metadata.id) {
        names.push_back(record->position.task);
      }
    }
    return names;
  }

  std::shared_ptr<const ReadFile> open_annex(const std::string& name) override {
    return seen_.storage->open_if_exists(TaskFolder(*seen_.storage, seen_.task_key).annex_path(name));
  }

  std::unique_ptr<Transaction> begin(const LoadRequest& request) override {
    INLET_CHECK(!seen_.task_key.empty());
    if (!seen_.snapshot) check_free_for_table(*seen_.storage);
    return begin_load(seen_, request, options_);
  }

  bool save_progress(const Json& progress) override {
    INLET_CHECK(!seen_.task_key.empty());
    // The sink's own commits are later than what it has inspected.
    const std::shared_ptr<const Snapshot> now = Snapshot::load(seen_.storage, cancel_);
    if (!now || (seen_.snapshot && seen_.snapshot->state().metadata.id != now->state().metadata.id))
      return false;
    TaskFolder(*seen_.storage, seen_.task_key).save_progress(now->state(), progress);
    return true;
  }

  void compact(const LoadContext& context) override {
    try {
      keep_up(seen_.storage, options_.files, context.cancel);
    } catch (const Error& error) {
      if (context.cancel.is_cancelled()) throw;
      context.findings.warn("could not compact the table: " + error.message());
    }
  }

  std::unique_ptr<Source> read_back() override {
    INLET_CHECK(seen_.snapshot != nullptr);
    return open_snapshot(seen_.storage, seen_.snapshot, seen_.storage->location_of(""));
  }

  std::unique_ptr<Source> look_up(const Lookup& lookup) override {
    INLET_CHECK(seen_.snapshot != nullptr);
    return look_up_rows(seen_.storage, *seen_.snapshot, lookup, cancel_);
  }

 private:
  /// Whether another run has committed since the snapshot, and so may have pruned its position file.
  bool has_moved_on(const TaskFolder& folder) const {
    const std::shared_ptr<const Snapshot> now = Snapshot::load(seen_.storage, cancel_);
    return !now || now->state().txn_of(folder.app_id()) != seen_.snapshot->state().txn_of(folder.app_id());
  }

  Inspection seen_;
  SinkOptions options_;
  const CancelToken& cancel_;
};

}  // namespace
}  // namespace delta

std::unique_ptr<Sink> open_delta_sink(std::shared_ptr<Storage> storage, const Options& options,
                                      const CancelToken& cancel) {
  return std::make_unique<delta::DeltaSink>(std::move(storage), delta::parse_options(options), cancel);
}

std::unique_ptr<Sink> open_delta_sink(const Endpoint& destination, const CancelToken& cancel) {
  return open_delta_sink(open_storage(destination.location), destination.options, cancel);
}

}  // namespace inlet
