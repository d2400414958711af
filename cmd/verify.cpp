#include "engine/verify/verify.h"

#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "jobs.h"
#include "progress.h"
#include "running.h"
#include "task_options.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

Parameters options_named(const Parameters& all, const std::vector<std::string>& names) {
  Parameters chosen;
  std::ranges::copy_if(all, std::back_inserter(chosen),
                       [&](const Parameter& one) { return std::ranges::count(names, one.name) > 0; });
  return chosen;
}

verify::Settings read_verify_settings(const Arguments& arguments) {
  verify::Settings settings{.jobs = arguments.count("--jobs", 1).value_or(0),
                            .threads = limit_threads(arguments),
                            .repairs = arguments.has("--repair"),
                            .discards_history = arguments.has("--discard-history")};
  settings.examples_max = arguments.count("--examples").value_or(settings.examples_max);
  if (settings.discards_history && !settings.repairs)
    throw Error(ErrorKind::usage, "--discard-history goes with --repair");
  return settings;
}

void print_verdicts(const std::vector<Json>& reports, const Context& context) {
  std::vector<std::string> members = {"task",    "status", "source_rows", "destination_rows",
                                      "missing", "extra",  "different",   "pending"};
  if (std::ranges::any_of(reports, [](const Json& report) { return report["unchecked"].int_or(0) > 0; }))
    members.emplace_back("unchecked");
  members.emplace_back("destination");
  context.print_list(reports, members);
  for (const Json& report : reports) {
    for (const Json& example : report["examples"].items()) {
      const bool has_key = example.find("key") != nullptr;
      std::vector<std::string> values;
      for (const auto& [name, value] : example[has_key ? "key" : "row"].members())
        values.push_back(fmt::format("{}={}", name, value.dump()));
      print(printable(fmt::format("{}: {} {} {}", report["task"].text(), example["fault"].text(),
                                  has_key ? "key" : "row with", join(values, ", "))) +
            '\n');
    }
  }
}

int verify_tables(const Arguments& arguments, Context& context) {
  const verify::Settings settings = read_verify_settings(arguments);
  const Shard shard = read_shard(arguments);
  Job job = read_job(arguments, context);
  // A command that fails to print its plan must not pass for a check that found nothing.
  if (job.tasks.empty())
    throw Error(ErrorKind::config, fmt::format("{} has no tasks to verify", quote(job.name)),
                "check the job");
  keep_share(job, shard);
  apply_task_options(arguments.taking(task_parameters()), job);
  note_if_empty(job);
  std::deque<TaskProgress> tasks(job.tasks.size());
  std::vector<Json> lines;
  int code = exit_done;
  const auto announce = [&](const verify::Report& report) {
    using enum verify::Verdict;
    for (const std::string& warning : report.warnings) print_warning(warning, report.task);
    if (report.error) print_error(*report.error, report.task);
    context.json ? print(to_json(report).dump() + '\n') : lines.push_back(to_json(report));
    if (report.verdict == different || report.verdict == failed) code = exit_failed;
    if (report.verdict == busy && code == exit_done) code = exit_busy;
  };
  {
    ProgressLine progress(tasks);
    verify::verify_job(job, settings, context.state, context.connections, context.cancel, tasks,
                       [&](const verify::Report& report) { progress.interrupt([&] { announce(report); }); });
  }
  if (!context.json) print_verdicts(lines, context);
  return code;
}

}  // namespace

Command verify_command() {
  return {
      "verify",
      "Compare a job's destinations with their sources",
      {"inlet verify Nightly.CopyJob", "inlet verify tasks.jsonl --table orders --repair",
       "inlet copy @shop lake/ --key id --watermark updated_at --plan | inlet verify -"},
      job_parameters() + shard_parameters() +
          Parameters{{"--repair", "", "add, replace and delete the rows that differ, in one commit"},
                     {"--discard-history", "", "let a repair lose rows that only the destination has"},
                     {"--on-bad-row",
                      "ACTION",
                      "fail the task, or count the row (default: as the task says)",
                      {"fail", "quarantine"}},
                     {"--examples", "N", "name this many rows for each kind of fault (default: 10)"}} +
          options_named(run_parameters(), {"--jobs", "--threads", "--max-connections", "--connection-wait"}),
      verify_tables};
}

}  // namespace inlet::cmd
