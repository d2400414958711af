#include "state/file_index.h"

#include <sqlite3.h>

namespace inlet {
namespace {

/// A task's records from a path on.
constexpr std::string_view select_records = R"(
  SELECT path, size, modified, version, fate, discovered, committed, archived, moved_to FROM loaded_files
  WHERE file_set = (SELECT number FROM file_sets WHERE task = ?) AND path >= ? ORDER BY path)";

FileRecord record_of(const sqlite::Statement& row) {
  return {{std::string(row.text(0)), static_cast<uint64_t>(row.integer(1)), row.integer(2), false,
           std::string(row.text(3))},
          static_cast<FileFate>(row.integer(4)),
          row.integer(5),
          row.integer(6),
          row.integer(7),
          std::string(row.text(8))};
}

/// Runs a statement again, with other values after its first.
template <class... Values>
void run_with(sqlite::Statement& statement, const Values&... values) {
  int index = 1;
  (statement.bind(++index, values), ...);
  statement.step();
  sqlite3_reset(statement.handle());
}

}  // namespace

std::optional<std::string> FileIndex::fetch_head() const {
  const StateFile::Access database = state_.read();
  sqlite::Statement row = database->prepare("SELECT head FROM file_sets WHERE task = ?", task_);
  return row.step() ? std::optional(std::string(row.text(0))) : std::nullopt;
}

std::vector<std::optional<FileRecord>> FileIndex::look_up(std::span<const FileInfo> files) const {
  std::vector<std::optional<FileRecord>> records(files.size());
  if (files.empty()) return records;
  const StateFile::Access database = state_.read();
  sqlite::Statement row = database->prepare(select_records, task_, files[0].path);
  bool has_row = row.step();
  for (size_t i = 0; i < files.size(); ++i) {
    const std::string_view path = files[i].path;
    // A listing follows the index row by row, and seeks only past files that are gone, or where a store has
    // listed out of order.
    if ((has_row && row.text(0) < path) || (i > 0 && path <= files[i - 1].path)) {
      sqlite3_reset(row.handle());
      row.bind(2, path);
      has_row = row.step();
    }
    if (!has_row || row.text(0) != path) continue;
    records[i] = record_of(row);
    has_row = row.step();
  }
  return records;
}

void FileIndex::scan(const std::function<void(const FileRecord&)>& visit) const {
  const StateFile::Access database = state_.read();
  for (auto row = database->prepare(select_records, task_, std::string_view()); row.step();)
    visit(record_of(row));
}

bool FileIndex::add(const std::string& link, const std::string& previous, const std::string& root,
                    const std::vector<FileRecord>& records) {
  const StateFile::Access database = state_.write();
  sqlite::WriteTransaction transaction(*database);
  database->run("INSERT OR IGNORE INTO file_sets (task, head) VALUES (?, '')", task_);
  int64_t number = 0;
  for (auto row = database->prepare("SELECT number, head FROM file_sets WHERE task = ?", task_);
       row.step();) {
    if (!previous.empty() && row.text(1) != previous) return false;
    number = row.integer(0);
  }
  if (previous.empty()) database->run("DELETE FROM loaded_files WHERE file_set = ?", number);
  sqlite::Statement insert =
      database->prepare("INSERT OR REPLACE INTO loaded_files VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, '')", number);
  for (const FileRecord& record : records) {
    const FileInfo& file = record.file;
    run_with(insert, file.path, file.size, file.modified_micros, file.version,
             static_cast<int64_t>(record.fate), record.discovered_micros, record.committed_micros);
  }
  database->run("UPDATE file_sets SET head = ?, root = ? WHERE number = ?", link, root, number);
  transaction.commit();
  return true;
}

void FileIndex::note_archived(const std::vector<FileRecord>& records) {
  const StateFile::Access database = state_.write();
  sqlite::WriteTransaction transaction(*database);
  sqlite::Statement update = database->prepare(
      "UPDATE loaded_files SET archived = ?3, moved_to = ?4 "
      "WHERE file_set = (SELECT number FROM file_sets WHERE task = ?1) AND path = ?2",
      task_);
  for (const FileRecord& record : records)
    run_with(update, record.file.path, record.archived_micros, record.moved_to);
  transaction.commit();
}

std::vector<IndexedTask> fetch_indexed_tasks(StateFile& state) {
  const StateFile::Access database = state.read();
  std::vector<IndexedTask> tasks;
  for (auto row = database->prepare("SELECT task, root, coalesce(description ->> 'destination', '') "
                                    "FROM file_sets LEFT JOIN positions USING (task) ORDER BY 3, 2");
       row.step();) {
    tasks.push_back({std::string(row.text(0)), std::string(row.text(1)), std::string(row.text(2))});
  }
  return tasks;
}

}  // namespace inlet
