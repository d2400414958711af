#include "definitions/copyjob/item.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "definitions/copyjob/content.h"
#include "definitions/copyjob/parts.h"
#include "definitions/syntax.h"
#include "storage/local.h"
#include "storage/local_only.h"
#include "storage/scratch.h"

namespace inlet::copyjob {
namespace {

constexpr std::string_view platform_file = ".platform";
constexpr std::string_view schedules_file = ".schedules";

struct Part {
  Place origin;
  std::string text;
};

struct Parts {
  std::optional<Part> content = {};
  std::optional<Part> platform = {};
  std::optional<Part> schedules = {};
};

bool is_folder(const std::string& path) {
  refuse_store(path, "a job");
  const std::optional<FileInfo> info = path == "-" ? std::nullopt : open_storage(path)->stat("");
  return info && info->is_folder;
}

/// Up to and with the last '/'.
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::optional<Part> read_part(const std::string& path) {
  std::optional<std::string> bytes = open_storage(path)->read_if_exists("");
  if (!bytes) return std::nullopt;
  return Part{Place{path}, as_utf8(std::move(*bytes), path)};
}

/// The names of the items beside this one, by logical id.
Options read_siblings(const std::string& item_folder) {
  Options names;
  const std::string workspace = folder_of(item_folder);
  for (const FileInfo& entry : open_storage(workspace)->list("")) {
    if (!entry.is_folder || entry.path.find('.') == std::string::npos) continue;
    const std::optional<Part> part = read_part(join_path(workspace + entry.path, platform_file));
    if (!part) continue;
    Definition definition(part->origin, part->text);
    const ItemIdentity sibling = read_platform(definition.root());
    if (!sibling.name.empty()) names[to_lower(sibling.id)] = sibling.name;
  }
  return names;
}

Parts read_envelope(const Node& root, ItemIdentity& identity) {
  identity.name = root["displayName"].text();
  identity.id = root["id"].text();
  for (const char* key : {"description", "type", "workspaceId", "folderId", "sensitivityLabelSettings"})
    root[key].skip();
  const Node definition = root.has("parts") ? root : root["definition"].required();
  definition["format"].text();
  Parts parts;
  bool has_content = false;
  for (const Node& node : definition["parts"].required().items()) {
    const std::string path = node["path"].required_text();
    node["payloadType"].required().one_of({"InlineBase64"});
    std::optional<std::string> bytes = from_base64(node["payload"].required_text());
    if (!bytes) node["payload"].error("this is not base64");
    has_content = has_content || path == content_file;
    std::optional<Part>* slot = path == content_file     ? &parts.content
                                : path == platform_file  ? &parts.platform
                                : path == schedules_file ? &parts.schedules
                                                         : nullptr;
    if (slot == nullptr) {
      node["path"].warn(fmt::format("unknown part {} has no effect", quote(path)));
    } else if (*slot) {
      node["path"].error(fmt::format("the part {} is given twice", quote(path)));
    } else if (bytes) {
      *slot = Part{Place{root.place().file, path}, as_utf8(std::move(*bytes), path)};
    }
  }
  if (!has_content && definition["parts"].exists())
    definition["parts"].error(fmt::format("the part '{}' is missing", content_file));
  return parts;
}

void take_diagnostics(Definition& definition, Item& item) {
  for (Diagnostic& diagnostic : definition.finish()) item.diagnostics.push_back(std::move(diagnostic));
}

/// Tells the parts by the file's name, or else by its keys.
Parts find_parts(const DefinitionFile& file, Surroundings& around, Item& item) {
  const Part whole{{file.path}, file.text};
  Definition definition(whole.origin, whole.text);
  const Node root = definition.root();
  if (root.has("definition") || root.has("parts")) {
    Parts parts = read_envelope(root, around.identity);
    take_diagnostics(definition, item);
    return parts;
  }
  if (base_name(file.path) == content_file) {
    const std::string folder = folder_of(file.path);
    const std::string canonical = canonical_path(folder + ".");
    Parts parts{whole, read_part(join_path(folder, platform_file)),
                read_part(join_path(folder, schedules_file))};
    around.file_name = base_name(canonical);
    if (parts.platform || canonical.ends_with(".CopyJob")) around.siblings = read_siblings(canonical);
    return parts;
  }
  const bool is_content = root.has("properties") || root.has("activities");
  if (!is_content && (file.path.ends_with(platform_file) || root.has("metadata"))) return {.platform = whole};
  if (!is_content && (file.path.ends_with(schedules_file) || root.has("schedules")))
    return {.schedules = whole};
  return {whole};
}

}  // namespace

std::string definition_file(const std::string& path) {
  return is_folder(path) ? join_path(path, content_file) : path;
}

DefinitionFile read_definition(const std::string& path, const CancelToken& cancel) {
  const std::string file = definition_file(path);
  const std::string name = path == "-" ? "stdin" : file;
  return {name, as_utf8(read_input(file, cancel), name)};
}

std::vector<std::string> find_items(const std::string& path) {
  if (!is_folder(path) || open_storage(path)->stat(content_file)) return {path};
  std::vector<std::string> folders;
  for (const FileInfo& file : open_storage(path)->list("", {.recursive = true})) {
    if (base_name(file.path) == content_file)
      folders.push_back(join_path(path, file.path.substr(0, file.path.rfind('/'))));
  }
  if (folders.empty()) folders.push_back(path);
  return folders;
}

std::optional<ItemSchedules> read_item_schedules(const std::string& path) {
  const std::string content = definition_file(path);
  std::optional<Part> part;
  if (base_name(content) == content_file) {
    part = read_part(join_path(folder_of(content), schedules_file));
  } else if (const std::optional<Part> whole = read_part(content)) {
    Definition envelope(whole->origin, whole->text);
    ItemIdentity identity;
    part = read_envelope(envelope.root(), identity).schedules;
  }
  if (!part) return std::nullopt;
  Definition definition(part->origin, part->text);
  ItemSchedules read{part->origin.file, read_schedules(definition.root()), definition.finish()};
  if (std::ranges::count(read.diagnostics, Diagnostic::Severity::error, &Diagnostic::severity) > 0)
    read.timings.clear();
  return read;
}

Item read_item(const DefinitionFile& file, Schedules schedules) {
  Item item;
  Surroundings around{.file_name = std::string(base_name(file.path))};
  const Parts parts = find_parts(file, around, item);
  if (parts.platform) {
    Definition definition(parts.platform->origin, parts.platform->text);
    const Node root = definition.root();
    const ItemIdentity identity = read_platform(root);
    root["metadata"]["type"].one_of({"CopyJob"});
    if (around.identity.name.empty()) around.identity.name = identity.name;
    if (around.identity.id.empty()) around.identity.id = identity.id;
    take_diagnostics(definition, item);
  }
  item.name = around.identity.name;
  if (parts.content) {
    Definition definition(parts.content->origin, parts.content->text);
    read_content(definition, around, item);
    take_diagnostics(definition, item);
  }
  if (parts.schedules && schedules == Schedules::check) {
    Definition definition(parts.schedules->origin, parts.schedules->text);
    read_schedules(definition.root());
    take_diagnostics(definition, item);
  }
  return item;
}

}  // namespace inlet::copyjob
