#pragma once

#include <memory>
#include <string>

#include "delta/snapshot.h"
#include "task/source.h"

namespace inlet::delta {

Error no_table(std::string_view location);

/// The latest version, or the one given. Throws if there is no table.
std::shared_ptr<const Snapshot> require_snapshot(const std::shared_ptr<Storage>& storage,
                                                 const CancelToken& cancel,
                                                 std::optional<int64_t> version = {});

/// The rows of one version of a table. `name` is for reports.
std::unique_ptr<Source> open_snapshot(std::shared_ptr<Storage> storage,
                                      std::shared_ptr<const Snapshot> snapshot, std::string name);

}  // namespace inlet::delta
