#pragma once

#include "task/sink.h"

namespace inlet {

/// Up to when a task that reads a queue has dealt with all files. It is a note in the position, or in the
/// task's progress if there was nothing to commit.
struct Coverage {
  /// A digest of the queue and of the rules that chose the files. Empty if nothing is known.
  std::string basis = {};
  /// When the last listing began.
  int64_t listed_micros = 0;
  /// The messages that were sent before this time have been read.
  int64_t heard_micros = 0;
};

/// For a destination whose position is a chain of files.
Coverage coverage_of(const DestinationState& destination);
void stamp_coverage(const Coverage& coverage, Position& position);
/// As Sink::save_progress. It holds for as long as the chain ends in `head`.
bool save_coverage(const Coverage& coverage, const std::string& head, Sink& sink);

}  // namespace inlet
