#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connectors/sqlserver/changes/point.h"
#include "connectors/sqlserver/relation.h"

namespace inlet::sqlserver {

/// One of a table's capture instances.
struct CaptureInstance {
  TableName change_table;
  /// It holds every change from here on. 0 if the server has not yet said.
  Lsn start = 0;
  /// The ids of the source's columns that it captures.
  std::vector<int64_t> columns = {};
};

/// What the catalog says now about a table whose changes are wanted.
struct FollowedTable {
  struct Tracking {
    int64_t begin_version = 0;
    /// None if the user may not read the changes.
    std::optional<int64_t> min_valid_version = {};
  };

  /// Throws a source error if there is no such table.
  static FollowedTable fetch(Connection& connection, const TableName& name, const LogState& log,
                             const CancelToken& cancel);

  /// All that keeps it from being followed, each with the statement that mends it.
  std::vector<Error> obstacles(const CapturedTable& wanted, const LogState& log,
                               const std::string& user) const;

  /// Of the columns whose changes arrive: those of an instance, or with none all.
  Description describe(const CaptureInstance* instance) const;
  void warn_of_uncaptured(const Description& captured, Findings& findings) const;

  /// The layout of a first mark. Capture is preferred, since it has every version of a row.
  Json first_layout(const LogState& log) const;
  /// The layout after `before`, with these columns. Throws a gap if the rows that were loaded are not those
  /// that the changes continue.
  Json next_layout(const Json& before, const Description& now, const LogState& log,
                   const ColumnChoice& needed) const;

  /// For a change that only a refresh can follow. `what` completes "the table ...".
  Error gap(std::string_view what) const;

  Object object;
  std::vector<CatalogColumn> columns;
  std::optional<Tracking> tracking = {};
  bool is_captured = false;
  /// Those that the user may read, from the older to the newer.
  std::vector<CaptureInstance> instances = {};
};

/// Whether a mark is that of change data capture, rather than of change tracking.
inline bool follows_capture(const TableMark& mark) { return mark.layout["start"].is_string(); }

}  // namespace inlet::sqlserver
