#include "connectors/delta/changes.h"

#include <algorithm>

#include "base/text.h"
#include "delta/data_reader.h"
#include "delta/paths.h"

namespace inlet::delta {
namespace {

Error gap(const std::string& reason) {
  return {ErrorKind::gap, "the source's changes cannot be followed: " + reason,
          "load the destination afresh with `inlet refresh`"};
}

/// A commit's change files, as adds.
std::vector<FileAction> change_files(const ActionFile& commit) {
  std::vector<FileAction> files;
  for (const std::string_view line : split(commit.text(), '\n')) {
    if (line.find("\"cdc\"") == std::string_view::npos) continue;
    if (auto file = parse_file_action(Json::object({{"add", Json::parse(line)["cdc"]}})))
      files.push_back(std::move(*file));
  }
  return files;
}

/// Whether the rows that a commit removes can still be read as the table's.
bool keeps_columns(const ActionFile& commit, const TableState& now) {
  TableState after = now;
  commit.apply_to(after);
  const auto sets_metadata = [](const Json& action) { return !action["metaData"].is_null(); };
  const bool replaces = std::any_of(commit.actions().begin(), commit.actions().end(), sets_metadata) &&
                        commit.info()["operation"].text() != "MERGE";
  return !replaces && after.metadata.partition_columns == now.metadata.partition_columns;
}

class ChangePlanner {
 public:
  ChangePlanner(const Storage& storage, const TableState& table, bool with_deletes)
      : storage_(storage), table_(table), with_deletes_(with_deletes) {}

  void add(const ActionFile& commit, int64_t version) {
    std::vector<FileAction> removed;
    std::vector<FileAction> added;
    commit.for_each_file([&](FileAction& file) {
      file.stats = std::string();
      if (file.data_change) (file.is_remove ? removed : added).push_back(std::move(file));
      return true;
    });
    if (!removed.empty() && !with_deletes_) {
      throw Error(
          ErrorKind::source,
          fmt::format("version {} of the source updated or deleted rows, which an append cannot follow",
                      version),
          "load it with --mode upsert and a --key");
    }
    const std::vector<FileAction> feed = removed.empty() ? std::vector<FileAction>() : change_files(commit);
    if (feed.empty() && !removed.empty() && !keeps_columns(commit, table_)) {
      throw gap(fmt::format("version {} replaced the table's rows and columns", version));
    }
    for (const bool deleted : {true, false}) {
      for (const FileAction& file : !feed.empty() ? feed : deleted ? removed : added) {
        require_readable(file, version);
        splits.push_back(to_action(file).set("deleted", deleted).set("feed", !feed.empty()));
      }
    }
  }

  std::vector<Json> splits;

 private:
  void require_readable(const FileAction& file, int64_t version) const {
    if (file.partition_values.is_null() && !table_.metadata.partition_columns.empty()) {
      throw gap(fmt::format("version {} does not say which partition it removed rows from", version));
    }
    const std::optional<std::string> path = path_in_table(file.path);
    if (path && !storage_.stat(*path))
      throw gap(fmt::format("{}, of version {}, has been vacuumed", quote(*path), version));
  }

  const Storage& storage_;
  const TableState& table_;
  bool with_deletes_;
};

TableSchema with_change_type(TableSchema schema) {
  for (Schema* fields : {&schema.logical, &schema.physical})
    fields->push_back({"_change_type", TypeId::string});
  return schema;
}

class ChangeReader : public BatchReader {
 public:
  ChangeReader(const Storage& storage, const TableSchema& schema, const Json& split,
               const LoadContext& context)
      : deleted_(split["deleted"].as_bool()),
        is_feed_(split["feed"].as_bool()),
        schema_(is_feed_ ? with_change_type(schema) : schema),
        stored_(schema_.logical),
        reader_(read_data_file(storage, schema_, parse_file_action(split).value(), std::nullopt, context)) {}

  bool read(Batch& batch) override {
    stored_.clear();
    if (!reader_->read(stored_)) return false;
    if (is_feed_) keep_own_kind();
    const size_t rows = stored_.rows();
    for (size_t i = 0; i + 1 < batch.columns.size(); ++i) std::swap(batch.columns[i], stored_.columns[i]);
    std::fill_n(batch.columns.back().extend<uint8_t>(rows), rows, deleted_);
    return true;
  }

 private:
  /// An update counts as a delete of the old row and an insert of the new, since it may change the key.
  void keep_own_kind() {
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < stored_.rows(); ++row) {
      const std::string_view kind = stored_.columns.back().bytes(row);
      const bool is_old = kind == "delete" || kind == "update_preimage";
      if (!is_old && kind != "insert" && kind != "update_postimage") {
        throw Error(ErrorKind::data,
                    fmt::format("the source's change feed has a change of type {}", quote(kind)));
      }
      if (is_old == deleted_) rows.push_back(row);
    }
    stored_.keep(rows);
  }

  bool deleted_;
  bool is_feed_;
  TableSchema schema_;
  Batch stored_;
  std::unique_ptr<BatchReader> reader_;
};

}  // namespace

std::vector<Json> plan_changes(const Storage& storage, const Snapshot& snapshot, int64_t after,
                               bool with_deletes) {
  if (after > snapshot.version()) {
    throw gap(fmt::format("it is at version {}, and version {} has been loaded", snapshot.version(), after));
  }
  ChangePlanner planner(storage, snapshot.state(), with_deletes);
  for (int64_t version = after + 1; version <= snapshot.version(); ++version) {
    const std::shared_ptr<const ActionFile> commit = snapshot.fetch_commit(version);
    if (!commit) throw gap(fmt::format("version {} has been cleaned from its log", version));
    planner.add(*commit, version);
  }
  return std::move(planner.splits);
}

std::unique_ptr<BatchReader> read_changes(const Storage& storage, const TableSchema& schema,
                                          const Json& split, const LoadContext& context) {
  return std::make_unique<ChangeReader>(storage, schema, split, context);
}

}  // namespace inlet::delta
