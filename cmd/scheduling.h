#pragma once

#include <functional>

#include "command.h"
#include "operations/schedule/schedules.h"

// What the commands that edit schedules share.
namespace inlet::cmd {

/// The options that change a schedule.
Parameters schedule_edit_parameters();
schedule::Settings with_schedule_options(schedule::Settings settings, const Arguments& arguments);

/// The options that say which next times are shown.
Parameters next_time_parameters();
/// Prints those that `shows`.
void print_schedules(const Arguments& arguments, Context& context,
                     const std::function<bool(const StoredSchedule&)>& shows);
void note_if_no_scheduler(const Context& context);

}  // namespace inlet::cmd
