#pragma once

#include <functional>

#include "engine/cores.h"
#include "task/source.h"

namespace inlet {

/// Reads a whole source in order on this thread, until `take` returns false. `schema` is what the source last
/// gave, and it must not replan.
void scan_in_order(Source& source, const Schema& schema, const LoadContext& context,
                   const std::function<bool(Batch&)>& take);

/// Gives a worker the index of its next split, or none once all are taken.
using NextSplit = std::function<std::optional<size_t>()>;

/// Runs `work` on the calling thread, which has a core already, and on others as cores fall idle. Its token
/// is also cancelled when another worker throws.
void share_splits(size_t splits, size_t workers_max, Cores& cores, const CancelToken& cancel,
                  const std::function<void(const NextSplit&, const CancelToken&)>& work);

/// For a look at rows that a later scan will report on: bad rows and changed values pass unremarked.
Findings::Policy overlook_faults();

}  // namespace inlet
