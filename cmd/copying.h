#pragma once

#include "command.h"
#include "definitions/copy.h"
#include "engine/trigger.h"

// What `copy` and `autoload` share: their tasks come from the command line alone.
namespace inlet::cmd {

/// The options of the destination, the tasks and the run, and --plan.
Parameters copying_parameters();
/// Applies --to-option and --partition-by.
void read_write_options(const Arguments& arguments, Task& task);

/// Runs the request's tasks, or with --plan prints them. The job's name starts with `command`.
int run_or_plan(std::string_view command, const CopyRequest& request, const Trigger& trigger,
                const Arguments& arguments, Context& context);

}  // namespace inlet::cmd
