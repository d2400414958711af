#pragma once

#include "engine/capture/shared_stream.h"
#include "engine/capture/spool.h"
#include "engine/capture/table.h"
#include "engine/load.h"

namespace inlet::capture {

/// What came of a feed's load, beside its report.
struct Fed {
  TaskReport report;
  /// Something else has changed the table's position, so nothing was done.
  bool has_moved = false;
};

/// Commits a spool's segments, or fails with its error. `table` has a standing, and is kept up to date.
Fed load_changes(const Task& task, Table& table, const Spool& spool, const Json& roster, SharedStream& stream,
                 const LoadEnvironment& environment, TaskProgress& progress);

/// Looks at the destination, and makes this standing and roster durable there if they are news. Where that
/// takes a commit, it is done only if it `may_commit`.
Fed save_standing(const Task& task, Table& table, const Standing& standing, const Json& roster,
                  bool may_commit, const LoadEnvironment& environment);

}  // namespace inlet::capture
