#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/mapping.h"

namespace inlet {

/// How the task's rows change the destination's; none if they are only added. Throws if it has no key.
std::optional<Merge> plan_merge(const Task& task, const Schema& source, const MappedSchema& mapped,
                                const std::vector<std::string>& source_key);

/// Refuses an upsert into a table that scd2 loads have filled, where it would replace all of a key's
/// versions.
void protect_history(const Task& task, const MappedSchema& mapped, const Schema& destination);

}  // namespace inlet
