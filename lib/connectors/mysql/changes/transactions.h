#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/mysql/changes/events.h"
#include "connectors/mysql/changes/table_map.h"
#include "storage/scratch.h"

namespace inlet::mysql::binlog {

/// The events of one transaction that matter, kept until its end says whether and where it committed. A
/// large one spills.
class Spool {
 public:
  bool empty() const { return !file_; }
  void add(const Event& event);
  void set_savepoint(const std::string& name) { savepoints_[name] = size(); }
  void roll_back_to(const std::string& name);
  /// The events keep their type, flags and body.
  void replay(const std::function<void(const Event&)>& take) const;

 private:
  uint64_t size() const { return file_ ? file_->size() : 0; }

  std::unique_ptr<ScratchFile> file_;
  std::map<std::string, uint64_t> savepoints_;
  /// The end of each stretch that was rolled back, by its start.
  std::map<uint64_t, uint64_t> undone_;
};

struct Committed {
  Spool events;
  int64_t micros = 0;
  /// The id of an XA transaction that was prepared before the first event seen. Its events are missing.
  std::string prepared_earlier = {};
};

/// Gathers a log's events into transactions. It starts between two.
class Assembler {
 public:
  using IsWanted = std::function<bool(const MappedName&)>;

  /// Rows of other tables are dropped.
  explicit Assembler(IsWanted is_wanted) : is_wanted_(std::move(is_wanted)) {}

  /// Gives the transaction that the event commits, if any.
  std::optional<Committed> take(const Event& event);
  bool is_between_transactions() const { return !is_open_; }

  /// XA transactions that wait for their commit, by id.
  std::map<std::string, Spool>& prepared() { return prepared_; }

 private:
  void begin(const GroupStart& start);
  Committed end(const Event& event);
  std::optional<Committed> take_query(const Event& event);
  std::optional<Committed> take_xa(const Event& event, std::string_view command);
  void take_rows(const Event& event);

  IsWanted is_wanted_;
  bool is_open_ = false;
  GroupStart start_;
  Spool spool_;
  std::string xid_;
  /// Whether each table of the transaction is wanted, by its id.
  std::map<uint64_t, bool> tables_;
  std::map<std::string, Spool> prepared_;
  Buffer expanded_;
};

}  // namespace inlet::mysql::binlog
