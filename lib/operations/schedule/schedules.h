#pragma once

#include <string>
#include <vector>

#include "definitions/schedule/timing.h"
#include "operations/schedule/settings.h"
#include "state/schedules.h"

// Every kind of schedule in one form.
namespace inlet::schedule {

/// The name of the schedule that a spec's own `trigger.cron` implies. It is stored only if it is changed.
constexpr std::string_view spec_trigger_name = "trigger.cron";

struct Schedule {
  StoredSchedule stored;
  Settings settings = {};
  /// Empty unless it is a pipeline's.
  std::string pipeline_name = {};
  std::vector<Timing> timings = {};
  /// As StoredSchedule::since, or the last edit of the definition that holds the times.
  int64_t since = 0;
  /// When its pipeline, or the file of a continuous job, was last edited.
  int64_t revision = 0;
  /// A run of it does not end by itself.
  bool is_endless = false;
  /// What is wrong with its times. It keeps those that could be read.
  std::vector<std::string> problems = {};

  /// For people: a pipeline's has the pipeline's name before its own.
  std::string label() const;
  /// Equal for the schedules of one job.
  std::string job_identity() const;
};

/// Reads `.schedules` files too.
std::vector<Schedule> fetch_schedules(StateFile& state);

/// Checks the settings and stores them. Times count from now if they are not those of `stored.settings`.
void save_schedule(sqlite::Database& database, StoredSchedule stored, const Settings& settings);

/// The settings, the last run, and up to `count` times after `instant`.
Json describe(StateFile& state, const Schedule& schedule, int64_t instant, size_t count);

/// Whoever has started it.
bool is_job_running(StateFile& state, const Schedule& schedule);

/// A run of a job that is no stored pipeline holds this lock: alone if it is the scheduler's.
std::string job_lock_name(const std::string& identity);

}  // namespace inlet::schedule
