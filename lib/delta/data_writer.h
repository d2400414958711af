#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "columns/findings.h"
#include "delta/spill.h"
#include "delta/statistics.h"
#include "formats/compression.h"

namespace inlet::delta {

/// What a user asked for, which beats the table's properties.
struct FileOptions {
  std::optional<Codec> codec = {};
  std::optional<int64_t> target_bytes = {};
};

/// How the data files of a table are written.
struct FileLayout {
  FileLayout(const TableState& table, const FileOptions& options);

  TableSchema schema;
  std::set<ColumnPath> indexed;
  Codec codec;
  /// A file ends once it has this size.
  uint64_t target_bytes;
  /// The folder of the table that the files go under, or "".
  std::string folder = {};
};

/// Turns batches into data files. Memory and open files stay bounded however many partitions there are: the
/// first few are written as their rows come, and the rest from a scratch file at the end. Destroying the
/// writer unfinished removes its files. Not thread-safe.
class DataWriter {
 public:
  /// `next_stem` is called before each file is created, and gives a unique name without an extension.
  /// `storage` and `layout` must outlive the writer.
  DataWriter(Storage& storage, const FileLayout& layout, std::function<std::string()> next_stem,
             const LoadContext& context);
  DataWriter(const DataWriter&) = delete;
  DataWriter& operator=(const DataWriter&) = delete;
  ~DataWriter();

  /// The batch has the table's logical schema. Without partitions it goes whole into the newest file.
  void write(const Batch& batch);
  /// The files are durable once it returns their adds, in the order in which they ended.
  std::vector<FileAction> finish();

 private:
  struct OpenFile;
  struct Partition {
    Json values;
    std::unique_ptr<OpenFile> file;
  };

  void check_empty_partition_values(const Batch& batch);
  void assign_partitions(const Batch& batch);
  void write_to(Partition& partition, std::span<const Column* const> columns);
  void close(Partition& partition);
  void limit_memory();

  Storage& storage_;
  const FileLayout& layout_;
  std::function<std::string()> next_stem_;
  LoadContext context_;
  Schema stored_schema_;
  std::vector<Partition> partitions_;
  /// By the bytes of the partition's values.
  std::unordered_map<std::string, uint32_t> partition_numbers_;
  std::vector<uint32_t> partition_of_row_;
  Batch piece_;
  GroupSpill spill_;
  std::vector<FileAction> adds_;
};

}  // namespace inlet::delta
