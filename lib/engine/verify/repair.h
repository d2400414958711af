#pragma once

#include "engine/verify/comparison.h"

namespace inlet::verify {

/// Takes away the faults that the comparison has found with `mends`, and closes a gap, in one commit that
/// keeps the position as it is. False if that has moved meanwhile. Throws if the task must not be repaired.
bool repair(Comparison& comparison, const Comparison::Result& found);

}  // namespace inlet::verify
