#include "base/text.h"
#include "definitions/pipeline/objects.h"
#include "definitions/pipeline/values.h"

namespace inlet::pipeline {
namespace {

void override_names(const Node& node, std::vector<std::string>& names) {
  if (node.exists()) names = read_names(node);
}

/// The nearer of the two lists displaces the other.
void read_column_choice(const Node& configuration, TableSettings& settings) {
  const Node include = configuration["include_columns"];
  const Node exclude = configuration["exclude_columns"];
  override_names(include, settings.columns.only);
  override_names(exclude, settings.columns.except);
  const bool includes = include.exists() && !settings.columns.only.empty();
  const bool excludes = exclude.exists() && !settings.columns.except.empty();
  if (includes && excludes) exclude.error("'exclude_columns' cannot be combined with 'include_columns'");
  if (includes) settings.columns.except.clear();
  if (excludes) settings.columns.only.clear();
}

/// False, with a warning, if the key is there but the pipeline is not query-based.
bool applies_to_queries(const Node& node, Method method) {
  if (!node.exists() || method != Method::capture) return node.exists();
  node.warn("this has no effect where changes are captured");
  node.skip();
  return false;
}

void read_cursor(const Node& parent, TableSettings& settings, Method method) {
  for (const char* key : {"cursor_column", "cursor_columns"}) {
    const Node node = parent[key];
    if (!applies_to_queries(node, method)) continue;
    const std::vector<std::string> names = read_names(node);
    if (names.size() > 1) node.error("a cursor is one column");
    settings.cursor = names.empty() ? "" : names[0];
  }
}

void read_query_settings(const Node& node, TableSettings& settings, Method method) {
  if (!applies_to_queries(node, method)) return;
  read_cursor(node, settings, method);
  if (const Node condition = node["deletion_condition"]; condition.exists())
    settings.deletion_condition = read_condition(condition);
  if (const std::optional<int64_t> seconds = node["hard_deletion_sync_min_interval_in_seconds"].count())
    settings.hard_deletion_seconds = *seconds;
}

void read_refresh_policy(const Node& node, TableSettings& settings) {
  settings.refreshes_itself = read_flag(node["enabled"]).value_or(settings.refreshes_itself);
  if (const std::optional<int64_t> hours = node["min_interval_hours"].count())
    settings.refresh_after_hours = static_cast<double>(*hours);
}

void check_unhonoured_settings(const Node& configuration) {
  const Node columns = configuration["clustering_columns"];
  const Node automatic = configuration["enable_auto_clustering"];
  const bool has_columns = !read_names(columns).empty();
  const bool is_automatic = read_flag(automatic).value_or(false);
  if (has_columns && is_automatic)
    automatic.error("'enable_auto_clustering' cannot be combined with 'clustering_columns'");
  if (has_columns || is_automatic)
    (has_columns ? columns : automatic).warn("inlet does not cluster tables, so this has no effect");
  for (const char* key : {"source_metadata_column", "workday_report_parameters"}) {
    if (const Node node = configuration[key]; node.exists())
      node.refuse(fmt::format("{} is not supported", quote(key)));
  }
}

}  // namespace

TableSettings read_settings(const Node& configuration, TableSettings parent, Method method) {
  TableSettings settings = std::move(parent);
  const std::string scd = configuration["scd_type"].one_of({"SCD_TYPE_1", "SCD_TYPE_2", "APPEND_ONLY"});
  if (!scd.empty())
    settings.scd = scd == "SCD_TYPE_1" ? Scd::type_1 : scd == "SCD_TYPE_2" ? Scd::type_2 : Scd::append_only;
  read_loose_settings(configuration, settings, method);
  override_names(configuration["sequence_by"], settings.sequence_by);
  read_column_choice(configuration, settings);
  if (const Node filter = configuration["row_filter"]; filter.exists())
    settings.row_filter = read_condition(filter);
  for (auto& [key, value] : read_map(configuration["table_properties"]))
    settings.table_properties[key] = std::move(value);
  read_refresh_policy(configuration["auto_full_refresh_policy"], settings);
  read_query_settings(configuration["query_based_connector_config"], settings, method);
  settings.takes_formulas =
      read_flag(configuration["salesforce_include_formula_fields"]).value_or(settings.takes_formulas);
  check_unhonoured_settings(configuration);
  return settings;
}

void read_loose_settings(const Node& object, TableSettings& settings, Method method) {
  override_names(object["primary_keys"], settings.primary_keys);
  read_cursor(object, settings, method);
}

void check_settings(const Node& object, const TableSettings& settings) {
  const auto require_copied = [&](const std::vector<std::string>& columns, std::string_view key) {
    for (const std::string& column : columns) {
      if (!settings.columns.has(column))
        object.error(fmt::format("{} is in {}, so it cannot be left out", quote(column), quote(key)));
    }
  };
  if (settings.scd == Scd::append_only) {
    if (!settings.deletion_condition.empty() || settings.hard_deletion_seconds)
      object.error(
          "an APPEND_ONLY table deletes no rows, so it takes no 'deletion_condition' or hard deletes");
    return;
  }
  require_copied(settings.primary_keys, "primary_keys");
  require_copied(settings.sequence_by, "sequence_by");
  if (settings.scd == Scd::type_2 && settings.hard_deletion_seconds)
    object.error("'hard_deletion_sync_min_interval_in_seconds' cannot be combined with SCD_TYPE_2");
}

}  // namespace inlet::pipeline
