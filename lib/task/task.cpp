#include "task/task.h"

#include "base/error.h"
#include "base/text.h"
#include "task/contradictions.h"
#include "task/json_parts.h"

namespace inlet {
namespace task_json {
namespace {

constexpr int64_t task_format = 1;
constexpr const char* keep_columns_option = "keepColumns";

const std::vector<std::string> write_modes = {"create", "append", "overwrite", "upsert", "scd2"};
const std::vector<std::string> bad_row_actions = {"fail", "quarantine"};
const std::vector<std::string> audit_values = {"constant", "column",       "now",        "run_id",
                                               "file",     "window_start", "window_end", "origin"};

Json to_json(const Endpoint& endpoint) {
  Json json = Json::object({{"location", endpoint.location}});
  if (endpoint.lake) json.set("lake", true);
  if (!endpoint.aliases.empty()) json.set("aliases", endpoint.aliases);
  set_unless_empty(json, "workspace", endpoint.workspace);
  set_unless_empty(json, "database", endpoint.database);
  set_unless_empty(json, "schema", endpoint.schema);
  set_unless_empty(json, "table", endpoint.table);
  set_unless_empty(json, "query", endpoint.query);
  Json options;
  for (const auto& [name, value] : endpoint.options) options.set(name, value);
  if (!options.is_null()) json.set("options", std::move(options));
  Json values;
  for (const auto& [name, value] : endpoint.values) values.set(name, value);
  if (!values.is_null()) json.set("values", std::move(values));
  return json;
}

Endpoint parse_endpoint(const Json& json) {
  allow_keys(json, {"location", "lake", "aliases", "database", "schema", "table", "query", "options",
                    "values", "workspace"});
  Endpoint endpoint{json["location"].string_or(), json["schema"].string_or(), json["table"].string_or(),
                    json["query"].string_or()};
  endpoint.database = json["database"].string_or();
  endpoint.workspace = json["workspace"].string_or();
  endpoint.lake = json["lake"].bool_or(false);
  endpoint.aliases = json["aliases"].as_strings();
  if (endpoint.location.empty()) throw Error(ErrorKind::config, "'location' is missing");
  for (const auto& [name, value] : json["options"].members()) endpoint.options[name] = scalar(value);
  for (const auto& [name, value] : json["values"].members()) endpoint.values[name] = scalar(value);
  return endpoint;
}

HistoryColumns parse_history(const Json& json) {
  allow_keys(json, {"start", "end", "current"});
  const HistoryColumns usual;
  return {json["start"].string_or(usual.start), json["end"].string_or(usual.end),
          json["current"].string_or()};
}

WriteSpec parse_write(const Json& json) {
  WriteSpec write{static_cast<WriteMode>(choice(json, "mode", write_modes)),
                  json["partition_by"].as_strings(),
                  json["truncate_first"].bool_or(false),
                  json["timestamp_ntz"].bool_or(true),
                  json["keys"].as_strings(),
                  parse_history(json["history"]),
                  json["widen"].bool_or(false),
                  json["sequence_by"].as_strings(),
                  json["mark_dropped"].bool_or(false)};
  write.mirrors = json["mirror"].bool_or(false);
  std::vector<std::string> keys = {"mode",  "partition_by", "truncate_first", "timestamp_ntz",
                                   "widen", "mark_dropped", "mirror"};
  if (write.merges()) keys.insert(keys.end(), {"keys", "sequence_by"});
  if (write.mode == WriteMode::scd2) keys.emplace_back("history");
  allow_keys(json, keys);
  return write;
}

Json to_json(const WriteSpec& spec) {
  Json write = Json::object({{"mode", write_modes[static_cast<size_t>(spec.mode)]}});
  if (!spec.partition_by.empty()) write.set("partition_by", spec.partition_by);
  if (spec.truncate_first) write.set("truncate_first", true);
  if (!spec.timestamp_ntz) write.set("timestamp_ntz", false);
  if (spec.widens) write.set("widen", true);
  if (!spec.keys.empty()) write.set("keys", spec.keys);
  if (const HistoryColumns& history = spec.history; history != HistoryColumns()) {
    write.set("history",
              Json::object({{"start", history.start}, {"end", history.end}, {"current", history.current}}));
  }
  if (!spec.sequence_by.empty()) write.set("sequence_by", spec.sequence_by);
  if (spec.marks_dropped) write.set("mark_dropped", true);
  if (spec.mirrors) write.set("mirror", true);
  return write;
}

/// 0 if the key is absent.
uint32_t positive(const Json& json, std::string_view key) {
  const int64_t number = json[key].int_or(0);
  if (!json[key].is_null() && (number < 1 || number > UINT32_MAX))
    throw Error(ErrorKind::config, fmt::format("'{}' cannot be {}", key, number));
  return static_cast<uint32_t>(number);
}

std::vector<ColumnMapping> parse_columns(const Json& json) {
  std::vector<ColumnMapping> columns;
  for (const Json& item : json.items()) {
    allow_keys(item, {item["ordinal"].is_null() ? "from" : "ordinal", "to", "type", "length"});
    ColumnMapping& column = columns.emplace_back();
    column.ordinal = positive(item, "ordinal");
    column.length = positive(item, "length");
    if (column.ordinal == 0) column.from = item["from"].as_string();
    column.to = item["to"].string_or(column.from);
    if (item["type"].is_null()) continue;
    column.type = parse_type(item["type"].as_string());
    if (!column.type)
      throw Error(ErrorKind::config, fmt::format("unknown type {}", quote(item["type"].text())));
  }
  return columns;
}

std::vector<AuditColumn> parse_audit(const Json& json) {
  std::vector<AuditColumn> columns;
  for (const Json& item : json.items()) {
    const auto value = static_cast<AuditValue>(choice(item, "value", audit_values));
    std::vector<std::string> keys = {"name", "value"};
    if (value == AuditValue::constant || value == AuditValue::column) keys.emplace_back("text");
    allow_keys(item, keys);
    columns.push_back({item["name"].as_string(), value, scalar(item["text"])});
  }
  return columns;
}

Json to_json(const ColumnMapping& column) {
  Json json = column.ordinal > 0 ? Json::object({{"ordinal", column.ordinal}})
                                 : Json::object({{"from", column.from}});
  set_unless_empty(json, "to", column.to);
  if (column.type) json.set("type", to_string(*column.type));
  if (column.length > 0) json.set("length", column.length);
  return json;
}

Json to_json(const AuditColumn& column) {
  Json json =
      Json::object({{"name", column.name}, {"value", audit_values[static_cast<size_t>(column.value)]}});
  set_unless_empty(json, "text", column.text);
  return json;
}

TaskPolicy parse_policy(const Json& json) {
  allow_keys(json, {"on_bad_row", "strict", "timeout_seconds", "retries", "truncate", "booleans_as_numbers"});
  const Json& timeout = json["timeout_seconds"];
  const TaskPolicy policy{choice(json, "on_bad_row", bad_row_actions) == 1,
                          json["strict"].bool_or(false),
                          timeout.is_null() ? 0 : timeout.as_double(),
                          json["retries"].int_or(0),
                          json["truncate"].bool_or(false),
                          json["booleans_as_numbers"].bool_or(false)};
  if (policy.timeout_seconds < 0 || policy.retries < 0)
    throw Error(ErrorKind::config, "a number is negative");
  return policy;
}

template <class Parse>
auto parse_part(const Json& task, std::string_view key, Parse parse) {
  try {
    return parse(task[key]);
  } catch (const Error& error) {
    throw Error(ErrorKind::config, fmt::format("in '{}': {}", key, error.message()),
                error.hint().empty() ? "inlet-tasks(5) describes task lines" : error.hint());
  }
}

Json write_task(const Task& task) {
  Json columns;
  for (const ColumnMapping& column : task.columns) columns.push(to_json(column));
  Json audit;
  for (const AuditColumn& column : task.audit) audit.push(to_json(column));

  Json policy;
  if (task.policy.quarantine) policy.set("on_bad_row", bad_row_actions[1]);
  if (task.policy.strict) policy.set("strict", true);
  if (task.policy.timeout_seconds > 0) policy.set("timeout_seconds", task.policy.timeout_seconds);
  if (task.policy.retries > 0) policy.set("retries", task.policy.retries);
  if (task.policy.truncates) policy.set("truncate", true);
  if (task.policy.booleans_as_numbers) policy.set("booleans_as_numbers", true);

  Endpoint destination = task.destination;
  if (task.write.keeps_columns) destination.options[keep_columns_option] = "true";
  Json json = Json::object({{"format", task_format},
                            {"source", to_json(task.source)},
                            {"destination", to_json(destination)},
                            {"read", read_to_json(task.read)},
                            {"write", to_json(task.write)}});
  if (!columns.is_null()) json.set("columns", std::move(columns));
  if (!task.copied.only.empty()) json.set("include", task.copied.only);
  if (!task.copied.except.empty()) json.set("exclude", task.copied.except);
  if (!audit.is_null()) json.set("audit", std::move(audit));
  if (!policy.is_null()) json.set("policy", std::move(policy));
  if (Json refresh = refresh_to_json(task.refresh); !refresh.is_null())
    json.set("refresh", std::move(refresh));
  set_unless_empty(json, "refusal", task.refusal);
  if (task.is_invalid) json.set("invalid", true);
  if (task.row) json.set("id", *task.row);
  return json;
}

Task parse_task(const Json& json) {
  const int64_t format =
      parse_part(json, "format", [](const Json& part) { return part.int_or(task_format); });
  if (format != task_format) {
    throw Error(ErrorKind::config,
                fmt::format("the task has format {}, and this inlet reads {}", format, task_format),
                "upgrade inlet");
  }
  // `task` only labels the line for whoever filters it.
  allow_keys(json, {"task", "format", "source", "destination", "read", "write", "columns", "audit", "policy",
                    "refusal", "invalid", "id", "include", "exclude", "refresh"});
  const auto names = [](const Json& part) { return part.as_strings(); };
  Task task{parse_part(json, "source", parse_endpoint),
            parse_part(json, "destination", parse_endpoint),
            parse_part(json, "read", parse_read),
            parse_part(json, "write", parse_write),
            parse_part(json, "columns", parse_columns),
            parse_part(json, "policy", parse_policy),
            parse_part(json, "audit", parse_audit),
            parse_part(json, "refusal", scalar),
            parse_part(json, "invalid", [](const Json& part) { return part.bool_or(false); }),
            parse_part(json, "id", optional_int),
            ColumnChoice{parse_part(json, "include", names), parse_part(json, "exclude", names)},
            parse_part(json, "refresh", parse_refresh)};
  take_write_options(task);
  refuse_contradictions(task);
  return task;
}

}  // namespace
}  // namespace task_json

WriteMode parse_write_mode(const std::string& name) {
  return task_json::parse_write(Json::object({{"mode", name}})).mode;
}

void take_write_options(Task& task) {
  OptionReader options(task.destination.options);
  task.write.keeps_columns = options.take_bool(task_json::keep_columns_option).value_or(false);
  task.destination.options = options.unread();
}

std::string table_name(const Endpoint& endpoint) {
  return endpoint.schema.empty() ? endpoint.table : endpoint.schema + "." + endpoint.table;
}

Json to_json(const Task& task) { return task_json::write_task(task); }

Task task_from_json(const Json& json) { return task_json::parse_task(json); }

}  // namespace inlet
