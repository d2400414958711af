#include "state/state_file.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <iterator>

#include "storage/descriptor.h"
#include "storage/local.h"

namespace inlet {
namespace {

constexpr int64_t application_id = 0x696E6C74;  // "inlt"

/// Each entry takes the file one version further. Released entries never change.
constexpr const char* migrations[] = {R"(
  CREATE TABLE connections (name TEXT PRIMARY KEY COLLATE NOCASE, url TEXT NOT NULL);
  CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, job TEXT NOT NULL, tasks INTEGER NOT NULL,
    started TEXT NOT NULL, ended TEXT, status TEXT);
  CREATE INDEX runs_by_id ON runs (id);
  CREATE TABLE reports (run INTEGER NOT NULL REFERENCES runs, report TEXT NOT NULL);
  CREATE INDEX reports_by_run ON reports (run);
  CREATE TABLE open_loads (task TEXT PRIMARY KEY, run_id TEXT NOT NULL, run INTEGER NOT NULL);
  CREATE TABLE positions (task TEXT PRIMARY KEY, description TEXT NOT NULL);
  CREATE TABLE file_sets (number INTEGER PRIMARY KEY, task TEXT NOT NULL UNIQUE, head TEXT NOT NULL);
  CREATE TABLE loaded_files (
    file_set INTEGER NOT NULL REFERENCES file_sets, path TEXT NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, version TEXT NOT NULL, PRIMARY KEY (file_set, path)) WITHOUT ROWID;
)",
                                      R"(
  DELETE FROM loaded_files;
  DELETE FROM file_sets;
  ALTER TABLE file_sets ADD root TEXT NOT NULL DEFAULT '';
  ALTER TABLE loaded_files ADD fate INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE loaded_files ADD discovered INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE loaded_files ADD committed INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE loaded_files ADD archived INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE loaded_files ADD moved_to TEXT NOT NULL DEFAULT '';
)",
                                      R"(
  CREATE TABLE pipelines (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, spec TEXT NOT NULL, creator TEXT NOT NULL, modified INTEGER NOT NULL);
  CREATE TABLE pipeline_tables (
    pipeline TEXT NOT NULL, key TEXT NOT NULL, note TEXT NOT NULL, PRIMARY KEY (pipeline, key));
  CREATE TABLE pipeline_updates (
    number INTEGER PRIMARY KEY AUTOINCREMENT, pipeline TEXT NOT NULL, id TEXT NOT NULL UNIQUE,
    created TEXT NOT NULL, ended TEXT, state TEXT NOT NULL, request TEXT NOT NULL, config TEXT NOT NULL);
  CREATE INDEX updates_by_pipeline ON pipeline_updates (pipeline);
  CREATE TABLE pipeline_events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, pipeline TEXT NOT NULL, update_id TEXT, created TEXT NOT NULL,
    event TEXT NOT NULL);
  CREATE INDEX events_by_pipeline ON pipeline_events (pipeline);
)",
                                      R"(
  CREATE TABLE schedules (
    pipeline TEXT NOT NULL, name TEXT NOT NULL, job TEXT NOT NULL, settings TEXT NOT NULL, since INTEGER NOT NULL,
    deployment TEXT NOT NULL, PRIMARY KEY (pipeline, name));
  CREATE TABLE schedule_progress (
    pipeline TEXT NOT NULL, name TEXT NOT NULL, since INTEGER NOT NULL, handled INTEGER NOT NULL,
    unfinished INTEGER, last_run TEXT NOT NULL, PRIMARY KEY (pipeline, name));
  CREATE TABLE deployed (pipeline TEXT PRIMARY KEY, deployment TEXT NOT NULL);
  CREATE TRIGGER pipeline_deleted AFTER DELETE ON pipelines BEGIN
    DELETE FROM schedules WHERE pipeline = old.id;
    DELETE FROM schedule_progress WHERE pipeline = old.id;
    DELETE FROM deployed WHERE pipeline = old.id;
  END;
  CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL);
  -- An upgrade drops no history before its user has had the time to set a retention.
  INSERT INTO settings VALUES ('next_pruning', unixepoch('now', '+90 days') * 1000000);
)"};
constexpr auto current_version = static_cast<int64_t>(std::size(migrations));

int64_t fetch_version(sqlite::Database& database, const std::string& path) {
  sqlite::Statement header = database.prepare(
      "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema) "
      "FROM pragma_user_version, pragma_application_id");
  header.step();
  if (header.integer(1) != application_id && header.integer(2) > 0) {
    throw Error(ErrorKind::config, fmt::format("'{}' is not a state file of inlet", path),
                "give another --state");
  }
  if (header.integer(0) > current_version) {
    throw Error(ErrorKind::config,
                fmt::format("the state file '{}' has version {}, and this inlet reads up to {}", path,
                            header.integer(0), current_version),
                "upgrade inlet, or give another --state");
  }
  return header.integer(0);
}

void migrate(sqlite::Database& database, const std::string& path) {
  sqlite::WriteTransaction transaction(database);
  // Another process may have done it since we looked.
  for (int64_t version = fetch_version(database, path); version < current_version; ++version) {
    database.execute(migrations[version]);
  }
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, current_version));
  transaction.commit();
}

/// SQLite does not wait for other processes when it changes the journal mode.
void use_write_ahead_log(sqlite::Database& database) {
  for (int attempts_left = 1000;; --attempts_left) {
    try {
      return database.execute("PRAGMA journal_mode = WAL");
    } catch (const Error& error) {
      if (!error.retryable() || attempts_left == 0) throw;
      sqlite3_sleep(10);
    }
  }
}

/// SQLite would let others read it, and it may hold passwords.
void create_privately(const std::string& path) {
  const std::string absolute = canonical_path(path);
  make_folders(absolute.substr(0, absolute.rfind('/') + 1), 0700);
  const Descriptor file(open(absolute.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), path);
  if (file.number() < 0) throw system_error("create the state file", path, errno);
}

/// A service's account often has no home that it can write to, and its user has not heard of this file.
template <class Step>
void explaining_state(const std::string& path, const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::io || error.retryable()) throw;
    throw Error(
        error.kind(), error.message(),
        fmt::format("inlet keeps its state in '{}'; name another file with --state or INLET_STATE", path));
  }
}

}  // namespace

void StateFile::open() {
  // The canonical path cannot be taken for one of SQLite's special names.
  sqlite::Database database(canonical_path(path_), SQLITE_OPEN_READWRITE, ErrorKind::io);
  if (fetch_version(database, path_) < current_version) {
    use_write_ahead_log(database);
    migrate(database, path_);
  }
  // History may lose its last entries to a power cut. What must not asks for more itself.
  database.execute("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON");
  database_.emplace(std::move(database));
}

StateFile::Access StateFile::read() {
  std::unique_lock lock(mutex_);
  if (!database_ && access(path_.c_str(), F_OK) == 0) explaining_state(path_, [&] { open(); });
  if (!database_ && !empty_) migrate(empty_.emplace(":memory:", SQLITE_OPEN_READWRITE, ErrorKind::io), path_);
  return {std::move(lock), database_ ? *database_ : *empty_};
}

StateFile::Access StateFile::write() {
  std::unique_lock lock(mutex_);
  if (!database_) {
    explaining_state(path_, [&] {
      if (access(path_.c_str(), F_OK) != 0) create_privately(path_);
      open();
    });
  }
  return {std::move(lock), *database_};
}

}  // namespace inlet
