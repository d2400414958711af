#include "delta/actions.h"

#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/parse.h"

namespace inlet::delta {
namespace {

std::optional<int64_t> optional_int(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.as_int());
}

void set_unless_null(Json& json, std::string_view key, Json value) {
  if (!value.is_null()) json.set(key, std::move(value));
}

Json action_of(std::string_view name, Json body) {
  Json action;
  action.set(name, std::move(body));
  return action;
}

Error bad_property(std::string_view key, std::string_view value, std::string_view expected) {
  return {ErrorKind::config,
          fmt::format("the table property {} is {}, not {}", quote(key), quote(value), expected),
          "correct it with ALTER TABLE ... SET TBLPROPERTIES"};
}

Protocol parse_protocol(const Json& body) {
  return {body["minReaderVersion"].as_int(), body["minWriterVersion"].as_int(),
          body["readerFeatures"].as_strings(), body["writerFeatures"].as_strings()};
}

Metadata parse_metadata(const Json& body) {
  const std::string provider = body["format"]["provider"].string_or("parquet");
  if (!equals_ignoring_case(provider, "parquet")) {
    throw Error(ErrorKind::unsupported,
                fmt::format("the table's files are {}, not Parquet", quote(provider)));
  }
  Metadata metadata{body["id"].as_string(),
                    body["name"],
                    body["description"],
                    Json::parse(body["schemaString"].string_or("null")),
                    body["partitionColumns"].as_strings(),
                    optional_int(body["createdTime"])};
  for (const auto& [key, value] : body["configuration"].members()) {
    if (!value.is_null()) metadata.properties[key] = value.text();
  }
  return metadata;
}

Txn parse_txn(const Json& body) {
  return {body["appId"].as_string(), body["version"].as_int(), optional_int(body["lastUpdated"])};
}

}  // namespace

int64_t now_millis() { return now_micros() / 1000; }

std::optional<std::string> Metadata::property(std::string_view key) const {
  for (const auto& [candidate, value] : properties) {
    if (equals_ignoring_case(candidate, key)) return value;
  }
  return std::nullopt;
}

bool Metadata::flag(std::string_view key, bool fallback) const {
  const std::optional<std::string> text = property(key);
  bool value = fallback;
  if (text && !parse_boolean(trim(*text), value)) throw bad_property(key, *text, "true or false");
  return value;
}

int64_t Metadata::number(std::string_view key, int64_t fallback) const {
  const std::optional<std::string> text = property(key);
  int64_t value = fallback;
  if (text && !parse_integer(trim(*text), value)) throw bad_property(key, *text, "a whole number");
  return value;
}

std::optional<int64_t> Metadata::span_millis(std::string_view key) const {
  const std::optional<std::string> text = property(key);
  if (!text) return std::nullopt;
  const std::optional<int64_t> micros = parse_span(to_lower(*text));
  if (!micros) throw bad_property(key, *text, "a span such as 'interval 7 days'");
  return *micros / 1000;
}

std::string FileAction::identity() const {
  std::string key = percent_decode(path);
  if (deletion_vector.is_null()) return key;
  key += '\0';
  return key + deletion_vector["storageType"].text() + deletion_vector["pathOrInlineDv"].text() + '@' +
         deletion_vector["offset"].text();
}

Json FileAction::statistics() const {
  try {
    return stats.empty() ? Json() : Json::parse(stats);
  } catch (const Error&) {
    return {};
  }
}

std::optional<int64_t> FileAction::stored_rows() const {
  if (stats.empty()) return std::nullopt;
  // Nearly every writer puts the count first, which saves parsing the bounds.
  constexpr std::string_view usual = R"({"numRecords":)";
  int64_t rows = 0;
  if (stats.starts_with(usual) &&
      std::from_chars(stats.data() + usual.size(), stats.data() + stats.size(), rows).ec == std::errc()) {
    return rows;
  }
  try {
    return optional_int(Json::parse(stats)["numRecords"]);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<int64_t> FileAction::live_rows() const {
  const std::optional<int64_t> rows = stored_rows();
  const int64_t deleted = deletion_vector["cardinality"].int_or(0);
  if (!rows || deleted < 0 || *rows < deleted) return std::nullopt;
  return *rows - deleted;
}

FileAction FileAction::removal(int64_t removed_at) const {
  FileAction remove = *this;
  remove.is_remove = true;
  remove.time = removed_at;
  remove.data_change = true;
  remove.stats.clear();
  remove.clustering_provider = {};
  return remove;
}

std::optional<FileAction> parse_file_action(const Json& action) {
  const bool is_remove = action["add"].is_null();
  const Json& body = action[is_remove ? "remove" : "add"];
  if (body.is_null()) return std::nullopt;
  return FileAction{is_remove,
                    body["path"].as_string(),
                    body["partitionValues"],
                    optional_int(body["size"]),
                    body[is_remove ? "deletionTimestamp" : "modificationTime"].int_or(0),
                    body["dataChange"].bool_or(true),
                    body["stats"].string_or(),
                    body["tags"],
                    body["deletionVector"],
                    optional_int(body["baseRowId"]),
                    optional_int(body["defaultRowCommitVersion"]),
                    body["clusteringProvider"]};
}

Json to_action(const Protocol& protocol) {
  Json body = Json::object(
      {{"minReaderVersion", protocol.reader_version}, {"minWriterVersion", protocol.writer_version}});
  if (protocol.reader_version >= 3) body.set("readerFeatures", protocol.reader_features);
  if (protocol.writer_version >= 7) body.set("writerFeatures", protocol.writer_features);
  return action_of("protocol", std::move(body));
}

Json to_action(const Metadata& metadata) {
  Json configuration = Json::object();
  for (const auto& [key, value] : metadata.properties) configuration.set(key, value);
  Json body = Json::object({{"id", metadata.id}});
  set_unless_null(body, "name", metadata.name);
  set_unless_null(body, "description", metadata.description);
  body.set("format", Json::object({{"provider", "parquet"}, {"options", Json::object()}}));
  body.set("schemaString", metadata.schema.dump());
  body.set("partitionColumns", metadata.partition_columns);
  body.set("configuration", std::move(configuration));
  set_unless_null(body, "createdTime", metadata.created_time);
  return action_of("metaData", std::move(body));
}

Json to_action(const Txn& txn) {
  Json body = Json::object({{"appId", txn.app_id}, {"version", txn.version}});
  set_unless_null(body, "lastUpdated", txn.last_updated);
  return action_of("txn", std::move(body));
}

Json to_action(const FileAction& file) {
  Json body = Json::object({{"path", file.path}});
  const bool needs_values = !file.is_remove && file.partition_values.is_null();
  set_unless_null(body, "partitionValues", needs_values ? Json::object() : file.partition_values);
  set_unless_null(body, "size", file.size);
  body.set(file.is_remove ? "deletionTimestamp" : "modificationTime", file.time);
  body.set("dataChange", file.data_change);
  if (file.is_remove) body.set("extendedFileMetadata", file.size && !file.partition_values.is_null());
  if (!file.stats.empty()) body.set("stats", file.stats);
  set_unless_null(body, "tags", file.tags);
  set_unless_null(body, "deletionVector", file.deletion_vector);
  set_unless_null(body, "baseRowId", file.base_row_id);
  set_unless_null(body, "defaultRowCommitVersion", file.default_row_commit_version);
  set_unless_null(body, "clusteringProvider", file.clustering_provider);
  return action_of(file.is_remove ? "remove" : "add", std::move(body));
}

Json domain_action(const std::string& domain, const std::string& configuration) {
  return action_of("domainMetadata",
                   Json::object({{"domain", domain}, {"configuration", configuration}, {"removed", false}}));
}

void TableState::apply(const Json& action) {
  for (const auto& [kind, body] : action.members()) {
    if (body.is_null()) continue;
    if (kind == "protocol") {
      protocol = parse_protocol(body);
    } else if (kind == "metaData") {
      metadata = parse_metadata(body);
    } else if (kind == "txn") {
      txns[body["appId"].as_string()] = parse_txn(body);
    } else if (kind == "domainMetadata" && body["removed"].bool_or(false)) {
      domains.erase(body["domain"].as_string());
    } else if (kind == "domainMetadata") {
      domains[body["domain"].as_string()] = body["configuration"].string_or();
    }
  }
}

std::optional<Txn> TableState::txn_of(const std::string& app_id) const {
  const auto found = txns.find(app_id);
  return found == txns.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace inlet::delta
