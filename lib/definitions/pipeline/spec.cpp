#include "definitions/pipeline/spec.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "base/time.h"
#include "base/time_zone.h"
#include "base/yaml.h"
#include "columns/predicate.h"
#include "definitions/pipeline/objects.h"
#include "definitions/pipeline/values.h"
#include "definitions/schedule/timing.h"
#include "definitions/syntax.h"

namespace inlet::pipeline {
namespace {

constexpr const char* spec_hint = "inlet-pipeline(5) lists what a spec may hold";

/// These say where and as whom the service computes, or where it keeps its own records.
void pass_over_service_settings(const Node& root) {
  for (const char* key : {"development", "serverless", "photon"}) read_flag(root[key]);
  for (const std::string_view key :
       split("catalog schema target channel edition storage root_path budget_policy_id usage_policy_id", ' '))
    root[key].scalar();
  for (const std::string_view key : split("parameters tags clusters environment filters deployment event_log "
                                          "run_as restart_window permissions "
                                          "lifecycle",
                                          ' '))
    root[key].skip();
  if (const Node libraries = root["libraries"]; !libraries.items().empty())
    libraries.refuse("'libraries' of SQL or Python are not supported: inlet runs ingestion pipelines");
}

void read_edit_settings(const Node& root, Spec& spec) {
  const Node id = root.either("id", "pipeline_id");
  spec.id = id.text();
  if (percent_encode(spec.id) != spec.id || spec.id.starts_with('-') || spec.id.starts_with('.'))
    id.error("expected an id such as a UUID");
  spec.is_dry_run = read_flag(root["dry_run"]).value_or(false);
  spec.shares_name = read_flag(root["allow_duplicate_names"]).value_or(false);
  const Node expected = root["expected_last_modified"];
  const std::string digits = expected.scalar();
  const char* end = digits.data() + digits.size();
  int64_t millis = 0;
  if (std::from_chars(digits.data(), end, millis).ptr != end)
    expected.error("expected milliseconds since 1970");
  if (millis != 0) spec.expected_last_modified = millis;
}

std::optional<double> read_span(const Node& node) {
  if (!node.exists()) return std::nullopt;
  const std::optional<int64_t> micros = parse_span(node.scalar());
  if (micros && *micros > 0) return static_cast<double>(*micros) / micros_per_second;
  node.error("expected a span of time such as '30 seconds'");
  return std::nullopt;
}

void read_configuration(const Node& node, Spec& spec) {
  spec.retries = node["pipelines.maxFlowRetryAttempts"].count().value_or(spec.retries);
  spec.interval_seconds = read_span(node["pipelines.trigger.interval"]).value_or(0);
  spec.discovery_seconds = read_span(node["inlet.discoveryInterval"]).value_or(spec.discovery_seconds);
  node.skip();
}

/// Either age alone takes the other along as far as it must.
void read_retention(const Node& configuration, Spec& spec) {
  const Node due_node = configuration["inlet.stagingDueAfter"];
  const Node removal_node = configuration["inlet.stagingRemovedAfter"];
  const std::optional<double> due = read_span(due_node);
  const std::optional<double> removal = read_span(removal_node);
  spec.staging_removal_seconds = removal.value_or(std::max(spec.staging_removal_seconds, due.value_or(0)));
  spec.staging_due_seconds = due.value_or(std::min(spec.staging_due_seconds, spec.staging_removal_seconds));
  if (spec.staging_due_seconds > spec.staging_removal_seconds)
    due_node.error("expected a span no longer than 'inlet.stagingRemovedAfter'");
  for (const Node* node : {&due_node, &removal_node}) {
    if (node->exists() && spec.method != Method::gateway) node->error("this is a setting of the gateway");
  }
}

std::string read_zone(const Node& node) {
  const std::string name = node.text();
  if (!name.empty() && TimeZone::find(name) == nullptr)
    node.error(fmt::format("{} is no time zone; give one such as Europe/Paris", quote(name)));
  return name.empty() ? "UTC" : name;
}

void check_notifications(const Node& list) {
  for (const Node& entry : list.items()) {
    for (const char* key : {"email_recipients", "webhooks"}) {
      for (const Node& recipient : entry[key].items()) recipient.required_text();
    }
    for (const Node& alert : entry["alerts"].required().items())
      alert.one_of({"on-update-success", "on-update-failure", "on-update-fatal-failure", "on-flow-failure"});
  }
}

void check_trigger(const Node& trigger) {
  trigger["manual"].skip();
  const Node cron = trigger["cron"];
  if (!cron.exists()) return;
  const std::string zone = cron["timezone_id"].text();
  const Node expression = cron["quartz_cron_schedule"].required();
  try {
    if (!expression.text().empty() && schedule::is_over({schedule::cron_timing(expression.text(), zone)}))
      expression.warn(schedule::no_time_left);
  } catch (const Error& error) {
    report_error(cron, error);
  }
}

std::optional<RefreshWindow> read_refresh_window(const Node& node) {
  if (!node.exists()) return std::nullopt;
  const Node::Words days = {"MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"};
  const Node hour = node["start_hour"].required();
  RefreshWindow window{static_cast<int>(hour.count().value_or(0)), {}, read_zone(node["time_zone_id"])};
  if (window.start_hour > 23) hour.error("expected an hour from 0 to 23");
  for (const Node& day : node["days_of_week"].items()) {
    if (const auto found = std::ranges::find(days, day.required().one_of(days)); found != days.end())
      window.days.push_back(static_cast<int>(found - days.begin()));
  }
  return window;
}

std::vector<SourceSlot> read_slots(const Node& list, Method method) {
  std::vector<SourceSlot> slots;
  for (const Node& entry : list.items()) {
    const Node catalog = entry["catalog"];
    const Node slot = catalog["postgres"]["slot_config"];
    slots.push_back(
        {catalog["source_catalog"].scalar(), {slot["slot_name"].text(), slot["publication_name"].text()}});
    if (slot.exists() && method != Method::capture) slot.warn("this has no effect on a query-based pipeline");
  }
  return slots;
}

void read_source_type(const Node& node, Spec& spec) {
  const std::string type = to_upper(node.text());
  spec.is_salesforce = type == "SALESFORCE";
  // For a database, the connection says which it is.
  if (type.empty() || spec.is_salesforce ||
      lists_name({"SQLSERVER", "POSTGRESQL", "MANAGED_POSTGRESQL", "MYSQL", "MARIADB", "ORACLE", "TERADATA",
                  "BIGQUERY", "REDSHIFT", "SQLDW", "FOREIGN_CATALOG"},
                 type))
    return;
  node.refuse(fmt::format("{} sources are not supported", quote(type)));
}

void read_method(const Node& definition, Spec& spec) {
  const Node type = definition["connector_type"];
  const std::string kind = type.one_of({"CDC", "QUERY_BASED"});
  const bool is_foreign = read_flag(definition["ingest_from_uc_foreign_catalog"]).value_or(false);
  spec.connection = definition["connection_name"].scalar();
  spec.gateway = definition["ingestion_gateway_id"].scalar();
  spec.method = is_foreign                               ? Method::foreign_catalog
                : !spec.gateway.empty() || kind == "CDC" ? Method::capture
                                                         : Method::query;
  if (!kind.empty() && (kind == "CDC") != (spec.method == Method::capture))
    type.error(is_foreign ? "a foreign catalog is read by queries" : "a gateway captures changes");
}

void read_ingestion(const Node& definition, Spec& spec) {
  read_method(definition, spec);
  read_source_type(definition["source_type"], spec);
  definition["data_staging_options"].skip();
  if (const Node jar = definition["netsuite_jar_path"]; jar.exists())
    jar.refuse("NetSuite sources are not supported");
  spec.slots = read_slots(definition["source_configurations"], spec.method);
  spec.refresh_window = read_refresh_window(definition["full_refresh_window"]);
  spec.objects = read_objects(definition, spec);
  const int sources = (spec.connection.empty() ? 0 : 1) + (spec.gateway.empty() ? 0 : 1) +
                      (spec.method == Method::foreign_catalog ? 1 : 0);
  const bool has_tables = std::ranges::any_of(spec.objects, [](const Object& one) { return !one.files; });
  if (sources > 1 || (sources == 0 && has_tables))
    definition.error(
        "expected one of 'connection_name', 'ingestion_gateway_id' and 'ingest_from_uc_foreign_catalog'");
}

void read_gateway(const Node& definition, Spec& spec) {
  spec.method = Method::gateway;
  spec.is_continuous = true;
  const Node id = definition["connection_id"];
  const Node name = definition["connection_name"];
  spec.connection = (name.exists() || !id.exists() ? name : id).required().scalar();
  spec.storage = {definition["gateway_storage_catalog"].required().scalar(),
                  definition["gateway_storage_schema"].required().scalar(),
                  definition["gateway_storage_name"].scalar()};
  spec.database = definition["connection_parameters"]["source_catalog"].scalar();
}

Spec read_root(const Node& root) {
  Spec spec{.id = "", .name = root["name"].required().scalar()};
  spec.is_continuous = read_flag(root["continuous"]).value_or(false);
  read_edit_settings(root, spec);
  read_configuration(root["configuration"], spec);
  pass_over_service_settings(root);
  check_notifications(root["notifications"]);
  check_trigger(root["trigger"]);
  const Node ingestion = root["ingestion_definition"];
  const Node gateway = root["gateway_definition"];
  if (ingestion.exists() == gateway.exists()) {
    root.error("expected one of 'ingestion_definition' and 'gateway_definition'");
    gateway.skip();
  }
  if (ingestion.exists()) read_ingestion(ingestion, spec);
  if (!ingestion.exists() && gateway.exists()) read_gateway(gateway, spec);
  read_retention(root["configuration"], spec);
  const Node type = root["pipeline_type"];
  const std::string kind = type.one_supported_of({"MANAGED_INGESTION", "INGESTION_GATEWAY"});
  if (!kind.empty() && (kind == "INGESTION_GATEWAY") != gateway.exists())
    type.error(fmt::format("this contradicts the {} definition", gateway.exists() ? "gateway" : "ingestion"));
  return spec;
}

std::string canonical_filter(const Object& object) {
  return object.settings.row_filter.empty() ? "" : Predicate::parse(object.settings.row_filter).canonical();
}

}  // namespace

Json parse_document(const std::string& text, const std::string& origin) {
  if (!trim(text).starts_with('{')) return parse_yaml(text, origin);
  std::vector<std::string> faults;
  for (const SyntaxFault& fault : mend_json(text).faults)
    faults.push_back(fmt::format("line {}: {}", line_at(text, fault.offset), fault.message));
  if (faults.empty()) return Json::parse(text);
  throw Error(ErrorKind::config,
              fmt::format("{} is not valid JSON\n  {}", quote(origin), join(faults, "\n  ")));
}

Json spec_in(const Json& document) {
  return document["spec"].is_object() && document.find("pipeline_id") != nullptr ? document["spec"]
                                                                                 : document;
}

Spec read_spec(const Json& json, const std::string& origin) {
  if (!json.is_object())
    throw Error(ErrorKind::config, fmt::format("{} is no pipeline's spec", quote(origin)), spec_hint);
  // The spec may have come from YAML or a bundle, so a place is told by its path and not by its line.
  Definition definition({origin}, json.dump_indented());
  Spec spec = read_root(definition.root());
  std::optional<ErrorKind> kind;
  std::vector<std::string> lines;
  for (const Diagnostic& found : definition.finish()) {
    lines.push_back(fmt::format("{}: {}", found.place.path, found.message));
    if (found.severity == Diagnostic::Severity::error) kind = ErrorKind::config;
    if (found.severity == Diagnostic::Severity::unsupported) kind = kind.value_or(ErrorKind::unsupported);
  }
  if (kind)
    throw Error(*kind, fmt::format("{} cannot run\n  {}", quote(origin), join(lines, "\n  ")), spec_hint);
  spec.warnings = std::move(lines);
  return spec;
}

void require_same_source(const Spec& before, const Spec& after) {
  std::vector<std::string> changed;
  // A pipeline of files alone has had no source to keep.
  const bool had_source = before.method != Method::query || !before.connection.empty();
  if (had_source && before.method != after.method) changed.emplace_back("the kind of connector");
  if (had_source && !equals_ignoring_case(before.connection, after.connection))
    changed.emplace_back("connection_name");
  if (had_source && before.gateway != after.gateway) changed.emplace_back("ingestion_gateway_id");
  if (before.storage.catalog != after.storage.catalog) changed.emplace_back("gateway_storage_catalog");
  if (before.storage.schema != after.storage.schema) changed.emplace_back("gateway_storage_schema");
  if (before.storage.table != after.storage.table) changed.emplace_back("gateway_storage_name");
  for (const Object& object : after.objects) {
    const auto old = std::ranges::find_if(before.objects, [&](const Object& other) {
      return other.source == object.source && other.destination == object.destination;
    });
    if (old != before.objects.end() && canonical_filter(*old) != canonical_filter(object))
      changed.push_back("the row_filter of " + quote(to_string(object.destination)));
  }
  if (changed.empty()) return;
  throw Error(
      ErrorKind::config, "these cannot be changed: " + join(changed, ", "),
      "create another pipeline, or give the table another destination; `inlet connections add` can point "
      "a connection elsewhere");
}

}  // namespace inlet::pipeline
