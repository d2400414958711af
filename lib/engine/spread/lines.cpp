#include "engine/spread/lines.h"

#include "base/text.h"

namespace inlet::spread {
namespace {

template <class Enum>
Enum enum_in(const Json& json, Enum last) {
  if (count_in(json) <= static_cast<uint64_t>(last)) return static_cast<Enum>(json.as_int());
  throw Error(ErrorKind::data, fmt::format("{} is out of range", json.text()));
}

}  // namespace

uint64_t count_in(const Json& json) {
  if (json.as_int() >= 0) return static_cast<uint64_t>(json.as_int());
  throw Error(ErrorKind::data, fmt::format("{} is no count", json.text()));
}

Error malformed_result(const Error& fault) {
  return {ErrorKind::io, "a result is malformed: " + fault.message(),
          "a launcher must pass on what `inlet work` prints, from the driver's version of inlet"};
}

Json pack(const Schema& schema) {
  Json fields = Json::array();
  for (const Field& field : schema) {
    Json json = Json::object({{"name", field.name}});
    if (field.type.is_nested()) {
      json.set("type", static_cast<int>(field.type.id)).set("fields", pack(field.type.children));
    } else {
      json.set("type", to_string(field.type));
    }
    if (!field.nullable) json.set("nullable", false);
    if (field.length > 0) json.set("length", field.length);
    if (!field.declared.empty()) json.set("declared", field.declared);
    fields.push(std::move(json));
  }
  return fields;
}

Schema schema_of(const Json& json) {
  Schema schema;
  for (const Json& field : json.items()) {
    const Json& name = field["type"];
    std::optional<Type> type = name.is_string() ? parse_type(name.text()) : enum_in(name, TypeId::structure);
    if (!type) throw Error(ErrorKind::data, fmt::format("{} is no type", quote(name.text())));
    type->children = schema_of(field["fields"]);
    schema.push_back({field["name"].as_string(), std::move(*type), field["nullable"].bool_or(true),
                      std::nullopt, static_cast<uint32_t>(field["length"].int_or(0)),
                      field["declared"].string_or()});
  }
  return schema;
}

Json pack(const BadRow& row) {
  return Json::object({{"where", row.where},
                       {"column", row.column},
                       {"reason", row.reason},
                       {"hint", row.hint},
                       {"raw", to_base64(row.raw)},
                       {"tolerated", row.is_tolerated}});
}

BadRow bad_row_of(const Json& json) {
  const std::optional<std::string> raw = from_base64(json["raw"].as_string());
  if (!raw) throw Error(ErrorKind::data, "a bad row is not in base64");
  return {json["where"].as_string(),
          json["column"].as_string(),
          json["reason"].as_string(),
          json["hint"].as_string(),
          *raw,
          json["tolerated"].as_bool()};
}

Json pack(const Findings& findings) {
  Json changes = Json::array();
  for (const auto& [subject, count] : findings.changes())
    changes.push(Json::object({{"column", subject.first}, {"what", subject.second}, {"count", count}}));
  Json tallies = Json::array();
  for (const auto& [what, tally] : findings.tallies())
    tallies.push(Json::object({{"what", what}, {"rows", tally.rows}, {"example", tally.example}}));
  return Json::object({{"warnings", findings.warnings()}, {"changes", changes}, {"tallies", tallies}});
}

std::vector<std::string> add_counts(const Json& json, Findings& findings) {
  for (const Json& change : json["changes"].items())
    findings.changed(change["column"].as_string(), change["what"].as_string(), count_in(change["count"]));
  for (const Json& tally : json["tallies"].items())
    findings.tally(tally["what"].as_string(), count_in(tally["rows"]), tally["example"].as_string());
  return json["warnings"].as_strings();
}

Json pack(const TaskReport& report) {
  Json json = to_json(report);
  json.set("refresh", static_cast<int>(report.refresh)).set("commit", report.commit);
  return json;
}

TaskReport report_of(const Json& json) {
  TaskReport report{.task = json["task"].as_string(),
                    .destination = json["destination"].as_string(),
                    .status = TaskStatus::failed,
                    .rows_written = count_in(json["rows_written"]),
                    .rows_rejected = count_in(json["rows_rejected"]),
                    .position = json["position"].optional_string(),
                    .seconds = json["seconds"].as_double(),
                    .warnings = json["warnings"].as_strings(),
                    .rows_filtered = static_cast<uint64_t>(json["rows_filtered"].int_or(0)),
                    .refresh = enum_in(json["refresh"], RefreshStatus::cancelled)};
  for (const TaskStatus status : {TaskStatus::loaded, TaskStatus::unchanged, TaskStatus::busy}) {
    if (json["status"].as_string() == name_of(status)) report.status = status;
  }
  if (report.status == TaskStatus::failed) report.error = error_of(json["error"]);
  if (!json["id"].is_null()) report.row = json["id"].as_int();
  if (!json["commit"].is_null()) report.commit = json["commit"].as_int();
  for (const auto& [kind, count] : json["requests"].members()) report.requests[kind] = count_in(count);
  return report;
}

Error error_of(const Json& json) {
  ErrorKind kind = ErrorKind::io;
  for (int known = 0; known <= static_cast<int>(ErrorKind::internal); ++known) {
    if (json["kind"].text() == name_of(static_cast<ErrorKind>(known))) kind = static_cast<ErrorKind>(known);
  }
  const Error error =
      Error(kind, json["message"].as_string(), json["hint"].string_or()).with_code(json["code"].string_or());
  return json["retryable"].bool_or(false) ? error.as_retryable() : error;
}

}  // namespace inlet::spread
