#include "running.h"

#include <unistd.h>

#include <algorithm>

#include "base/parallel.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/pool.h"
#include "context.h"
#include "engine/run.h"
#include "jobs.h"
#include "progress.h"
#include "reports.h"
#include "storage/storage.h"
#include "task_options.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

RunOptions read_run_options(const Job& job, const Arguments& arguments) {
  arguments.refuse_together("--adopt", {"--allow-duplicates"});
  for (const char* option : {"--adopt", "--commit-rows"}) require_incremental(job, arguments, option);
  if (arguments.get("--run-id") == "") throw Error(ErrorKind::usage, "--run-id cannot be empty");
  RunOptions options;
  options.jobs = arguments.count("--jobs", 1).value_or(0);
  options.threads = limit_threads(arguments);
  options.run_id = arguments.get("--run-id");
  options.commit_rows = arguments.count("--commit-rows").value_or(options.commit_rows);
  options.dry_run = arguments.has("--dry-run");
  if (arguments.has("--adopt")) options.takeover = Takeover::adopt;
  if (arguments.has("--allow-duplicates")) options.takeover = Takeover::allow_duplicates;
  return options;
}

bool prints_rows(const Task& task) { return task.destination.location == "-"; }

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

void limit_connections(const Arguments& arguments) {
  sql::Limits limits{.tell = [](const std::string& note) { print_note(note); }};
  for (const std::string& given : arguments.all("--max-connections")) {
    const size_t equals = given.rfind('=');
    const size_t cap = whole_number<size_t>(given.substr(equals + 1)).value_or(0);
    if (cap == 0 || equals == 0 || given.find('@') != std::string::npos) {
      throw Error(ErrorKind::usage, "--max-connections takes a number above 0, alone or after HOST[:PORT]=",
                  "write it as --max-connections 8, or --max-connections db.example.com:5432=8");
    }
    (equals == std::string::npos ? limits.cap : limits.caps[to_lower(given.substr(0, equals))]) = cap;
  }
  limits.wait_seconds = arguments.seconds("--connection-wait").value_or(5 * 60);
  sql::set_limits(std::move(limits));
}

size_t limit_threads(const Arguments& arguments) {
  const std::optional<uint64_t> threads = arguments.count("--threads", 1);
  if (threads) limit_cores(*threads);
  return threads.value_or(0);
}

void note_if_empty(const Job& job) {
  if (!job.tasks.empty()) return;
  print_note(fmt::format("{} has no tasks{}", quote(job.name), job.left_out.empty() ? "" : " for this run"));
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
  note_if_empty(job);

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

void print_plan(const Job& job, const Context& context) {
  std::string lines;
  for (const Task& task : job.tasks) lines += task_line(task, context.connections).dump() + '\n';
  print(lines);
}

}  // namespace inlet::cmd
