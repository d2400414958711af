#include "operations/schedule/schedules.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "definitions/copyjob/item.h"
#include "state/updates.h"
#include "storage/storage.h"

namespace inlet::schedule {
namespace {

Settings stored_settings(const StoredSchedule& stored) {
  if (stored.settings.is_null()) return {};
  return read_job_settings(stored.settings, quote(stored.name)).tasks.at(0).settings;
}

int64_t modified_at(const std::string& path) {
  const std::optional<FileInfo> file = open_storage(path)->stat("");
  return file ? file->modified_micros : 0;
}

void read_spec_times(const StoredPipeline& pipeline, Schedule& schedule) {
  const Json& cron = pipeline.spec["trigger"]["cron"];
  if (cron.is_null()) throw Error(ErrorKind::config, "the spec has no trigger.cron any more");
  schedule.since = std::max(schedule.since, schedule.revision);
  schedule.timings = {cron_timing(cron["quartz_cron_schedule"].text(), cron["timezone_id"].text())};
}

void read_item_times(Schedule& schedule) {
  const std::string& path = schedule.stored.job["path"].text();
  const std::optional<copyjob::ItemSchedules> item = copyjob::read_item_schedules(path);
  if (!item) throw Error(ErrorKind::config, fmt::format("'{}' has no .schedules any more", path));
  schedule.since = std::max(schedule.since, modified_at(item->file));
  for (const Diagnostic& found : item->diagnostics) schedule.problems.push_back(to_string(found));
  if (item->timings.empty() && item->diagnostics.empty())
    schedule.problems.push_back(item->file + " enables no schedule");
  schedule.timings = item->timings;
}

void read_schedule_times(const StoredPipeline* pipeline, Schedule& schedule) {
  const Settings& settings = schedule.settings;
  switch (settings.kind) {
    case Settings::Kind::own:
      return pipeline != nullptr ? read_spec_times(*pipeline, schedule) : read_item_times(schedule);
    case Settings::Kind::cron: return schedule.timings.push_back(cron_timing(settings.cron, settings.zone));
    case Settings::Kind::periodic:
      return schedule.timings.push_back({.period = settings.period_seconds * micros_per_second,
                                         .anchor = schedule.since / micros_per_second * micros_per_second});
    case Settings::Kind::continuous: schedule.is_endless = true;
  }
}

Schedule open_schedule(StoredSchedule stored, const StoredPipeline* pipeline) {
  Schedule schedule{std::move(stored)};
  schedule.since = schedule.stored.since;
  try {
    if (pipeline != nullptr) {
      schedule.pipeline_name = pipeline->name;
      schedule.revision = pipeline->last_modified * 1000;
      schedule.is_endless = equals_ignoring_case(pipeline->spec["continuous"].text(), "true") ||
                            !pipeline->spec["gateway_definition"].is_null();
    }
    schedule.settings = stored_settings(schedule.stored);
    read_schedule_times(pipeline, schedule);
    if (pipeline == nullptr && schedule.is_endless) {
      const std::string& path = schedule.stored.job["path"].text();
      schedule.revision = modified_at(copyjob::definition_file(path));
    }
  } catch (const Error& error) {
    schedule.problems.push_back(error.message());
  }
  return schedule;
}

std::string times_in_words(const Schedule& schedule) {
  const Settings& settings = schedule.settings;
  switch (settings.kind) {
    case Settings::Kind::own: return schedule.stored.pipeline.empty() ? ".schedules" : "trigger.cron";
    case Settings::Kind::cron: return fmt::format("{} ({})", settings.cron, settings.zone);
    case Settings::Kind::continuous: return "continuous";
    case Settings::Kind::periodic: break;
  }
  const Json period = to_json(settings)["trigger"]["periodic"];
  const std::string unit = to_lower(period["unit"].text());
  return "every " +
         count_of(static_cast<uint64_t>(period["interval"].as_int()), unit.substr(0, unit.size() - 1));
}

}  // namespace

std::string Schedule::label() const {
  return stored.pipeline.empty() ? stored.name : fmt::format("{}/{}", pipeline_name, stored.name);
}

std::string Schedule::job_identity() const {
  return stored.pipeline.empty() ? stored.job["identity"].text() : stored.pipeline;
}

std::vector<Schedule> fetch_schedules(StateFile& state) {
  std::vector<StoredSchedule> stored = fetch_stored_schedules(*state.read());
  std::map<std::string, StoredPipeline> pipelines;
  for (StoredPipeline& pipeline : fetch_pipelines(state)) {
    const bool is_stored = std::ranges::any_of(stored, [&](const StoredSchedule& one) {
      return one.pipeline == pipeline.id && one.name == spec_trigger_name;
    });
    if (!is_stored && !pipeline.spec["trigger"]["cron"].is_null())
      stored.push_back({pipeline.id, std::string(spec_trigger_name)});
    const std::string id = pipeline.id;
    pipelines.emplace(id, std::move(pipeline));
  }
  std::vector<Schedule> schedules;
  for (StoredSchedule& one : stored) {
    const auto found = pipelines.find(one.pipeline);
    if (found == pipelines.end() && !one.pipeline.empty()) continue;
    schedules.push_back(open_schedule(std::move(one), found == pipelines.end() ? nullptr : &found->second));
  }
  return schedules;
}

void save_schedule(sqlite::Database& database, StoredSchedule stored, const Settings& settings) {
  check_settings(settings);
  if (stored.settings.is_null() || !has_same_times(stored_settings(stored), settings))
    stored.since = now_micros();
  stored.settings = to_json(settings);
  put_schedule(database, stored);
}

Json describe(StateFile& state, const Schedule& schedule, int64_t instant, size_t count) {
  const StoredSchedule& stored = schedule.stored;
  Json json = Json::object({{"name", stored.name}});
  if (stored.pipeline.empty()) {
    json.set("arguments", stored.job["arguments"]).set("folder", stored.job["folder"]);
  } else {
    json.set("pipeline", schedule.pipeline_name).set("pipeline_id", stored.pipeline);
  }
  const Json settings = to_json(schedule.settings);
  for (const auto& [key, value] : settings.members()) json.set(key, value);
  std::vector<std::string> times;
  for (std::optional<int64_t> at = instant;
       !schedule.settings.is_paused && times.size() < count && (at = next_time(schedule.timings, *at));)
    times.push_back(format_instant(*at));
  json.set("times", times_in_words(schedule))
      .set("status", schedule.settings.is_paused ? "paused" : "active");
  json.set("next", times.empty() ? Json() : Json(times[0])).set("next_times", times);
  std::vector<std::string> problems = schedule.problems;
  if (is_over(schedule.timings)) problems.emplace_back(no_time_left);
  return json.set("last_run", fetch_progress(state, stored).last_run).set("problems", problems);
}

bool is_job_running(StateFile& state, const Schedule& schedule) {
  if (!schedule.stored.pipeline.empty()) return has_live_update(state, schedule.stored.pipeline);
  return Lock::is_held(state.lock_file(), job_lock_name(schedule.job_identity()));
}

std::string job_lock_name(const std::string& identity) { return "job " + identity; }

}  // namespace inlet::schedule
