#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/own_files.h"
#include "delta/actions.h"
#include "storage/storage.h"
#include "task/sink.h"

namespace inlet::delta {

/// A position file. It counts only while the task's txn names its number.
struct PositionRecord {
  int64_t number = 0;
  std::string table_id;
  /// The version that the load read, or -1. Its commit is a later one.
  int64_t read_version = -1;
  std::string load_id;
  /// What remains to judge by once the commits since are cleaned away: the table's rows after the load, and
  /// the URI of a file of the task's last load that had any.
  std::optional<int64_t> table_rows;
  std::string witness;
  Position position;
  /// The annexes that go if the load never commits, and those that go if it does.
  std::vector<std::string> added_annexes = {};
  std::vector<std::string> dropped_annexes = {};
};

/// Says that a load may have left files.
struct LoadMarker {
  std::string load_id;
  std::string table_id;
  int64_t read_version = -1;
};

struct TaskListing {
  /// Rising.
  std::vector<int64_t> records;
  std::vector<int64_t> attachments;
  /// The ids of the loads that have a marker.
  std::vector<std::string> loads;
  /// Whether some file is unpublished.
  bool has_hidden = false;
};

/// What one task keeps under a table's `_inlet/`, and the names of its loads' files. Thread-safe.
class TaskFolder {
 public:
  /// `storage` must outlive it.
  TaskFolder(Storage& storage, const std::string& task_key);

  /// The key in an appId of ours.
  static std::optional<std::string> key_of(std::string_view app_id);
  /// A data file's name, without its extension. `writer` tells apart the processes that share a load.
  static std::string data_file_stem(const std::string& load_id, uint64_t number,
                                    std::string_view writer = {});
  static bool is_data_file(std::string_view name);
  /// The markers of all tasks.
  static std::vector<FileInfo> list_markers(const Storage& storage);

  const std::string& app_id() const { return app_id_; }
  std::string record_path(int64_t number) const;
  std::string annex_path(const std::string& name) const { return folder_ + "/annexes/" + name; }
  TaskListing list() const;

  /// None if it or its attachment is missing, or it is damaged. Throws if a newer inlet wrote it.
  std::optional<PositionRecord> fetch_record(int64_t number) const;
  /// Stores the record under the first free number from its own on, and returns that number.
  int64_t create_record(const PositionRecord& record);
  /// Keeps `current`, the records above it and a few below it.
  void prune_records(const TaskListing& listing, int64_t current);

  /// Replaces the task's note of progress, which holds for this table from this version on.
  void save_progress(const TableState& table, const Json& progress);
  /// Null if there is none for the table as it is.
  Json fetch_progress(const TableState& table) const;

  void create_marker(const LoadMarker& marker);
  bool has_marker(const std::string& load_id) const;
  std::optional<LoadMarker> fetch_marker(const std::string& load_id) const;
  void remove_marker(const std::string& load_id);

  /// Returns the file's path.
  std::string create_rejected(const std::string& load_id, const ReadFile& rows);

  /// Removes all that a load wrote, and its marker last. The load must never commit.
  void discard_load(const std::string& load_id);
  /// Removes what a load that was interrupted after its commit has left, and its marker last.
  void finish_load(const std::string& load_id);
  /// Removes the unpublished files of dead writers from this folder and from the log.
  void remove_hidden();

 private:
  /// The documents of a load's records, by number.
  std::map<int64_t, Json> fetch_documents_of(const std::string& load_id) const;
  std::vector<std::string> annex_paths(const Json& names) const;
  std::string attachment_path(int64_t number) const;
  std::string progress_path() const { return folder_ + "/progress.json"; }
  std::string marker_path(const std::string& load_id) const;
  Json fetch_document(const std::string& path) const;

  Storage& storage_;
  std::string app_id_;
  std::string folder_;
};

}  // namespace inlet::delta
