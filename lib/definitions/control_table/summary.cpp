#include "definitions/control_table/summary.h"

#include <algorithm>

#include "base/text.h"
#include "columns/parse.h"
#include "connections/url.h"
#include "definitions/job.h"
#include "storage/storage.h"
#include "task/source.h"

namespace inlet::control_table {
namespace {

TableName table_of(const Json& settings) {
  std::string table = member_of(settings, "table").text();
  if (table.empty()) table = member_of(settings, "tableName").text();
  if (table.size() > 1 && table.starts_with('`') && table.ends_with('`'))
    table = table.substr(1, table.size() - 2);
  return {member_of(settings, "schema").text(), table};
}

/// `SecretName` and its like only say where a secret is.
bool may_be_secret(std::string_view key) {
  const std::string name = to_lower(key);
  if (name.ends_with("name")) return false;
  return std::ranges::any_of(split("pass,pwd,secret,key,token,sas,sig,credential,connectionstring", ','),
                             [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

Json summarize_connection(const Cells& row) {
  Json settings = Json::object();
  if (const Json given = nested(row["ConnectionSettings"]); given.is_object()) {
    for (const auto& [key, value] : given.members())
      settings.set(
          key, may_be_secret(key) || value.is_object() || value.is_array() ? "***" : redact(value.text()));
  }
  return Json::object({{"connection", row["Name"]}, {"settings", std::move(settings)}});
}

}  // namespace

std::string object_label(const Json& settings) {
  const TableName name = table_of(settings);
  if (!name.table.empty()) return name.schema.empty() ? name.table : name.schema + '.' + name.table;
  std::string path;
  for (const char* key : {"container", "fileSystem", "bucketName", "folderPath", "fileName"})
    path = join_path(path, member_of(settings, key).text());
  return path;
}

bool has_source(const Cells& row, const std::string& pattern) {
  const Json settings = nested(row["SourceObjectSettings"]);
  const TableName name = table_of(settings);
  if (!name.table.empty()) return names_table(pattern, name.schema, name.table);
  const std::string path = object_label(settings);
  const std::string file(base_name(path));
  return names_table(pattern, "", path) || names_table(pattern, "", file) ||
         names_table(pattern, "", file.substr(0, file.find('.')));
}

bool seems_enabled(const Cells& row) {
  bool flag = false;
  return parse_boolean(row["CopyEnabled"].text(), flag) && flag;
}

Json summarize(const Cells& row, Role role) {
  if (role == Role::connection) return summarize_connection(row);
  const Json loading = nested(row["DataLoadingBehaviorSettings"]);
  const Json triggers = nested(row["TriggerName"]);
  std::vector<std::string> trigger_names;
  for (const Json& trigger : triggers.is_array() ? triggers.items() : std::vector{triggers})
    trigger_names.push_back(trigger.text());
  const bool is_delta = equals_ignoring_case(member_of(loading, "dataLoadingBehavior").text(), "DeltaLoad");
  return Json::object({{"id", row["Id"]},
                       {"source", object_label(nested(row["SourceObjectSettings"]))},
                       {"sink", object_label(nested(row["SinkObjectSettings"]))},
                       {"load", is_delta ? "DeltaLoad" : "FullLoad"},
                       {"watermark", member_of(loading, "watermarkColumnName")},
                       {"start", member_of(loading, "watermarkColumnStartValue")},
                       {"triggers", join(trigger_names, ",")},
                       {"task_id", row["TaskId"]},
                       {"enabled", seems_enabled(row)}});
}

}  // namespace inlet::control_table
