#pragma once

#include "engine/open_task.h"
#include "engine/verify/expected.h"
#include "engine/verify/stored.h"
#include "state/state_file.h"

namespace inlet::verify {

/// What a comparison of one task works with. All of it outlives the comparison.
struct Workplace {
  OpenTask& open;
  StateFile& state;
  const Connections& connections;
  Cores& cores;
  /// Its findings take warnings alone.
  LoadContext context;
  /// Another task of the job loads the destination too.
  bool is_shared;
  /// The rows of files that are gone count as extra.
  bool discards_history;
  /// What the task runs before each load.
  std::string script;
};

/// What a task's position says of its source's rows: which are loaded, and which lie beyond it. As it is,
/// this class takes them all for loaded. The calls come in the order of their declarations.
class Horizon {
 public:
  /// What follows for the destination's rows.
  struct Outlook {
    /// If not empty, why it may have rows that the source does not.
    std::string surplus_reason = {};
    /// See StoredChoice.
    std::set<std::string, std::less<>> unread_files = {};
    uint64_t pending_files = 0;
    /// Each load takes the place of the one before.
    bool is_replaced = false;
    /// Rows that are no longer at the source may have been loaded after those that are.
    bool may_be_overruled = false;
  };

  /// What lies beyond the position, and is not among the scan's rows.
  struct Beyond {
    uint64_t rows = 0;
    /// The table has been emptied since, so that all of it is pending.
    bool is_truncated = false;
    /// The scan's rows that no load takes, although they are sound.
    uint64_t passed_over = 0;
  };

  virtual ~Horizon() = default;

  virtual Outlook outlook() const { return {}; }
  /// Before each scan's fetch_schema. False if the source has nothing to read.
  virtual bool choose() { return true; }
  /// Before each scan's plan. Adds to `scanned` the columns that its batches then end with.
  virtual void prepare(ScanRequest& /*request*/, Schema& /*scanned*/) {}
  /// As SourceScan::judge.
  virtual void judge(const Batch& /*batch*/, const Json& /*split*/, std::span<Role> /*roles*/) {}
  /// Once both sides have been added. It may add the keys that are pending.
  virtual Beyond look_beyond(Prints& /*prints*/) { return {}; }
  /// Whether the scan may have missed rows that changed as it began.
  virtual bool has_moved() { return false; }
};

/// For the task's way of reading. Throws a gap error if the position is of another source.
std::unique_ptr<Horizon> find_horizon(const Workplace& place, const DestinationState& destination,
                                      bool is_shared);

// One for each incremental way of reading. Without a position all rows are pending.
std::unique_ptr<Horizon> watermark_horizon(const Workplace& place, const DestinationState& destination);
std::unique_ptr<Horizon> files_horizon(const Workplace& place, const DestinationState& destination);
/// This one needs a position.
std::unique_ptr<Horizon> changes_horizon(const Workplace& place, const DestinationState& destination);

}  // namespace inlet::verify
