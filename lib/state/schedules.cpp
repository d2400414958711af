#include "state/schedules.h"

namespace inlet {

std::vector<StoredSchedule> fetch_stored_schedules(sqlite::Database& database) {
  std::vector<StoredSchedule> schedules;
  for (auto row = database.prepare(
           "SELECT pipeline, name, job, settings, since, deployment FROM schedules ORDER BY pipeline, name");
       row.step();) {
    schedules.push_back({std::string(row.text(0)), std::string(row.text(1)), Json::parse(row.text(2)),
                         Json::parse(row.text(3)), row.integer(4), std::string(row.text(5))});
  }
  return schedules;
}

void put_schedule(sqlite::Database& database, const StoredSchedule& schedule) {
  database.run("REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?)", schedule.pipeline, schedule.name,
               schedule.job.dump(), schedule.settings.dump(), schedule.since, schedule.deployment);
}

void remove_schedule(sqlite::Database& database, const StoredSchedule& schedule) {
  for (const char* table : {"schedules", "schedule_progress"})
    database.run(fmt::format("DELETE FROM {} WHERE pipeline = ? AND name = ?", table), schedule.pipeline,
                 schedule.name);
}

ScheduleProgress fetch_progress(StateFile& state, const StoredSchedule& schedule) {
  const StateFile::Access database = state.read();
  sqlite::Statement row = database->prepare(
      "SELECT since, handled, unfinished, last_run FROM schedule_progress WHERE pipeline = ? AND name = ?",
      schedule.pipeline, schedule.name);
  if (!row.step()) return {};
  return {row.integer(0), row.integer(1), row.is_null(2) ? std::nullopt : std::optional(row.integer(2)),
          Json::parse(row.text(3))};
}

void put_progress(StateFile& state, const StoredSchedule& schedule, const ScheduleProgress& progress) {
  // The schedule may have been removed meanwhile.
  state.write()->run(
      "REPLACE INTO schedule_progress SELECT ?1, ?2, ?3, ?4, ?5, ?6 "
      "WHERE ?1 IN (SELECT id FROM pipelines) OR (?1, ?2) IN (SELECT pipeline, name FROM schedules)",
      schedule.pipeline, schedule.name, progress.since, progress.handled, progress.unfinished,
      progress.last_run.dump());
}

std::vector<std::string> fetch_deployed(sqlite::Database& database, const std::string& deployment) {
  std::vector<std::string> ids;
  for (auto row =
           database.prepare("SELECT pipeline FROM deployed WHERE deployment = ? ORDER BY 1", deployment);
       row.step();)
    ids.emplace_back(row.text(0));
  return ids;
}

void note_deployed(sqlite::Database& database, const std::string& deployment, const std::string& pipeline) {
  database.run("REPLACE INTO deployed VALUES (?, ?)", pipeline, deployment);
}

}  // namespace inlet
