#pragma once

#include <string>
#include <vector>

#include "task/source.h"

namespace inlet {

/// Thrown where a load turns out to be work for one process. What it had staged is dropped.
struct Indivisible {
  /// Follows "since".
  std::string reason;
};

struct Division {
  /// Each is for SharedScan::join, and holds no secret. Together they give every row once.
  std::vector<Json> parts;
  /// For progress only; 0 if unknown.
  uint64_t rows_estimate = 0;
  /// False if the columns were guessed from some of the rows, so that a part may call for others.
  bool has_final_columns = true;
  /// A helper that takes longer to get to its rows must give up, since it may be waiting for the leader
  /// itself. 0 for no limit.
  double join_seconds_max = 0;
};

/// A source's scan as several processes share it. The leader's calls are lead, fetch_schema, divide,
/// check_seams and end_scan; then perhaps all but the first again. A helper calls join, reads its source as
/// usual, and calls seam before end_scan.
class SharedScan {
 public:
  virtual ~SharedScan() = default;

  /// From now on fetch_schema may spare itself what the helpers will see anyway.
  virtual void lead() {}
  /// In the place of Source::plan, for about ScanRequest::workers parts. May throw Indivisible.
  virtual Division divide(const ScanRequest& request, Findings& findings) = 0;
  /// A part has called for other columns. Until end_scan, those of fetch_schema are final.
  virtual void look_closer() {}
  /// Takes each part's seam, in their order. Throws Replan if they overlap or leave a gap.
  virtual void check_seams(const std::vector<Json>& /*seams*/) {}

  /// From now on the source stands for this part alone.
  virtual void join(const Json& part) = 0;
  /// Where the part turned out to begin and end, if that had to be guessed.
  virtual Json seam() const { return {}; }
};

}  // namespace inlet
