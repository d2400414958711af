#pragma once

#include <optional>
#include "base/error.h"
#include "command.h"
#include "state/lock.h"

// What a run of a job owes to the scheduler.
namespace inlet::cmd {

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
