#pragma once

#include <optional>
#include <span>
#include <vector>

#include "delta/rearrange.h"

namespace inlet::delta {

/// For each file that a bin was written as, its rows that have left the table since the bin was read. `now`
/// has each of the bin's files as it is live now, or null. None if a deleted row has come back.
std::optional<std::vector<DeletionVector>> find_later_deletes(const Storage& storage, const Bin& bin,
                                                              std::span<const FileAction* const> now,
                                                              const std::vector<FileAction>& written);

}  // namespace inlet::delta
