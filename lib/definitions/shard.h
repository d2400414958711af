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

/// Equal for tasks that must stay together: those of one destination, and those that follow one database's
/// changes. Names are taken as they are written, since a connection may differ from one machine to the next.
std::string unit_of(const Task& task);

/// Moves the other shares' tasks to Job::left_out. A task's share follows from its own definition alone, so
/// it is the same on every machine, and stays when other tasks come and go. A unit is never divided.
void keep_share(Job& job, const Shard& shard);

}  // namespace inlet
