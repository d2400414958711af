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
/// The job's tasks that are `wanted`, whether due or not, with their connections checked. The error for a job
/// without any says that it has no `kind`.
Job read_some_tasks(const Arguments& arguments, Context& context, bool (*wanted)(const Task&),
                    std::string_view kind);

/// Prints the error of a task that fails, and goes on. Returns the exit code.
int for_each_task(const Job& job, const Context& context, const std::function<void(const Task&)>& action);

/// Calls Job::write_back. Returns a warning, or "".
std::string write_back(const Job& job, const Task& task, const std::optional<std::string>& value,
                       int64_t commit);

}  // namespace inlet::cmd
