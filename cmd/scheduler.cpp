#include "operations/schedule/scheduler.h"

#include <algorithm>

#include "base/text.h"
#include "connections/mounts.h"
#include "connections/url.h"
#include "context.h"
#include "definitions/copyjob/item.h"
#include "jobs.h"
#include "running.h"
#include "scheduled_run.h"
#include "scheduling.h"
#include "storage/local.h"
#include "suggestions.h"
#include "task_options.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

constexpr size_t scheduled_jobs_default = 4;

/// Those of `inlet run` that make sense for every run. The scheduler gives the others.
Parameters scheduled_run_parameters() {
  Parameters parameters = job_parameters() + task_parameters() + run_parameters();
  std::erase_if(parameters, [](const Parameter& one) {
    return std::ranges::count(split("--window-start --run-id --dry-run --param", ' '), one.name) > 0;
  });
  return parameters;
}

/// As `inlet run` would get them.
Arguments as_run_arguments(const Arguments& given) {
  const Arguments arguments = given.taking(job_parameters());
  const bool needs_trigger = names_control_table(arguments) && !arguments.has("--trigger");
  return needs_trigger ? arguments.with("--trigger", {arguments.text("NAME")}) : arguments;
}

std::vector<std::string> words_of_run(const Arguments& arguments) {
  std::vector<std::string> words;
  for (const Parameter& parameter : scheduled_run_parameters() + Parameters{{"--lake", "PATH", ""}}) {
    for (const std::string& value :
         parameter.is_option() ? arguments.all(parameter.name) : std::vector<std::string>()) {
      if (has_literal_secret(value)) {
        throw Error(ErrorKind::usage,
                    fmt::format("{} holds a password, which a schedule must not", parameter.name),
                    "write ${env:VAR} in its place, or name a connection");
      }
      words.push_back(parameter.value.empty() || value.empty() ? parameter.name
                                                               : fmt::format("{}={}", parameter.name, value));
    }
  }
  if (arguments.has("JOB")) words.insert(words.end(), {"--", arguments.text("JOB")});
  return words;
}

Json read_scheduled_job(const Arguments& given, Context& context) {
  const Arguments arguments = as_run_arguments(given);
  Json job = Json::object({{"arguments", words_of_run(arguments)},
                           {"folder", canonical_path(".")},
                           {"identity", job_identity(arguments)}});
  if (arguments.has("JOB") && job["identity"].text().empty()) {
    throw Error(ErrorKind::config, fmt::format("there is no file or folder {}", quote(arguments.text("JOB"))),
                "a stored pipeline is scheduled with `inlet pipelines schedule`");
  }
  // A fault is better told now than at night.
  if (JobSource source = find_job(arguments, context); source.pipelines.empty()) {
    Job read = finish_job(std::move(source), arguments, context);
    apply_task_options(arguments, read);
  }
  const std::string path = arguments.text("JOB");
  // A link stays one, so that it can be pointed at a new release.
  return arguments.has("JOB")
             ? job.set("path", path.starts_with('/') ? path : join_path(job["folder"].text(), path))
             : job;
}

std::optional<schedule::Schedule> find_job_schedule(Context& context, const std::string& name) {
  for (schedule::Schedule& one : schedule::fetch_schedules(context.state)) {
    if (one.stored.pipeline.empty() && one.stored.name == name) return std::move(one);
  }
  return std::nullopt;
}

schedule::Schedule require_job_schedule(Context& context, const std::string& name) {
  if (std::optional<schedule::Schedule> found = find_job_schedule(context, name)) return std::move(*found);
  throw Error(ErrorKind::config, fmt::format("there is no schedule {}", quote(name)),
              "`inlet scheduler list` shows them; a pipeline's are changed with `inlet pipelines schedule`");
}

int save_job_schedule(const StoredSchedule& stored, const schedule::Settings& settings,
                      const Arguments& arguments, Context& context) {
  if (settings.kind == schedule::Settings::Kind::continuous && stored.job["path"].is_null())
    throw Error(ErrorKind::usage, "a control table cannot run continuously", "give --cron or --every");
  schedule::save_schedule(*context.state.write(), stored, settings);
  print_schedules(arguments, context,
                  [&](const StoredSchedule& one) { return one.pipeline.empty() && one.name == stored.name; });
  note_if_no_scheduler(context);
  return exit_done;
}

int add_job_schedule(const Arguments& arguments, Context& context) {
  const std::string name = arguments.text("NAME");
  if (name.empty() || find_job_schedule(context, name)) {
    throw Error(
        ErrorKind::config,
        name.empty() ? "a schedule needs a name" : fmt::format("there is a schedule {} already", quote(name)),
        "choose another name, or change it with `inlet scheduler set`");
  }
  const schedule::Settings settings = with_schedule_options({}, arguments);
  const StoredSchedule stored{"", name, read_scheduled_job(arguments, context)};
  if (settings.kind == schedule::Settings::Kind::own &&
      (!arguments.has("JOB") || !copyjob::read_item_schedules(arguments.text("JOB"))))
    throw Error(ErrorKind::usage, "this job has no .schedules of its own",
                "give --cron, --every or --continuous");
  return save_job_schedule(stored, settings, arguments, context);
}

int set_job_schedule(const Arguments& arguments, Context& context) {
  const schedule::Schedule found = require_job_schedule(context, arguments.text("NAME"));
  return save_job_schedule(found.stored, with_schedule_options(found.settings, arguments), arguments,
                           context);
}

int list_all_schedules(const Arguments& arguments, Context& context) {
  print_schedules(arguments, context, [](const StoredSchedule&) { return true; });
  return exit_done;
}

int remove_job_schedule(const Arguments& arguments, Context& context) {
  const StoredSchedule stored = require_job_schedule(context, arguments.text("NAME")).stored;
  remove_schedule(*context.state.write(), stored);
  return exit_done;
}

void print_log_line(const Json& line, bool as_json) {
  if (as_json) return print(line.dump() + '\n');
  std::string text = fmt::format("{} {}", line["time"].text(), line["event"].text());
  for (const auto& [key, value] : line.members()) {
    if (key != "time" && key != "event") text += fmt::format(" {}={}", key, value.dump());
  }
  print(printable(text) + '\n');
}

int serve_schedules(const Arguments& arguments, Context& context) {
  const std::string& lake = context.lake;
  const bool is_relative = scheme_of(lake).empty() && local_mount_of(lake).find_first_of("/@$") != 0;
  const schedule::SchedulerOptions options{arguments.count("--jobs", 1).value_or(scheduled_jobs_default),
                                           {{"INLET_STATE", canonical_path(context.state.path())},
                                            {"INLET_LAKE", is_relative ? canonical_path(lake) : lake}},
                                           [&](const Json& line) { print_log_line(line, context.json); }};
  if (run_scheduler(context.state, context.connections, options, context.cancel)) return exit_done;
  print_note(fmt::format("'{}' has a scheduler already", context.state.path()));
  return exit_busy;
}

}  // namespace

Command scheduler_command() {
  const Parameters name = {
      {.name = "NAME", .value = "NAME", .help = "the schedule's name", .suggest = suggest_schedules}};
  Parameters addition = name + scheduled_run_parameters() + schedule_edit_parameters();
  // The name is a new one, and a stored pipeline is no JOB here.
  addition[0].suggest = addition[1].suggest = nullptr;
  return {"scheduler",
          "Run jobs and pipelines at their times, until stopped",
          {"inlet scheduler add nightly Nightly.CopyJob --cron '0 0 2 * * ?' --timezone Europe/Paris",
           "inlet scheduler"},
          {{"--jobs", "N", "runs at once (default: 4)", {}, 'j'}},
          serve_schedules,
          {{"add",
            "Schedule a Copy job, task lines or a control table's trigger",
            {"inlet scheduler add nightly Nightly.CopyJob --cron '0 0 2 * * ?' --timezone Europe/Paris",
             "inlet scheduler add Hourly --control-table --every 1h --on-failure ops@example.com"},
            addition,
            add_job_schedule},
           {"set",
            "Change, pause or resume such a schedule",
            {"inlet scheduler set nightly --pause"},
            name + schedule_edit_parameters(),
            set_job_schedule},
           {"list",
            "List all schedules, with their next times",
            {"inlet scheduler list --next 3"},
            next_time_parameters(),
            list_all_schedules},
           {"remove",
            "Remove a schedule that `add` made",
            {"inlet scheduler remove nightly"},
            name,
            remove_job_schedule}}};
}

}  // namespace inlet::cmd
