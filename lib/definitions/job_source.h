#pragma once

#include <string>
#include <vector>

#include "definitions/job.h"
#include "definitions/pipeline/compile.h"

// What the JOB of a command line stands for.
namespace inlet {

struct JobRequest {
  /// A file, a folder, "-" for stdin, or else a stored pipeline's id or name.
  std::string name;
  /// For a bundle: the key or name of one pipeline, the target, and variables.
  std::string pipeline = {};
  std::string target = {};
  Options variables = {};
};

/// A job, or pipelines, which have tasks only once their sources have been asked.
struct JobSource {
  Job job;
  std::vector<pipeline::Pipeline> pipelines = {};
};

/// Connects to nothing. Throws one error that lists every fault.
JobSource read_job_source(const JobRequest& request, StateFile& state, const CancelToken& cancel);

/// The job, with the tasks of all those pipelines.
Job compile_job(JobSource source, const Connections& connections, const CancelToken& cancel);

}  // namespace inlet
