#pragma once

#include <memory>
#include <vector>

#include "engine/capture/spool.h"
#include "engine/pass.h"

namespace inlet::capture {

/// The values that a segment's rows leave out because they did not change. Each comes from the latest earlier
/// change to its key, or else from the destination's current row; never from the source, whose value may be
/// newer. They are kept once in a scratch file, however many rows repeat them.
class UnchangedValues {
 public:
  /// Where a value is in the file.
  struct Place {
    uint64_t offset = 0;
    /// 0 if it is not known.
    uint64_t size = 0;
  };
  /// For one value that is left out.
  struct Patch {
    Place place;
    uint32_t row;
    /// An index into the segment's columns.
    uint16_t column;
    /// The row makes no difference to the destination, and is dropped.
    bool is_moot;
  };

  /// Both outlive it.
  UnchangedValues(const Spool& spool, const Segment& segment) : spool_(spool), segment_(segment) {}

  /// Finds them all, or throws a gap error. It does nothing, and need not be called, if no row lacks any.
  void find(const PassInput& input);

  /// Gives what Spool::read would, filled in, and in pieces because it may now be far larger. Thread-safe.
  std::unique_ptr<BatchReader> read(size_t chunk) const;

 private:
  class Finder;
  class Filler;

  /// In the order of rows and columns.
  std::vector<Patch> patches_of(size_t chunk) const;

  const Spool& spool_;
  const Segment& segment_;
  ScratchFile file_{"unchanged values"};
  /// Where each chunk's patches are.
  std::vector<Place> patches_;
};

}  // namespace inlet::capture
