#pragma once

#include "command.h"
#include "definitions/job.h"

// The options that change tasks, and so show in their lines.
namespace inlet::cmd {

Parameters task_parameters();
void apply_task_options(const Arguments& arguments, Job& job);

/// --discard-history, and with `is_optional` --refresh.
Parameters refresh_parameters(bool is_optional);
/// Has every task ask for a refresh, unless the command takes --refresh and is not given it.
void apply_refresh_options(const Arguments& arguments, Job& job);

/// Throws a usage error if the option is given although every task is a full load.
void require_incremental(const Job& job, const Arguments& arguments, const std::string& option);

}  // namespace inlet::cmd
