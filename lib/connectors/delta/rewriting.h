#pragma once

#include "connectors/delta/staging.h"

namespace inlet::delta {

/// Also writes again, in the table's new types, every file that the load itself has not removed. The load
/// must leave no deletion vector.
std::unique_ptr<Staging> with_files_rewritten(std::unique_ptr<Staging> load, FileDestination destination);

}  // namespace inlet::delta
