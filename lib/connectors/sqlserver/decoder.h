#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "columns/batch.h"
#include "columns/findings.h"
#include "connectors/sqlserver/relation.h"

namespace inlet::sqlserver {

/// Reads a query whose first columns are a description's, and appends those to a batch's first columns.
class RowReader {
 public:
  /// Starts the query. All that it is given outlives it. Throws a retryable error if the columns are no
  /// longer those described.
  RowReader(Connection& connection, const std::string& query, const Description& description,
            const LoadContext& context);

  /// Goes on to the next row that is not bad. False at the end.
  bool next();
  const Cell& cell(size_t column) const { return cells_[column]; }
  /// None for NULL.
  std::optional<std::string> text(size_t column) const;
  /// Returns the bytes of the row's text and binaries.
  size_t append(Batch& batch);
  /// Reports the values that have changed since the last call.
  void flush();

 private:
  enum class Target : uint8_t {
    boolean,
    int16,
    int32,
    int64,
    int128,
    float32,
    float64,
    date,
    timestamp,
    clock,
    bytes
  };

  static Target target_of(const ColumnType& column);
  template <class T>
  void append_integer(Column& column, Int128 value) const;
  [[noreturn]] void refuse_changed() const;
  void reject_garbled() const;

  Connection& connection_;
  const Description& description_;
  LoadContext context_;
  std::vector<SentColumn> sent_;
  std::vector<Cell> cells_;
  std::vector<Target> targets_;
  /// For each column, the values that lost their seventh digit.
  std::vector<uint64_t> cut_;
};

}  // namespace inlet::sqlserver
