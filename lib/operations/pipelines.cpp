#include "operations/pipelines.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "definitions/pipeline/spec.h"
#include "engine/capture/staging/gateway.h"
#include "operations/events.h"
#include "operations/pipeline_tables.h"
#include "state/updates.h"

namespace inlet {
namespace {

std::string creator_name() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : std::to_string(getuid());
}

PipelineEdit edit_of(StoredPipeline pipeline, const Json& json, const pipeline::Spec& spec) {
  pipeline.name = spec.name;
  pipeline.spec = Json::object({{"id", pipeline.id}});
  for (const auto& [key, value] : json.members()) {
    const std::string word = to_lower(key);
    if (word != "id" && word != "pipeline_id" && word != "dry_run" && word != "allow_duplicate_names" &&
        word != "expected_last_modified")
      pipeline.spec.set(key, value);
  }
  return {.pipeline = std::move(pipeline),
          .shares_name = spec.shares_name,
          .is_dry_run = spec.is_dry_run,
          .warnings = spec.warnings};
}

Json user_action(const StoredPipeline& pipeline, const char* action, std::string_view done) {
  const std::string user = creator_name();
  return stamp_event(pipeline, "",
                     {"user_action", "INFO", fmt::format("User {} {}.", user, done),
                      Json::object({{"action", action}, {"user_name", user}})});
}

/// Without it they could neither run nor release their source.
void require_no_dependants(StateFile& state, const StoredPipeline& gateway) {
  std::vector<std::string> names;
  for (const StoredPipeline& other : fetch_pipelines(state)) {
    const std::string& named = other.spec["ingestion_definition"]["ingestion_gateway_id"].text();
    if (other.id != gateway.id && (named == gateway.id || named == gateway.name)) names.push_back(other.name);
  }
  if (names.empty() || gateway.spec.find("gateway_definition") == nullptr) return;
  throw Error(ErrorKind::config,
              fmt::format("{} is the gateway of {}", quote(gateway.name), quote_all(names)),
              "delete those first");
}

}  // namespace

PipelineEdit check_new_pipeline(const Json& spec, const std::string& origin) {
  const pipeline::Spec read = pipeline::read_spec(spec, origin);
  return edit_of({read.id.empty() ? random_uuid() : read.id, "", {}, creator_name()}, spec, read);
}

PipelineEdit check_changed_pipeline(const StoredPipeline& stored, const Json& spec,
                                    const std::string& origin) {
  const pipeline::Spec read = pipeline::read_spec(spec, origin);
  if (!read.id.empty() && read.id != stored.id) {
    throw Error(ErrorKind::config,
                fmt::format("{} has the id {}, and pipeline {} has {}", origin, quote(read.id),
                            quote(stored.name), stored.id),
                "take the id out of the spec if it is meant for this pipeline");
  }
  pipeline::require_same_source(pipeline::read_spec(stored.spec, stored.name), read);
  PipelineEdit edit = edit_of(stored, spec, read);
  edit.is_new = false;
  // A name that was allowed once stays so.
  edit.shares_name = edit.shares_name || read.name == stored.name;
  if (read.expected_last_modified) edit.pipeline.last_modified = *read.expected_last_modified;
  return edit;
}

void save_pipeline(sqlite::Database& database, const PipelineEdit& edit) {
  (edit.is_new ? insert_pipeline : replace_pipeline)(database, edit.pipeline, edit.shares_name);
  add_pipeline_event(database, edit.pipeline.id,
                     user_action(edit.pipeline, edit.is_new ? "CREATE" : "EDIT",
                                 edit.is_new ? "created the pipeline" : "edited the pipeline"));
}

void stop_pipeline(StateFile& state, const StoredPipeline& pipeline, std::optional<double> wait_seconds,
                   const CancelToken& cancel) {
  settle_updates(state, pipeline);
  const std::optional<std::string> id = ask_update_to_stop(state, pipeline.id);
  if (!id) return;
  add_pipeline_event(*state.write(), pipeline.id, user_action(pipeline, "CANCEL", "stopped the update"));
  for (const double began = steady_seconds(); wait_seconds; cancel.sleep(0.02)) {
    settle_updates(state, pipeline);
    const std::optional<StoredUpdate> update = find_update(state, pipeline.id, *id);
    if (!update || update->has_ended) return;
    if (steady_seconds() - began < *wait_seconds) continue;
    throw Error(ErrorKind::timeout, fmt::format("pipeline {} has not stopped yet", quote(pipeline.name)),
                "it has been asked to; `inlet pipelines get` shows when it is IDLE");
  }
}

std::vector<std::string> delete_pipeline(StateFile& state, const Connections& connections,
                                         const StoredPipeline& pipeline, const PipelineDeletion& deletion,
                                         const CancelToken& cancel) {
  constexpr double stop_seconds_max = 120;
  std::vector<std::string> warnings;
  const auto attempt = [&](std::string_view failed, const std::function<std::vector<std::string>()>& step) {
    try {
      std::ranges::move(step(), std::back_inserter(warnings));
    } catch (const Error& error) {
      cancel.check();
      const std::string message = fmt::format("{}: {}", failed, error.message());
      const std::string hint = error.hint().empty() ? "" : error.hint() + "; or ";
      if (!deletion.is_forced)
        throw Error(error.kind(), message, hint + "--force deletes the pipeline all the same");
      warnings.push_back(message);
    }
  };
  attempt("the pipeline is needed", [&] {
    require_no_dependants(state, pipeline);
    return std::vector<std::string>();
  });
  const std::optional<Lock> bar = bar_updates(state, pipeline.id);
  if (!bar)
    throw Error(ErrorKind::config, fmt::format("pipeline {} is being deleted already", quote(pipeline.name)));
  stop_pipeline(state, pipeline, stop_seconds_max, cancel);
  PipelineTables tables(state, connections, pipeline.id);
  attempt("the source may still keep its log for the pipeline",
          [&] { return tables.release_sources(cancel); });
  if (pipeline.spec.find("gateway_definition") != nullptr) {
    attempt("not all staged changes are removed", [&] {
      capture::remove_staging(pipeline::open_pipeline(state, pipeline, true).spec, connections);
      return std::vector<std::string>();
    });
  }
  if (deletion.cascades)
    attempt("not all tables are dropped", [&] { return tables.drop_destinations(cancel); });
  remove_pipeline(state, pipeline.id);
  return warnings;
}

}  // namespace inlet
