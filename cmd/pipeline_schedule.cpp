#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "pipelines.h"
#include "scheduling.h"
#include "state/pipelines.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

Parameters pipeline_schedule_edits() {
  return schedule_edit_parameters() +
         Parameters{
             {"--full-refresh", "", "make each run a full refresh"},
             {"--no-full-refresh", "", "undo --full-refresh"},
             {"--json", "PATH", "replace its settings by a job's: JSON, @FILE, a path, or - for stdin"}};
}

size_t count_schedule_edits(const Arguments& arguments) {
  return static_cast<size_t>(std::ranges::count_if(
      pipeline_schedule_edits(), [&](const Parameter& one) { return arguments.has(one.name); }));
}

/// The job's name, and its settings for this pipeline.
std::pair<std::string, schedule::Settings> read_job_option(const Arguments& arguments,
                                                           const StoredPipeline& pipeline,
                                                           const Context& context) {
  const GivenDocument input = read_json_option(arguments, context);
  const schedule::JobSettings job = schedule::read_job_settings(input.json, input.origin);
  if (!job.refusal.empty())
    throw Error(ErrorKind::unsupported, fmt::format("{}: {}", input.origin, job.refusal),
                "give it a schedule or a periodic trigger");
  for (const std::string& warning : job.warnings) print_warning(warning);
  for (const std::string& task : job.other_tasks)
    print_warning(fmt::format("task {} is skipped: it is no pipeline_task", quote(task)));
  // A job that was exported from a workspace names the pipeline by its id there.
  if (job.tasks.size() == 1) return {job.name, job.tasks[0].settings};
  if (std::ranges::count(job.tasks, pipeline.id, &schedule::JobTask::pipeline_id) != 1) {
    throw Error(ErrorKind::config,
                fmt::format("{} needs exactly one pipeline_task for pipeline {}", input.origin, pipeline.id),
                "deploy a job of many tasks as part of a bundle");
  }
  for (const schedule::JobTask& task : job.tasks) {
    if (task.pipeline_id != pipeline.id)
      print_warning(fmt::format("task {} is skipped: it runs another pipeline", quote(task.key)));
  }
  return {job.name, std::ranges::find(job.tasks, pipeline.id, &schedule::JobTask::pipeline_id)->settings};
}

/// Those that the command means. One that does not exist yet has no stored settings.
std::vector<schedule::Schedule> choose_schedules(const Arguments& arguments, const StoredPipeline& pipeline,
                                                 const std::string& name, Context& context) {
  std::vector<schedule::Schedule> chosen = schedule::fetch_schedules(context.state);
  std::erase_if(chosen, [&](const schedule::Schedule& one) {
    return one.stored.pipeline != pipeline.id || (!name.empty() && one.stored.name != name);
  });
  const bool gives_times =
      std::ranges::any_of(split("--cron --every --continuous --json", ' '),
                          [&](std::string_view option) { return arguments.has(std::string(option)); });
  if (chosen.empty() && gives_times) chosen.push_back({{pipeline.id, name.empty() ? "default" : name}});
  if (chosen.empty()) {
    throw Error(ErrorKind::config,
                fmt::format("pipeline {} has no schedule{}", quote(pipeline.name),
                            name.empty() ? "" : " " + quote(name)),
                "add one with --cron, --every, --continuous or --json");
  }
  const bool may_be_all =
      count_schedule_edits(arguments) == 1 && (arguments.has("--pause") || arguments.has("--resume"));
  if (chosen.size() == 1 || may_be_all) return chosen;
  std::vector<std::string> names;
  names.reserve(chosen.size());
  for (const schedule::Schedule& one : chosen) names.push_back(one.stored.name);
  throw Error(ErrorKind::usage, fmt::format("pipeline {} has several schedules", quote(pipeline.name)),
              fmt::format("give --name with one of {}, or with a new name", quote_all(names)));
}

schedule::Settings edited_settings(const schedule::Schedule& old,
                                   const std::optional<schedule::Settings>& whole,
                                   const Arguments& arguments) {
  arguments.refuse_together("--full-refresh", {"--no-full-refresh"});
  schedule::Settings settings = with_schedule_options(whole.value_or(old.settings), arguments);
  settings.is_full_refresh =
      arguments.has("--full-refresh") || (settings.is_full_refresh && !arguments.has("--no-full-refresh"));
  const bool is_specs = old.stored.name == schedule::spec_trigger_name;
  if (is_specs && settings.kind != schedule::Settings::Kind::own) {
    throw Error(ErrorKind::config, "the times of 'trigger.cron' are in the pipeline's spec",
                "change them with `inlet pipelines update`, or add another schedule with --name");
  }
  if (!is_specs && settings.kind == schedule::Settings::Kind::own)
    throw Error(ErrorKind::config, "the job has no 'schedule', 'trigger' or 'continuous'",
                "add one, or give --cron or --every");
  if (!old.stored.deployment.empty())
    print_warning("it is from a bundle, whose next deployment undoes this", old.label());
  return settings;
}

int remove_pipeline_schedule(const Arguments& arguments, const StoredPipeline& pipeline, Context& context) {
  if (count_schedule_edits(arguments) > 0)
    throw Error(ErrorKind::usage, "--remove cannot be used with a change");
  const StoredSchedule stored =
      choose_schedules(arguments, pipeline, arguments.text("--name"), context)[0].stored;
  if (stored.name == schedule::spec_trigger_name && !pipeline.spec["trigger"]["cron"].is_null()) {
    throw Error(ErrorKind::config, "'trigger.cron' is part of the pipeline's spec",
                "take it out with `inlet pipelines update`, or give --pause");
  }
  remove_schedule(*context.state.write(), stored);
  return exit_done;
}

/// Returns the name that was meant, or "" for all.
std::string edit_pipeline_schedules(const Arguments& arguments, const StoredPipeline& pipeline,
                                    Context& context) {
  std::string name;
  std::optional<schedule::Settings> whole;
  if (arguments.has("--json")) std::tie(name, whole) = read_job_option(arguments, pipeline, context);
  name = arguments.get("--name").value_or(name);
  std::vector<schedule::Schedule> chosen = choose_schedules(arguments, pipeline, name, context);
  for (schedule::Schedule& one : chosen) one.settings = edited_settings(one, whole, arguments);
  const StateFile::Access database = context.state.write();
  sqlite::WriteTransaction transaction(*database);
  for (const schedule::Schedule& one : chosen) schedule::save_schedule(*database, one.stored, one.settings);
  transaction.commit();
  return name;
}

int schedule_pipeline(const Arguments& arguments, Context& context) {
  if (arguments.get("--name") == "") throw Error(ErrorKind::usage, "--name is empty");
  const StoredPipeline pipeline = require_pipeline(context.state, arguments.text("ID"));
  if (arguments.has("--remove")) return remove_pipeline_schedule(arguments, pipeline, context);
  const bool edits = count_schedule_edits(arguments) > 0;
  const std::string name =
      edits ? edit_pipeline_schedules(arguments, pipeline, context) : arguments.text("--name");
  if (!edits && !name.empty()) choose_schedules(arguments, pipeline, name, context);
  print_schedules(arguments, context, [&](const StoredSchedule& one) {
    return one.pipeline == pipeline.id && (name.empty() || one.name == name);
  });
  if (edits) note_if_no_scheduler(context);
  return exit_done;
}

}  // namespace

Command pipeline_schedule_command() {
  return {"schedule",
          "List, add, change or remove a pipeline's schedules",
          {"inlet pipelines schedule shop --cron '0 0 */4 * * ?' --on-failure ops@example.com",
           "inlet pipelines schedule shop --next 5", "inlet pipelines schedule shop --pause"},
          Parameters{pipeline_parameter(), {"--name", "NAME", "which schedule (default: the only one)"}} +
              pipeline_schedule_edits() + Parameters{{"--remove", "", "remove the schedule"}} +
              next_time_parameters(),
          schedule_pipeline};
}

}  // namespace inlet::cmd
