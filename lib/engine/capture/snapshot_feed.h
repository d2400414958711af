#pragma once

#include "engine/capture/change_feed.h"
#include "engine/start.h"

namespace inlet::capture {

/// All that a table's snapshot needs, so that it can go on while the rounds do.
struct SnapshotOrder {
  const Task& task;
  Table table;
  std::string stream;
  Json roster;
  /// The snapshot and the changes since it began replace the destination's rows.
  bool refreshes;
  Takeover takeover;
  TaskProgress& progress;
};

/// Where a table starts that is not being refreshed. Throws where carrying on could lose or repeat rows.
Start choose_capture_start(const OpenTask& open, const DestinationState& destination, Takeover takeover,
                           Findings& findings);

/// The table has been attached, unless the run is dry; the stream is then not touched.
Fed load_snapshot(const SnapshotOrder& order, SharedStream& stream, const LoadEnvironment& environment);

}  // namespace inlet::capture
