#pragma once

#include "task/task.h"

namespace inlet {

/// Throws a config error if some of the task's settings cannot hold together, and as Predicate::parse
/// does for its conditions.
void refuse_contradictions(const Task& task);

}  // namespace inlet
