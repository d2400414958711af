#pragma once

#include "definitions/job.h"

namespace inlet {

/// One of the shares into which workers divide a job.
struct Shard {
  /// From 1.
  uint64_t number = 1;
  uint64_t count = 1;
};

/// "I/N", or "auto" for the worker's place in a Slurm array or a Kubernetes Indexed Job. Throws a usage
/// error.
Shard parse_shard(const std::string& text);

/// Moves the other shares' tasks to Job::left_out. A task's share follows from its own definition alone, so
/// it is the same on every machine, and stays when other tasks come and go. The tasks of one destination are
/// in one share, and so are those that follow one database's changes.
void keep_share(Job& job, const Shard& shard);

}  // namespace inlet
