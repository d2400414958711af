#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/mysql/changes/charset.h"
#include "connectors/mysql/changes/events.h"
#include "connectors/mysql/connection.h"
#include "task/change_stream.h"

// The server's binary log: its files, places in them, and reading it.
namespace inlet::mysql::binlog {

struct Place {
  /// None if it is not what position() gives.
  static std::optional<Place> parse(const LogPosition& position);
  LogPosition position() const;

  bool is_before(const Place& other) const {
    return file != other.file ? file < other.file : offset < other.offset;
  }
  bool is_in_file_of(const Place& other) const { return file == other.file && created == other.created; }

  uint64_t file = 0;
  uint64_t offset = 0;
  /// When the file was begun, in seconds. After a reset, or on another server, its number names another file.
  uint32_t created = 0;
};

struct LogFile {
  LogFile(std::string file_name, uint64_t file_size);

  std::string name;
  uint64_t number;
  uint64_t size;
};

/// A replica's connection, which gives the events from one place on.
class Dump {
 public:
  static constexpr uint64_t first_offset = 4;

  /// With `waits` it goes on past the log's end, giving a heartbeat every few hundredths of a second.
  Dump(const Address& address, const LogFile& file, uint64_t offset, bool waits, const CancelToken& cancel);

  /// Valid until the next call. Throws a retryable error when there are no more.
  Event next();
  /// After the last event given.
  const Place& place() const { return place_; }

 private:
  const CancelToken& cancel_;
  Connection connection_;
  bool has_checksums_ = false;
  /// Where the server has said that it goes on.
  Place announced_;
  Place place_;
};

/// What the server tells about its log. It connects when needed. Not thread-safe.
class Log {
 public:
  Log(const Endpoint& database, const CancelToken& cancel);

  const CancelToken& cancel() const { return cancel_; }
  const Address& address() const { return address_; }
  Connection& connection();
  Result query(std::string_view statement) { return connection().run(statement, cancel_).at(0); }

  /// The statement that gives the log's last file, its size, and the filters.
  std::string_view end_query();
  /// The last file, as far as it holds whole transactions.
  LogFile fetch_last_file();
  /// Oldest first. None if the log is off.
  std::vector<LogFile> fetch_files();
  /// The place at the file's size.
  Place fetch_place(const LogFile& file) const;

  /// The result lives as long as this.
  Charset& fetch_charset(uint32_t collation);

 private:
  std::vector<std::string> fetch_characters(const std::string& charset,
                                            const std::vector<std::string_view>& characters);

  Address address_;
  sql::Account account_;
  const CancelToken& cancel_;
  sql::Lease<Connection> connection_;
  std::map<uint32_t, Charset> charsets_;
};

/// Null if the file is not among them.
const LogFile* find_file(const std::vector<LogFile>& files, uint64_t number);

}  // namespace inlet::mysql::binlog
