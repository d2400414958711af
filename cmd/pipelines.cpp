#include "pipelines.h"

#include "base/text.h"
#include "context.h"
#include "definitions/pipeline/spec.h"
#include "definitions/syntax.h"
#include "operations/events.h"
#include "operations/pipelines.h"
#include "state/updates.h"
#include "storage/scratch.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

constexpr size_t latest_updates_max = 5;

/// Each sets the spec's key of the same name.
Parameters spec_parameters() {
  return {{"--name", "NAME", "the pipeline's name"},
          switch_parameter("--continuous", "whether an update goes on until it is stopped"),
          switch_parameter("--allow-duplicate-names", "let another pipeline have the name too"),
          {"--expected-last-modified", "MILLIS", "fail unless this is the pipeline's last_modified"},
          switch_parameter("--dry-run", "check the spec, and store nothing"),
          {"--catalog", "NAME", "kept in the spec"},
          {"--schema", "NAME", "kept in the spec"},
          {"--target", "NAME", "kept in the spec"},
          {"--channel", "NAME", "kept in the spec"},
          {"--edition", "NAME", "kept in the spec"},
          {"--budget-policy-id", "ID", "kept in the spec"},
          switch_parameter("--development", "kept in the spec"),
          switch_parameter("--serverless", "kept in the spec"),
          switch_parameter("--photon", "kept in the spec")};
}

/// False if none is given.
bool apply_spec_options(const Arguments& arguments, Json& spec) {
  bool has_any = false;
  for (const Parameter& option : spec_parameters()) {
    if (!arguments.takes(option.name) || !arguments.has(option.name) || !spec.is_object()) continue;
    spec.set(replace_all(option.name.substr(2), "-", "_"), option.choices.empty()
                                                               ? Json(arguments.text(option.name))
                                                               : Json(read_switch(arguments, option.name)));
    has_any = true;
  }
  return has_any;
}

void warn_of_unknown_gateway(const Json& spec, Context& context) {
  const std::string& gateway = spec["ingestion_definition"]["ingestion_gateway_id"].text();
  if (gateway.empty() || find_pipeline(context.state, gateway) || context.connections.find(gateway)) return;
  print_warning(
      fmt::format("there is no gateway {} yet; create it with that id, or add a connection of that name",
                  quote(gateway)));
}

void store_edit(const PipelineEdit& edit, Context& context) {
  for (const std::string& warning : edit.warnings) print_warning(warning);
  warn_of_unknown_gateway(edit.pipeline.spec, context);
  // A dry run finds the same conflicts, and creates no state file.
  const StateFile::Access database = edit.is_dry_run ? context.state.read() : context.state.write();
  sqlite::WriteTransaction transaction(*database);
  save_pipeline(*database, edit);
  if (!edit.is_dry_run) transaction.commit();
}

int create_pipeline(const Arguments& arguments, Context& context) {
  if (!arguments.has("--json"))
    throw Error(ErrorKind::usage, "--json is required", "give the spec, as in --json @spec.json");
  const GivenDocument given = read_json_option(arguments, context);
  Json spec = pipeline::spec_in(given.json);
  apply_spec_options(arguments, spec);
  const PipelineEdit edit = check_new_pipeline(spec, given.origin);
  store_edit(edit, context);
  Json settings = edit.pipeline.spec;
  if (spec.find("id") == nullptr) settings.erase("id");
  print_document(edit.is_dry_run ? Json::object({{"effective_settings", settings}})
                                 : Json::object({{"pipeline_id", edit.pipeline.id}}),
                 context);
  return exit_done;
}

int update_pipeline(const Arguments& arguments, Context& context) {
  const bool has_spec = arguments.has("--json");
  const GivenDocument given = has_spec ? read_json_option(arguments, context) : GivenDocument();
  std::string id = arguments.text("ID");
  if (id.empty()) id = pipeline::spec_in(given.json)["id"].text();
  if (id.empty()) id = given.json["pipeline_id"].text();
  if (id.empty())
    throw Error(ErrorKind::usage, "ID is required", "give it as an argument, or as the spec's id");
  const StoredPipeline stored = require_pipeline(context.state, id);
  Json spec = has_spec ? pipeline::spec_in(given.json) : stored.spec;
  if (!apply_spec_options(arguments, spec) && !has_spec)
    throw Error(ErrorKind::usage, "there is nothing to change", "give --json, or an option such as --name");
  store_edit(check_changed_pipeline(stored, spec, has_spec ? given.origin : stored.name), context);
  return exit_done;
}

int get_pipeline(const Arguments& arguments, Context& context) {
  print_document(describe_pipeline(named_pipeline(arguments, context), context), context);
  return exit_done;
}

int remove_named_pipeline(const Arguments& arguments, Context& context) {
  const PipelineDeletion deletion{read_switch(arguments, "--cascade") == true,
                                  read_switch(arguments, "--force") == true};
  for (const std::string& warning : delete_pipeline(
           context.state, context.connections, named_pipeline(arguments, context), deletion, context.cancel))
    print_warning(warning);
  return exit_done;
}

int list_pipelines(const Arguments& arguments, Context& context) {
  arguments.count("--max-results", 1);
  const uint64_t limit = arguments.count("--limit").value_or(0);
  std::vector<Json> summaries;
  for (const StoredPipeline& pipeline : fetch_matching_pipelines(context.state, arguments.text("--filter"))) {
    if (limit > 0 && summaries.size() == limit) break;
    settle_updates(context.state, pipeline);
    summaries.push_back(describe_pipeline(pipeline, context));
    for (const char* key : {"spec", "last_modified"}) summaries.back().erase(key);
  }
  print_array(std::move(summaries), {"pipeline_id", "name", "state", "health"}, context);
  return exit_done;
}

std::vector<Command> pipeline_spec_commands() {
  const Parameter id = pipeline_parameter();
  const Parameter json{"--json", "PATH", "the spec in JSON or YAML: itself, @FILE, FILE, or - for stdin"};
  const Parameter optional_id{.name = "ID",
                              .value = "ID",
                              .help = "a pipeline's id or name (default: the spec's id)",
                              .optional = true,
                              .suggest = suggest_pipelines};
  const Parameters listing = {{"--filter", "CONDITION", "such as \"name LIKE '%shop%'\""},
                              {"--limit", "N", "list at most N"},
                              {"--max-results", "N", "the service's page size; all pages are printed"}};
  Parameters creation = spec_parameters();
  std::erase_if(creation, [](const Parameter& one) {
    return one.name != "--dry-run" && one.name != "--allow-duplicate-names";
  });
  return {{"create",
           "Store a new pipeline",
           {"inlet pipelines create --json @shop.json"},
           Parameters{json} + creation,
           create_pipeline},
          {"get",
           "Show a pipeline with its spec and its latest updates",
           {"inlet pipelines get shop"},
           {id},
           get_pipeline},
          {"update",
           "Replace a pipeline's spec, or change some of its settings",
           {"inlet pipelines get shop | jq '.spec | .continuous = true' | inlet pipelines update --json -"},
           Parameters{optional_id, json} + spec_parameters(),
           update_pipeline},
          {"delete",
           "Remove a pipeline, and what it has created on its source",
           {"inlet pipelines delete shop --cascade"},
           {id, switch_parameter("--cascade", "drop its tables too"),
            switch_parameter("--force", "go on although something cannot be released or dropped")},
           remove_named_pipeline},
          {"list-pipelines",
           "List the pipelines",
           {"inlet pipelines list-pipelines --filter \"name LIKE '%shop%'\""},
           listing,
           list_pipelines},
          {"list", "The same as list-pipelines", {"inlet pipelines list"}, listing, list_pipelines}};
}

}  // namespace

Parameter pipeline_parameter() {
  return {.name = "ID", .value = "ID", .help = "a pipeline's id or name", .suggest = suggest_pipelines};
}

StoredPipeline named_pipeline(const Arguments& arguments, Context& context) {
  StoredPipeline pipeline = require_pipeline(context.state, arguments.text("ID"));
  settle_updates(context.state, pipeline);
  return pipeline;
}

Parameter switch_parameter(std::string name, std::string help) {
  return {.name = std::move(name),
          .value = "BOOL",
          .help = std::move(help),
          .choices = {"true", "false"},
          .optional = true};
}

std::optional<bool> read_switch(const Arguments& arguments, const std::string& name) {
  return arguments.has(name) ? std::optional(arguments.text(name) == "true") : std::nullopt;
}

GivenDocument read_json_option(const Arguments& arguments, const Context& context) {
  const std::string value = arguments.text("--json");
  if (trim(value).starts_with('{') || value.find('\n') != npos)
    return {pipeline::parse_document(value, "--json"), "--json"};
  const std::string path = value.substr(value.starts_with('@') ? 1 : 0);
  const std::string origin = path == "-" ? "stdin" : path;
  return {pipeline::parse_document(as_utf8(read_input(path, context.cancel), origin), origin), origin};
}

void print_document(const Json& document, const Context& context) {
  const std::string text = context.json ? document.dump() : document.dump_indented();
  print(text.ends_with('\n') ? text : text + '\n');
}

void print_array(std::vector<Json> objects, const std::vector<std::string>& members, const Context& context) {
  if (!context.json) return context.print_list(objects, members);
  print_document(Json::array(std::move(objects)), context);
}

Json describe_pipeline(const StoredPipeline& pipeline, Context& context) {
  const std::vector<StoredUpdate> updates = fetch_updates(context.state, pipeline.id, latest_updates_max);
  const std::string_view last =
      updates.empty() ? update_state::completed : std::string_view(updates[0].state);
  const bool is_idle = updates.empty() || updates[0].has_ended;
  Json json = Json::object({{"pipeline_id", pipeline.id},
                            {"name", pipeline.name},
                            {"state", is_idle                          ? "IDLE"
                                      : last == update_state::stopping ? "STOPPING"
                                                                       : "RUNNING"},
                            {"health", last == update_state::failed ? "UNHEALTHY" : "HEALTHY"},
                            {"creator_user_name", pipeline.creator},
                            {"run_as_user_name", pipeline.creator},
                            {"last_modified", pipeline.last_modified},
                            {"spec", pipeline.spec}});
  Json latest;
  for (const StoredUpdate& update : updates) {
    latest.push(Json::object({{"update_id", update.id},
                              {"state", update.state},
                              {"creation_time", format_event_time(update.created_micros)}}));
  }
  if (!updates.empty()) json.set("latest_updates", latest);
  return json;
}

Command pipelines_command() {
  std::vector<Command> verbs = pipeline_spec_commands();
  for (Command& verb : pipeline_update_commands()) verbs.push_back(std::move(verb));
  verbs.insert(verbs.end(), {pipeline_schedule_command(), pipeline_deploy_command()});
  return {.name = "pipelines",
          .summary = "Manage Lakeflow Connect's ingestion pipelines",
          .examples = {"inlet pipelines create --json @shop.json", "inlet pipelines start-update shop",
                       "inlet pipelines list-pipeline-events shop --filter \"level = 'ERROR'\""},
          .subcommands = std::move(verbs)};
}

}  // namespace inlet::cmd
