#include "state/runs.h"

#include "base/text.h"
#include "context.h"
#include "running.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

const std::vector<std::string> run_members = {"id", "started", "status", "tasks", "rows_written", "job"};

int list_runs(const Arguments& arguments, Context& context) {
  context.print_list(fetch_runs(context.state, arguments.count("--limit", 1).value_or(20)), run_members);
  return exit_done;
}

int show_run(const Arguments& arguments, Context& context) {
  const std::string id = arguments.text("ID");
  const std::optional<Json> run = fetch_run(context.state, id);
  if (!run) {
    throw Error(ErrorKind::config,
                id.empty() ? "there has been no run yet" : fmt::format("there is no run {}", quote(id)),
                "`inlet runs list` shows those of this state file");
  }
  context.print_list({*run}, run_members);
  if (context.json) return exit_done;
  const std::vector<Json>& reports = (*run)["reports"].items();
  print("\n");
  print_reports(reports, context);
  for (const Json& report : reports) {
    const auto print_line = [&](std::string_view kind, const Json& text) {
      if (!text.text().empty())
        print(printable(fmt::format("{}: {}: {}", report["task"].text(), kind, text.text())) + '\n');
    };
    for (const Json& warning : report["warnings"].items()) print_line("warning", warning);
    print_line("error", report["error"]["message"]);
    print_line("hint", report["error"]["hint"]);
  }
  return exit_done;
}

}  // namespace

Command runs_command() {
  const Parameter id{.name = "ID",
                     .value = "ID",
                     .help = "a run's id or its start (default: the last run)",
                     .optional = true};
  return {.name = "runs",
          .summary = "Look at past runs",
          .examples = {"inlet runs list", "inlet runs show"},
          .subcommands = {{"list",
                           "List runs, newest first",
                           {},
                           {{"--limit", "N", "list at most N runs (default: 20)"}},
                           list_runs},
                          {"show", "Show one run with its tasks' reports", {}, {id}, show_run}}};
}

}  // namespace inlet::cmd
