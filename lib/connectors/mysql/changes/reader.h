#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "connectors/mysql/changes/delivery.h"
#include "connectors/mysql/changes/log.h"
#include "connectors/mysql/changes/transactions.h"

namespace inlet::mysql::binlog {

/// Does ChangeStream::read. It keeps its connection for as long as each read goes on where the last ended.
class LogReader {
 public:
  /// The log outlives it.
  explicit LogReader(Log& log) : log_(log) {}

  LogPosition read(std::span<Follower* const> followers, const ReadLimits& limits);

 private:
  void enrol(Follower& follower);
  void check_mark(const Place& mark);
  const std::vector<LogFile>& files();
  std::string key_of(std::string_view database, std::string_view table) const;
  Assembler make_assembler();
  /// None if every follower has stopped.
  std::optional<Place> lowest_mark() const;
  Place follow(const Place& start, const Place& end, const ReadLimits& limits);
  bool can_read_on();
  void take(const Event& event);
  void deliver(const Committed& transaction);
  void deliver_statement(const Event& event, const Stamp& stamp);
  std::optional<Spool> fetch_prepared(const std::string& xid);
  void stop_before(const Place& place, const Error& error);

  Log& log_;
  Connection::Server server_;
  std::optional<Dump> dump_;
  std::optional<Assembler> assembler_;
  /// The last place between transactions that the dump has passed.
  Place reached_;
  /// The tables whose rows the assembler has kept all along.
  std::set<std::string> assembled_;
  std::set<std::string> warned_;
  Buffer expanded_;

  // These last for one read.
  std::list<Delivery> deliveries_;
  std::map<std::string, std::vector<Delivery*>> by_table_;
  std::optional<std::vector<LogFile>> files_;
  std::map<uint64_t, uint32_t> created_;
  uint64_t changes_ = 0;
};

}  // namespace inlet::mysql::binlog
