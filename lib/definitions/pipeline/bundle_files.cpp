#include "definitions/pipeline/bundle_files.h"

#include <glob.h>
#include <algorithm>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/glob.h"
#include "base/text.h"
#include "base/yaml.h"
#include "definitions/syntax.h"
#include "storage/local.h"
#include "storage/local_only.h"
#include "storage/scratch.h"

namespace inlet::pipeline {
namespace {

const std::vector<std::string> bundle_keys = {"bundle",       "include", "variables",    "presets",
                                              "resources",    "targets", "environments", "workspace",
                                              "artifacts",    "sync",    "run_as",       "permissions",
                                              "experimental", "scripts", "definitions",  "python"};
const std::vector<std::string> target_keys = {
    "default",   "mode", "variables", "presets",     "resources", "bundle",     "workspace",
    "artifacts", "sync", "run_as",    "permissions", "git",       "cluster_id", "compute_id"};

std::string find_root_file(const std::string& folder) {
  for (const char* name : {"databricks.yml", "databricks.yaml", "bundle.yml", "bundle.yaml"}) {
    if (std::string file = join_path(folder, name); path_exists(file)) return file;
  }
  return "";
}

Error bundle_fault(const std::string& file, const std::string& message, std::string hint = {}) {
  return {ErrorKind::config, fmt::format("{}: {}", file, message), std::move(hint)};
}

/// Requires maps, or nothing, down to `depth` levels.
void require_maps(const Json& value, int depth, const std::string& file, const std::string& path) {
  if (!value.is_null() && !value.is_object())
    throw bundle_fault(file, fmt::format("{} must be a map of keys and values", path),
                       "check the indentation");
  if (depth == 1) return;
  for (const auto& [key, member] : value.members())
    require_maps(member, depth - 1, file, member_path(path, key));
}

std::vector<std::string> match_files(const std::string& folder, const std::string& pattern) {
  std::string escaped;
  for (const char c : folder)
    escaped += std::string_view("*?[\\").find(c) == npos ? std::string{c} : std::string{'\\', c};
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  glob((escaped + pattern).c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(files);
  return files;
}

class BundleFileReader {
 public:
  BundleFileReader(const BundleRequest& request, const CancelToken& cancel)
      : request_(request), cancel_(cancel) {}

  BundleConfiguration read() {
    refuse_store(request_.path, "a bundle");
    const std::string root_file = find_root_file(request_.path);
    const std::string path = root_file.empty() ? request_.path : root_file;
    if (const auto info = path == "-" ? std::nullopt : open_storage(path)->stat(""); info && info->is_folder)
      throw bundle_fault(path, "this folder has no databricks.yml",
                         "name a bundle's folder, or a file of resources");
    folder_ = path.substr(0, path.rfind('/') + 1);
    read_.file = path == "-" ? "stdin" : path;
    add_file(request_.text.empty() || !root_file.empty() ? read_document(path)
                                                         : parse_yaml(request_.text, read_.file),
             read_.file);
    if (!is_bundle(read_.root)) {
      throw bundle_fault(read_.file, "this is no bundle: it has no 'bundle', 'resources' or 'targets'",
                         "give one pipeline's spec to `inlet pipelines create`");
    }
    add_includes();
    choose_target();
    merge_target();
    give_values();
    return std::move(read_);
  }

 private:
  /// A lone file need not declare its variables and targets.
  bool is_lone() const { return read_.root["bundle"]["name"].is_null(); }

  Json read_document(const std::string& path) const {
    const std::string name = path == "-" ? "stdin" : path;
    return parse_yaml(as_utf8(read_input(path, cancel_), name), name);
  }

  void check_level(const Json& level, const std::vector<std::string>& known, const std::string& file,
                   const std::string& path) {
    for (const std::string& key : member_names(level)) {
      if (std::ranges::count(known, key) > 0) continue;
      const std::optional<std::string> meant = nearest(key, known);
      read_.warnings.push_back(fmt::format("{}: unknown key {} has no effect{}", file, quote(path + key),
                                           meant ? fmt::format("; did you mean {}?", quote(*meant)) : ""));
    }
    for (const char* key : {"bundle", "variables", "presets", "workspace"})
      require_maps(level[key], 1, file, path + key);
    require_maps(level["resources"], 3, file, path + "resources");
    for (const auto& [kind, resources] : level["resources"].members()) {
      for (const std::string& key : member_names(resources)) {
        const std::string name = fmt::format("{}.{}", kind, key);
        const std::string& first = read_.resource_files.emplace(name, file).first->second;
        if (path.empty() && read_.root["resources"][kind].find(key) != nullptr)
          throw bundle_fault(file, fmt::format("{} is defined in '{}' too", quote(name), first),
                             "give each its own key");
      }
    }
  }

  void add_file(Json document, const std::string& file) {
    require_maps(document, 1, file, "the file");
    if (document["targets"].is_null() && !document["environments"].is_null())
      document.set("targets", document["environments"]);
    check_level(document, bundle_keys, file, "");
    require_maps(document["variables"], 2, file, "variables");
    require_maps(document["targets"], 2, file, "targets");
    for (const auto& [name, target] : document["targets"].members())
      check_level(target, target_keys, file, fmt::format("targets.{}.", name));
    if (!document["python"].is_null() || !document["experimental"]["python"].is_null())
      read_.warnings.push_back(file +
                               ": 'python' is not supported, so the resources that it makes are skipped");
    read_.root = merge_settings(std::move(read_.root), document);
  }

  void add_includes() {
    const Json patterns = read_.root["include"];
    if (!patterns.is_null() && !patterns.is_array()) throw bundle_fault(read_.file, "include must be a list");
    std::set<std::string> seen = {canonical_path(read_.file)};
    for (const Json& pattern : patterns.items()) {
      if (!pattern.is_string() || pattern.text().starts_with('/'))
        throw bundle_fault(read_.file, "include takes paths that are relative to the bundle");
      const std::vector<std::string> files = match_files(folder_, pattern.text());
      if (files.empty() && !has_glob(pattern.text()))
        throw bundle_fault(read_.file,
                           fmt::format("the included file {} does not exist", quote(pattern.text())));
      for (const std::string& file : files) {
        if (!seen.insert(canonical_path(file)).second) continue;
        if (!file.ends_with(".yml") && !file.ends_with(".yaml") && !file.ends_with(".json"))
          throw bundle_fault(file, "an included file must be YAML or JSON", "end the pattern in *.yml");
        Json document = read_document(file);
        if (!document["include"].is_null())
          read_.warnings.push_back(file + ": 'include' has no effect in an included file");
        add_file(std::move(document), file);
      }
    }
  }

  void choose_target() {
    const std::vector<std::string> names = member_names(read_.root["targets"]);
    std::vector<std::string> defaults;
    for (const std::string& name : names) {
      if (names.size() == 1 || read_.root["targets"][name]["default"].text() == "true")
        defaults.push_back(name);
    }
    const char* variable = std::getenv("DATABRICKS_BUNDLE_TARGET");
    std::string& target = read_.target =
        request_.target.empty() && variable != nullptr ? variable : request_.target;
    if (target.empty() && defaults.size() == 1) target = defaults[0];
    if (target.empty() && names.empty()) target = "default";
    if (names.empty() ? is_lone() || target == "default" : std::ranges::count(names, target) > 0) return;
    throw bundle_fault(
        read_.file,
        target.empty() ? "no single target is the default"
                       : fmt::format("there is no target {}", quote(target)),
        names.empty() ? "leave --target out" : "give --target with one of " + quote_all(names));
  }

  void merge_target() {
    Json& root = read_.root;
    const Json target = root["targets"][read_.target];
    for (const char* key : {"bundle", "workspace", "resources", "presets"})
      root.set(key, merge_settings(root[key], target[key]));
    root.set("bundle", merge_settings(root["bundle"],
                                      Json::object({{"mode", target["mode"]}, {"git", target["git"]}})));
    for (const auto& [name, given] : target["variables"].members()) {
      const bool is_whole = given.find("default") != nullptr || given.find("lookup") != nullptr;
      Json variable = declared(name, fmt::format("the target {}", quote(read_.target)));
      variable.set("default", is_whole ? given["default"] : given).set("lookup", given["lookup"]);
      set_variable(name, std::move(variable));
    }
  }

  Json declared(const std::string& name, const std::string& setter) const {
    if (is_lone() || read_.root["variables"].find(name) != nullptr) return read_.root["variables"][name];
    const std::optional<std::string> meant = nearest(name, member_names(read_.root["variables"]));
    throw bundle_fault(read_.file,
                       fmt::format("{} sets the variable {}, which is not declared", setter, quote(name)),
                       meant ? fmt::format("did you mean {}?", quote(*meant)) : "list it under 'variables'");
  }

  void set_variable(const std::string& name, Json variable) {
    read_.root.set("variables", Json(read_.root["variables"]).set(name, std::move(variable)));
  }

  void give_text(const std::string& name, const std::string& text, const std::string& setter) {
    Json variable = declared(name, setter);
    const bool is_complex = variable["type"].text() == "complex";
    set_variable(name, variable.set("value", is_complex ? parse_yaml(text, setter) : Json(text)));
  }

  /// From the weakest source to the strongest.
  void give_values() {
    for (const std::string& name : member_names(read_.root["variables"])) {
      Json variable = read_.root["variables"][name];
      if (!variable["default"].is_null()) set_variable(name, variable.set("value", variable["default"]));
    }
    const std::string file =
        fmt::format("{}.databricks/bundle/{}/variable-overrides.json", folder_, read_.target);
    const Json overrides = path_exists(file) ? read_document(file) : Json();
    require_maps(overrides, 1, file, "the file");
    for (const auto& [name, value] : overrides.members())
      set_variable(name, declared(name, file).set("value", value));
    constexpr std::string_view prefix = "BUNDLE_VAR_";
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const size_t equals = text.find('=');
      if (!text.starts_with(prefix) || equals == npos) continue;
      const std::string name(text.substr(prefix.size(), equals - prefix.size()));
      if (is_lone() || read_.root["variables"].find(name) != nullptr)
        give_text(name, std::string(text.substr(equals + 1)), std::string(text.substr(0, equals)));
    }
    for (const auto& [name, text] : request_.variables) give_text(name, text, "--var");
  }

  const BundleRequest& request_;
  const CancelToken& cancel_;
  /// Empty, or ends in '/'.
  std::string folder_;
  BundleConfiguration read_;
};

}  // namespace

bool is_bundle_folder(const std::string& path) { return !find_root_file(path).empty(); }

Json merge_settings(Json base, const Json& over) {
  if (base.is_object() && over.is_object()) {
    for (const auto& [key, value] : over.members()) base.set(key, merge_settings(base[key], value));
  } else if (base.is_array() && over.is_array()) {
    for (const Json& item : over.items()) base.push(item);
  } else if (!over.is_null()) {
    return over;
  }
  return base;
}

BundleConfiguration read_configuration(const BundleRequest& request, const CancelToken& cancel) {
  return BundleFileReader(request, cancel).read();
}

}  // namespace inlet::pipeline
