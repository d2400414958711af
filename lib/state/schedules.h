#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "state/state_file.h"

// The schedules in the state file. Those of a pipeline go when it is deleted.
namespace inlet {

/// How far the scheduler has come with a schedule. Times are microseconds.
struct ScheduleProgress {
  /// The schedule's `since` when this was written.
  int64_t since = 0;
  /// No time up to this one starts another run.
  int64_t handled = 0;
  /// The time of a run that has begun and not come to its end.
  std::optional<int64_t> unfinished = {};
  /// The last run that ended, for people.
  Json last_run = {};
};

struct StoredSchedule {
  /// A pipeline's id, or "" for any other job. With `name` it is the key.
  std::string pipeline;
  std::string name;
  /// Of any other job: `arguments` for `inlet run`, the `folder` to run it in, its `identity`, and its `path`
  /// if it is a file.
  Json job = {};
  Json settings = {};
  /// Times before this do not count: it was added, resumed or given other times then.
  int64_t since = 0;
  /// The identity of the bundle that it is from, if any.
  std::string deployment = {};
};

/// In the order of their keys.
std::vector<StoredSchedule> fetch_stored_schedules(sqlite::Database& database);
void put_schedule(sqlite::Database& database, const StoredSchedule& schedule);
void remove_schedule(sqlite::Database& database, const StoredSchedule& schedule);

ScheduleProgress fetch_progress(StateFile& state, const StoredSchedule& schedule);
void put_progress(StateFile& state, const StoredSchedule& schedule, const ScheduleProgress& progress);

/// The ids of the pipelines that a bundle has ever deployed, and that still exist.
std::vector<std::string> fetch_deployed(sqlite::Database& database, const std::string& deployment);
void note_deployed(sqlite::Database& database, const std::string& deployment, const std::string& pipeline);

}  // namespace inlet
