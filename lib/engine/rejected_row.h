#pragma once

#include <string>

#include "base/json.h"
#include "columns/findings.h"
#include "task/column_choice.h"

// What is kept and told of a bad row.
namespace inlet {

/// The row without the values of the columns that are not `copied`, which may be personal data. A record that
/// cannot be taken apart by name, as a line of CSV cannot, is left out whole.
BadRow with_only(const ColumnChoice& copied, BadRow row);

/// A line of the rows set aside.
Json rejected_line(const std::string& task, const BadRow& row);

}  // namespace inlet
