#include "sources.h"

#include <algorithm>

#include "base/text.h"
#include "connections/url.h"
#include "context.h"
#include "definitions/copy.h"
#include "storage/storage.h"
#include "storage/stores/location.h"
#include "suggestions.h"

namespace inlet::cmd {

Endpoint as_lake_table(Endpoint endpoint, const Context& context) {
  const std::vector<std::string_view> parts = split(endpoint.location, '.');
  const bool is_name = parts.size() == 3 && endpoint.location.find_first_of("/:@$") == std::string::npos &&
                       std::find(parts.begin(), parts.end(), "") == parts.end();
  if (!is_name || open_storage(endpoint.location)->stat("")) return endpoint;
  Endpoint table = endpoint;
  table.location = connection_location(parts[0]);
  table.schema = parts[1];
  table.table = parts[2];
  table.lake = true;
  const std::optional<std::string> folder = context.connections.lake_folder(table);
  return !folder || is_store(*folder) || folder->starts_with("${") || open_storage(*folder)->stat("")
             ? table
             : endpoint;
}

Parameters source_parameters() {
  return {{"--query", "SQL", "read this query's rows instead of a table's"},
          {.name = "--option", .value = "K=V", .help = "a reader option, such as sep=';'", .repeats = true}};
}

Endpoint read_source(const Arguments& arguments, const std::string& location) {
  if (location.empty() || arguments.get("--query") == "")
    throw Error(ErrorKind::usage, "the source or its query is empty");
  return {.location = location, .query = arguments.text("--query"), .options = arguments.pairs("--option")};
}

Parameters object_parameters() {
  return Parameters{{.name = "LOCATION",
                     .value = "PATH",
                     .help = "a Delta table, a file, a glob, a database, @CONNECTION or - for stdin",
                     .suggest = suggest_objects},
                    {.name = "--table",
                     .value = "NAME",
                     .help = "the table of a database",
                     .suggest = suggest_source_tables},
                    {"--version", "N", "an earlier version of a Delta table"}} +
         source_parameters();
}

Endpoint find_object(const Arguments& arguments, const Context& context) {
  Endpoint location = as_lake_table(read_source(arguments, arguments.text("LOCATION")), context);
  if (const std::optional<uint64_t> version = arguments.count("--version"))
    location.options["versionAsOf"] = std::to_string(*version);
  const std::vector<Endpoint> found =
      find_sources(location, arguments.all("--table"), context.connections, context.cancel);
  if (found.size() > 1) {
    std::vector<std::string> names;
    names.reserve(found.size());
    for (const Endpoint& table : found) names.push_back(table_name(table));
    throw Error(ErrorKind::usage,
                fmt::format("{} has several {}tables", quote(redact(location.location)),
                            arguments.has("--table") ? "such " : ""),
                fmt::format("choose one with --table: {}", join(names, ", ")));
  }
  return context.connections.resolve(found[0]);
}

Parameter table_pattern_parameter() {
  return {.name = "--table",
          .value = "PATTERN",
          .help = "a table or glob of the source (default: all)",
          .repeats = true,
          .suggest = suggest_source_tables};
}

}  // namespace inlet::cmd
