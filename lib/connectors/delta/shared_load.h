#pragma once

#include <memory>
#include <set>
#include <string>

#include "connectors/delta/staging.h"
#include "connectors/delta/task_folder.h"

// A load whose data files other processes write. They go in a folder of the load's own, so that those of
// attempts that did not count are found without listing the table.
namespace inlet::delta {

/// As Transaction::share. The load has its marker.
Json make_ticket(const std::string& task_key, const std::string& load_id, const TableState& target);

/// As Sink::join.
std::unique_ptr<Writing> join_load(std::shared_ptr<Storage> storage, const Json& ticket,
                                   const SinkOptions& options);

/// Removes the files that were written for a load, apart from those whose paths are `committed`. A helper
/// that ends after the marker has gone removes its own.
void remove_spare_files(Storage& storage, const std::string& load_id, const std::set<std::string>& committed);

/// The same for a load that has left its marker, if it was shared and a commit up to `last_version` is its
/// own.
void remove_spare_files_by_log(Storage& storage, const TaskFolder& folder, const std::string& load_id,
                               int64_t last_version, const CancelToken& cancel);

}  // namespace inlet::delta
