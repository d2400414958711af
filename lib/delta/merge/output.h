#pragma once

#include <mutex>
#include <span>

#include "delta/data_writer.h"
#include "delta/deletion_vector.h"

namespace inlet::delta {

/// Where a load's new files go.
struct FileDestination {
  Storage& storage;
  const FileLayout& layout;
  /// As DataWriter takes it, but thread-safe.
  std::function<std::string()> next_stem;
  /// The UUID that names the one file of deletion vectors.
  std::string vectors_id;
};

/// The actions of a merge's commit.
struct MergeFiles {
  /// Removes, and the adds that give a file another deletion vector.
  std::vector<FileAction> replaced;
  std::vector<FileAction> added;
  std::vector<FileAction> change_data;
};

/// The add of a file that stores `rows` rows, with this descriptor of a deletion vector.
FileAction with_deletion_vector(FileAction add, uint64_t rows, Json descriptor);

/// What all the workers of a merge write. Thread-safe.
class MergeOutput {
 public:
  MergeOutput(const FileDestination& destination, bool writes_feed);

  /// Takes a file out of the table.
  void remove(const FileAction& file);
  /// Keeps a file that stores `rows` rows in the table, without the deleted ones.
  void delete_from(const FileAction& file, uint64_t rows, const DeletionVector& deleted);
  /// Call it once all writers have ended their files.
  MergeFiles finish();

  /// One worker's files. Batches have the table's schema.
  class Writer {
   public:
    Writer(MergeOutput& output, const LoadContext& context);

    void write(const Batch& batch);
    /// Adds these rows to the change data, if the merge writes any.
    void record(std::string_view change_type, const Batch& batch, std::span<const uint32_t> rows);
    /// Later rows go to new data files.
    void end_data_files();
    void finish();

   private:
    void end_files(std::optional<DataWriter>& writer, std::vector<FileAction>& actions);

    MergeOutput& output_;
    LoadContext context_;
    Findings unreported_;
    std::optional<DataWriter> data_;
    std::optional<DataWriter> feed_;
    Batch recorded_;
  };

 private:
  const FileDestination& destination_;
  std::optional<FileLayout> feed_layout_;
  int64_t now_ = now_millis();
  std::mutex mutex_;
  DeletionVectorWriter vectors_;
  MergeFiles files_;
};

}  // namespace inlet::delta
