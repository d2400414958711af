#include "operations/deploy.h"

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "operations/pipelines.h"
#include "operations/schedule/schedules.h"

namespace inlet {
namespace {

class Deployer {
 public:
  Deployer(const pipeline::Bundle& bundle, StateFile& state)
      : bundle_(bundle), stored_(fetch_pipelines(state)) {
    const StateFile::Access database = state.read();
    old_schedules_ = fetch_stored_schedules(*database);
    deployed_ = fetch_deployed(*database, bundle.identity);
    result_.warnings = bundle.warnings;
  }

  /// Throws one error for the faults of all resources.
  void plan() {
    for (const pipeline::BundleResource& resource : bundle_.pipelines)
      gather_fault([&] { plan_pipeline(resource); });
    for (const pipeline::BundleResource& resource : bundle_.jobs) gather_fault([&] { plan_job(resource); });
    if (!faults_.empty()) throw Error(faults_[0].kind(), all_faults(), faults_[0].hint());
    for (const std::string& other : bundle_.others)
      add_line(other, "skipped").set("reason", "inlet has no such resource");
    plan_leavers();
  }

  void save(sqlite::Database& database) const {
    for (const PipelineEdit& edit : edits_) save_pipeline(database, edit);
    for (const pipeline::BundleResource& resource : bundle_.pipelines)
      note_deployed(database, bundle_.identity, resource.id);
    for (const StoredSchedule& schedule : removed_) remove_schedule(database, schedule);
    for (const auto& [schedule, settings] : schedules_) schedule::save_schedule(database, schedule, settings);
  }

  const Deployment& result() const { return result_; }

 private:
  void gather_fault(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      faults_.push_back(error);
    }
  }

  std::string all_faults() const {
    std::string text = "nothing was deployed";
    for (const Error& fault : faults_) text += "\n  " + replace_all(fault.message(), "\n", "\n  ");
    return text;
  }

  Json& add_line(const std::string& resource, std::string_view action) {
    return result_.lines.emplace_back(Json::object({{"resource", resource}, {"action", action}}));
  }

  const StoredPipeline* find_stored(const std::string& id) const {
    const auto found = std::ranges::find(stored_, id, &StoredPipeline::id);
    return found == stored_.end() ? nullptr : &*found;
  }

  bool is_in_bundle(const std::string& id) const {
    return std::ranges::count(bundle_.pipelines, id, &pipeline::BundleResource::id) > 0;
  }

  void plan_pipeline(const pipeline::BundleResource& resource) {
    const std::string origin = fmt::format("{}: pipelines.{}", resource.file, resource.key);
    const StoredPipeline* stored = find_stored(resource.id);
    PipelineEdit edit = stored != nullptr ? check_changed_pipeline(*stored, resource.settings, origin)
                                          : check_new_pipeline(resource.settings, origin);
    if (edit.is_dry_run)
      throw Error(ErrorKind::config, origin + ": 'dry_run' is no part of a bundle", "give --dry-run");
    const bool is_same = stored != nullptr && stored->spec == edit.pipeline.spec;
    if (stored == nullptr || stored->name != edit.pipeline.name) require_free(edit, origin);
    add_line("pipelines." + resource.key, stored == nullptr ? "created"
                                          : is_same         ? "unchanged"
                                                            : "updated")
        .set("name", edit.pipeline.name)
        .set("pipeline_id", resource.id);
    result_.warnings.insert(result_.warnings.end(), edit.warnings.begin(), edit.warnings.end());
    // The store looks at one pipeline at a time, and two may exchange their names.
    edit.shares_name = true;
    if (!is_same) edits_.push_back(std::move(edit));
  }

  void require_free(const PipelineEdit& edit, const std::string& origin) const {
    const std::string& name = edit.pipeline.name;
    const auto outsider = std::ranges::find_if(
        stored_, [&](const StoredPipeline& other) { return other.name == name && !is_in_bundle(other.id); });
    const auto namesakes = std::ranges::count_if(
        bundle_.pipelines,
        [&](const pipeline::BundleResource& other) { return other.settings["name"].text() == name; });
    if (edit.shares_name || (outsider == stored_.end() && namesakes < 2)) return;
    throw Error(
        ErrorKind::config,
        fmt::format(
            "{}: the name {} is taken by {}", origin, quote(name),
            outsider == stored_.end() ? "another pipeline of the bundle" : "pipeline " + outsider->id),
        "choose another, set allow_duplicate_names, or run `inlet pipelines delete`, which keeps the tables");
  }

  void plan_job(const pipeline::BundleResource& resource) {
    const std::string name = "jobs." + resource.key;
    const std::string origin = fmt::format("{}: {}", resource.file, name);
    const schedule::JobSettings job = schedule::read_job_settings(resource.settings, origin);
    const std::string reason =
        job.tasks.empty() || job.tasks[0].pipeline_id.empty()         ? "it has no pipeline_task"
        : !job.refusal.empty()                                        ? job.refusal
        : job.tasks[0].settings.kind == schedule::Settings::Kind::own ? "it has no schedule"
                                                                      : "";
    if (!reason.empty()) {
      add_line(name, "skipped").set("reason", reason);
      return;
    }
    if (const schedule::Settings& times = job.tasks[0].settings;
        times.kind == schedule::Settings::Kind::cron &&
        schedule::is_over({schedule::cron_timing(times.cron, times.zone)}))
      result_.warnings.push_back(fmt::format("{}: {}", origin, schedule::no_time_left));
    result_.warnings.insert(result_.warnings.end(), job.warnings.begin(), job.warnings.end());
    for (const schedule::JobTask& task : job.tasks) {
      const bool shares_pipeline =
          std::ranges::count(job.tasks, task.pipeline_id, &schedule::JobTask::pipeline_id) > 1;
      plan_schedule(shares_pipeline ? fmt::format("{}.{}", resource.key, task.key) : resource.key, task,
                    fmt::format("{}.{}", name, task.key), origin);
    }
    for (const std::string& task : job.other_tasks)
      add_line(fmt::format("{}.{}", name, task), "skipped").set("reason", "it is no pipeline_task");
  }

  void plan_schedule(const std::string& name, const schedule::JobTask& task, const std::string& resource,
                     const std::string& origin) {
    if (!is_in_bundle(task.pipeline_id) && find_stored(task.pipeline_id) == nullptr) {
      throw Error(ErrorKind::config,
                  fmt::format("{}: there is no pipeline {}", origin, quote(task.pipeline_id)),
                  "write ${resources.pipelines.KEY.id}, or an id from `inlet pipelines list`");
    }
    const auto old = std::ranges::find_if(old_schedules_, [&](const StoredSchedule& one) {
      return one.pipeline == task.pipeline_id && one.name == name;
    });
    const bool is_new = old == old_schedules_.end();
    StoredSchedule schedule =
        is_new ? StoredSchedule{.pipeline = task.pipeline_id, .name = name, .deployment = bundle_.identity}
               : *old;
    if (schedule.deployment != bundle_.identity) {
      throw Error(ErrorKind::config,
                  fmt::format("{}: its pipeline has a schedule {} from elsewhere", origin, quote(name)),
                  "remove that with `inlet pipelines schedule`, or give the job another key");
    }
    add_line(resource, is_new                                        ? "created"
                       : schedule.settings == to_json(task.settings) ? "unchanged"
                                                                     : "updated")
        .set("name", name)
        .set("pipeline_id", task.pipeline_id)
        .set("status", task.settings.is_paused ? "paused" : "active");
    schedules_.emplace_back(std::move(schedule), task.settings);
  }

  void plan_leavers() {
    for (const StoredSchedule& old : old_schedules_) {
      const bool stays = std::ranges::any_of(schedules_, [&](const auto& one) {
        return one.first.pipeline == old.pipeline && one.first.name == old.name;
      });
      if (old.deployment != bundle_.identity || stays) continue;
      add_line("jobs." + old.name, "removed").set("name", old.name).set("pipeline_id", old.pipeline);
      removed_.push_back(old);
    }
    for (const std::string& id : deployed_) {
      const StoredPipeline* stored = find_stored(id);
      if (stored == nullptr || is_in_bundle(id)) continue;
      add_line("pipelines", "kept")
          .set("name", stored->name)
          .set("pipeline_id", id)
          .set("reason", "it has left the bundle");
      result_.warnings.push_back(
          fmt::format("pipeline {} has left the bundle and is kept; `inlet pipelines delete {}` releases its "
                      "source and keeps its tables",
                      quote(stored->name), id));
    }
  }

  const pipeline::Bundle& bundle_;
  const std::vector<StoredPipeline> stored_;
  std::vector<StoredSchedule> old_schedules_;
  std::vector<std::string> deployed_;
  std::vector<PipelineEdit> edits_;
  std::vector<std::pair<StoredSchedule, schedule::Settings>> schedules_;
  std::vector<StoredSchedule> removed_;
  std::vector<Error> faults_;
  Deployment result_;
};

}  // namespace

Deployment deploy(const pipeline::Bundle& bundle, StateFile& state, bool is_dry_run) {
  Deployer deployer(bundle, state);
  deployer.plan();
  if (!is_dry_run) {
    const StateFile::Access database = state.write();
    sqlite::WriteTransaction transaction(*database);
    deployer.save(*database);
    transaction.commit();
  }
  return deployer.result();
}

}  // namespace inlet
