#pragma once

#include "definitions/activity.h"
#include "definitions/control_table/compile.h"

// What a row's source and sink are, which Data Factory leaves to its datasets, and where they lie.
namespace inlet::control_table {

/// The source or the sink of one row.
struct End {
  /// SourceObjectSettings and CopySourceSettings, or the sink's two.
  Node object;
  Node settings;
  const Root& root;
  /// Its root has no location, so that what is read is a path below the connection.
  Side side = {};
  /// It is a Delta table that a path names.
  bool is_delta_path = false;
};

/// Fills in both sides. `converts` says that the row maps columns or follows a watermark.
void choose_sides(End& source, End& sink, bool converts);

/// The table that the object settings name, which may be none unless `needs_name`.
Endpoint read_table(const End& end, bool needs_name);

/// Puts the endpoint's path below the connection.
void attach(Endpoint& endpoint, const Root& root);

}  // namespace inlet::control_table
