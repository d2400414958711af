#include "definitions/control_table/compile.h"

#include <algorithm>
#include <charconv>

#include "base/ids.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/files/dates.h"
#include "connectors/sql/statement.h"
#include "definitions/control_table/cells.h"
#include "definitions/control_table/ends.h"
#include "definitions/control_table/flavor.h"
#include "definitions/file_settings.h"
#include "definitions/table_settings.h"
#include "definitions/translator.h"
#include "storage/storage.h"

namespace inlet::control_table {
namespace {

/// One JSON column of a row.
struct Settings {
  Settings(const Cells& row, std::string_view column)
      : definition({std::string(column)}, text_of(member_of(row, column))), node(definition.root()) {}

  static std::string text_of(const Json& cell) {
    if (!cell.is_string()) return cell.dump();
    return trim(cell.text()).empty() ? "null" : cell.text();
  }

  Definition definition;
  Node node;
};

/// Whether all that the script does is take this table's rows away.
bool only_empties(std::string_view script, const Endpoint& table) {
  std::string text = to_lower(trim(script));
  std::ranges::replace_if(text, is_space, ' ');
  text.erase(text.find_last_not_of("; ") + 1);
  for (const std::string_view verb :
       {"truncate table ", "truncate ", "delete from ", "drop table if exists ", "drop table "}) {
    if (!text.starts_with(verb)) continue;
    const std::vector<std::string> name = split_name(trim(std::string_view(text).substr(verb.size())));
    return name == std::vector{to_lower(table.table)} ||
           name == std::vector{to_lower(table.schema), to_lower(table.table)};
  }
  return false;
}

class RowCompiler {
 public:
  RowCompiler(const Cells& row, const RowSetting& setting)
      : setting_(setting),
        columns_{{row, "SourceObjectSettings"}, {row, "CopySourceSettings"},
                 {row, "SinkObjectSettings"},   {row, "CopySinkSettings"},
                 {row, "CopyActivitySettings"}, {row, "DataLoadingBehaviorSettings"}},
        source_{columns_[0].node.required(), columns_[1].node, setting.source},
        sink_{columns_[2].node.required(), columns_[3].node, setting.sink},
        copying_(columns_[4].node),
        loading_(columns_[5].node) {
    task_.row = id_of(row);
  }

  CompiledRow compile() {
    const bool is_delta = loading_["dataLoadingBehavior"].one_of({"FullLoad", "DeltaLoad"}) == "DeltaLoad";
    const bool has_column = is_delta && !loading_["watermarkColumnName"].text().empty();
    choose_sides(source_, sink_, has_column || !copying_["translator"]["mappings"].items().empty());
    read_activity();
    read_loading(is_delta);
    read_source();
    read_sink();
    refuse_outdated_start();
    attach(task_.source, setting_.source);
    attach(task_.destination, setting_.sink);
    return finish();
  }

 private:
  bool is_incremental() const { return task_.read.method != ReadMethod::full; }

  void read_activity() {
    const Node translator = copying_["translator"];
    read_translator(translator, source_.side, sink_.side, activity_);
    read_conversion(translator["typeConversionSettings"], task_.policy);
    if (translator["typeConversion"].boolean() == false || !translator.exists())
      task_.policy.truncates = false;
    if (translator["schemaMapping"].exists() || translator["columnMappings"].exists())
      translator.refuse("the older forms of mapping are not supported; use 'mappings'");
    task_.policy.quarantine = copying_["enableSkipIncompatibleRow"].boolean().value_or(false);
    // These tune the service, or ask for what every load does.
    for (const char* key : {"skipErrorFile", "logSettings", "parallelCopies", "dataIntegrationUnits",
                            "enableStaging", "validateDataConsistency"})
      copying_[key].skip();
  }

  void read_loading(bool is_delta) {
    const Node column = loading_["watermarkColumnName"];
    const Node start = loading_[start_key];
    const Node mark = loading_[commit_key];
    loading_["watermarkColumnType"].text();
    if (!is_delta) return;
    ReadSpec& read = task_.read;
    if (source_.side.kind == Side::Kind::files && column.text().empty()) {
      read.method = ReadMethod::new_files;
      if (!start.scalar().empty()) start.warn("this has no effect on files; use modifiedDatetimeStart");
      return;
    }
    read.method = ReadMethod::watermark;
    read.column = column.required_text();
    if (!start.scalar().empty()) read.start = start.scalar();
    read.copy = WatermarkCopy();
    std::string text = mark.scalar();
    if (text.empty()) return;
    is_outdated_ = text.ends_with(outdated_suffix);
    if (is_outdated_) text.resize(text.size() - outdated_suffix.size());
    const std::optional<int64_t> commit = commit_of(text);
    if (!commit) return mark.error("this is not what inlet wrote; remove the key");
    read.copy = WatermarkCopy{commit, text != commit_mark(*commit, read.start)};
  }

  void refuse_outdated_start() const {
    if (!is_outdated_ || !task_.read.copy->commit || task_.read.copy->is_edited) return;
    if (task_.write.mode != WriteMode::append) return;
    loading_[start_key].error(
        fmt::format("the row has run as a full load since this value was written, so rows above it would be "
                    "added twice; set it to the sink's highest value, or remove {} if it is that already",
                    commit_key));
  }

  void read_source() {
    const Node& settings = source_.settings;
    source_.side.window_start = setting_.window_start;
    if (source_.side.kind == Side::Kind::unknown) return skip(source_);
    settings["maxConcurrentConnections"].skip();
    if (source_.side.kind == Side::Kind::files) {
      task_.source = read_file_source({source_.object, source_.object, settings, settings}, source_.side);
      return;
    }
    const Node query = find_query();
    const bool has_query = !trim(query.text()).empty();
    task_.source = read_table(source_, !has_query);
    const std::string option =
        read_partitions(settings["partitionOption"], settings, source_.side, activity_);
    // A bound only sets the stride, and a source that chooses the column finds its bounds too.
    if (!task_.source.options.contains("partitionColumn")) task_.source.options.clear();
    if (has_query) {
      if (source_.side.is_folder) query.refuse("a query needs a database, and the source is a Delta table");
      if (is_incremental()) query.warn("Data Factory ignores the query of a delta load; inlet applies it");
      set_query(read_query(query));
    }
    read_partition_names(option == "PhysicalPartitionsOfTable" && !has_query);
    if (settings["isolationLevel"].one_of({"ReadCommitted", "ReadUncommitted", "RepeatableRead", "Snapshot",
                                           "Serializable", "Chaos", "Unspecified"}) == "Serializable")
      settings["isolationLevel"].warn("rows are read from one snapshot, without holding up writers");
    refuse_procedure(settings["sqlReaderStoredProcedureName"]);
  }

  Node find_query() const {
    const Node usual = source_.settings.either("sqlReaderQuery", "query");
    const Node oracle = source_.settings["oracleReaderQuery"];
    if (usual.exists() && oracle.exists()) oracle.error("the row has two queries");
    return usual.exists() ? usual : oracle;
  }

  /// The table's name becomes the query's, and so that of its position.
  void set_query(std::string query) {
    task_.source.table = table_name(task_.source);
    task_.source.schema.clear();
    task_.source.query = std::move(query);
  }

  void read_partition_names(bool applies) {
    const Node list = source_.settings["partitionNames"];
    std::vector<std::string> names;
    for (const Node& item : list.items()) names.push_back(item.required_text());
    if (names.empty()) return;
    if (!applies) return list.warn("this has no effect but on a table, with PhysicalPartitionsOfTable");
    if (!setting_.source.database) return;
    const bool is_postgres = setting_.source.database->starts_with("postgres");
    if (!is_postgres && setting_.source.database != "mysql" && setting_.source.database != "mariadb")
      return list.refuse("reading only some partitions is supported for PostgreSQL and MySQL");
    const auto quoted = [&](const std::string& name) {
      return sql::quote_name(name, is_postgres ? '"' : '`');
    };
    const Endpoint& table = task_.source;
    const std::string select = "SELECT * FROM " + (table.schema.empty() ? "" : quoted(table.schema) + ".");
    std::ranges::sort(names);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    for (std::string& name : names) name = (is_postgres ? select : "") + quoted(name);
    set_query(is_postgres
                  ? join(names, " UNION ALL ")
                  : fmt::format("{}{} PARTITION ({})", select, quoted(table.table), join(names, ", ")));
  }

  void read_sink() {
    const Node& settings = sink_.settings;
    if (sink_.side.kind == Side::Kind::unknown) return skip(sink_);
    for (const char* key : {"sqlWriterUseTableLock", "disableMetricsCollection", "writeBatchSize",
                            "writeBatchTimeout", "maxConcurrentConnections"})
      settings[key].skip();
    // An incremental load's position must stay in one place, so its sink fills in the dates.
    if (!is_incremental()) sink_.side.window_start = setting_.window_start;
    std::string behavior = settings["writeBehavior"].one_of({"insert", "append", "upsert", "overwrite"});
    if (settings["writeMethod"].one_of({"BulkInsert", "CopyCommand", "Upsert"}) == "Upsert")
      behavior = "upsert";
    const bool is_files = sink_.side.kind == Side::Kind::files;
    is_files ? read_sink_files() : read_sink_table();
    if (!sink_.side.is_database()) {
      protect_logs();
      warn_of_braces();
    }

    // A folder that is filled from other files keeps those that the source no longer has.
    const bool is_whole =
        is_files ? source_.side.kind != Side::Kind::files || task_.destination.options.contains("fileName")
                 : sink_.side.is_folder;
    const bool replaces = behavior == "overwrite" || (behavior.empty() && is_whole && !is_incremental());
    task_.write.mode = behavior == "upsert" ? WriteMode::upsert
                       : replaces           ? WriteMode::overwrite
                                            : WriteMode::append;
    if (is_files && task_.write.merges()) settings["writeBehavior"].error("rows cannot be merged into files");
    if (replaces && task_.destination.options.contains("windowStart")) {
      settings["writeBehavior"].error(
          "a delta load that overwrites would delete the files of earlier dates; use insert, or a full load");
    }
    read_upsert(settings["upsertSettings"], source_.side, sink_.side, activity_);
    read_script(settings["preCopyScript"]);
    refuse_procedure(settings["sqlWriterStoredProcedureName"]);
  }

  void read_sink_table() {
    task_.destination = read_table(sink_, true);
    read_table_option(sink_.settings["tableOption"], sink_.side, task_);
    if (files::find_date(task_.destination.location) != npos)
      sink_.object.error("a delta load into a Delta table cannot have a date in its path");
  }

  void read_sink_files() {
    const Node& settings = sink_.settings;
    settings["tableOption"].text();
    const std::string stem = is_incremental() ? "" : path_segment(table_name(task_.source));
    Endpoint& folder = task_.destination;
    folder = read_file_destination({sink_.object, sink_.object, settings, settings}, sink_.side, stem);
    if (!is_incremental()) return;
    const size_t date = files::find_date(folder.location);
    if (date != npos) {
      const size_t fixed = folder.location.rfind('/', date) + 1;
      folder.options["subfolder"] = folder.location.substr(fixed);
      folder.location.resize(fixed == 0 ? 0 : fixed - 1);
    }
    const auto name = folder.options.find("fileName");
    if (date != npos || (name != folder.options.end() && files::find_date(name->second) != npos))
      folder.options["windowStart"] = format_instant(setting_.window_start);
  }

  /// A stray file in one of these would damage another row's table or position.
  void protect_logs() const {
    const Endpoint& sink = task_.destination;
    const std::string subfolder = OptionReader(sink.options).take("subfolder").value_or("");
    const std::string path =
        to_lower(fmt::format("/{}/{}/{}/{}/", sink.location, subfolder, sink.schema, sink.table));
    for (const char* name : {"_delta_log", "_inlet"}) {
      if (path.find(fmt::format("/{}/", name)) != npos)
        sink_.object.error(fmt::format("a sink cannot lie in a folder named {}", quote(name)));
    }
  }

  /// Braces may be part of a name, but are more often a date that is spelled in another way.
  void warn_of_braces() const {
    for (const char* key : {"folderPath", "fileName"}) {
      if (!sink_.object.has(key)) continue;
      const std::string path = files::fill_dates(sink_.object[key].text(), 0);
      const size_t open = path.find('{');
      const size_t close = path.find('}', open);
      if (close == npos) continue;
      sink_.object[key].warn(fmt::format("{} is no date such as {{yyyy/MM/dd/HH}}, so it stays as it is",
                                         quote(path.substr(open, close - open + 1))));
    }
  }

  void read_script(const Node& node) {
    const std::string script = node.text();
    if (trim(script).empty()) return;
    if (sink_.side.is_database()) {
      task_.destination.options["preCopyScript"] = script;
    } else if (!only_empties(script, task_.destination)) {
      node.refuse("the sink is no database, so the only script that it takes is one that empties its table");
    } else if (task_.write.merges()) {
      node.refuse("a Delta table cannot be emptied and upserted in one load; drop the script or the upsert");
    } else {
      task_.write.mode = WriteMode::overwrite;
    }
  }

  static void refuse_procedure(const Node& name) {
    if (!name.text().empty()) name.refuse("stored procedures are not supported");
  }

  static void skip(const End& end) {
    end.object.skip();
    end.settings.skip();
  }

  CompiledRow finish() {
    CompiledRow row{std::move(task_)};
    for (Settings& column : columns_) {
      for (const Diagnostic& found : column.definition.finish()) {
        std::vector<std::string>& list = found.severity == Diagnostic::Severity::error     ? row.errors
                                         : found.severity == Diagnostic::Severity::warning ? row.warnings
                                                                                           : row.unsupported;
        list.push_back(fmt::format("{}{}{}: {}", prefix_of(row.task), found.place.file,
                                   found.place.path.substr(1), found.message));
      }
    }
    row.task.is_invalid = !row.errors.empty();
    row.task.refusal = join(row.task.is_invalid ? row.errors : row.unsupported, "; ");
    return row;
  }

  const RowSetting& setting_;
  Settings columns_[6];
  End source_;
  End sink_;
  Node copying_;
  Node loading_;
  bool is_outdated_ = false;
  Activity activity_ = {};
  Task& task_ = activity_.task;
};

}  // namespace

std::string commit_mark(int64_t commit, const std::optional<std::string>& value) {
  return fmt::format("{}/{}", commit, digest(value.value_or("")).substr(0, 8));
}

std::optional<int64_t> commit_of(std::string_view mark) {
  uint32_t commit = 0;
  if (std::from_chars(mark.data(), mark.data() + mark.size(), commit).ec != std::errc()) return std::nullopt;
  return commit;
}

CompiledRow compile_row(const Cells& row, const RowSetting& setting) {
  return RowCompiler(row, setting).compile();
}

std::string prefix_of(const Task& task) { return task.row ? fmt::format("row Id {}, ", *task.row) : ""; }

}  // namespace inlet::control_table
