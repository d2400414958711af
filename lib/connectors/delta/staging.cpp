#include "connectors/delta/staging.h"

#include "base/text.h"
#include "connectors/delta/rewriting.h"
#include "delta/evolution.h"
#include "delta/merge/merger.h"
#include "delta/properties.h"

namespace inlet::delta {
namespace {

/// A commit that adds these files, under the names that Spark gives an append or an overwrite.
Staged stage_adds(std::vector<FileAction> adds, const TableSchema& schema, bool overwrite) {
  Staged staged{{.operation = "WRITE", .reads_rows = overwrite}};
  int64_t bytes = 0;
  for (const FileAction& add : adds) {
    staged.rows_added += add.stored_rows().value();
    bytes += add.size.value();
  }
  if (!adds.empty()) staged.witness = adds.back().path;
  Json partitions = Json::array();
  for (const size_t column : schema.partitions) partitions.push(schema.logical[column].name);
  staged.change.parameters =
      Json::object({{"mode", overwrite ? "Overwrite" : "Append"}, {"partitionBy", partitions.dump()}});
  staged.change.metrics = Json::object({{"numFiles", std::to_string(adds.size())},
                                        {"numOutputRows", std::to_string(staged.rows_added)},
                                        {"numOutputBytes", std::to_string(bytes)}});
  staged.change.files = std::move(adds);
  return staged;
}

class DirectWriter : public BatchWriter {
 public:
  DirectWriter(const FileDestination& to, const LoadContext& context)
      : writer_(to.storage, to.layout, to.next_stem, context) {}

  void write(const Batch& batch) override { writer_.write(batch); }

  Json finish() override {
    Json receipt = Json::array();
    // As text, an action takes a fraction of the memory.
    for (const FileAction& add : writer_.finish()) receipt.push(to_action(add).dump());
    return receipt;
  }

 private:
  DataWriter writer_;
};

class DirectStaging : public Staging {
 public:
  DirectStaging(FileDestination destination, bool overwrite)
      : destination_(std::move(destination)), overwrite_(overwrite) {}

  const Schema& schema() const override { return destination_.layout.schema.logical; }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return std::make_unique<DirectWriter>(destination_, context);
  }

  Staged finish(const std::vector<Json>& receipts, const Snapshot* /*table*/,
                const LoadContext& /*context*/) override {
    std::vector<FileAction> adds;
    for (const Json& receipt : receipts) {
      for (const Json& line : receipt.items())
        adds.push_back(parse_file_action(Json::parse(line.as_string())).value());
    }
    return stage_adds(std::move(adds), destination_.layout.schema, overwrite_);
  }

 private:
  FileDestination destination_;
  bool overwrite_;
};

/// The changes' keys stay with this process, so the receipt says nothing.
class MergeWriter : public BatchWriter {
 public:
  MergeWriter(Merger& merger, bool only_inserts, const LoadContext& context)
      : writer_(merger.open_writer(context)), only_inserts_(only_inserts) {}

  void write(const Batch& batch) override { only_inserts_ ? writer_.insert(batch) : writer_.write(batch); }

  Json finish() override {
    writer_.finish();
    return Json::array();
  }

 private:
  ChangeWriter writer_;
  bool only_inserts_;
};

class MergeStaging : public Staging {
 public:
  MergeStaging(FileDestination destination, const Snapshot* snapshot, const TableState& target,
               const MergeSpec& spec, bool overwrite)
      : destination_(std::move(destination)),
        keys_(spec.keys),
        overwrite_(overwrite),
        merger_(spec, target, !overwrite && snapshot != nullptr && snapshot->has_rows(), destination_) {}

  const Schema& schema() const override { return merger_.schema(); }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return std::make_unique<MergeWriter>(merger_, false, context);
  }

  Staged finish(const std::vector<Json>& /*receipts*/, const Snapshot* table,
                const LoadContext& context) override {
    return stage(merger_.run(table, context));
  }

 protected:
  Merger& merger() { return merger_; }

  Staged stage(MergeResult result) {
    Staged staged = stage_adds(std::move(result.files.added), destination_.layout.schema, overwrite_);
    // It stays an overwrite by name, which is how other tasks know that their rows are gone.
    if (overwrite_) return staged;
    staged.rows_added = static_cast<int64_t>(result.counts.inserted - result.counts.deleted);
    Change& change = staged.change;
    describe(result, change);
    change.reads_rows = true;
    change.depends_on = [this](const FileAction& file) { return merger_.depends_on(file); };
    change.keeps_row_ids = result.counts.updated == 0 && result.counts.deleted == 0;
    change.change_data = std::move(result.files.change_data);
    for (FileAction& file : result.files.replaced) change.files.push_back(std::move(file));
    return staged;
  }

 private:
  /// Spark's change reader relies on these names.
  void describe(const MergeResult& result, Change& change) const {
    std::vector<std::string> terms;
    terms.reserve(keys_.size());
    for (const std::string& key : keys_)
      terms.push_back(fmt::format("target.{0} <=> source.{0}", enclose(key, '`')));
    size_t vectors = 0;
    for (const FileAction& file : result.files.replaced) vectors += file.is_remove ? 0 : 1;
    change.operation = "MERGE";
    change.parameters = Json::object({{"predicate", Json(std::vector{join(terms, " AND ")}).dump()}});
    change.metrics =
        Json::object({{"numSourceRows", std::to_string(result.changes)},
                      {"numTargetRowsInserted", std::to_string(result.counts.inserted)},
                      {"numTargetRowsUpdated", std::to_string(result.counts.updated)},
                      {"numTargetRowsDeleted", std::to_string(result.counts.deleted)},
                      {"numOutputRows", change.metrics["numOutputRows"]},
                      {"numTargetFilesAdded", change.metrics["numFiles"]},
                      {"numTargetFilesRemoved", std::to_string(result.files.replaced.size() - 2 * vectors)},
                      {"numTargetDeletionVectorsAdded", std::to_string(vectors)}});
  }

  FileDestination destination_;
  std::vector<std::string> keys_;
  bool overwrite_;
  Merger merger_;
};

/// A merge whose key is a row's origin. It deletes the keys of the replaced files, and inserts all the rows.
class ReplacingStaging : public MergeStaging {
 public:
  ReplacingStaging(FileDestination destination, const Snapshot& snapshot, const TableState& target,
                   const MergeSpec& spec, std::vector<std::string> files, std::string task_key)
      : MergeStaging(std::move(destination), &snapshot, target, spec, false),
        files_(std::move(files)),
        task_key_(std::move(task_key)),
        file_column_(find_origin(origin_column::file)),
        task_column_(find_origin(origin_column::task)) {}

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return std::make_unique<MergeWriter>(merger(), true, context);
  }

  Staged finish(const std::vector<Json>& /*receipts*/, const Snapshot* table,
                const LoadContext& context) override {
    ChangeWriter writer = merger().open_writer(context);
    for (std::span<const std::string> rest = files_; !rest.empty();) {
      const size_t count = std::min(rest.size(), Batch::rows_target);
      writer.write(deletes_of(rest.first(count)));
      rest = rest.subspan(count);
    }
    writer.finish();
    MergeResult result = merger().run(table, context);
    const uint64_t files_found = result.counts.deleted - result.counts.duplicates;
    if (files_found > 0) {
      context.findings.warn(fmt::format("removed {} of {} loaded again",
                                        count_of(result.counts.deleted, "old row"),
                                        count_of(files_found, "file")));
    }
    if (files_found < files_.size()) {
      context.findings.warn(
          fmt::format("found no old rows to remove for {} loaded again; any that were loaded without "
                      "inlet.replaceOverwrites have no {}, and stay",
                      count_of(files_.size() - files_found, "file"), quote(origin_column::file)));
    }
    return stage(std::move(result));
  }

 private:
  size_t find_origin(const std::string& name) {
    const Schema& columns = merger().schema();
    const size_t index = require_field(columns, name, "origin column");
    if (columns[index].type.id == TypeId::string) return index;
    throw Error(
        ErrorKind::destination,
        fmt::format("the table's column {} is {}, not string", quote(name), to_string(columns[index].type)),
        "rename it, since it is needed to tie rows to their files");
  }

  Batch deletes_of(std::span<const std::string> files) {
    Batch batch(merger().schema());
    for (const std::string& file : files) {
      batch.columns[file_column_].append_bytes(file);
      batch.columns[task_column_].append_bytes(task_key_);
    }
    for (Column& column : batch.columns) column.append_nulls(files.size() - column.size());
    std::fill_n(batch.columns.emplace_back(TypeId::int64).extend<int64_t>(files.size()), files.size(), 0);
    std::fill_n(batch.columns.emplace_back(TypeId::boolean).extend<uint8_t>(files.size()), files.size(), 1);
    return batch;
  }

  std::vector<std::string> files_;
  std::string task_key_;
  size_t file_column_;
  size_t task_column_;
};

MergeSpec spec_of(const Merge& merge, const SinkOptions& options) {
  const HistoryColumns history = merge.history.value_or(HistoryColumns{"", ""});
  return {merge.keys,        merge.order_by,           history.start,
          history.end,       history.current,          merge.time_micros,
          merge.unversioned, merge.heeds_stored_order, merge.keeps_every_version,
          merge.ends_all,    merge.follows_log,        options.keys_in_memory};
}

/// The columns on offer, and those that a merge adds.
Schema columns_to_store(const Snapshot* snapshot, const LoadRequest& request, const SinkOptions& options) {
  Schema columns = request.schema;
  if (!request.merge) return columns;
  for (const Field& field : spec_of(*request.merge, options).history_columns(request.schema)) {
    if (find_field(columns, field.name)) {
      throw Error(
          ErrorKind::config,
          fmt::format("the source has a column {}, which is the name of a history column", quote(field.name)),
          "rename it, or leave it out");
    }
    if (snapshot != nullptr && !request.overwrite &&
        !find_field(TableSchema(snapshot->state()).logical, field.name) && snapshot->has_rows()) {
      throw Error(ErrorKind::destination,
                  fmt::format("the table has rows but no history column {}", quote(field.name)),
                  "keep the history in a new table");
    }
    columns.push_back(field);
  }
  return columns;
}

TableState evolve(const TableState& table, const Schema& columns, const LoadRequest& request) {
  if (request.overwrite && request.keeps_columns)
    return evolve_for_refill(table, columns, request.partition_by, request.widens);
  return request.overwrite ? evolve_for_overwrite(table, columns, request.partition_by)
                           : evolve_for_append(table, columns, request.partition_by, request.widens);
}

}  // namespace

TableState plan_target(const Snapshot* snapshot, const LoadRequest& request, const SinkOptions& options) {
  TableState table = snapshot != nullptr ? snapshot->state() : TableState();
  if (!request.schema.empty()) table = with_properties(std::move(table), options.properties);
  if (request.overwrite) table = with_inactive_columns(std::move(table), {});
  const Schema columns = columns_to_store(snapshot, request, options);
  if (!request.marks_dropped || columns.empty()) return evolve(table, columns, request);
  refuse_inactive_columns(table, columns);
  table = evolve(table, columns, request);
  std::vector<std::string> dropped = names_of(TableSchema(table).logical);
  std::erase_if(dropped, [&](const std::string& name) { return find_field(columns, name).has_value(); });
  return with_inactive_columns(std::move(table), dropped);
}

std::unique_ptr<Staging> begin_staging(FileDestination destination, const Snapshot* snapshot,
                                       const TableState& target, const LoadRequest& request,
                                       const SinkOptions& options, const std::string& task_key) {
  const bool keeps_rows = snapshot != nullptr && !request.overwrite;
  const bool rewrites = keeps_rows && outgrows_files(snapshot->state(), target);
  MergeSpec spec =
      spec_of(request.merge.value_or(Merge{{origin_column::file, origin_column::task}}), options);
  spec.may_keep_files = !rewrites;
  spec.keys_repeat = !request.merge;
  std::unique_ptr<Staging> load;
  if (request.merge) {
    load = std::make_unique<MergeStaging>(destination, snapshot, target, spec, request.overwrite);
  } else if (keeps_rows && !request.replaced_files.empty() && snapshot->has_rows()) {
    load = std::make_unique<ReplacingStaging>(destination, *snapshot, target, spec, request.replaced_files,
                                              task_key);
  } else {
    load = std::make_unique<DirectStaging>(destination, request.overwrite);
  }
  if (!rewrites) return load;
  return with_files_rewritten(std::move(load), std::move(destination));
}

}  // namespace inlet::delta
