#include "suggestions.h"

#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "context.h"
#include "control_place.h"
#include "definitions/control_table/edit.h"
#include "jobs.h"
#include "operations/schedule/schedules.h"
#include "state/pipelines.h"
#include "state/runs.h"
#include "state/updates.h"
#include "storage/local.h"
#include "storage/stores/location.h"

namespace inlet::cmd {
namespace {

constexpr size_t recent_suggestions_max = 20;

void suggest_table(const std::string& schema, const std::string& table, Suggestions& names) {
  names.push_back({table, schema});
  if (!schema.empty()) names.push_back({.word = schema + "." + table, .is_alias = true});
}

/// Those that can be a part of catalog.schema.table.
std::vector<std::string> lake_folders(const Storage& lake, const std::string& parent) {
  std::vector<std::string> paths;
  for (const FileInfo& file : lake.list(parent)) {
    if (file.is_folder && file.path.find('.') == npos) paths.push_back(file.path);
  }
  return paths;
}

}  // namespace

Suggestions suggest_connections(const Arguments& /*typed*/, Context& context) {
  Suggestions names;
  for (const Connection& one : context.connections.list())
    names.push_back({one.from_environment ? to_lower(one.name) : one.name, "connection"});
  return names;
}

Suggestions suggest_locations(const Arguments& typed, Context& context) {
  Suggestions names = suggest_connections(typed, context);
  for (Suggestion& name : names)
    name.word = name.word.find_first_of("/%") == npos ? "@" + name.word : connection_location(name.word);
  return names;
}

Suggestions suggest_objects(const Arguments& typed, Context& context) {
  Suggestions names = suggest_locations(typed, context);
  const std::shared_ptr<Storage> lake = open_local_storage(context.lake);
  for (const std::string& catalog : lake_folders(*lake, "")) {
    for (const std::string& schema : lake_folders(*lake, catalog)) {
      for (const std::string& table : lake_folders(*lake, schema)) {
        if (lake->stat(table + "/_delta_log")) names.push_back({replace_all(table, "/", "."), "table"});
      }
    }
  }
  return names;
}

Suggestions suggest_pipelines(const Arguments& /*typed*/, Context& context) {
  Suggestions names;
  for (const StoredPipeline& one : fetch_pipelines(context.state))
    names.insert(names.end(), {{one.name, "pipeline"}, {one.id, one.name, true}});
  return names;
}

Suggestions suggest_updates(const Arguments& typed, Context& context) {
  Suggestions ids;
  const StoredPipeline pipeline = require_pipeline(context.state, typed.text("ID"));
  for (const StoredUpdate& update : fetch_updates(context.state, pipeline.id, recent_suggestions_max))
    ids.push_back({update.id, update.state});
  return ids;
}

Suggestions suggest_runs(const Arguments& /*typed*/, Context& context) {
  Suggestions ids;
  for (const Json& run : fetch_runs(context.state, recent_suggestions_max))
    ids.push_back({run["id"].text(), run["started"].text() + " " + run["status"].text()});
  return ids;
}

Suggestions suggest_schedules(const Arguments& /*typed*/, Context& context) {
  Suggestions names;
  for (const schedule::Schedule& one : schedule::fetch_schedules(context.state)) {
    if (one.stored.pipeline.empty()) names.push_back({one.stored.name, "schedule"});
  }
  return names;
}

Suggestions suggest_source_tables(const Arguments& typed, Context& context) {
  const char* parameter = typed.takes("SOURCE")     ? "SOURCE"
                          : typed.takes("LOCATION") ? "LOCATION"
                                                    : "--source";
  const Endpoint source = context.connections.resolve({typed.text(parameter)});
  Suggestions names;
  if (!is_database(source.location)) return names;
  for (const TableName& name : fetch_tables(source, context.cancel))
    suggest_table(name.schema, name.table, names);
  return names;
}

Suggestions suggest_job_tables(const Arguments& typed, Context& context) {
  // `watermark set` has its value there.
  const Arguments arguments = names_control_table(typed) ? typed.with("JOB", {}) : typed;
  const Job job = compile_job(find_job(arguments.taking(job_parameters()), context, Rows::all),
                              context.connections, context.cancel);
  Suggestions names;
  for (const Task& task : job.tasks) {
    const Endpoint& named = task.source.table.empty() ? task.destination : task.source;
    if (named.table.empty() && is_database(named.location)) continue;
    const std::string folder(base_name(without_settings(redact(named.location))));
    suggest_table(named.schema, named.table.empty() ? folder : named.table, names);
  }
  return names;
}

Suggestions suggest_control_rows(const Arguments& typed, Context& context) {
  Suggestions names;
  open_store(read_place(typed), context)->read_rows([&](const control_table::Cells& row) {
    const Json source = control_table::nested(row["SourceObjectSettings"]);
    const std::string label = control_table::object_label(source);
    const std::string schema = control_table::member_of(source, "schema").text();
    const bool has_schema = label.starts_with(schema + ".") && !schema.empty();
    suggest_table(has_schema ? schema : "", label.substr(has_schema ? schema.size() + 1 : 0), names);
  });
  return names;
}

}  // namespace inlet::cmd
