#pragma once

#include "connectors/sqlserver/changes/followed_table.h"
#include "connectors/sqlserver/decoder.h"

namespace inlet::sqlserver {

/// Hands the rows of one query on changes to a follower.
class Delivery {
 public:
  /// Starts the query, whose first columns are the description's. All that it is given outlives it.
  Delivery(Connection& connection, const std::string& query, const Description& description,
           Follower& follower, const CancelToken& cancel);

  /// Goes on to the next row. False at the end, when the follower has all that was added.
  bool next();
  /// One of the query's columns after the description's.
  const Cell& extra(size_t index) const { return rows_.cell(width_ + index); }
  bool is_null(size_t column) const { return rows_.cell(column).is_null; }
  /// The row's values in these columns, for comparing.
  std::string fingerprint(const std::vector<size_t>& columns) const;

  void add(ChangeKind kind, const LogPosition& position, int64_t time_micros);
  /// Undoes the last `add`, which was a removal.
  void take_back() { batch_.truncate(batch_.rows() - 1); }

 private:
  void flush();

  Follower& follower_;
  const CancelToken& cancel_;
  size_t width_;
  RowReader rows_;
  Batch batch_;
  size_t bytes_ = 0;
};

/// Gives a follower the table's net changes since its mark. `log` was read before `table`, and in the same
/// transaction if the database allows snapshots. Throws a gap.
void read_tracked(Connection& connection, const FollowedTable& table, const LogState& log, Follower& follower,
                  const CancelToken& cancel);
/// Gives a follower each captured change after its mark, up to the end of `log`. Throws a gap.
void read_captured(Connection& connection, const FollowedTable& table, const LogState& log,
                   int64_t ticks_to_utc, Follower& follower, const CancelToken& cancel);

}  // namespace inlet::sqlserver
