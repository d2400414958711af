#pragma once

#include "engine/intake.h"

namespace inlet {

/// One pass's part in finding hard deletes; see ReadSpec::key_sync_seconds. For other tasks it does nothing.
class KeySync {
 public:
  /// Throws if another task loads the table too. `sharers` is LoadEnvironment's. `intake` outlives it.
  KeySync(Intake& intake, std::span<const Task* const> sharers);

  /// If a comparison is due, writes a delete for each stored key that the source lacks. Call it after the
  /// pass's rows: a key that is missing then was missing later than any of them was read.
  void run(Transaction& transaction, Cores& cores, Transferred& moved);
  /// Keeps the time of the last comparison with the position.
  void stamp(Position& position) const;
  /// As Pass::note_progress. Returns whether it has added that time, which then must be kept.
  bool note_progress(Json& notes) const;

 private:
  Intake& intake_;
  std::optional<int64_t> compared_micros_;
  bool is_due_ = false;
};

}  // namespace inlet
