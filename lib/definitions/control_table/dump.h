#pragma once

#include <string>

#include "definitions/control_table/flavor.h"

namespace inlet::control_table {

/// Statements that create both tables, their rows and the procedure that sets a watermark.
std::string write_script(const Flavor& flavor, const Place& place, const Tables& tables);

}  // namespace inlet::control_table
