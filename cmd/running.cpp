#include "running.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/pool.h"
#include "context.h"
#include "engine/run.h"
#include "jobs.h"
#include "progress.h"
#include "storage/storage.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

void require_incremental(const Job& job, const Arguments& arguments, const std::string& option) {
  const auto is_full = [](const Task& task) { return task.read.method == ReadMethod::full; };
  if (!arguments.has(option) || job.tasks.empty() ||
      !std::all_of(job.tasks.begin(), job.tasks.end(), is_full))
    return;
  throw Error(ErrorKind::usage, fmt::format("{} is for incremental loads, and this is a full one", option),
              "leave it out, or load by a watermark");
}

RunOptions read_run_options(const Job& job, const Arguments& arguments) {
  if (arguments.has("--adopt") && arguments.has("--allow-duplicates")) {
    throw Error(ErrorKind::usage, "--adopt and --allow-duplicates cannot be used together");
  }
  for (const char* option : {"--adopt", "--commit-rows"}) require_incremental(job, arguments, option);
  if (arguments.get("--run-id") == "") throw Error(ErrorKind::usage, "--run-id cannot be empty");
  RunOptions options;
  options.jobs = arguments.count("--jobs", 1).value_or(0);
  options.threads = arguments.count("--threads", 1).value_or(0);
  options.run_id = arguments.get("--run-id");
  options.commit_rows = arguments.count("--commit-rows").value_or(options.commit_rows);
  options.dry_run = arguments.has("--dry-run");
  if (arguments.has("--adopt")) options.takeover = Takeover::adopt;
  if (arguments.has("--allow-duplicates")) options.takeover = Takeover::allow_duplicates;
  return options;
}

bool prints_rows(const Task& task) { return task.destination.location == "-"; }

void print_planned(const TaskReport& report) {
  const std::string after = report.position ? fmt::format(" with the rows after {}", *report.position) : "";
  std::string text = printable(fmt::format("{}: would {} {}{}", report.task,
                                           report.action == "append"  ? "append to"
                                           : report.action == "merge" ? "merge into"
                                                                      : report.action,
                                           report.destination, after)) +
                     '\n';
  for (const Field& field : report.columns)
    text += printable(fmt::format("  {} {}", field.name, to_string(field.type))) + '\n';
  print(text);
}

void announce(const TaskReport& report, const Context& context) {
  for (const std::string& warning : report.warnings) print_warning(warning, report.task);
  if (report.error) print_error(*report.error, report.task);
  if (context.json) print(to_json(report).dump() + '\n');
  if (!context.json && report.status == TaskStatus::planned) print_planned(report);
}

void print_summary(const std::vector<TaskReport>& reports, double seconds, const Context& context) {
  // With many tasks, only those that need a look are listed.
  constexpr size_t listed_max = 40;
  std::vector<Json> listed;
  std::map<TaskStatus, size_t> tasks;
  uint64_t rows = 0;
  for (const TaskReport& report : reports) {
    const bool needs_look =
        report.status == TaskStatus::failed || report.status == TaskStatus::busy || report.rows_rejected > 0;
    if (reports.size() <= listed_max || needs_look) listed.push_back(to_json(report));
    ++tasks[report.status];
    rows += report.rows_written;
  }
  print_reports(listed, context);
  if (reports.size() < 2) return;
  std::vector<std::string> counts;
  counts.reserve(tasks.size());
  for (const auto& [status, count] : tasks) counts.push_back(fmt::format("{} {}", count, name_of(status)));
  print(fmt::format("{}; {} row{} in {:.2f} s\n", join(counts, ", "), with_separators(rows),
                    rows == 1 ? "" : "s", seconds));
}

void check_repeatable(const Job& job, const RunOptions& options) {
  if (options.dry_run) throw Error(ErrorKind::usage, "--dry-run shows one run, so it cannot repeat");
  if (options.jobs > 0)
    throw Error(ErrorKind::usage, "--jobs is for a run that ends", "limit tasks that repeat with --threads");
  for (const Task& task : job.tasks) {
    if (task.row || task.read.copy) {
      throw Error(ErrorKind::usage, "a control table is read once for each run, so its rows cannot repeat",
                  "start the runs from a scheduler");
    }
    if (task.read.method != ReadMethod::full || !task.refusal.empty()) continue;
    throw Error(ErrorKind::usage,
                fmt::format("{} is a full load, which cannot repeat", quote(label_of(task))),
                "leave it out with --table, or load it by a watermark");
  }
}

/// There is no end at which to print a table.
void announce_batch(const TaskReport& report, const Context& context) {
  announce(report, context);
  if (context.json || report.status != TaskStatus::loaded) return;
  std::string time;
  append_timestamp(time, now_micros() / micros_per_second * micros_per_second, 'T');
  print(printable(fmt::format("{}Z {}: {} in {:.2f} s, now at {}", time, report.task,
                              count_of(report.rows_written, "row"), report.seconds,
                              report.position.value_or("-"))) +
        '\n');
}

/// Null without --spread. The pipelines of a bundle share one, since they share stdin.
spread::Cluster* find_cluster(const Arguments& arguments, const RunOptions& options, Context& context) {
  if (!arguments.takes("--spread") || !arguments.has("--spread")) return nullptr;
  if (options.trigger.repeats()) {
    throw Error(ErrorKind::usage, "--spread is for a run that ends",
                "start it from a scheduler, or keep a machine for each --shard");
  }
  for (const char* option : {"--max-connections", "--connection-wait"}) {
    if (!arguments.has(option)) continue;
    throw Error(ErrorKind::usage, fmt::format("{} cannot hold for the executors of --spread", option),
                "limit their connections with the cluster's cores and --jobs");
  }
  if (!context.cluster) {
    context.cluster = std::make_shared<spread::Cluster>(
        spread::Settings{*arguments.count("--spread", 1), arguments.all("--split"), options.jobs}, print,
        STDIN_FILENO);
  }
  return context.cluster.get();
}

/// A control table that cannot be written stops no load.
void prepare_tasks(const Job& job) {
  for (const Task& task : job.tasks) {
    try {
      job.prepare(task);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::cancelled) throw;
      print_warning(error.message(), label_of(task));
    }
  }
}

}  // namespace

Parameters task_parameters() {
  return {
      {"--lookback", "SPAN", "read again this far below the watermark, to catch late rows"},
      {"--compression",
       "CODEC",
       "how to compress Parquet (default: snappy)",
       {"snappy", "zstd", "gzip", "none"}},
      {"--on-bad-row", "ACTION", "fail the task (default), or set the row aside", {"fail", "quarantine"}},
      {"--strict", "", "fail on a value that Delta cannot hold exactly"},
      {"--detach-after", "SPAN", "how long a source keeps changes for a table that is behind (default: 3d)"}};
}

void apply_task_options(const Arguments& arguments, Job& job) {
  require_incremental(job, arguments, "--lookback");
  require_incremental(job, arguments, "--detach-after");
  for (Task& task : job.tasks) {
    if (arguments.has("--detach-after") && task.read.method == ReadMethod::changes)
      task.read.capture.detach_after_seconds =
          read_seconds("--detach-after", arguments.text("--detach-after"));
    if (arguments.has("--lookback") && task.read.method == ReadMethod::watermark)
      task.read.lookback = arguments.text("--lookback");
    if (arguments.has("--compression"))
      task.destination.options["compression"] = arguments.text("--compression");
    if (arguments.has("--on-bad-row"))
      task.policy.quarantine = arguments.text("--on-bad-row") == "quarantine";
    if (arguments.has("--strict")) task.policy.strict = true;
  }
}

Parameters refresh_parameters(bool is_optional) {
  const Parameters flag = {{"--refresh", "", "load everything again, and replace the rows in one commit"}};
  return (is_optional ? flag : Parameters()) +
         Parameters{{"--discard-history", "", "let a refresh lose earlier versions, or cleaned files' rows"}};
}

void apply_refresh_options(const Arguments& arguments, Job& job) {
  const bool discards = arguments.has("--discard-history");
  if (arguments.takes("--refresh") && !arguments.has("--refresh")) {
    if (discards) throw Error(ErrorKind::usage, "--discard-history goes with --refresh");
    return;
  }
  for (const char* option : {"--adopt", "--allow-duplicates"}) {
    if (!arguments.has(option)) continue;
    throw Error(ErrorKind::usage, fmt::format("{} keeps the rows that a refresh replaces", option),
                "leave it out");
  }
  for (Task& task : job.tasks) {
    task.refresh.is_requested = true;
    task.refresh.discards_history |= discards;
  }
}

Parameters run_parameters() {
  return {{"--jobs", "N", "tasks at once (default: the cores, at most 8; 20 for a control table)", {}, 'j'},
          {"--threads", "N", "threads shared by all tasks (default: the cores, at most 16)"},
          {.name = "--max-connections",
           .value = "[SERVER=]N",
           .help = "connections to each server, or to this HOST[:PORT] (default: 64)",
           .repeats = true},
          {"--connection-wait", "SPAN", "how long to wait for a server that has no room (default: 5m)"},
          {"--dry-run", "", "show what would be loaded, and change nothing", {}, 'n'},
          {"--run-id", "ID", "name this run; a full append happens once for each name"},
          {"--adopt", "", "carry on from the rows, or the files, that are there now"},
          {"--allow-duplicates", "", "append every row to such a table"},
          {"--commit-rows", "N", "commit an incremental load about every N rows (default: 20000000)"}};
}

double read_seconds(std::string_view option, const std::string& span) {
  const std::optional<int64_t> micros = span == "0" ? 0 : parse_span(span);
  if (!micros || *micros < 0) {
    throw Error(ErrorKind::usage, fmt::format("{} takes a span of time, not {}", option, quote(span)),
                "write it as 30s, 10m or 1h");
  }
  return static_cast<double>(*micros) / micros_per_second;
}

void limit_connections(const Arguments& arguments) {
  sql::Limits limits{.tell = [](const std::string& note) { print_note(note); }};
  for (const std::string& given : arguments.all("--max-connections")) {
    const size_t equals = given.rfind('=');
    const char* end = given.data() + given.size();
    size_t cap = 0;
    if (std::from_chars(given.data() + (equals + 1), end, cap).ptr != end || cap == 0 || equals == 0 ||
        given.find('@') != std::string::npos) {
      throw Error(ErrorKind::usage, "--max-connections takes a number above 0, alone or after HOST[:PORT]=",
                  "write it as --max-connections 8, or --max-connections db.example.com:5432=8");
    }
    (equals == std::string::npos ? limits.cap : limits.caps[to_lower(given.substr(0, equals))]) = cap;
  }
  limits.wait_seconds = read_seconds("--connection-wait", arguments.get("--connection-wait").value_or("5m"));
  sql::set_limits(std::move(limits));
}

int execute(const Job& job, const Arguments& arguments, Context& context, const Trigger& trigger,
            const RunWatcher& watcher) {
  RunOptions options = read_run_options(job, arguments);
  options.trigger = trigger;
  if (trigger.repeats()) check_repeatable(job, options);
  if (!options.dry_run && std::ranges::any_of(job.tasks, prints_rows)) {
    give_stdout_to_rows();
    if (!arguments.has("--output")) context.json = !is_terminal(STDERR_FILENO);
  }
  if (!options.dry_run) options.cluster = find_cluster(arguments, options, context);
  Run run(job, options, context.state, context.connections);
  for (const std::string& folder : run.new_lake_folders()) {
    print_note(fmt::format("{} has no connection, so its tables go to {}", quote(base_name(folder)), folder));
  }
  if (job.tasks.empty()) print_note(fmt::format("{} has no tasks", quote(job.name)));

  if (job.prepare && !options.dry_run) prepare_tasks(job);

  std::map<std::optional<int64_t>, const Task*> task_of_row;
  for (const Task& task : job.tasks) {
    if (task.read.copy && task.refusal.empty()) task_of_row[task.row] = &task;
  }
  const CancelToken& cancel = watcher.cancel != nullptr ? *watcher.cancel : context.cancel;
  const auto passed_on = [&](TaskReport report) {
    if (watcher.on_report) watcher.on_report(report);
    if (!report.commit || !job.write_back || context.cancel.is_cancelled()) return report;
    std::string warning = write_back(job, *task_of_row.at(report.row), report.position, *report.commit);
    if (!warning.empty()) report.warnings.push_back(std::move(warning));
    return report;
  };
  const double started = steady_seconds();
  std::vector<TaskReport> reports;
  if (trigger.repeats()) {
    reports =
        run.execute(cancel, [&](const TaskReport& report) { announce_batch(passed_on(report), context); });
  } else {
    ProgressLine progress(run.progress());
    reports = run.execute(cancel, [&](const TaskReport& report) {
      const TaskReport shown = passed_on(report);
      progress.interrupt([&] { announce(shown, context); });
    });
  }
  // The table would start after the terminal's ^C.
  if (context.cancel.is_cancelled() && is_terminal(STDERR_FILENO)) print_to_stderr("\r");
  if (!context.json && !options.dry_run) print_summary(reports, steady_seconds() - started, context);
  for (const std::string& server : sql::unused_caps())
    print_warning(fmt::format("--max-connections names {}, to which no task connected", quote(server)));
  const TaskStatus worst = worst_status(reports);
  return worst == TaskStatus::failed ? exit_failed : worst == TaskStatus::busy ? exit_busy : exit_done;
}

void refuse_run_options(const Arguments& arguments) {
  for (const Parameter& option : run_parameters()) {
    if (!arguments.has(option.name)) continue;
    throw Error(ErrorKind::usage, fmt::format("{} is no part of a plan", option.name),
                "give it to `inlet run`");
  }
}

void print_plan(const Job& job, const Context& context) {
  std::string lines;
  for (const Task& task : job.tasks) lines += task_line(task, context.connections).dump() + '\n';
  print(lines);
}

void print_reports(const std::vector<Json>& reports, const Context& context) {
  std::vector<std::string> members = {"task", "status", "rows_written"};
  const auto any = [&](auto has) { return std::any_of(reports.begin(), reports.end(), has); };
  if (any([](const Json& report) { return !report["id"].is_null(); })) members.insert(members.begin(), "id");
  if (any([](const Json& report) { return report["rows_rejected"].as_int() > 0; }))
    members.emplace_back("rows_rejected");
  members.emplace_back("seconds");
  if (any([](const Json& report) { return !report["position"].is_null(); })) members.emplace_back("position");
  members.emplace_back("destination");
  context.print_list(reports, members, {"seconds", "position"});
}

}  // namespace inlet::cmd
