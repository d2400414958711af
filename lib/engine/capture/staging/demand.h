#pragma once

#include <limits>
#include <mutex>
#include <set>

#include "engine/capture/staging/area.h"

namespace inlet::capture {

/// For the holder of the stream's lock.
void withdraw_tracks(const StagingArea& area, const std::set<std::string>& seats);

/// Keeps a stream's Demand true, for the holder of the stream's lock. Thread-safe.
class DemandKeeper {
 public:
  /// What is known of the stream's tables.
  struct Census {
    /// The seats that need no other tracks than these.
    std::set<std::string> settled = {};
    std::map<std::string, Track> tracks = {};
    /// The seats that may need the log, although where they stand is not known.
    std::set<std::string> unsettled = {};
  };

  /// `area` outlives it.
  DemandKeeper(const StagingArea& area, StreamName name) : area_(area), name_(std::move(name)) {}

  /// Before a snapshot is committed. Its seat keeps its other tracks, since the commit may fail.
  void add(const std::string& id, Track track);
  /// Marks that have merely moved are saved every few seconds, unless it `is_urgent`.
  void revise(const Census& census, bool is_urgent);

 private:
  Demand current();
  void save(Demand demand);

  const StagingArea& area_;
  StreamName name_;
  std::mutex mutex_;
  /// None until it is read, and while it is not known whether it was saved.
  std::optional<Demand> saved_;
  double saved_at_ = -std::numeric_limits<double>::infinity();
};

}  // namespace inlet::capture
