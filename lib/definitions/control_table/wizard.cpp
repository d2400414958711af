#include "definitions/control_table/wizard.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include "base/parallel.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "definitions/control_table/flavor.h"
#include "definitions/control_table/patch.h"
#include "definitions/control_table/summary.h"
#include "definitions/copy.h"
#include "definitions/type_names.h"
#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet::control_table {
namespace {

struct Shape {
  Schema schema = {};
  std::vector<std::string> key = {};
};

struct Choice {
  const Field* column = nullptr;
  /// Completes "'table' ...".
  std::string reason = {};
};

/// The first time column whose name holds one of the words, the earlier words first.
const Field* find_time(const Schema& schema, std::string_view words) {
  for (const std::string_view word : split(words, ' ')) {
    for (const Field& field : schema) {
      if (field.type.is_timestamp() &&
          replace_all(to_lower(field.name), "_", "").find(word) != std::string::npos)
        return &field;
    }
  }
  return nullptr;
}

/// A time of change sees every change. Dates of other events, such as a birth or an order, may not rise at
/// all.
Choice pick_watermark(const Shape& shape) {
  const auto chosen = [](const Field* field, std::string_view reason) {
    return Choice{field, fmt::format("is loaded by {}, {}", quote(field->name), reason)};
  };
  if (const Field* field = find_time(shape.schema, "modif update changed lastchange lastedit mtime"))
    return chosen(field, "its time of change");
  const std::optional<size_t> key =
      shape.key.size() == 1 ? find_field(shape.schema, shape.key[0]) : std::nullopt;
  if (key && shape.schema[*key].type.is_integer())
    return chosen(&shape.schema[*key], "its key, which shows new rows if it rises, and no updates");
  if (const Field* field = find_time(shape.schema, "creat insert ingest loaded added"))
    return chosen(field, "its time of creation, which shows new rows and no updates");
  return {nullptr, "has no column that fits as a watermark, so each run reads all of it"};
}

class Drafter {
 public:
  Drafter(const WizardRequest& request, const Endpoint& source, const Endpoint& sink,
          const CancelToken& cancel)
      : request_(request),
        source_(source),
        sink_(sink),
        cancel_(cancel),
        to_database_(is_database(sink.location)),
        to_files_(!request.format.empty() && request.format != "delta") {
    if (to_database_ && !request.format.empty())
      throw Error(ErrorKind::usage, "--format is for a sink that is a folder, and this one is a database");
    if (to_files_ && request.mode == "upsert")
      throw Error(ErrorKind::usage, "files cannot be upserted", "leave out --format, for Delta tables");
    if ((to_database_ && !request.sink.folder.empty()) ||
        (is_database(source.location) && !join_path(request.source.folder, request.source.pattern).empty()))
      throw Error(ErrorKind::usage, "a database has no paths",
                  "choose tables with --table, and name them with --to-table");
  }

  Draft run(const Place& place) {
    std::vector<Found> found = discover(request_.source, source_, request_.tables, cancel_, draft_.notes);
    is_database(source_.location) ? leave_out(place, found) : leave_out_sink(found);
    const std::vector<Shape> shapes = fetch_shapes(found);
    for (size_t i = 0; i < found.size(); ++i) draft_.rows.push_back(draft_row(found[i], shapes[i]));
    if (!request_.watermark.empty() && !is_auto() && !has_watermark_) {
      throw Error(ErrorKind::config,
                  fmt::format("no table has the watermark column {}", quote(request_.watermark)),
                  "`inlet schema` prints a table's columns; --watermark auto picks one for each");
    }
    return std::move(draft_);
  }

 private:
  bool is_auto() const { return request_.watermark == "auto"; }

  /// The control tables may be in the source's database.
  void leave_out(const Place& place, std::vector<Found>& found) const {
    for (const std::string& own : {place.main_table, place.connection_table}) {
      const std::string table = find_flavor("sqlite")->parse_name(own, false).table;
      if (place.location.empty() || std::ranges::count(request_.tables, table) > 0) continue;
      std::erase_if(found, [&](const Found& other) { return equals_ignoring_case(other.name.table, table); });
    }
  }

  /// The sink may be a folder in the source's.
  void leave_out_sink(std::vector<Found>& found) const {
    const std::string sink = join_path(without_settings(sink_.location), request_.sink.folder) + '/';
    if ((join_path(without_settings(source_.location), request_.source.folder) + '/').starts_with(sink))
      return;
    std::erase_if(found, [&](const Found& other) { return other.endpoint.location.starts_with(sink); });
  }

  std::vector<Shape> fetch_shapes(const std::vector<Found>& found) const {
    std::vector<Shape> shapes(found.size());
    if (request_.watermark.empty() && request_.mode != "upsert") return shapes;
    // Most of the time goes in waiting for the server.
    constexpr size_t workers = 4;
    std::atomic<size_t> next = 0;
    const auto work = [&](size_t /*worker*/) {
      for (size_t i = next++; i < found.size(); i = next++) {
        cancel_.check();
        try {
          const std::unique_ptr<Source> live = open_source(found[i].endpoint, cancel_);
          shapes[i].schema = live->fetch_schema({});
          shapes[i].key = live->fetch_key();
        } catch (const Error& error) {
          throw error.within(quote(object_label(found[i].settings)));
        }
      }
    };
    run_in_parallel(std::clamp<size_t>(found.size() / 16, 1, workers), work, [&] { next = found.size(); });
    return shapes;
  }

  Choice choose_watermark(const Shape& shape) const {
    if (is_auto()) return pick_watermark(shape);
    if (request_.watermark.empty()) return {};
    if (const std::optional<size_t> index = find_field(shape.schema, request_.watermark))
      return {&shape.schema[*index]};
    return {nullptr, fmt::format("has no column {}, so each run reads all of it", quote(request_.watermark))};
  }

  TableName name_at_sink(const TableName& name) const {
    // Elsewhere a schema is a database of its own, or nothing.
    const std::string connector = connector_name(sink_.location);
    const bool has_schemas = !to_database_ || connector.starts_with("postgres") || connector == "sqlserver";
    const std::string pattern = !request_.to_table.empty() ? request_.to_table
                                : has_schemas              ? "{schema}.{table}"
                                                           : "{table}";
    return fill_table_name(pattern, name);
  }

  Json sink_settings(const Found& found) const {
    const TableName name = name_at_sink(found.name);
    if (!to_files_ && request_.sink.folder.empty()) {
      if (source_.location == sink_.location && name.table == found.name.table &&
          (name.schema == found.name.schema || name.schema.empty())) {
        throw Error(ErrorKind::usage, fmt::format("{} would be loaded into itself", quote(name.table)),
                    "give another sink, or other names as in --to-table 'copy_{table}'");
      }
      Json settings = Json::object({{"schema", name.schema}, {"table", name.table}});
      if (name.schema.empty()) settings.erase("schema");
      return settings;
    }
    const std::string table = path_segment(name.table);
    const std::string folder = join_path(join_path(request_.sink.folder, path_segment(name.schema)), table);
    if (!to_files_) return Json::object({{"folderPath", folder}, {"format", "delta"}});
    return Json::object(
        {{"folderPath", folder}, {"fileName", table + '.' + request_.format}, {"format", request_.format}});
  }

  Json copy_sink_settings(const std::string& label, const Shape& shape, const Field* watermark,
                          bool is_delta) const {
    // A key that is the watermark only ever rises, so its rows are only ever new.
    const bool may_change = watermark != nullptr && !to_files_ && !shape.key.empty() &&
                            std::ranges::count(shape.key, watermark->name) == 0;
    // Overwriting would leave only the last increment.
    std::string mode = request_.mode == "overwrite" && is_delta ? "" : request_.mode;
    if (mode.empty() && may_change) mode = "upsert";
    Json settings;
    if (to_database_)
      settings =
          Json::object({{"preCopyScript", {}}, {"tableOption", "autoCreate"}, {"writeBehavior", "insert"}});
    if (!mode.empty()) settings.set("writeBehavior", mode == "append" ? "insert" : mode);
    if (mode != "upsert") return settings;
    if (shape.key.empty()) {
      throw Error(ErrorKind::config, fmt::format("{} has no primary key to upsert by", quote(label)),
                  "leave it out, and give it a row with `inlet control-table add --key COL`");
    }
    return settings.set("upsertSettings", Json::object({{"keys", shape.key}}));
  }

  DraftRow draft_row(const Found& found, const Shape& shape) {
    const std::string label = object_label(found.settings);
    const bool takes_new_files = is_auto() && found.is_folder;
    const Choice choice =
        takes_new_files ? Choice{nullptr, "is loaded by its new files"} : choose_watermark(shape);
    const bool is_delta = choice.column != nullptr || takes_new_files;
    Json row =
        Json::object({{"SourceObjectSettings", found.settings},
                      {"SourceConnectionSettingsName", request_.source.connection},
                      {"SinkObjectSettings", sink_settings(found)},
                      {"SinkConnectionSettingsName", request_.sink.connection},
                      {"CopySinkSettings", copy_sink_settings(label, shape, choice.column, is_delta)}});
    if (found.is_folder) row.set("CopySourceSettings", Json::object({{"recursive", true}}));
    if (is_delta) {
      has_watermark_ = true;
      Json loading = Json::object({{"dataLoadingBehavior", "DeltaLoad"}});
      if (choice.column != nullptr) {
        loading.set("watermarkColumnName", choice.column->name)
            .set("watermarkColumnType", interim_name(choice.column->type))
            .set("watermarkColumnStartValue", {});
      }
      row.set("DataLoadingBehaviorSettings", std::move(loading));
    }
    return {patched(patched(default_row(), row, Role::main), request_.common, Role::main),
            choice.reason.empty() ? "" : quote(label) + ' ' + choice.reason};
  }

  const WizardRequest& request_;
  const Endpoint& source_;
  const Endpoint& sink_;
  const CancelToken& cancel_;
  bool to_database_;
  bool to_files_;
  bool has_watermark_ = false;
  Draft draft_;
};

}  // namespace

Cells default_row() {
  return to_cells(
      Json::object({{"CopyActivitySettings", Json::object({{"translator", {}}})},
                    {"TopLevelPipelineName", "MetadataDrivenCopyTask_TopLevel"},
                    {"TriggerName", std::vector<std::string>{"Sandbox", "Manual"}},
                    {"DataLoadingBehaviorSettings", Json::object({{"dataLoadingBehavior", "FullLoad"}})},
                    {"TaskId", 0},
                    {"CopyEnabled", 1}}),
      main_columns);
}

Draft draft_rows(const WizardRequest& request, const Endpoint& source, const Endpoint& sink,
                 const Place& place, const CancelToken& cancel) {
  return Drafter(request, source, sink, cancel).run(place);
}

void add_drafted(const Draft& draft, Tables& tables, Outcome& outcome) {
  using End = std::pair<std::string, std::string>;
  const auto end_of = [](const Cells& row, const std::string& side) {
    return End{to_lower(row[side + "ConnectionSettingsName"].text()),
               object_label(nested(row[side + "ObjectSettings"]))};
  };
  std::set<std::pair<End, std::string>> routes;
  std::map<End, std::string> writers;
  for (const Cells& row : tables.rows) {
    const End source = end_of(row, "Source");
    const End sink = end_of(row, "Sink");
    routes.emplace(source, sink.first);
    writers.emplace(sink, source.second);
  }
  outcome.notes = draft.notes;
  size_t kept = 0;
  for (const auto& [row, note] : draft.rows) {
    const End source = end_of(row, "Source");
    const End sink = end_of(row, "Sink");
    if (!routes.emplace(source, sink.first).second) {
      ++kept;
      continue;
    }
    if (const auto [other, is_first] = writers.emplace(sink, source.second); !is_first) {
      throw Error(
          ErrorKind::config,
          fmt::format("{} would go to {}, as the row for {} does", quote(source.second), quote(sink.second),
                      quote(other->second)),
          "keep them apart with --to-table, such as '{schema}_{table}' or 'other.{table}', or with --table");
    }
    tables.rows.push_back(row);
    if (!note.empty()) outcome.notes.push_back(note);
  }
  if (kept > 0)
    outcome.notes.push_back(fmt::format("kept the rows that {} had already", count_of(kept, "table")));
}

}  // namespace inlet::control_table
