#include "connectors/delta/shared_load.h"

#include <atomic>
#include <exception>

#include "base/ids.h"
#include "connectors/delta/standing.h"
#include "delta/paths.h"

namespace inlet::delta {
namespace {

std::string folder_of_load(const std::string& load_id) { return "inlet-" + load_id; }

void remove_of_load(Storage& storage, const std::string& load_id, const FileChoice& is_spare) {
  std::vector<FileInfo> files = storage.list(folder_of_load(load_id), {.recursive = true});
  std::erase_if(files, std::not_fn(is_spare));
  storage.for_each_path(files.size(), [&](size_t i) { storage.remove(files[i].path); });
  storage.remove_unpublished(folder_of_load(load_id), is_spare);
}

TableState target_of(const Json& ticket) {
  TableState target;
  for (const Json& action : ticket["table"].items()) target.apply(action);
  return target;
}

class JoinedLoad : public Writing {
 public:
  JoinedLoad(std::shared_ptr<Storage> storage, const Json& ticket, const SinkOptions& options)
      : storage_(std::move(storage)),
        folder_(*storage_, ticket["task"].as_string()),
        load_id_(ticket["load"].as_string()),
        target_(target_of(ticket)),
        layout_(target_, options.files) {
    require_open();
    layout_.folder = folder_of_load(load_id_);
    const auto next_stem = [this] { return TaskFolder::data_file_stem(load_id_, next_file_++, attempt_); };
    staging_ = begin_staging({*storage_, layout_, next_stem, load_id_}, nullptr, target_, {}, options, {});
  }
  JoinedLoad(const JoinedLoad&) = delete;
  JoinedLoad& operator=(const JoinedLoad&) = delete;

  /// An attempt that throws gives the leader no receipt, so no commit can name its files.
  ~JoinedLoad() override {
    if (next_file_ == 0 || std::uncaught_exceptions() == 0) return;
    try {
      remove_of_load(*storage_, load_id_,
                     [&](const FileInfo& file) { return file.path.find(attempt_) != std::string::npos; });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): left to the leader, or to a vacuum
    }
  }

  const Schema& schema() const override { return staging_->schema(); }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return std::make_unique<Writer>(*this, staging_->open_writer(context));
  }

 private:
  class Writer : public BatchWriter {
   public:
    Writer(JoinedLoad& load, std::unique_ptr<BatchWriter> writer) : load_(load), writer_(std::move(writer)) {}

    void write(const Batch& batch) override { writer_->write(batch); }

    Json finish() override {
      Json receipt = writer_->finish();
      load_.require_open();
      return receipt;
    }

   private:
    JoinedLoad& load_;
    std::unique_ptr<BatchWriter> writer_;
  };

  void require_open() const {
    if (folder_.has_marker(load_id_)) return;
    throw Error(
        ErrorKind::destination,
        fmt::format("the load that this work is for is not open in '{}'", storage_->location_of("")),
        "if it has not ended, this machine has another destination than the driver; use storage that all "
        "of them share");
  }

  std::shared_ptr<Storage> storage_;
  TaskFolder folder_;
  std::string load_id_;
  TableState target_;
  FileLayout layout_;
  std::string attempt_ = random_uuid();
  std::atomic<uint64_t> next_file_ = 0;
  std::unique_ptr<Staging> staging_;
};

}  // namespace

Json make_ticket(const std::string& task_key, const std::string& load_id, const TableState& target) {
  return Json::object({{"task", task_key},
                       {"load", load_id},
                       {"table", Json::array({to_action(target.protocol), to_action(target.metadata)})}});
}

std::unique_ptr<Writing> join_load(std::shared_ptr<Storage> storage, const Json& ticket,
                                   const SinkOptions& options) {
  return std::make_unique<JoinedLoad>(std::move(storage), ticket, options);
}

void remove_spare_files(Storage& storage, const std::string& load_id,
                        const std::set<std::string>& committed) {
  remove_of_load(storage, load_id, [&](const FileInfo& file) { return !committed.contains(file.path); });
}

void remove_spare_files_by_log(Storage& storage, const TaskFolder& folder, const std::string& load_id,
                               int64_t last_version, const CancelToken& cancel) {
  if (storage.list(folder_of_load(load_id), {.recursive = true}).empty()) return;
  std::shared_ptr<const ActionFile> commit;
  if (const std::optional<LoadMarker> marker = folder.fetch_marker(load_id))
    fetch_fate(storage, load_id, marker->read_version, last_version, cancel, &commit);
  if (!commit) return;
  std::set<std::string> committed;
  commit->for_each_file([&](const FileAction& file) {
    committed.insert(path_in_table(file.path).value_or(""));
    return true;
  });
  remove_spare_files(storage, load_id, committed);
}

}  // namespace inlet::delta
