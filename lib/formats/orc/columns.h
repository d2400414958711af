#pragma once

#include <memory>

#include "columns/batch.h"
#include "columns/findings.h"
#include "formats/orc/metadata.h"

namespace inlet::orc {

/// What the readers of a stripe's columns share. It outlives them, and so do the things it refers to.
struct StripeContext {
  const ReadFile& file;
  const Footer& footer;
  StripeFooter stripe;
  LoadContext load;
  /// The path of the column being read, to name in an error.
  std::string_view current = {};
};

/// Reads one column of one stripe, and those inside it.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  /// How many of the next rows, at most `rows`, surely fit in about `bytes` for each column. It may be none.
  virtual size_t rows_within(size_t rows, size_t bytes) = 0;
  /// Appends rows. One whose flag in `exists` is 0 lies in a NULL and is not stored; no flags means none
  /// does.
  virtual void read(size_t rows, std::span<const uint8_t> exists, Column& out) = 0;
};

std::unique_ptr<ColumnReader> open_column(StripeContext& context, uint32_t column, const std::string& path);

}  // namespace inlet::orc
