#pragma once

#include <string>

#include "context.h"
#include "control_place.h"
#include "definitions/control_table/discovery.h"
#include "definitions/control_table/edit.h"

// What the subcommands of `inlet control-table` share.
namespace inlet::cmd {

Command control_init_command();
Command control_add_command();
Command control_set_command();
Command control_remove_command();

/// Asks the wizard's questions on the terminal. Each answer is one of these options of `init`.
Arguments hold_interview(const Parameters& parameters, Context& context);

/// --pipeline, --trigger and --task-id.
Parameters schedule_parameters();
/// Those, as a patch for a row.
Json read_schedule(const Arguments& arguments);

/// A sink is only named, so its secrets need not be at hand.
Endpoint locate_end(const control_table::NamedEnd& end, bool is_source, const control_table::Place& place,
                    Context& context);
/// Adds the connection that the rows name, if it is new.
void add_connection(const control_table::NamedEnd& end, Context& context);

/// Prints a line for each changed row, and then what there is to say.
void print_outcome(const control_table::Outcome& outcome, const Context& context);

}  // namespace inlet::cmd
