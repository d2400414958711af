#pragma once

#include "formats/format.h"

// One table for the formats whose files say what their columns are.
namespace inlet::typed {

/// What one worker reads of a file, in the format's own unit.
struct Part {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t rows = 0;
};

/// A file whose description has been read. Thread-safe. Damage is a data error that names the file.
class File {
 public:
  virtual ~File() = default;

  /// With the file's own names. Empty only if the file has no rows.
  virtual const Schema& schema() const = 0;
  /// In order.
  virtual std::vector<Part> fetch_parts(const CancelToken& cancel) const = 0;
  /// If not, the parts' rows are estimates and their unit is bytes.
  virtual bool counts_rows() const { return true; }
  /// The object outlives the reader.
  virtual std::unique_ptr<BatchReader> read(const Part& part, const LoadContext& context) const = 0;
};

/// The input outlives the result.
using OpenFile = std::function<std::unique_ptr<File>(const InputFile&)>;

/// Parts that are counted off, such as row groups.
std::vector<Part> numbered_parts(const std::vector<uint64_t>& rows);
/// The size of a part where the reader may choose it.
uint64_t part_bytes_for(uint64_t file_bytes);
/// Very wide rows come in shorter batches.
size_t batch_rows_for(size_t columns);
/// What each column may add in one step without swelling the batch.
size_t step_bytes_for(size_t columns);

/// A column whose type differs between the files takes one that holds them all.
std::unique_ptr<FileTable> open_table(std::vector<InputFile> files, OpenFile open_file,
                                      const CancelToken& cancel);

}  // namespace inlet::typed
