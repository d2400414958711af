#include "state/runs.h"

#include "base/text.h"
#include "context.h"
#include "reports.h"
#include "state/retention.h"
#include "suggestions.h"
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

int show_or_set_retention(const Arguments& arguments, Context& context) {
  if (const std::optional<std::string> span = arguments.get("SPAN")) {
    const std::optional<int64_t> micros = *span == "forever" ? kept_forever : parse_span(*span);
    if (!micros || (*span != "forever" && *micros < micros_per_second))
      throw Error(ErrorKind::usage, fmt::format("{} is no retention", quote(*span)),
                  "give one such as 30d, or forever");
    set_retention(context.state, *micros);
  }
  const int64_t micros = fetch_retention(context.state);
  const auto count = [&](int64_t unit, std::string_view noun) {
    return count_of(static_cast<uint64_t>(micros / unit), noun);
  };
  const std::string words = micros == kept_forever         ? "forever"
                            : micros % micros_per_day == 0 ? count(micros_per_day, "day")
                                                           : count(micros_per_second, "second");
  context.print_list(
      {Json::object({{"retention", words},
                     {"seconds", micros == kept_forever ? Json() : Json(micros / micros_per_second)}})},
      {"retention"});
  return exit_done;
}

}  // namespace

Command runs_command() {
  const Parameter id{.name = "ID",
                     .value = "ID",
                     .help = "a run's id or its start (default: the last run)",
                     .optional = true,
                     .suggest = suggest_runs};
  return {.name = "runs",
          .summary = "Look at past runs",
          .examples = {"inlet runs list", "inlet runs show"},
          .subcommands = {
              {"list",
               "List runs, newest first",
               {"inlet runs list --limit 5"},
               {{"--limit", "N", "list at most N runs (default: 20)"}},
               list_runs},
              {"show", "Show one run with its tasks' reports", {"inlet runs show"}, {id}, show_run},
              {"retention",
               "Show or set how long runs, updates and events are kept",
               {"inlet runs retention 30d"},
               {{.name = "SPAN", .value = "SPAN", .help = "a span of time, or forever", .optional = true}},
               show_or_set_retention}}};
}

}  // namespace inlet::cmd
