#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "connections/url.h"
#include "control_table.h"
#include "definitions/control_table/dump.h"
#include "definitions/control_table/flavor.h"
#include "definitions/control_table/roots.h"
#include "definitions/control_table/summary.h"
#include "definitions/control_table/wizard.h"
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
                    {.name = "--table",
                     .value = "PATTERN",
                     .help = "a table or glob (default: all tables)",
                     .repeats = true,
                     .suggest = suggest_source_tables},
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

/// A sink is only named, so its secrets need not be at hand.
Endpoint locate(const NamedEnd& end, bool is_source, const control_table::Place& place, Context& context) {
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
    draft = draft_rows(request, locate(request.source, true, place, context),
                       locate(request.sink, false, place, context), place, context.cancel);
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

/// The wizard's questions. Each answer is an option of the command.
class Interview {
 public:
  explicit Interview(Context& context) : context_(context) {
    for (const Parameter& parameter : init_parameters()) answers_[parameter.name];
  }

  Arguments hold() {
    ask("--control", "Database for the control tables", "the state file", [&](const std::string& answer) {
      if (!answer.empty()) open_store({answer}, context_)->fetch_connection_rows();
    });
    ask("--source", "Source: a database's URL, a folder or @CONNECTION", "none, only create the tables",
        [&](const std::string& answer) {
          if (!answer.empty()) show_tables(answer, {});
        });
    if (!answers_["--source"].empty()) ask_for_rows();
    std::string command = "inlet control-table init";
    for (const Parameter& parameter : init_parameters()) {
      for (const std::string& answer : answers_[parameter.name])
        command += fmt::format(" {} {}", parameter.name, shell_word(redact(answer)));
    }
    print_note("the same without questions: " + command);
    return Arguments(answers_);
  }

 private:
  static std::vector<std::string> list_of(std::string_view answer) {
    std::vector<std::string> items;
    for (const std::string_view item : split(answer, ',')) {
      if (!trim(item).empty()) items.emplace_back(trim(item));
    }
    return items;
  }

  void ask_for_rows() {
    const std::string source = answers_["--source"][0];
    std::vector<std::string> patterns;
    ask("--table", "Tables: names or globs, with commas between", "all", [&](const std::string& answer) {
      patterns = list_of(answer);
      if (!patterns.empty()) show_tables(source, patterns);
    });
    answers_["--table"] = patterns;
    ask("--watermark", "Watermark column for delta loads, or auto", "none, full loads",
        [](const std::string&) {});
    bool to_database = false;
    ask("--sink", "Sink: a database's URL, a folder or @CONNECTION", "", [&](const std::string& answer) {
      const NamedEnd sink = control_table::name_end(answer, false, context_.connections);
      to_database = is_database(locate(sink, false, place(), context_).location);
    });
    if (to_database) return;
    ask("--format", "Format: delta, parquet, csv or json", "delta", [](const std::string& answer) {
      if (!answer.empty() && std::ranges::count(split("delta parquet csv json", ' '), answer) == 0)
        throw Error(ErrorKind::usage, fmt::format("{} is none of those", quote(answer)));
    });
  }

  control_table::Place place() const { return read_place(Arguments(answers_)); }

  void show_tables(const std::string& location, const std::vector<std::string>& patterns) {
    constexpr size_t shown_max = 20;
    const NamedEnd source = control_table::name_end(location, true, context_.connections);
    std::vector<std::string> notes;
    const std::vector<control_table::Found> found =
        discover(source, locate(source, true, place(), context_), patterns, context_.cancel, notes);
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(found.size(), shown_max); ++i)
      names.push_back(control_table::object_label(found[i].settings));
    print_to_stderr(printable(fmt::format("  {}: {}{}", count_of(found.size(), "table"), join(names, ", "),
                                          found.size() > shown_max ? ", ..." : "")) +
                    '\n');
  }

  /// Asks again for as long as `check` throws.
  void ask(const std::string& option, std::string_view question, std::string_view usual,
           const std::function<void(const std::string&)>& check) {
    while (true) {
      print_to_stderr(fmt::format("{}{}: ", question, usual.empty() ? "" : fmt::format(" [{}]", usual)));
      const std::string answer(trim(read_line()));
      try {
        check(answer);
        if (!answer.empty()) answers_[option] = {answer};
        return;
      } catch (const Error& error) {
        context_.cancel.check();
        print_error(error);
      }
    }
  }

  std::string read_line() const {
    std::string line;
    for (pollfd input{STDIN_FILENO, POLLIN, 0};; context_.cancel.check()) {
      if (poll(&input, 1, CancelToken::poll_ms) <= 0) continue;
      char c = '\0';
      const ssize_t got = read(STDIN_FILENO, &c, 1);
      if (got < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (got <= 0) throw Error(ErrorKind::usage, "the questions were not answered, so nothing was created");
      if (c == '\n') return line;
      line += c;
    }
  }

  Context& context_;
  std::map<std::string, std::vector<std::string>> answers_;
};

int init_control_table(const Arguments& arguments, Context& context) {
  const bool is_bare = std::ranges::none_of(
      init_parameters(), [&](const Parameter& parameter) { return arguments.has(parameter.name); });
  if (is_bare && is_terminal(STDIN_FILENO) && isatty(STDERR_FILENO) == 1)
    return create(Interview(context).hold(), context);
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
