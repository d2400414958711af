#include <unordered_map>

#include "delta/checkpoint_reader.h"
#include "delta/deletion_vector.h"
#include "delta/features.h"
#include "delta/json_columns.h"
#include "delta/maintenance.h"
#include "delta/statistics.h"
#include "formats/parquet/writer.h"

namespace inlet::delta {
namespace {

Type string_map() { return Type::map(TypeId::string, TypeId::string); }

Schema file_fields(const Schema& own) {
  const Type deletion_vector = Type::structure({{"storageType", TypeId::string},
                                                {"pathOrInlineDv", TypeId::string},
                                                {"offset", TypeId::int32},
                                                {"sizeInBytes", TypeId::int32},
                                                {"cardinality", TypeId::int64}});
  Schema fields = {{"path", TypeId::string},     {"partitionValues", string_map()},
                   {"size", TypeId::int64},      {"dataChange", TypeId::boolean},
                   {"tags", string_map()},       {"deletionVector", deletion_vector},
                   {"baseRowId", TypeId::int64}, {"defaultRowCommitVersion", TypeId::int64}};
  fields.insert(fields.end(), own.begin(), own.end());
  return fields;
}

Schema checkpoint_schema(const TableState& table, bool stats_as_json, bool stats_as_struct) {
  Schema add = {{"modificationTime", TypeId::int64}, {"clusteringProvider", TypeId::string}};
  if (stats_as_json) add.push_back({"stats", TypeId::string});
  if (stats_as_struct) {
    const TableSchema schema(table);
    add.push_back({"stats_parsed", statistics_type(table, schema)});
    Schema partitions;
    for (const size_t i : schema.partitions)
      partitions.push_back({schema.physical[i].name, schema.physical[i].type});
    if (!partitions.empty())
      add.push_back({"partitionValues_parsed", Type::structure(std::move(partitions))});
  }
  const Type strings = Type::list(TypeId::string);
  Schema schema = {
      {"txn", Type::structure(
                  {{"appId", TypeId::string}, {"version", TypeId::int64}, {"lastUpdated", TypeId::int64}})},
      {"add", Type::structure(file_fields(add))},
      {"remove", Type::structure(file_fields(
                     {{"deletionTimestamp", TypeId::int64}, {"extendedFileMetadata", TypeId::boolean}}))},
      {"metaData", Type::structure({{"id", TypeId::string},
                                    {"name", TypeId::string},
                                    {"description", TypeId::string},
                                    {"format", Type::structure({{"provider", TypeId::string},
                                                                {"options", string_map()}})},
                                    {"schemaString", TypeId::string},
                                    {"partitionColumns", strings},
                                    {"configuration", string_map()},
                                    {"createdTime", TypeId::int64}})},
      {"protocol", Type::structure({{"minReaderVersion", TypeId::int32},
                                    {"minWriterVersion", TypeId::int32},
                                    {"readerFeatures", strings},
                                    {"writerFeatures", strings}})},
      {"domainMetadata",
       Type::structure(
           {{"domain", TypeId::string}, {"configuration", TypeId::string}, {"removed", TypeId::boolean}})},
  };
  if (has_feature(table.protocol, "v2Checkpoint")) {
    schema.push_back(
        {"checkpointMetadata", Type::structure({{"version", TypeId::int64}, {"tags", string_map()}})});
    schema.push_back({"sidecar", Type::structure({{"path", TypeId::string},
                                                  {"sizeInBytes", TypeId::int64},
                                                  {"modificationTime", TypeId::int64},
                                                  {"tags", string_map()}})});
  }
  return schema;
}

Json with_parsed_fields(const FileAction& file) {
  Json partitions = Json::object();
  for (const auto& [name, value] : file.partition_values.members()) {
    if (!value.text().empty()) partitions.set(name, value);
  }
  Json body = to_action(file)["add"];
  body.set("stats_parsed", file.statistics()).set("partitionValues_parsed", std::move(partitions));
  return Json::object({{"add", body}});
}

/// Writes actions as the rows of a Parquet file.
class ActionWriter {
 public:
  ActionWriter(WriteFile& file, Schema schema)
      : schema_(std::move(schema)),
        batch_(schema_),
        writer_(file, schema_, {.row_group_bytes = size_t{8} << 20}) {}

  void write(const Json& action) {
    for (size_t i = 0; i < schema_.size(); ++i) append_json_value(batch_.columns[i], action[schema_[i].name]);
    if (batch_.rows() == Batch::rows_target) flush();
  }

  /// Returns whether all so far fits one row group.
  bool end_row_group() {
    flush();
    const bool fits = bytes_ < (size_t{4} << 20);
    writer_.end_row_group();
    return fits;
  }

  parquet::FileSummary finish() {
    flush();
    return writer_.finish();
  }

 private:
  void flush() {
    bytes_ += batch_.byte_size();
    if (batch_.rows() > 0) writer_.write(batch_);
    batch_.clear();
  }

  Schema schema_;
  Batch batch_;
  parquet::Writer writer_;
  size_t bytes_ = 0;
};

/// The tombstones that a checkpoint meets first, which are those of the latest commits. They are held back so
/// that the adds come first, and a reader can stop there.
///
/// A merge leaves a tombstone for each file whose deletion vector it replaces. All that one does is keep its
/// data file and its vector's file from vacuum, so it is left out if others keep both for as long.
class RecentTombstones {
 public:
  /// False if there is no room for it.
  bool take(FileAction& tombstone) {
    if (held_.size() == held_max) return false;
    const std::optional<std::string> vector = deletion_vector_uri(tombstone.deletion_vector);
    const bool keeps_data = keeps_longer(tombstone.path, tombstone.time);
    const bool keeps_vector = !vector || keeps_longer(*vector, tombstone.time);
    if (keeps_data || keeps_vector) held_.push_back(std::move(tombstone));
    return true;
  }
  const std::vector<FileAction>& held() const { return held_; }

 private:
  static constexpr size_t held_max = 10'000;

  bool keeps_longer(const std::string& uri, int64_t time) {
    int64_t& kept_from = kept_from_.try_emplace(uri, INT64_MIN).first->second;
    const int64_t before = std::exchange(kept_from, std::max(kept_from, time));
    return time > before;
  }

  std::vector<FileAction> held_;
  std::unordered_map<std::string, int64_t> kept_from_;
};

void write_head(ActionWriter& writer, const TableState& table) {
  writer.write(to_action(table.protocol));
  writer.write(to_action(table.metadata));
  for (const auto& [app_id, txn] : table.txns) writer.write(to_action(txn));
  for (const auto& [domain, configuration] : table.domains)
    writer.write(domain_action(domain, configuration));
  if (has_feature(table.protocol, "v2Checkpoint")) {
    writer.write(Json::object({{"checkpointMetadata", Json::object({{"version", table.version}})}}));
  }
}

}  // namespace

void write_checkpoint(Storage& storage, const Snapshot& snapshot) {
  const TableState& table = snapshot.state();
  check_writable(table.protocol);
  if (snapshot.checkpoint_version() == table.version) return;
  const bool stats_as_json = table.metadata.flag("delta.checkpoint.writeStatsAsJson", true);
  const bool stats_as_struct = table.metadata.flag("delta.checkpoint.writeStatsAsStruct", !stats_as_json);
  const int64_t tombstones_from = now_millis() - removed_file_retention_millis(table.metadata);

  const std::unique_ptr<WriteFile> file = storage.create(checkpoint_path(table.version));
  ActionWriter writer(*file, checkpoint_schema(table, stats_as_json, stats_as_struct));
  write_head(writer, table);
  const bool has_own_head = writer.end_row_group();
  int64_t adds = 0;
  RecentTombstones recent;
  const auto write_file = [&](FileAction& action) {
    action.data_change = false;
    if (!action.is_remove) {
      writer.write(stats_as_struct ? with_parsed_fields(action) : to_action(action));
      ++adds;
    } else if (action.time > tombstones_from && !recent.take(action)) {
      writer.write(to_action(action));
    }
    return true;
  };
  snapshot.for_each_file(write_file, true);
  for (const FileAction& tombstone : recent.held()) writer.write(to_action(tombstone));
  const parquet::FileSummary summary = writer.finish();
  if (!file->publish(IfExists::keep)) return;

  Json hint = Json::object({{"version", table.version},
                            {"size", summary.rows},
                            {"sizeInBytes", summary.bytes},
                            {"numOfAddFiles", adds}});
  if (has_own_head) hint.set("tags", Json::object({{std::string(head_tag), "true"}}));
  // Hadoop's local file system would check the new hint against the old one's checksum.
  storage.remove(join_path(log_folder, "._last_checkpoint.crc"));
  storage.put(last_checkpoint_path, hint.dump(), IfExists::replace);
}

}  // namespace inlet::delta
