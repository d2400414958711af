#include "operations/update_request.h"

#include <algorithm>

#include "base/text.h"
#include "definitions/pipeline/compile.h"
#include "definitions/pipeline/values.h"

namespace inlet {
namespace {

using SelectionMember = std::vector<std::string> UpdateRequest::*;
constexpr std::pair<const char*, SelectionMember> selection_keys[] = {
    {"full_refresh_selection", &UpdateRequest::full_refresh_selection},
    {"refresh_selection", &UpdateRequest::refresh_selection},
    {"reset_checkpoint_selection", &UpdateRequest::reset_checkpoint_selection}};

// Not by the source's name: one table may go to two destinations, and a full refresh loses history.
bool names_destination(std::string_view name, const Task& task) {
  return ("." + to_string(pipeline::destination_path(task)))
      .ends_with("." + to_lower(replace_all(name, "`", "")));
}

}  // namespace

std::vector<std::string> update_causes() {
  return {"API_CALL",
          "USER_ACTION",
          "JOB_TASK",
          "RETRY_ON_FAILURE",
          "SCHEMA_CHANGE",
          "SERVICE_UPGRADE",
          "INFRASTRUCTURE_MAINTENANCE"};
}

UpdateRequest read_update_request(const Json& body) {
  Definition definition({"--json"}, body.dump_indented());
  const Node root = definition.root();
  UpdateRequest request{.full_refresh = pipeline::read_flag(root["full_refresh"]).value_or(false),
                        .validate_only = pipeline::read_flag(root["validate_only"]).value_or(false)};
  if (std::string cause = root["cause"].one_of(update_causes()); !cause.empty())
    request.cause = std::move(cause);
  for (const auto& [key, member] : selection_keys) request.*member = pipeline::read_names(root[key]);
  root["parameters"].skip();
  std::vector<std::string> faults;
  for (const Diagnostic& found : definition.finish())
    faults.push_back(fmt::format("{}: {}", found.place.path, found.message));
  if (faults.empty()) return request;
  throw Error(ErrorKind::config, "the update cannot start\n  " + join(faults, "\n  "),
              "inlet-pipelines(1) lists what the request may hold");
}

Json to_json(const UpdateRequest& request) {
  Json json = Json::object({{"cause", request.cause}});
  if (request.full_refresh) json.set("full_refresh", true);
  if (request.validate_only) json.set("validate_only", true);
  for (const auto& [key, member] : selection_keys) {
    if (!(request.*member).empty()) json.set(key, request.*member);
  }
  for (const auto& [key, value] : request.notes.members()) json.set(key, value);
  return json;
}

bool selects(const std::vector<std::string>& selection, const Task& task) {
  return std::ranges::any_of(selection,
                             [&](const std::string& name) { return names_destination(name, task); });
}

void check_selections(const UpdateRequest& request, const Job& job) {
  for (const auto& [key, member] : selection_keys) {
    for (const std::string& name : request.*member) {
      std::vector<std::string> tables;
      std::vector<std::string> meant;
      for (const Task& task : job.tasks) {
        tables.push_back(task.destination.table);
        if (names_destination(name, task)) meant.push_back(to_string(pipeline::destination_path(task)));
      }
      if (meant.size() == 1) continue;
      if (!meant.empty()) {
        throw Error(ErrorKind::config,
                    fmt::format("{} in {} may be any of {}", quote(name), key, quote_all(meant)),
                    "give the whole name");
      }
      const std::optional<std::string> near = nearest(name, tables);
      throw Error(ErrorKind::config,
                  fmt::format("{} in {} is no destination table of the pipeline", quote(name), key),
                  near ? fmt::format("did you mean {}?", quote(*near)) : "`inlet plan` lists its tasks");
    }
  }
}

void keep_selected(const UpdateRequest& request, Job& job) {
  if (request.refresh_selection.empty() && request.full_refresh_selection.empty()) return;
  keep_tasks(job, [&](const Task& task) {
    return std::ranges::any_of(selection_keys,
                               [&](const auto& key) { return selects(request.*key.second, task); });
  });
}

}  // namespace inlet
