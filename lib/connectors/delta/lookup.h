#pragma once

#include <memory>

#include "delta/snapshot.h"
#include "task/sink.h"

namespace inlet::delta {

/// As Sink::look_up. Statistics rule out files, and a reading of the keys alone rules out row groups.
std::unique_ptr<Source> look_up_rows(std::shared_ptr<Storage> storage, const Snapshot& snapshot,
                                     const Lookup& lookup, const CancelToken& cancel);

}  // namespace inlet::delta
