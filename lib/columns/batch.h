#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "columns/column.h"

namespace inlet {

/// Columns of equal length, in the order of a schema that is kept elsewhere.
struct Batch {
  /// Readers stop near these limits, so that a batch is still in cache when it is encoded.
  static constexpr size_t rows_target = 4096;
  static constexpr size_t bytes_target = size_t{1} << 20;

  Batch() = default;
  explicit Batch(const Schema& schema);

  size_t rows() const { return columns.empty() ? 0 : columns[0].size(); }
  size_t byte_size() const;
  void truncate(size_t rows);
  void clear() { truncate(0); }
  /// Keeps only these rows, in this order.
  void keep(std::span<const uint32_t> rows);
  std::vector<const Column*> views() const;

  std::vector<Column> columns;
};

/// Thrown by a source that has learnt that its schema or its splits were wrong, such as a guessed type that a
/// later value does not fit. The caller drops what it read and starts again at fetch_schema. A source does
/// this only a few times.
struct Replan {};

/// A stream of batches, used by one thread at a time.
class BatchReader {
 public:
  virtual ~BatchReader() = default;

  /// Appends the next rows to `batch`, which is empty and has the reader's schema. Returns false, with no
  /// rows, at the end; true may come with no rows. After an exception the reader can only be destroyed.
  virtual bool read(Batch& batch) = 0;
  /// The file and line of a row of the last batch, as BadRow::where; empty if it has none. Rows are asked for
  /// in their order.
  virtual std::string where(size_t /*row*/) { return {}; }
};

}  // namespace inlet
