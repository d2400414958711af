#pragma once

#include "command.h"
#include "definitions/job_source.h"
#include "definitions/shard.h"

// How a command is told its job: a file, a pipeline, or the rows of a control table.
namespace inlet::cmd {

/// JOB, --table, and the options of a control table.
Parameters job_parameters();
/// --target and --var.
Parameters bundle_parameters();

/// --shard. Without it, the one share is the whole job.
Parameters shard_parameters();
Shard read_shard(const Arguments& arguments);

/// In UTC unless it has an offset. `what` is what a usage error calls it.
int64_t read_instant(const std::string& text, std::string_view what);

bool names_control_table(const Arguments& arguments);
bool has_control_options(const Arguments& arguments);

enum class Rows {
  /// Those that are enabled and have the trigger.
  due,
  /// The same only if a trigger is given.
  all,
};

/// Connects to no pipeline's source.
JobSource find_job(const Arguments& arguments, Context& context, Rows rows = Rows::due);
/// Prints the job's warnings, and keeps the tasks that --table names.
Job finish_job(JobSource source, const Arguments& arguments, Context& context);
/// Both in one.
Job read_job(const Arguments& arguments, Context& context, Rows rows = Rows::due);

/// Calls Job::write_back. Returns a warning, or "".
std::string write_back(const Job& job, const Task& task, const std::optional<std::string>& value,
                       int64_t commit);

}  // namespace inlet::cmd
