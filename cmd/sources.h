#pragma once

#include "command.h"
#include "task/task.h"

// What the commands that name a source on the command line share.
namespace inlet::cmd {

/// --query and --option.
Parameters source_parameters();
Endpoint read_source(const Arguments& arguments, const std::string& location);

/// `catalog.schema.table` is a table of the lake, unless a file has that name.
Endpoint as_lake_table(Endpoint endpoint, const Context& context);

/// LOCATION and the options that pick one table, or one version of it, there.
Parameters object_parameters();
/// That object, resolved for its connector.
Endpoint find_object(const Arguments& arguments, const Context& context);

/// --table, for the tables of a whole source.
Parameter table_pattern_parameter();

}  // namespace inlet::cmd
