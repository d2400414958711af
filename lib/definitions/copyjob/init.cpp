#include "definitions/copyjob/init.h"

#include <algorithm>

#include "base/glob.h"
#include "base/ids.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "definitions/copy.h"
#include "definitions/copyjob/parts.h"
#include "definitions/copyjob/side.h"
#include "definitions/type_names.h"
#include "formats/format.h"
#include "storage/local.h"
#include "storage/stores/location.h"

namespace inlet::copyjob {
namespace {

Json wrapped(const char* key, Json value) { return Json::object({{key, std::move(value)}}); }

Json side_of(const std::string& dataset, const std::string& system, const char* key, Json where) {
  return Json::object(
      {{"type", dataset}, {"connectionSettings", Json::object({{"type", system}, {key, std::move(where)}})}});
}

/// The service has no name for SQLite. The URL decides in any case.
std::string system_of(const std::string& location) {
  const std::string scheme = connector_name(location);
  if (scheme.starts_with("postgres")) return "PostgreSql";
  if (scheme == "mysql" || scheme == "mariadb") return "MySql";
  if (scheme == "salesforce") return "Salesforce";
  return scheme == "sqlserver" ? "SqlServer" : "Odbc";
}

Json describe_column(const Field& field, const char* key, std::string type) {
  Json column = Json::object({{"name", field.name}, {key, std::move(type)}});
  if (field.type.id == TypeId::decimal)
    column.set("precision", int{field.type.precision}).set("scale", int{field.type.scale});
  return column;
}

Json translator_of(const Schema& schema, bool lists_mappings) {
  Json mappings;
  for (const Field& field : schema) {
    const std::string type = to_string(field.type);
    mappings.push(Json::object(
        {{"source", describe_column(field, "type", interim_name(field.type))},
         {"destination", describe_column(field, "physicalType", type.substr(0, type.find_first_of("(<")))}}));
  }
  Json translator = wrapped("type", "TabularTranslator");
  if (lists_mappings) translator.set("mappings", std::move(mappings));
  return translator;
}

class Drafter {
 public:
  Drafter(const InitRequest& request, const Connections& connections, const CancelToken& cancel)
      : request_(request), connections_(connections), cancel_(cancel) {}

  Draft run() {
    const Json source =
        is_database(connections_.resolve(request_.source).location) ? draft_tables() : draft_files();
    if (!request_.watermark.empty() && !has_watermark_) {
      throw Error(ErrorKind::config,
                  fmt::format("no table has the watermark column {}", quote(request_.watermark)),
                  "`inlet schema` prints a table's columns");
    }
    const Json lakehouse = Json::object(
        {{"workspaceId", this_workspace}, {"artifactId", request_.lakehouse}, {"rootFolder", "Tables"}});
    const Json properties =
        Json::object({{"jobMode", has_watermark_ ? "CDC" : "Batch"},
                      {"source", source},
                      {"destination", side_of("LakehouseTable", "Lakehouse", "typeProperties", lakehouse)},
                      {"policy", Json::object({{"timeout", "0.12:00:00"}, {"retry", 0}})}});
    return {Json::object({{"properties", properties}, {"activities", activities_}}), notes_};
  }

 private:
  /// Names the connection at `root`: the user's own, or one that they have yet to add.
  Json source_side(const std::string& dataset, const std::string& system, const std::string& root) {
    const bool is_named = root.starts_with('@');
    const std::string name = is_named ? percent_decode(root.substr(1)) : uuid_of(redact(root));
    if (!is_named && !connections_.find(name))
      notes_.push_back(
          fmt::format("before running it: inlet connections add {} {}", name, shell_word(redact(root))));
    return side_of(dataset, system, "externalReferences", wrapped("connection", name));
  }

  Json draft_tables() {
    const Endpoint& database = request_.source;
    for (const Endpoint& table : find_sources(database, request_.tables, connections_, cancel_)) {
      Json dataset = Json::object({{"schema", table.schema}, {"table", table.table}});
      if (table.schema.empty()) dataset.erase("schema");
      add_activity(table, wrapped("datasetSettings", dataset), dataset, request_.lists_mappings);
    }
    const std::string system = system_of(connections_.resolve(database).location);
    return source_side(system + "Table", system, database.location);
  }

  Schema fetch_schema(const Endpoint& endpoint) const {
    return open_source(connections_.resolve(endpoint), cancel_)->fetch_schema({});
  }

  /// The source with the options that a definition must spell out, since a job detects neither a delimiter
  /// nor a title, and takes no decimal commas.
  Endpoint spell_out_text() {
    constexpr int title_rows_max = 30;
    const Schema detected = fetch_schema(request_.source);
    Endpoint trial = request_.source;
    trial.options["locale"] = "en-US";
    for (int skipped = 0; skipped <= title_rows_max; ++skipped) {
      trial.options["skipRows"] = std::to_string(skipped);
      for (const char* delimiter : {",", "\t", ";", "|"}) {
        trial.options["sep"] = delimiter;
        const Schema schema = try_schema(trial);
        if (names_of(schema) != names_of(detected)) continue;
        for (size_t i = 0; i < schema.size(); ++i) {
          if (schema[i].type == detected[i].type) continue;
          notes_.push_back(fmt::format("column {} is loaded as text, since a job reads no decimal commas",
                                       quote(schema[i].name)));
        }
        return trial;
      }
    }
    throw Error(ErrorKind::unsupported, "a job cannot describe how this file is laid out",
                "load it with `inlet copy`, or write the job by hand");
  }

  /// Empty if the options do not fit the files.
  Schema try_schema(const Endpoint& endpoint) const {
    try {
      return fetch_schema(endpoint);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::data && error.kind() != ErrorKind::source) throw;
      return {};
    }
  }

  Json draft_files() {
    const std::string given =
        find_sources(request_.source, request_.tables, connections_, cancel_)[0].location;
    const std::string location(without_settings(given));
    const Format* format = format_of_path(location);
    const bool is_named = location.starts_with('@');
    const std::string whole = is_named || !scheme_of(location).empty() ? location : canonical_path(location);
    const size_t name_start = whole.rfind('/') + 1;
    if (format == nullptr || name_start == 0 || has_glob(whole.substr(0, name_start)) ||
        location.find_first_of("[{") != std::string::npos) {
      throw Error(
          ErrorKind::usage, fmt::format("cannot write a job for {}", quote(redact(location))),
          "give a database, a file such as in/orders.csv, or a folder's files such as 'in/*.parquet'");
    }
    const size_t root_end = is_named ? whole.find('/') : name_start - 1;
    const std::string name = whole.substr(name_start);
    Json place = wrapped("type", "FileServerLocation");
    if (root_end + 1 < name_start)
      place.set("folderPath", whole.substr(root_end + 1, name_start - root_end - 2));
    Json store = wrapped("recursive", false);
    has_glob(name) ? store.set("wildcardFileName", name) : place.set("fileName", name);
    Json dataset = wrapped("location", place);
    const bool is_text = format->name == "csv";
    const Endpoint files = is_text ? spell_out_text() : request_.source;
    if (is_text)
      dataset.set("columnDelimiter", files.options.at("sep"))
          .set("escapeChar", "\"")
          .set("firstRowAsHeader", true)
          .set("quoteChar", "\"");
    const std::string table =
        has_glob(name) ? std::string(base_name(whole.substr(0, name_start))) : name.substr(0, name.find('.'));
    Json source = Json::object({{"datasetSettings", dataset}, {"storeSettings", store}});
    if (const int skipped = is_text ? std::stoi(files.options.at("skipRows")) : 0; skipped > 0)
      source.set("formatSettings", wrapped("skipLineCount", skipped));
    // Without mappings, every column of delimited text would be a string.
    add_activity(files, std::move(source), wrapped("table", table), is_text || request_.lists_mappings);
    return source_side(is_text                  ? "DelimitedText"
                       : format->name == "json" ? "Json"
                       : format->name == "avro" ? "Avro"
                       : format->name == "orc"  ? "Orc"
                                                : "Parquet",
                       "FileServer",
                       whole.substr(0, std::max<size_t>(root_end, 1)).append(settings_of(given)));
  }

  std::string choose_behavior(bool is_incremental, bool has_key) const {
    const Options names = {
        {"append", "Append"}, {"overwrite", "Overwrite"}, {"upsert", "Upsert"}, {"scd2", "SCD2"}};
    if (!request_.mode.empty()) return names.at(request_.mode);
    if (!request_.keys.empty() || (is_incremental && has_key)) return "Upsert";
    return is_incremental ? "Append" : "Overwrite";
  }

  void add_activity(const Endpoint& endpoint, Json source, const Json& target, bool lists_mappings) {
    const std::unique_ptr<Source> live = open_source(connections_.resolve(endpoint), cancel_);
    if (lists_mappings) live->rule_out_replan();
    const Schema schema = live->fetch_schema({});
    const std::string name = quote(live->identity().name);
    std::vector<std::string> keys = request_.keys.empty() ? live->fetch_key() : request_.keys;
    const std::string role = name + " key column";
    for (std::string& key : keys) key = schema[require_field(schema, key, role)].name;

    const std::optional<size_t> watermark = find_field(schema, request_.watermark);
    if (watermark) {
      has_watermark_ = true;
      const Json column = describe_column(schema[*watermark], "type", interim_name(schema[*watermark].type));
      source.set("changeDataSettings", Json::object({{"readMethod", "SnapshotPlusIncremental"},
                                                     {"columns", Json::array({column})},
                                                     {"nullWatermarkBehavior", "Skip"}}));
    } else if (!request_.watermark.empty()) {
      source.set("changeReadStrategy", "Batch");
      notes_.push_back(
          fmt::format("{} has no column {}, so each run reads all of it", name, quote(request_.watermark)));
    }

    // A key that is the watermark only ever rises, so its rows are only ever new.
    const bool has_key =
        !keys.empty() && !(watermark && std::ranges::count(keys, schema[*watermark].name) > 0);
    const std::string behavior = choose_behavior(watermark.has_value(), has_key);
    Json destination = Json::object(
        {{"writeBehavior", behavior}, {"datasetSettings", target}, {"enableTimestampNtz", true}});
    if (behavior == "Upsert" || behavior == "SCD2") {
      if (keys.empty())
        throw Error(ErrorKind::config, fmt::format("{} has no primary key", name),
                    "name the key's columns with --key");
      destination.set("upsertSettings", wrapped("keys", keys));
    }
    const Json conversion = Json::object({{"allowDataTruncation", false}, {"treatBooleanAsNumber", false}});
    activities_.push(Json::object(
        {{"id", uuid_of(target.dump())},
         {"properties", Json::object({{"source", source},
                                      {"destination", destination},
                                      {"enableStaging", false},
                                      {"translator", translator_of(schema, lists_mappings)},
                                      {"typeConversionSettings", wrapped("typeConversion", conversion)}})}}));
  }

  const InitRequest& request_;
  const Connections& connections_;
  const CancelToken& cancel_;
  Json activities_;
  std::vector<std::string> notes_;
  bool has_watermark_ = false;
};

}  // namespace

Draft draft_job(const InitRequest& request, const Connections& connections, const CancelToken& cancel) {
  return Drafter(request, connections, cancel).run();
}

Json draft_platform(const std::string& name) {
  return Json::object({{"$schema",
                        "https://developer.microsoft.com/json-schemas/fabric/gitIntegration/"
                        "platformProperties/2.0.0/schema.json"},
                       {"metadata", Json::object({{"type", "CopyJob"}, {"displayName", name}})},
                       {"config", Json::object({{"version", "2.0"}, {"logicalId", random_uuid()}})}});
}

}  // namespace inlet::copyjob
