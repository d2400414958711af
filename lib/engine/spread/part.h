#pragma once

#include "engine/spread/helper.h"

namespace inlet::spread {

/// Writes the rows of one part that a Leader has handed out, and returns the result. Throws as do_work does.
Json load_part(const Json& work, const HelperSetting& setting);

}  // namespace inlet::spread
