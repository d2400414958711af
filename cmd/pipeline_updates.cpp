#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "base/time.h"
#include "context.h"
#include "detach.h"
#include "operations/events.h"
#include "operations/pipelines.h"
#include "pipelines.h"
#include "running.h"
#include "state/updates.h"
#include "suggestions.h"
#include "updating.h"

namespace inlet::cmd {
namespace {

constexpr uint64_t updates_per_page = 25;

UpdateRequest read_request_options(const Arguments& arguments, const Context& context) {
  UpdateRequest request = arguments.has("--json")
                              ? read_update_request(read_json_option(arguments, context).json)
                              : UpdateRequest();
  request.full_refresh = read_switch(arguments, "--full-refresh").value_or(request.full_refresh);
  request.validate_only = read_switch(arguments, "--validate-only").value_or(request.validate_only);
  request.cause = arguments.get("--cause").value_or(request.cause);
  if (request.full_refresh &&
      (!request.refresh_selection.empty() || !request.full_refresh_selection.empty())) {
    throw Error(ErrorKind::usage, "a full refresh is of all tables, so it takes no selection",
                "name the tables in full_refresh_selection alone");
  }
  return request;
}

int start_update(const Arguments& arguments, Context& context) {
  JobOrder order{.adjust = [](Job&) {}, .request = read_request_options(arguments, context)};
  const Arguments defaults = arguments.taking(run_parameters());
  return run_detached([&](const Detach& detach) {
    limit_connections(defaults);
    order.on_begin = [&](const std::string& id) { detach(Json::object({{"update_id", id}}).dump() + '\n'); };
    const StoredPipeline stored = require_pipeline(context.state, arguments.text("ID"));
    const std::optional<int> code =
        try_update(pipeline::open_pipeline(context.state, stored, true), defaults, context, order);
    return code ? *code : report_busy_pipeline(stored);
  });
}

StoredUpdate require_update(const StoredPipeline& pipeline, const std::string& id, Context& context) {
  if (std::optional<StoredUpdate> update = find_update(context.state, pipeline.id, id)) return *update;
  throw Error(ErrorKind::config, fmt::format("pipeline {} has no update {}", quote(pipeline.name), quote(id)),
              "`inlet pipelines list-updates` shows those that it has");
}

Json describe_update(const StoredPipeline& pipeline, const StoredUpdate& update, Context& context) {
  Json json = Json::object({{"pipeline_id", pipeline.id},
                            {"update_id", update.id},
                            {"state", update.state},
                            {"creation_time", update.created_micros / 1000}});
  for (const auto& [key, value] : update.request.members()) json.set(key, value);
  json.set("config", fetch_update_spec(context.state, update.id));
  return json;
}

int get_update(const Arguments& arguments, Context& context) {
  const StoredPipeline pipeline = named_pipeline(arguments, context);
  const StoredUpdate update = require_update(pipeline, arguments.text("UPDATE_ID"), context);
  print_document(Json::object({{"update", describe_update(pipeline, update, context)}}), context);
  return exit_done;
}

/// A page's token is the number below which its updates lie, so later updates do not shift it.
int64_t read_page_token(const Arguments& arguments) {
  const std::string token = arguments.text("--page-token");
  const char* end = token.data() + token.size();
  int64_t before = INT64_MAX;
  if (std::from_chars(token.data(), end, before).ptr == end) return before;
  throw Error(ErrorKind::usage, fmt::format("--page-token cannot be {}", quote(token)),
              "give a next_page_token or a prev_page_token");
}

int list_updates(const Arguments& arguments, Context& context) {
  const uint64_t size =
      std::min<uint64_t>(arguments.count("--max-results", 1).value_or(updates_per_page), INT32_MAX);
  const int64_t before = read_page_token(arguments);
  const StoredPipeline pipeline = named_pipeline(arguments, context);
  std::vector<StoredUpdate> updates = fetch_updates(context.state, pipeline.id, size + 1, before);
  if (const std::optional<std::string> until = arguments.get("--until-update-id")) {
    const int64_t oldest = require_update(pipeline, *until, context).number;
    std::erase_if(updates, [&](const StoredUpdate& update) { return update.number < oldest; });
  }
  std::vector<Json> listed;
  for (size_t i = 0; i < std::min(updates.size(), size); ++i)
    listed.push_back(describe_update(pipeline, updates[i], context));
  Json page = Json::object({{"updates", Json::array(std::move(listed))}});
  if (updates.size() > size) page.set("next_page_token", std::to_string(updates[size - 1].number));
  if (const auto newer = fetch_updates_from(context.state, pipeline.id, size, before); !newer.empty())
    page.set("prev_page_token", std::to_string(newer.back().number + 1));
  print_document(page, context);
  return exit_done;
}

int list_events(const Arguments& arguments, Context& context) {
  arguments.count("--max-results", 1);
  const uint64_t limit = arguments.count("--limit").value_or(0);
  print_array(fetch_events(context.state, named_pipeline(arguments, context), arguments.text("--filter"),
                           limit > 0 ? limit : SIZE_MAX),
              {"timestamp", "level", "event_type", "message"}, context);
  return exit_done;
}

int stop_update(const Arguments& arguments, Context& context) {
  const double seconds = arguments.seconds("--timeout").value_or(20 * 60);
  const bool waits = read_switch(arguments, "--no-wait") != true;
  StoredPipeline pipeline = named_pipeline(arguments, context);
  stop_pipeline(context.state, pipeline, waits ? std::optional(seconds) : std::nullopt, context.cancel);
  pipeline.spec = spec_without_secrets(pipeline.spec);
  if (waits) print_document(describe_pipeline(pipeline, context), context);
  return exit_done;
}

}  // namespace

std::vector<Command> pipeline_update_commands() {
  const Parameter id = pipeline_parameter();
  return {{"start-update",
           "Start an update, which goes on in the background",
           {R"(inlet pipelines start-update shop --json '{"full_refresh_selection": ["orders"]}')"},
           {id,
            {"--json", "PATH", "the request, with its selections: itself, @FILE, FILE, or - for stdin"},
            switch_parameter("--full-refresh", "load every table afresh"),
            switch_parameter("--validate-only", "check the sources and destinations, and load nothing"),
            {"--cause", "CAUSE", "what to record as the cause (default: API_CALL)", update_causes()}},
           start_update},
          {"get-update",
           "Show an update",
           {"inlet pipelines get-update shop \"$(inlet pipelines start-update shop | jq -r .update_id)\""},
           {id, {.name = "UPDATE_ID", .value = "ID", .help = "the update's id", .suggest = suggest_updates}},
           get_update},
          {"list-updates",
           "List a pipeline's updates, newest first",
           {"inlet pipelines list-updates shop --max-results 5"},
           {id,
            {"--max-results", "N", "the updates on a page (default: 25)"},
            {"--page-token", "TOKEN", "the page that another has named"},
            {.name = "--until-update-id",
             .value = "ID",
             .help = "go back no further than this update",
             .suggest = suggest_updates}},
           list_updates},
          {"list-pipeline-events",
           "List a pipeline's events, newest first",
           {"inlet pipelines list-pipeline-events shop --filter \"level = 'ERROR'\""},
           {id,
            {"--filter", "CONDITION", "such as \"level in ('ERROR', 'WARN')\""},
            {"--limit", "N", "list at most N"},
            {"--max-results", "N", "the service's page size; all pages are printed"}},
           list_events},
          {"stop",
           "Stop a pipeline's update",
           {"inlet pipelines stop shop --timeout 5m"},
           {id,
            switch_parameter("--no-wait", "return at once"),
            {"--timeout", "SPAN", "how long to wait (default: 20m)"}},
           stop_update}};
}

}  // namespace inlet::cmd
