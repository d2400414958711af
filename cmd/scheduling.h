#pragma once

#include <functional>
#include <optional>

#include "command.h"
#include "operations/schedule/schedules.h"
#include "state/lock.h"

// What `inlet scheduler`, `inlet pipelines schedule` and a scheduled `inlet run` share.
namespace inlet::cmd {

Command pipeline_schedule_command();
Command pipeline_deploy_command();

/// The options that change a schedule.
Parameters schedule_edit_parameters();
schedule::Settings with_schedule_options(schedule::Settings settings, const Arguments& arguments);

/// The options that say which next times are shown.
Parameters next_time_parameters();
/// Prints those that `shows`.
void print_schedules(const Arguments& arguments, Context& context,
                     const std::function<bool(const StoredSchedule&)>& shows);
void note_if_no_scheduler(const Context& context);

/// Equal for all ways of naming one file or one trigger of a control table. Empty for any other job.
std::string job_identity(const Arguments& arguments);

/// If the scheduler has started this process: tells it why the run ends, which no task's line has said.
void tell_scheduler(const Error& error);

/// Keeps a run of the scheduler's and any other run of its job apart, while it lasts.
class JobTurn {
 public:
  JobTurn(const Arguments& arguments, Context& context);

  bool is_busy() const { return is_busy_; }

 private:
  std::optional<Lock> lock_;
  bool is_busy_ = false;
};

}  // namespace inlet::cmd
