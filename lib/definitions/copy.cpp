#include "definitions/copy.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/glob.h"
#include "base/http_url.h"
#include "base/options.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "connectors/salesforce/connector.h"
#include "definitions/job.h"
#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// A name that the source can look up without a list of its tables, which would cost a connection.
bool is_plain(const std::string& name) {
  return !has_glob(name) && !contains(name, ".") && name == to_lower(name);
}

Error no_such_table(const std::string& pattern, const std::vector<TableName>& offered) {
  std::vector<std::string> names;
  names.reserve(offered.size());
  for (const TableName& name : offered)
    names.push_back(contains(pattern, ".") ? name.schema + "." + name.table : name.table);
  const std::optional<std::string> meant = nearest(pattern, names);
  return {ErrorKind::source, fmt::format("the source has no table {}", quote(pattern)),
          meant ? fmt::format("did you mean {}?", quote(*meant))
                : "check the name, and that this user may see the table"};
}

/// An exact spelling beats those that differ by case or match as a glob.
std::vector<TableName> matching(const std::string& pattern, const std::vector<TableName>& offered) {
  std::vector<TableName> exact;
  std::vector<TableName> loose;
  for (const TableName& name : offered) {
    if (pattern == name.table || pattern == name.schema + "." + name.table) exact.push_back(name);
    if (names_table(pattern, name.schema, name.table)) loose.push_back(name);
  }
  if (loose.empty()) throw no_such_table(pattern, offered);
  return exact.empty() ? loose : exact;
}

/// Salesforce's reports are not listed, but named by their ids.
void offer_reports(const std::vector<std::string>& patterns, std::vector<TableName>& offered) {
  for (const std::string& pattern : patterns) {
    const std::vector<std::string_view> parts = split(pattern, '.');
    if (parts.size() == 2 && parts[0] == salesforce::reports_schema)
      offered.push_back({std::string(parts[0]), std::string(parts[1]), true});
  }
}

std::vector<Endpoint> list_sources(const Endpoint& source, const std::vector<std::string>& tables,
                                   bool needs_schemas, const Connections& connections,
                                   const CancelToken& cancel) {
  const Endpoint resolved = connections.resolve(source);
  if (!is_database(resolved.location)) {
    const std::string& word = source.location;
    if (word.find_first_of("/.:@$") == npos && word != "-" && connections.find(word) &&
        !open_storage(word)->stat("")) {
      throw Error(ErrorKind::source, fmt::format("{} does not exist", quote(word)),
                  fmt::format("for the connection of that name, write @{}", word));
    }
    if (tables.empty() && source.query.empty()) return {source};
    throw Error(ErrorKind::usage,
                fmt::format("{} is not a database, so it takes no --table or --query",
                            quote(redact(source.location))),
                "for a SQLite file write sqlite:PATH");
  }
  if (!source.query.empty()) {
    if (tables.empty()) return {source};
    throw Error(ErrorKind::usage, "--table and --query cannot be used together",
                "name the query's destination with --to-table");
  }
  std::vector<TableName> names;
  if (!needs_schemas && !tables.empty() && std::all_of(tables.begin(), tables.end(), is_plain)) {
    for (const std::string& table : tables) {
      if (std::ranges::count(names, table, &TableName::table) == 0) names.push_back({"", table});
    }
  } else {
    std::vector<TableName> offered = fetch_tables(resolved, cancel);
    if (connector_name(resolved.location) == salesforce::scheme) offer_reports(tables, offered);
    names = choose_tables(tables, std::move(offered));
  }
  std::vector<Endpoint> sources;
  for (const TableName& name : names) {
    Endpoint& endpoint = sources.emplace_back(source);
    endpoint.schema = name.schema;
    endpoint.table = name.table;
  }
  return sources;
}

/// The name that a source gives to `{table}`, or "" if it has none.
std::string default_table(const Endpoint& source) {
  if (!source.table.empty() || !source.query.empty() || source.location == "-") return source.table;
  const std::string path =
      is_http(source.location) ? bare_url(source.location) : std::string(without_settings(source.location));
  const std::string_view name = base_name(path);
  return has_glob(name) ? "" : std::string(name.substr(0, name.find('.')));
}

void require_name(const std::string& pattern, const std::string& table) {
  if (!table.empty() || !contains(pattern, "{table}")) return;
  throw Error(ErrorKind::usage, "the source has no name to give its destination", "give one with --to-table");
}

std::string fill_in(const std::string& pattern, const Endpoint& source, const std::string& to_table) {
  const std::string table = to_table.empty() ? default_table(source) : to_table;
  require_name(pattern, table);
  const std::string filled = source.schema.empty() ? replace_all(pattern, "{schema}/", "") : pattern;
  return replace_all(replace_all(filled, "{schema}", path_segment(source.schema)), "{table}",
                     path_segment(table));
}

void name_table(Endpoint& destination, const std::string& pattern, const Endpoint& source) {
  const std::string table = default_table(source);
  require_name(pattern, table);
  const TableName name = fill_table_name(pattern, {source.schema, table});
  destination.schema = name.schema;
  destination.table = name.table;
}

/// A database's types only stand in for those that were loaded, so the hints that made a table differ from
/// it.
void let_hints_overrule(Options& options) {
  OptionReader given(options);
  if (given.take("schemaHints") && !given.take("hintsOverrule")) options["hintsOverrule"] = "true";
}

/// Whether the source may offer wider types than the table has, which must then follow.
bool offers_wider_types(const Task& task) {
  const std::string mode = OptionReader(task.source.options).take("schemaEvolutionMode").value_or("");
  return equals_ignoring_case(mode, "addNewColumnsWithTypeWidening") &&
         (task.write.mode == WriteMode::append || task.write.merges());
}

}  // namespace

void follow_reader_options(Task& task, bool to_database) {
  if (offers_wider_types(task)) task.write.widens = true;
  if (to_database) let_hints_overrule(task.source.options);
}

TableName fill_table_name(std::string_view pattern, const TableName& source) {
  const auto fill = [&](std::string_view part) {
    return replace_all(replace_all(part, "{schema}", source.schema), "{table}", source.table);
  };
  const size_t dot = pattern.find('.');
  if (dot == npos) return {"", fill(pattern)};
  return {fill(pattern.substr(0, dot)), fill(pattern.substr(dot + 1))};
}

std::vector<TableName> choose_tables(const std::vector<std::string>& patterns,
                                     std::vector<TableName> offered) {
  if (patterns.empty()) {
    std::erase_if(offered, [](const TableName& name) { return name.is_view; });
    if (offered.empty())
      throw Error(ErrorKind::source, "the source has no tables",
                  "check the database's name and this user's rights");
    return offered;
  }
  std::vector<TableName> chosen;
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::string& pattern : patterns) {
    for (TableName& name : matching(pattern, offered)) {
      if (seen.emplace(name.schema, name.table).second) chosen.push_back(std::move(name));
    }
  }
  return chosen;
}

std::vector<Endpoint> find_sources(const Endpoint& source, const std::vector<std::string>& tables,
                                   const Connections& connections, const CancelToken& cancel) {
  return list_sources(source, tables, false, connections, cancel);
}

std::vector<Task> compile_copy(const CopyRequest& request, const Connections& connections,
                               const CancelToken& cancel) {
  connections.require({request.model.source, request.model.destination});
  std::string pattern = request.model.destination.location;
  const bool to_database = !connections.database_kind(request.model.destination).empty();
  const std::string table_pattern = !to_database               ? ""
                                    : request.to_table.empty() ? "{table}"
                                                               : request.to_table;
  if (!to_database && pattern != "-" && !contains(pattern, "{table}") &&
      (without_settings(pattern).ends_with('/') || !request.to_table.empty()))
    pattern = join_location(pattern, "{table}");
  const bool may_share = !request.to_table.empty() && !contains(table_pattern, "{table}");
  const char* way_apart = to_database ? "keep them apart with --to-table '{schema}.{table}'"
                          : contains(pattern, "{table}") ? "put {schema} in the destination"
                                                         : "end the destination with '/'";

  std::vector<Task> tasks;
  std::map<std::string, std::string> source_of;
  for (Endpoint& source : list_sources(request.model.source, request.tables,
                                       contains(pattern + table_pattern, "{schema}"), connections, cancel)) {
    Task& task = tasks.emplace_back(request.model);
    task.destination.location = fill_in(pattern, source, to_database ? "" : request.to_table);
    if (to_database) name_table(task.destination, table_pattern, source);
    task.source = std::move(source);
    follow_reader_options(task, to_database);
    const std::string place =
        to_database ? connections.describe(task.destination) : redact(task.destination.location);
    const auto [earlier, is_first] = source_of.emplace(place, label_of(task));
    if (is_first || (may_share && task.write.mode != WriteMode::create)) continue;
    if (may_share)
      throw Error(ErrorKind::usage, "several tables go to one destination", "pass --mode append");
    throw Error(ErrorKind::usage,
                fmt::format("{} and {} would both go to {}", quote(earlier->second), quote(label_of(task)),
                            quote(place)),
                fmt::format("{}; to load them into one table, name it with --to-table", way_apart));
  }
  return tasks;
}

}  // namespace inlet
