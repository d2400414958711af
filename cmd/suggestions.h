#pragma once

#include "command.h"

// The names that a shell can complete, for Parameter::suggest. Only tables may need a server.
namespace inlet::cmd {

Suggestions suggest_connections(const Arguments& typed, Context& context);
/// The same as locations: @NAME.
Suggestions suggest_locations(const Arguments& typed, Context& context);
/// Those, and a local lake's tables as catalog.schema.table.
Suggestions suggest_objects(const Arguments& typed, Context& context);

Suggestions suggest_pipelines(const Arguments& typed, Context& context);
/// Of the pipeline ID.
Suggestions suggest_updates(const Arguments& typed, Context& context);
Suggestions suggest_runs(const Arguments& typed, Context& context);
/// Those that `inlet scheduler add` made.
Suggestions suggest_schedules(const Arguments& typed, Context& context);

/// Of the database that SOURCE, LOCATION or --source names.
Suggestions suggest_source_tables(const Arguments& typed, Context& context);
/// Of the JOB, or the control table in its place.
Suggestions suggest_job_tables(const Arguments& typed, Context& context);
/// The sources of a control table's rows.
Suggestions suggest_control_rows(const Arguments& typed, Context& context);

}  // namespace inlet::cmd
