#pragma once

#include "task/task.h"

namespace inlet {

/// Throws a config error if some of the task's settings cannot hold together.
void refuse_contradictions(const Task& task);

}  // namespace inlet
