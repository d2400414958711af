#pragma once

#include "engine/open_task.h"

namespace inlet {

/// Refuses a source that would take the files which the task has written for new ones.
void require_ends_apart(const OpenTask& open);

}  // namespace inlet
