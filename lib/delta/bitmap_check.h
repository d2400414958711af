#pragma once

#include <string_view>

#include "formats/typed/bytes.h"

namespace inlet::delta {

/// Takes a Roaring bitmap in its portable form, or throws a data error. CRoaring checks only that the bytes
/// are there, and writes out of bounds later if values are out of order or miscounted.
std::string_view take_sound_bitmap(typed::Cursor& in);

}  // namespace inlet::delta
