#pragma once

#include <memory>
#include <vector>

#include "base/options.h"
#include "columns/batch.h"
#include "columns/findings.h"
#include "storage/storage.h"

namespace inlet::parquet {

/// A Parquet file whose footer has been read. Thread-safe. A damaged file gives a data error that names it.
class File {
 public:
  explicit File(std::shared_ptr<const ReadFile> file);
  ~File();

  const std::string& name() const;
  /// With the file's own names and field ids.
  const Schema& schema() const;
  /// The number of rows in each row group.
  const std::vector<uint64_t>& row_groups() const;
  /// See FileMetadata.
  const Options& spark_notes() const;

  /// Reads these top-level columns of one row group, in the order given, holding about a page of each at a
  /// time. There must be at least one. It gives every row or throws, so rows can be counted off by their
  /// position. The reader may outlive this object.
  std::unique_ptr<BatchReader> read(size_t row_group, const std::vector<size_t>& columns,
                                    const LoadContext& context) const;

 private:
  struct Footer;
  std::shared_ptr<const Footer> footer_;
};

}  // namespace inlet::parquet
