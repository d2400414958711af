#include "control_table.h"

#include <algorithm>

#include "base/text.h"
#include "connections/url.h"
#include "definitions/control_table/advice.h"
#include "definitions/control_table/import.h"
#include "definitions/control_table/roots.h"
#include "definitions/control_table/summary.h"
#include "storage/scratch.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

using control_table::Cells;
using control_table::Role;

void print_summaries(std::vector<Json> lines, Role role, const Context& context) {
  std::vector<std::string> members = {"id",    "source",   "sink",    "load",   "watermark",
                                      "start", "triggers", "task_id", "enabled"};
  if (role == Role::connection) members = {"connection", "settings"};
  if (!lines.empty() && lines[0].find("status") != nullptr) members.insert(members.begin(), "status");
  if (role == Role::connection && !context.json) {
    for (Json& line : lines) line.set("settings", line["settings"].dump());
  }
  context.print_list(lines, members, {"task_id", "triggers", "sink"});
}

int import_files(const Arguments& arguments, Context& context) {
  const control_table::Place place = read_place(arguments);
  std::vector<std::pair<std::string, std::string>> files;
  for (const std::string& path : arguments.all("FILE"))
    files.emplace_back(path == "-" ? "stdin" : path, read_input(path, context.cancel));
  std::vector<Cells> connection_rows;
  control_table::Outcome outcome = save(
      *open_store(place, context), control_table::Store::IfMissing::create,
      arguments.has("--force") ? control_table::Refuse::none : control_table::Refuse::enabled,
      context.connections, [&](control_table::Tables& tables, control_table::Outcome& said) {
        control_table::Merger merger(tables, {arguments.has("--replace"), arguments.has("--new-ids")}, said);
        for (const auto& [name, bytes] : files) import_file(bytes, name, place, merger, context.cancel);
        merger.finish();
        connection_rows = tables.connections;
      });
  for (std::string& note : advise(outcome, connection_rows, place, context.connections))
    outcome.notes.push_back(std::move(note));
  print_outcome(outcome, context);
  return exit_done;
}

int export_rows(const Arguments& arguments, Context& context) {
  const std::unique_ptr<control_table::Store> store = open_store(read_place(arguments), context);
  store->read_rows([](const Cells& row) {
    print(control_table::to_document(row, control_table::main_columns).dump() + '\n');
  });
  for (const Cells& row : store->fetch_connection_rows()) {
    // That column tells the two tables' rows apart, so it is there even if it is NULL.
    Json document = control_table::to_document(row, control_table::connection_columns);
    document.set("ConnectionSettings", Json(document["ConnectionSettings"])).erase("Id");
    print(document.dump() + '\n');
  }
  return exit_done;
}

int list_rows(const Arguments& arguments, Context& context) {
  const std::unique_ptr<control_table::Store> store = open_store(read_place(arguments), context);
  const std::vector<std::string>& patterns = arguments.all("--table");
  std::vector<Json> lines;
  if (arguments.has("--connections")) {
    arguments.refuse_together("--table", {"--connections"});
    for (const Cells& row : store->fetch_connection_rows()) lines.push_back(summarize(row, Role::connection));
    print_summaries(std::move(lines), Role::connection, context);
    return exit_done;
  }
  store->read_rows([&](const Cells& row) {
    const auto names_row = [&](const std::string& pattern) {
      return control_table::has_source(row, pattern);
    };
    if (!patterns.empty() && std::ranges::none_of(patterns, names_row)) return;
    if (context.json)
      return print(control_table::to_document(row, control_table::main_columns).dump() + '\n');
    lines.push_back(summarize(row, Role::main));
  });
  print_summaries(std::move(lines), Role::main, context);
  return exit_done;
}

}  // namespace

Parameters schedule_parameters() {
  return {{"--pipeline", "NAME", "TopLevelPipelineName"},
          {.name = "--trigger", .value = "NAME", .help = "a name for TriggerName", .repeats = true},
          {"--task-id", "N", "TaskId: the highest start first"}};
}

Json read_schedule(const Arguments& arguments) {
  Json patch = Json::object();
  if (arguments.has("--pipeline")) patch.set("TopLevelPipelineName", arguments.text("--pipeline"));
  if (arguments.has("--trigger")) patch.set("TriggerName", arguments.all("--trigger"));
  if (arguments.has("--task-id")) patch.set("TaskId", arguments.text("--task-id"));
  return patch;
}

Endpoint locate_end(const control_table::NamedEnd& end, bool is_source, const control_table::Place& place,
                    Context& context) {
  Endpoint endpoint{end.location};
  context.connections.require({endpoint});
  if (end.location.starts_with('@')) {
    endpoint = control_table::Roots(open_store(place, context)->fetch_connection_rows(), context.connections)
                   .named(end.connection)
                   .endpoint;
  }
  try {
    return context.connections.resolve(endpoint);
  } catch (const Error&) {
    if (is_source) throw;
    return {context.connections.describe(endpoint)};
  }
}

void add_connection(const control_table::NamedEnd& end, Context& context) {
  if (end.new_url.empty()) return;
  context.connections.add(end.connection, end.new_url);
  print_note(fmt::format("saved the connection {} for {}", quote(end.connection), redact(end.new_url)));
}

void print_outcome(const control_table::Outcome& outcome, const Context& context) {
  for (const Role role : {Role::main, Role::connection}) {
    std::vector<Json> lines;
    for (const control_table::Outcome::Changed& changed : outcome.changes) {
      if (changed.role == role) lines.push_back(summarize(changed.row, role).set("status", changed.status));
    }
    print_summaries(std::move(lines), role, context);
  }
  for (const std::string& warning : outcome.warnings) print_warning(warning);
  for (const std::string& note : outcome.notes) print_note(note);
}

Command control_table_command() {
  const Parameters importing = {
      {.name = "FILE",
       .value = "PATH",
       .help = "a SQL script or dump, JSON, CSV, or - for stdin",
       .repeats = true},
      {"--replace", "", "let the file overwrite and delete rows that the tables have"},
      {"--new-ids", "", "drop the file's Ids"},
      {"--force", "", "take faulty rows too"}};
  const Parameters listing = {{.name = "--table",
                               .value = "PATTERN",
                               .help = "only the rows of this source",
                               .repeats = true,
                               .suggest = suggest_control_rows},
                              {"--connections", "", "list the connection table instead"}};
  return {
      .name = "control-table",
      .summary = "Create and edit Data Factory's control tables",
      .examples = {"inlet control-table init --source postgres://me@db/shop --sink lake/ --watermark auto",
                   "inlet control-table import MainControlTable.sql --control @meta",
                   "inlet control-table set 7 --disable", "inlet run --control-table"},
      .subcommands = {control_init_command(),
                      {"import",
                       "Add the rows of a script, JSON or CSV",
                       {"inlet control-table import MainControlTable.sql --control @meta"},
                       importing + place_parameters(),
                       import_files},
                      {"export",
                       "Print both tables as JSON Lines",
                       {"inlet control-table export > control.jsonl"},
                       place_parameters(),
                       export_rows},
                      {"list",
                       "List the rows",
                       {"inlet control-table list --table 'sales.*'"},
                       listing + place_parameters(),
                       list_rows},
                      control_add_command(),
                      control_set_command(),
                      control_remove_command()}};
}

}  // namespace inlet::cmd
