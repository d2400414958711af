#include "connectors/delta/source.h"

#include <algorithm>
#include <tuple>

#include "base/http_url.h"
#include "base/text.h"
#include "connectors/delta/changes.h"
#include "connectors/delta/connector.h"
#include "delta/data_reader.h"
#include "storage/local.h"

namespace inlet {
namespace delta {
namespace {

class DeltaSource : public Source, public ChangeLog {
 public:
  DeltaSource(std::shared_ptr<Storage> storage, std::shared_ptr<const Snapshot> snapshot, std::string name)
      : storage_(std::move(storage)),
        snapshot_(std::move(snapshot)),
        schema_(snapshot_->state()),
        name_(std::move(name)) {}

  SourceIdentity identity() const override {
    return {name_, "delta:" + storage_->canonical_root(), snapshot_->state().metadata.id};
  }

  Schema fetch_schema(const Schema& /*known*/) override { return schema_.logical; }

  ChangeLog* change_log() override { return this; }
  std::string position() const override { return std::to_string(snapshot_->version()); }

  void read_after(const std::optional<std::string>& position, bool with_deletes) override {
    after_ = position ? std::optional(Json::number(*position).as_int()) : std::nullopt;
    with_deletes_ = with_deletes;
  }

  ScanPlan plan(const ScanRequest& request) override {
    if (after_) return {plan_changes(*storage_, *snapshot_, *after_, with_deletes_)};
    ScanPlan plan;
    std::vector<FileAction> files;
    snapshot_->for_each_file([&](FileAction& file) {
      plan.rows_estimate += file.live_rows().value_or(0);
      file.stats = std::string();
      files.push_back(std::move(file));
      return true;
    });
    std::sort(files.begin(), files.end(), [](const FileAction& a, const FileAction& b) {
      return std::tie(a.time, a.path) < std::tie(b.time, b.path);
    });
    // Reading footers pays only where whole files would leave workers idle.
    constexpr int64_t large_bytes = int64_t{16} << 20;
    const bool are_few = request.workers > 1 && files.size() < 4 * request.workers;
    for (const FileAction& file : files) {
      if (!are_few || file.size < large_bytes) {
        plan.splits.push_back(to_action(file));
        continue;
      }
      const size_t groups = count_row_groups(*storage_, file);
      for (size_t group = 0; group < groups; ++group)
        plan.splits.push_back(to_action(file).set("row_group", group));
    }
    return plan;
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    if (after_ && with_deletes_) return read_changes(*storage_, schema_, split, context);
    std::optional<size_t> row_group;
    if (!split["row_group"].is_null()) row_group = split["row_group"].as_int();
    return read_data_file(*storage_, schema_, parse_file_action(split).value(), row_group, context);
  }

 private:
  std::shared_ptr<Storage> storage_;
  std::shared_ptr<const Snapshot> snapshot_;
  TableSchema schema_;
  std::string name_;
  std::optional<int64_t> after_;
  bool with_deletes_ = false;
};

}  // namespace

Error no_table(std::string_view location) {
  return {ErrorKind::source, fmt::format("there is no Delta table at '{}'", location),
          "a table is a folder with commits in its _delta_log"};
}

std::shared_ptr<const Snapshot> require_snapshot(const std::shared_ptr<Storage>& storage,
                                                 const CancelToken& cancel, std::optional<int64_t> version) {
  std::shared_ptr<const Snapshot> snapshot = Snapshot::load(storage, cancel, version);
  if (!snapshot) throw no_table(storage->location_of(""));
  return snapshot;
}

std::unique_ptr<Source> open_snapshot(std::shared_ptr<Storage> storage,
                                      std::shared_ptr<const Snapshot> snapshot, std::string name) {
  return std::make_unique<DeltaSource>(std::move(storage), std::move(snapshot), std::move(name));
}

}  // namespace delta

bool is_delta_table(std::string_view location) {
  if (is_http(location)) return false;
  const std::shared_ptr<Storage> storage = open_storage(location);
  try {
    // On a store, the '/' saves asking for a file of that name.
    const std::optional<FileInfo> log = storage->stat(fmt::format("{}/", delta::log_folder));
    return log && log->is_folder;
  } catch (const Error& error) {
    // Rights may be for one object or one folder. A lack of those that are needed shows later.
    if (storage->is_object_store() && error.kind() == ErrorKind::io && !error.retryable()) return false;
    throw;
  }
}

std::unique_ptr<Source> open_delta_source(const Endpoint& source, const CancelToken& cancel) {
  OptionReader options(source.options);
  const std::optional<int64_t> version = options.take_count("versionAsOf");
  options.finish("a Delta source");

  std::shared_ptr<Storage> storage = open_storage(source.location);
  std::shared_ptr<const delta::Snapshot> snapshot = delta::require_snapshot(storage, cancel, version);
  std::string name = storage->location_of("");
  return delta::open_snapshot(std::move(storage), std::move(snapshot), std::move(name));
}

}  // namespace inlet
