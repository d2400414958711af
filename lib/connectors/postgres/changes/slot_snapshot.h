#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "connectors/postgres/changes/control.h"

namespace inlet::postgres {

/// The snapshot of a temporary slot, which sees exactly the transactions up to a position. Other sessions can
/// take it on for as long as this lives.
struct ExportedSnapshot {
  std::unique_ptr<Connection> exporter;
  std::string name;
  Lsn position = 0;
  double made_seconds = 0;
};

/// Lets tables that start together share one. Thread-safe.
class SnapshotExports {
 public:
  explicit SnapshotExports(StreamControl& control) : control_(control) {}

  /// A new one waits for the source's writing transactions to end.
  std::shared_ptr<const ExportedSnapshot> share();
  /// The next table gets a new one, and this one stops holding back the source's vacuum. It never waits.
  void retire();

 private:
  StreamControl& control_;
  /// Held while one is made.
  std::mutex making_;
  std::mutex mutex_;
  std::shared_ptr<const ExportedSnapshot> current_;
  uint64_t retirements_ = 0;
};

/// `control` and `exports` outlive it.
std::unique_ptr<TableSnapshot> open_slot_snapshot(const CapturedTable& table, StreamControl& control,
                                                  SnapshotExports& exports);

}  // namespace inlet::postgres
