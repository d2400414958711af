#pragma once

#include "columns/findings.h"

namespace inlet {

/// "'orders.csv' line 812, column 'total': '12,50' is not a decimal(10,2)".
std::string fault_of(const BadRow& row);

}  // namespace inlet
