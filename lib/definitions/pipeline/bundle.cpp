#include "definitions/pipeline/bundle.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>

#include "base/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "definitions/copyjob/parts.h"
#include "definitions/pipeline/bundle_files.h"
#include "definitions/pipeline/substitution.h"
#include "storage/local.h"

namespace inlet::pipeline {
namespace {

std::string bundle_user() {
  if (const char* name = filled_variable("INLET_USER")) return name;
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : "inlet";
}

/// Each run of what is no letter or digit becomes one '_', and none is left at the ends.
std::string as_identifier(std::string_view text) {
  std::string name;
  for (const char c : text) {
    if (is_letter(c) || is_digit(c) || static_cast<unsigned char>(c) >= 0x80) {
      name += c;
    } else if (!name.empty() && !name.ends_with('_')) {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

/// What the service would know of the deployment.
void add_surroundings(Json& root, const Bundle& bundle) {
  const std::string user = bundle_user();
  const std::string short_name = as_identifier(user.substr(0, user.find('@')));
  const Json workspace = Json::object(
      {{"current_user", Json::object({{"userName", user},
                                      {"short_name", short_name},
                                      {"domain_friendly_name", replace_all(short_name, "_", "-")}})},
       {"root_path", fmt::format("/Workspace/Users/{}/.bundle/{}/{}", user, bundle.name, bundle.target)},
       {"file_path", "${workspace.root_path}/files"},
       {"artifact_path", "${workspace.root_path}/artifacts"}});
  root.set("workspace", merge_settings(workspace, root["workspace"]));
  root.set("bundle", Json(root["bundle"]).set("name", bundle.name));
}

struct BundlePresets {
  std::string prefix;
  std::string schema_prefix;
  Json tags;
  std::string pause_status;
  bool develops = false;
};

BundlePresets read_presets(const BundleConfiguration& read) {
  Substitution substitution(read.root);
  Json given = substitution.apply(read.root["presets"], read.file + ": presets");
  const std::string mode = substitution.apply(read.root["bundle"]["mode"], read.file + ": mode").text();
  substitution.finish();
  if (mode == "development") {
    const std::string user = read.root["workspace"]["current_user"]["short_name"].text();
    given = merge_settings(Json::object({{"name_prefix", fmt::format("[dev {}] ", user)},
                                         {"tags", Json::object({{"dev", user}})},
                                         {"trigger_pause_status", "PAUSED"},
                                         {"pipelines_development", true}}),
                           given);
  } else if (!mode.empty() && mode != "production") {
    throw Error(ErrorKind::config, fmt::format("{}: there is no mode {}", read.file, quote(mode)),
                "use development or production");
  }
  BundlePresets presets{given["name_prefix"].text(), "", given["tags"], given["trigger_pause_status"].text(),
                        given["pipelines_development"].text() == "true"};
  if (!presets.pause_status.empty() && presets.pause_status != "PAUSED" && presets.pause_status != "UNPAUSED")
    throw Error(ErrorKind::config, read.file + ": presets.trigger_pause_status must be PAUSED or UNPAUSED");
  if (read.root["experimental"]["skip_name_prefix_for_schema"].text() != "true")
    presets.schema_prefix = as_identifier(presets.prefix) + (trim(presets.prefix).ends_with(']') ? "_" : "");
  return presets;
}

/// A target adds to the item of a list that has the same `key`.
void merge_items(Json& resource, std::string_view list, std::string_view key) {
  if (!resource[list].is_array()) return;
  std::vector<Json> items;
  for (const Json& item : resource[list].items()) {
    const auto same = std::ranges::find_if(items, [&](const Json& one) { return one[key] == item[key]; });
    if (same == items.end() || item[key].is_null()) {
      items.push_back(item);
    } else {
      *same = merge_settings(*same, item);
    }
  }
  resource.set(list, Json::array(std::move(items)));
}

Json with_presets(const std::string& kind, const std::string& key, Json resource,
                  const BundlePresets& presets) {
  const std::string name = resource["name"].is_null() ? key : resource["name"].text();
  if (kind == "schemas") return resource.set("name", presets.schema_prefix + name);
  if (kind != "pipelines" && kind != "jobs") return resource;
  resource.set("name", presets.prefix + name);
  if (!presets.tags.is_null()) resource.set("tags", merge_settings(presets.tags, resource["tags"]));
  if (kind == "pipelines") {
    merge_items(resource, "clusters", "label");
    if (presets.develops) resource.set("development", true);
    if (presets.pause_status == "PAUSED") resource.erase("continuous");
    return resource;
  }
  merge_items(resource, "tasks", "task_key");
  for (const char* timing : {"schedule", "trigger", "continuous"}) {
    if (resource[timing].is_object() && resource[timing]["pause_status"].is_null() &&
        !presets.pause_status.empty())
      resource.set(timing, Json(resource[timing]).set("pause_status", presets.pause_status));
  }
  return resource;
}

/// What inlet does not run may refer to what it cannot know.
Json without_other_tasks(Json job) {
  for (const char* key : {"job_clusters", "environments"}) job.erase(key);
  if (!job["tasks"].is_array()) return job;
  Json tasks = Json::array();
  for (const Json& task : job["tasks"].items()) {
    const bool is_other = task.is_object() && task["pipeline_task"].is_null();
    tasks.push(is_other ? Json::object({{"task_key", task["task_key"]}}) : task);
  }
  const bool runs_pipeline = std::ranges::any_of(
      tasks.items(), [](const Json& task) { return !task.is_object() || !task["pipeline_task"].is_null(); });
  return runs_pipeline ? job.set("tasks", tasks) : Json::object({{"id", job["id"]}, {"tasks", tasks}});
}

Json prepare_resources(const Json& given, const BundlePresets& presets, const std::string& identity) {
  Json kinds = Json::object();
  for (const auto& [kind, resources] : given.members()) {
    Json prepared = Json::object();
    for (const auto& [key, resource] : resources.members()) {
      const std::string id = copyjob::uuid_of(Json(std::vector{identity, kind, key}).dump());
      prepared.set(key, with_presets(kind, key, resource, presets).set("id", id));
    }
    kinds.set(kind, std::move(prepared));
  }
  return kinds;
}

void name_bundle(BundleConfiguration& read, Bundle& bundle) {
  Json& root = read.root;
  root.set("bundle", Json(root["bundle"]).set("target", read.target).set("environment", read.target));
  Substitution substitution(root);
  bundle.name = substitution.apply(root["bundle"]["name"], read.file + ": bundle.name").text();
  substitution.finish();
  // Files of one name in two folders are two deployments.
  const std::string owner = !bundle.name.empty()   ? bundle.name
                            : read.file == "stdin" ? read.file
                                                   : canonical_path(read.file);
  bundle.identity = Json(std::vector{owner, read.target}).dump();
  if (const std::string_view name = base_name(read.file); bundle.name.empty())
    bundle.name = name.substr(0, name.find('.'));
}

}  // namespace

bool is_bundle(const Json& document) {
  return std::ranges::any_of(split("bundle resources targets", ' '),
                             [&](std::string_view key) { return document.find(key) != nullptr; });
}

Bundle read_bundle(const BundleRequest& request, const CancelToken& cancel) {
  BundleConfiguration read = read_configuration(request, cancel);
  Bundle bundle{.name = {}, .target = read.target, .identity = {}, .warnings = std::move(read.warnings)};
  name_bundle(read, bundle);
  add_surroundings(read.root, bundle);
  read.root.set("resources", prepare_resources(read.root["resources"], read_presets(read), bundle.identity));

  Substitution substitution(read.root);
  for (const auto& [kind, resources] : read.root["resources"].members()) {
    for (const auto& [key, resource] : resources.members()) {
      const std::string name = fmt::format("{}.{}", kind, key);
      if (kind != "pipelines" && kind != "jobs") {
        bundle.others.push_back(name);
        continue;
      }
      const std::string& file = read.resource_files.at(name);
      const std::string place = fmt::format("{}: resources.{}", file, name);
      Json settings = substitution.apply(kind == "jobs" ? without_other_tasks(resource) : resource, place);
      (kind == "jobs" ? bundle.jobs : bundle.pipelines)
          .push_back({key, file, resource["id"].text(), std::move(settings)});
    }
  }
  substitution.finish();
  std::ranges::stable_partition(bundle.pipelines, [](const BundleResource& pipeline) {
    return !pipeline.settings["gateway_definition"].is_null();
  });
  return bundle;
}

}  // namespace inlet::pipeline
