#include "connectors/files/target.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/time.h"
#include "connectors/files/dates.h"
#include "connectors/own_files.h"
#include "storage/stores/location.h"

namespace inlet::files {
namespace {

/// Where the last extension starts, or the end.
size_t extension_start(std::string_view path) {
  const size_t dot = path.rfind('.');
  const size_t name = path.size() - base_name(path).size();
  return dot == std::string_view::npos || dot <= name ? path.size() : dot;
}

void check_path(const std::string& path) {
  const std::vector<std::string_view> names = split(path, '/');
  const auto is_odd = [](std::string_view name) {
    return name.empty() || name == "." || name == ".." || name.find('\0') != std::string_view::npos;
  };
  if (std::ranges::none_of(names, is_odd) && names.front() != own_folder) return;
  throw Error(ErrorKind::destination,
              fmt::format("a file of the destination cannot be named {}", quote(path)),
              "use a plain path below the folder, or the option copyBehavior=flatten");
}

std::optional<CopyBehavior> take_behavior(OptionReader& options) {
  const std::optional<std::string> given = options.take("copyBehavior");
  if (!given) return std::nullopt;
  const std::string name = to_lower(*given);
  if (name == "preserve" || name == "preservehierarchy") return CopyBehavior::preserve;
  if (name == "flatten" || name == "flattenhierarchy") return CopyBehavior::flatten;
  if (name == "merge" || name == "mergefiles") return CopyBehavior::merge;
  throw wrong_option("copyBehavior", *given, "give preserve, flatten or merge");
}

bool is_folder(const std::string& location) {
  const std::optional<FileInfo> found = open_storage(location)->stat("");
  return found && found->is_folder;
}

bool has_format(OptionReader options) { return options.take("format").has_value(); }

/// The name from which the format and the compression follow, unless options say otherwise.
std::string telling_name(const std::string& location, OptionReader options) {
  if (has_format(options))
    return options.take("fileName").value_or("-." + options.take("fileExtension").value_or(""));
  return location == "-" ? "-.jsonl" : location;
}

}  // namespace

Target::Target(const Endpoint& destination)
    : Target(destination.location, OptionReader(destination.options)) {}

Target::Target(const std::string& location, OptionReader options)
    : folder(without_settings(location)),
      settings(settings_of(location)),
      is_file(location == "-" || !has_format(options)),
      output(telling_name(folder, options), options) {
  if (is_file) {
    file_name = base_name(folder);
    folder.resize(folder.rfind('/') + 1);
    if (location.starts_with("file://")) file_name = percent_decode(file_name);
    undated_file_name = file_name;
    if (!output.is_binary()) behavior = CopyBehavior::merge;
    options.finish(fmt::format("a single {} file", output.format().name));
    return;
  }
  behavior = take_behavior(options);
  file_name = options.take("fileName").value_or("");
  if (!file_name.empty()) check_path(file_name);
  // Real Copy jobs give a folder's name here, and cp would take it as one too.
  if (behavior == CopyBehavior::preserve && !file_name.empty() &&
      is_folder(join_location(location, file_name)))
    folder = join_path(folder, std::exchange(file_name, ""));
  take_dates(options);
  extension = options.take("fileExtension");
  if (extension && !extension->empty() && !extension->starts_with('.')) extension = "." + *extension;
  options.finish(fmt::format("a folder of {} files", output.format().name));
}

void Target::take_dates(OptionReader& options) {
  subfolder = undated_subfolder = options.take("subfolder").value_or("");
  undated_file_name = file_name;
  if (const std::optional<std::string> start = options.take("windowStart")) {
    ParsedTimestamp time;
    if (!parse_timestamp(*start, time) || time.micros < timestamp_min || time.micros > timestamp_max) {
      throw wrong_option("windowStart", *start, "give a time such as 2026-03-01T10:00:00Z");
    }
    subfolder = fill_dates(subfolder, time.micros);
    file_name = fill_dates(file_name, time.micros);
  }
  if (!subfolder.empty()) check_path(subfolder);
}

void Target::check(const LoadRequest& request) const {
  if (request.merge) {
    throw Error(ErrorKind::unsupported, "upsert and scd2 are not supported for files",
                "append or overwrite, or load a Delta table");
  }
  if (!request.partition_by.empty()) {
    throw Error(ErrorKind::unsupported, "partitioning by a column is not supported for files",
                "leave --partition-by out, or load a Delta table");
  }
  if (request.keeps_columns) {
    throw Error(ErrorKind::config, "'keepColumns' is not an option of files",
                "leave it out, or load a Delta table or a database");
  }
  if (!request.schema.empty()) output.check(request.schema);
}

bool Target::splits_by_file() const {
  return behavior ? behavior != CopyBehavior::merge : file_name.empty() || output.is_binary();
}

std::string Target::packed(const std::string& path) const {
  const std::string_view suffix = output.packed_extension();
  return to_lower(path).ends_with(suffix) ? path : path + std::string(suffix);
}

std::string Target::preserved_path(const std::string& source_file) const {
  // Bytes that were compressed already are compressed again, and the name says so.
  if (output.is_binary()) return source_file + std::string(output.packed_extension());
  std::string path = unpacked_name(source_file);
  if (format_of_path(path) == &output.format()) return packed(path);
  path.resize(extension_start(path));
  return packed(path + extension.value_or(output.extension()));
}

std::string Target::path_for(const std::string& source_file, const std::string& stem) const {
  if (!file_name.empty()) return join_path(subfolder, file_name);
  const bool has_file = !source_file.empty() && splits_by_file();
  const std::string usual =
      has_file && output.is_binary() ? source_file.substr(extension_start(source_file)) : output.extension();
  std::string path = has_file && behavior != CopyBehavior::flatten ? preserved_path(source_file)
                                                                   : packed(stem + extension.value_or(usual));
  check_path(path);
  return join_path(subfolder, path);
}

std::string Target::tagged(const std::string& path, std::string_view tag) {
  const size_t at = extension_start(unpacked_name(path));
  return fmt::format("{}-{}{}", path.substr(0, at), tag, path.substr(at));
}

}  // namespace inlet::files
