#pragma once

#include "command.h"
#include "definitions/control_table/store.h"

// What the commands that use the control tables share.
namespace inlet::cmd {

/// --control-table, --control and --connection-table, in that order.
Parameters place_parameters();
/// A table whose name is absent or empty has the usual one.
control_table::Place read_place(const Arguments& arguments);
std::unique_ptr<control_table::Store> open_store(const control_table::Place& place, Context& context);

}  // namespace inlet::cmd
