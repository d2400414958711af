#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "columns/findings.h"
#include "connectors/postgres/codec.h"
#include "connectors/sql/naming.h"

namespace inlet::postgres {

/// What the rows of a COPY hold.
struct RowLayout {
  /// One for each of the source's own columns.
  std::vector<std::string> names;
  /// One for each column of the batch, so a watermark's zone is last.
  std::vector<ColumnType> types;
  /// The columns that name a bad row.
  std::vector<size_t> key = {};
};

/// Turns the messages of one binary COPY into batches. It gathers a few rows, few enough to stay in cache,
/// and decodes them column by column.
class CopyDecoder {
 public:
  /// Both arguments outlive it.
  CopyDecoder(const RowLayout& layout, Findings& findings) : layout_(layout), findings_(findings) {}

  /// Says that the messages are rows alone.
  void expect_no_header() { started_ = true; }
  /// Append one message here, then call end_message().
  Buffer& input() { return input_; }
  void end_message() { ends_.push_back(input_.size()); }
  bool is_full() const { return ends_.size() >= rows_max || input_.size() >= bytes_max; }

  /// Appends the gathered rows, but for the bad ones, to `batch`.
  void flush(Batch& batch);
  /// Whether the mark that ends the rows has been flushed.
  bool is_complete() const { return complete_; }

 private:
  static constexpr size_t rows_max = 256;
  static constexpr size_t bytes_max = 64 << 10;

  void find_rows();
  void report(Batch& batch);
  sql::RowText row_text(size_t row) const;
  void reject(size_t column, const Mishap& mishap) const;

  const RowLayout& layout_;
  Findings& findings_;
  Buffer input_;
  std::vector<size_t> ends_;
  /// Each row's first field, and the next one to decode.
  std::vector<const char*> starts_;
  std::vector<const char*> cursors_;
  /// By column.
  std::vector<std::vector<Mishap>> mishaps_;
  bool started_ = false;
  bool complete_ = false;
};

}  // namespace inlet::postgres
