#include "delta/checkpoint_reader.h"

#include "delta/json_columns.h"
#include "delta/paths.h"

namespace inlet::delta {
namespace {

using ActionVisitor = std::function<bool(const Json&)>;

Json action_at(const std::string& kind, const Column& column, size_t row) {
  Json body = Json::object();
  const Schema& fields = column.type().children;
  const std::optional<size_t> stats = find_field(fields, "stats");
  for (size_t i = 0; i < fields.size(); ++i) {
    const Column& field = column.children()[i];
    if (field.is_null(row) || fields[i].name == "partitionValues_parsed") continue;
    if (fields[i].name != "stats_parsed") {
      body.set(fields[i].name, json_at(field, row));
    } else if (!stats || column.children()[*stats].is_null(row)) {
      body.set("stats", json_at(field, row).dump());
    }
  }
  Json action;
  action.set(kind, std::move(body));
  return action;
}

/// Visits the actions of some kinds in the first `row_groups_max` row groups.
bool read_actions(const parquet::File& file, const std::vector<std::string_view>& kinds,
                  size_t row_groups_max, const CancelToken& cancel, const ActionVisitor& visit) {
  std::vector<size_t> columns;
  Schema schema;
  for (const std::string_view kind : kinds) {
    const std::optional<size_t> column = find_field(file.schema(), kind);
    if (!column || file.schema()[*column].type.id != TypeId::structure) continue;
    columns.push_back(*column);
    schema.push_back(file.schema()[*column]);
  }
  if (columns.empty()) return true;
  Findings findings;
  const LoadContext context{findings, cancel};
  Batch batch(schema);
  for (size_t group = 0; group < std::min(row_groups_max, file.row_groups().size()); ++group) {
    for (const auto reader = file.read(group, columns, context); reader->read(batch); batch.clear()) {
      cancel.check();
      for (size_t i = 0; i < schema.size(); ++i) {
        const Column& column = batch.columns[i];
        for (size_t row = 0; column.null_count() < column.size() && row < column.size(); ++row) {
          if (!column.is_null(row) && !visit(action_at(schema[i].name, column, row))) return false;
        }
      }
    }
  }
  return true;
}

Error in_checkpoint(std::string_view name, const Error& error) {
  return error.within(fmt::format("in the checkpoint '{}'", name));
}

bool is_vouched_for(const CheckpointFiles& files, const Json& hint) {
  return files.parts.size() == 1 && hint["tags"][head_tag].text() == "true" &&
         hint["version"] == Json(files.version) && hint["sizeInBytes"] == Json(files.parts[0].size);
}

}  // namespace

CheckpointReader::CheckpointReader(const Storage& storage, const CheckpointFiles& files, const Json& hint,
                                   const CancelToken& cancel)
    : storage_(storage), cancel_(cancel), name_(storage.location_of(files.parts[0].path)) {
  if (files.parts[0].path.ends_with(".json")) {
    json_ = std::make_unique<ActionFile>(name_, storage.open(files.parts[0].path)->read_all());
    actions_ = json_->actions();
    return;
  }
  if (is_vouched_for(files, hint) && hint["numOfAddFiles"].is_number())
    adds_ = hint["numOfAddFiles"].as_int();
  for (const FileInfo& part : files.parts) {
    parts_.push_back(std::make_unique<parquet::File>(storage.open(part.path)));
    read_actions(*parts_.back(), {"protocol", "metaData", "txn", "domainMetadata", "sidecar"},
                 is_vouched_for(files, hint) ? 1 : SIZE_MAX, cancel, [&](const Json& action) {
                   actions_.push_back(action);
                   return true;
                 });
  }
}

void CheckpointReader::apply_to(TableState& table) const {
  try {
    for (const Json& action : actions_) table.apply(action);
  } catch (const Error& error) {
    throw in_checkpoint(name_, error);
  }
}

bool CheckpointReader::for_each_file(const FileVisitor& visit, bool with_removes) const {
  const auto visit_wanted = [&](FileAction& file) {
    return (file.is_remove && !with_removes) || visit(file);
  };
  if (json_ && !json_->for_each_file(visit_wanted)) return false;
  std::vector<std::string_view> kinds = {"add"};
  if (with_removes) kinds.emplace_back("remove");
  const auto read = [&](const parquet::File& part) {
    bool goes_on = true;
    int64_t visited = 0;
    read_actions(part, kinds, SIZE_MAX, cancel_, [&](const Json& action) {
      std::optional<FileAction> file;
      try {
        file = parse_file_action(action);
      } catch (const Error& error) {
        throw in_checkpoint(part.name(), error);
      }
      goes_on = !file || visit(*file);
      // Only tombstones follow the last add, and they may be many.
      return goes_on && (with_removes || ++visited != adds_);
    });
    return goes_on;
  };
  for (const std::unique_ptr<parquet::File>& part : parts_) {
    if (!read(*part)) return false;
  }
  for (const std::string& uri : sidecars()) {
    if (!read(parquet::File(open_uri(storage_, uri, sidecar_folder)))) return false;
  }
  return true;
}

std::vector<std::string> CheckpointReader::sidecars() const {
  std::vector<std::string> uris;
  try {
    for (const Json& action : actions_) {
      if (!action["sidecar"].is_null()) uris.push_back(action["sidecar"]["path"].as_string());
    }
  } catch (const Error& error) {
    throw in_checkpoint(name_, error);
  }
  return uris;
}

}  // namespace inlet::delta
