#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "connections/url.h"
#include "control_table.h"
#include "definitions/control_table/dump.h"
#include "definitions/control_table/flavor.h"
#include "definitions/control_table/summary.h"
#include "definitions/control_table/wizard.h"
#include "sources.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

using control_table::NamedEnd;

Parameters wizard_parameters() {
  return Parameters{{.name = "--source",
                     .value = "CONN",
                     .help = "a database, a folder or @CONNECTION: write a row for each of its tables",
                     .suggest = suggest_locations},
                    {.name = "--sink",
                     .value = "CONN",
                     .help = "where they go: a database, a folder or @CONNECTION",
                     .suggest = suggest_locations},
                    table_pattern_parameter(),
                    {"--watermark", "COL", "delta loads by this column, or auto to pick one for each table"},
                    {"--format",
                     "FORMAT",
                     "what a folder gets (default: delta)",
                     {"delta", "parquet", "csv", "json"}},
                    {"--to-table", "NAME", "the names at the sink, with {schema} and {table}"},
                    {"--mode",
                     "MODE",
                     "how to write (default: what suits each table)",
                     {"append", "overwrite", "upsert"}}} +
         schedule_parameters();
}

Parameters init_parameters() {
  return wizard_parameters() +
         Parameters{{"--sql", "DIALECT", "print a script instead", control_table::flavor_names()}} +
         place_parameters();
}

int create(const Arguments& arguments, Context& context) {
  const control_table::Place place = read_place(arguments);
  const bool is_wizard = arguments.has("--source") && arguments.has("--sink");
  for (const Parameter& parameter : wizard_parameters()) {
    if (!is_wizard && arguments.has(parameter.name)) {
      throw Error(ErrorKind::usage,
                  fmt::format("{} is for the wizard, which needs --source and --sink", parameter.name),
                  "give both");
    }
  }
  if (arguments.has("--sql") && !place.location.empty())
    throw Error(ErrorKind::usage, "--sql prints a script and changes no database", "leave out --control");

  control_table::WizardRequest request;
  control_table::Draft draft;
  if (is_wizard) {
    request = {control_table::name_end(arguments.text("--source"), true, context.connections),
               control_table::name_end(arguments.text("--sink"), false, context.connections),
               arguments.all("--table"),
               arguments.text("--watermark"),
               arguments.text("--format"),
               arguments.text("--to-table"),
               arguments.text("--mode"),
               read_schedule(arguments)};
    draft = draft_rows(request, locate_end(request.source, true, place, context),
                       locate_end(request.sink, false, place, context), place, context.cancel);
  }
  const control_table::Edit edit = [&](control_table::Tables& tables, control_table::Outcome& outcome) {
    add_drafted(draft, tables, outcome);
  };

  if (arguments.has("--sql")) {
    control_table::Tables tables;
    control_table::Outcome outcome =
        rehearse({}, tables, control_table::Refuse::any, context.connections, edit);
    print(write_script(*control_table::find_flavor(arguments.text("--sql")), place, tables));
    for (const NamedEnd& end : {request.source, request.sink}) {
      if (end.new_url.empty()) continue;
      outcome.notes.push_back(fmt::format("before running the rows: inlet connections add {} {}",
                                          end.connection, shell_word(redact(end.new_url))));
    }
    outcome.changes.clear();
    print_outcome(outcome, context);
    return exit_done;
  }

  const control_table::Outcome outcome =
      save(*open_store(place, context), control_table::Store::IfMissing::create, control_table::Refuse::any,
           context.connections, edit);
  print_outcome(outcome, context);
  for (const NamedEnd& end : {request.source, request.sink}) add_connection(end, context);
  const auto inserts_again = [](const control_table::Outcome::Changed& changed) {
    return control_table::nested(changed.row["CopySinkSettings"])["writeBehavior"].text() == "insert" &&
           summarize(changed.row, changed.role)["load"].text() == "FullLoad";
  };
  if (request.mode.empty() && std::ranges::any_of(outcome.changes, inserts_again)) {
    print_note(
        "a full load inserts its rows again on every run, as in Data Factory; to replace them instead:\n"
        "  inlet control-table set ID --mode overwrite" +
        options_of(place));
  }
  print_note(is_wizard ? "to load the tables: " + run_command_for(place)
                       : "the tables are ready for rows: see `inlet control-table --help`");
  return exit_done;
}

int init_control_table(const Arguments& arguments, Context& context) {
  const bool is_bare = std::ranges::none_of(
      init_parameters(), [&](const Parameter& parameter) { return arguments.has(parameter.name); });
  if (is_bare && is_terminal(STDIN_FILENO) && isatty(STDERR_FILENO) == 1)
    return create(hold_interview(init_parameters(), context), context);
  return create(arguments, context);
}

}  // namespace

Command control_init_command() {
  return {"init",
          "Create the tables, and a row for each table of a source",
          {"inlet control-table init --source @shop --sink lake/ --watermark updated_at",
           "inlet control-table init --sql postgres --control-table meta.MainControlTable"},
          init_parameters(),
          init_control_table};
}

}  // namespace inlet::cmd
