#include <algorithm>

#include "base/text.h"
#include "connections/connections.h"
#include "definitions/autoloader/compile.h"
#include "definitions/pipeline/objects.h"
#include "definitions/pipeline/values.h"

namespace inlet::pipeline {
namespace {

/// A definition names no host and no local path, so that it reads only what the user has connected.
Endpoint read_file_source(const Node& node) {
  constexpr std::string_view volumes = "/Volumes/";
  const std::string given = node.required_text();
  const bool is_volume = given.starts_with(volumes);
  const std::string rest = given.substr(std::min(is_volume ? volumes.size() : 1, given.size()));
  const std::string name = rest.substr(0, rest.find('/'));
  const std::string path = rest.substr(std::min(name.size() + 1, rest.size()));
  if (given.empty()) return {};
  if ((!is_volume && !given.starts_with('@')) || name.empty()) {
    node.error(
        "expected @CONNECTION/PATH or /Volumes/CATALOG/PATH; name a folder with `inlet connections add NAME "
        "FOLDER`");
  } else if (percent_decode(path).find("..") != npos || path.find("${") != npos) {
    node.error("the path cannot hold '..' or '${'");
  }
  return {.location = connection_location(is_volume ? to_lower(name) : name, path), .lake = is_volume};
}

Options read_file_options(const Node& node) {
  Options options = read_map(node);
  std::erase_if(options, [&](const auto& option) {
    const std::string& name = option.first;
    if (equals_ignoring_case(name, "cloudFiles.schemaLocation")) {
      node[name].warn("the schema is kept in the table, so this has no effect");
      return true;
    }
    if (lists_name({"badRecordsPath", "cloudFiles.cleanSource.moveDestination"}, name))
      node[name].refuse(
          fmt::format("{} is not supported in a pipeline, which names no local path", quote(name)));
    return false;
  });
  return options;
}

}  // namespace

Task read_autoload(const Node& object) {
  Task task{read_file_source(object["source"]), {}};
  const Node options = object["options"];
  autoloader::Stream stream{.options = read_file_options(options), .is_definition = true};
  if (std::string schema = object["schema"].text(); !schema.empty()) stream.schema = std::move(schema);
  try {
    for (std::string& warning : autoloader::compile(stream, task)) options.warn(std::move(warning));
  } catch (const Error& error) {
    report_error(options, error);
  }
  task.write.partition_by = read_names(object["partition_by"]);
  return task;
}

}  // namespace inlet::pipeline
