#pragma once

#include <optional>
#include <string_view>

#include "definitions/control_table/edit.h"

namespace inlet::control_table {

// Changes to the cells of one row, and to the JSON within them.

/// The row with each member of `patch`. Objects are merged at any depth, so other keys survive.
Cells patched(Cells row, const Json& patch, Role role);

/// The patch for `COLUMN[.KEY]...=VALUE`. VALUE is JSON if it can be, except where the row has a string.
Json patch_of(const Cells& row, std::string_view assignment, Role role);

/// The row without `COLUMN[.KEY]...`. None if it has no such thing.
std::optional<Cells> without(Cells row, std::string_view path, Role role);

}  // namespace inlet::control_table
