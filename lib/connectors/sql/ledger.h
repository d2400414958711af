#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/sql/destination.h"

namespace inlet::sql {

/// What the last commit to a table left, whichever task made it.
struct TableRecord {
  std::string incarnation;
  /// That of `_inlet_positions`. Both change when a dump is restored, and the positions are then still good.
  std::string ledger_incarnation;
  bool has_rows = false;
  /// How often the table has been found emptied by someone else.
  int64_t epoch = 0;
};

/// By name and type.
bool same_columns(const TableDescription& a, const TableDescription& b);

/// A table, and what `_inlet_positions` says of it and of one task.
struct Standing {
  std::optional<TableDescription> table;
  bool has_rows = false;
  /// `_inlet_positions` itself.
  std::optional<TableDescription> ledger;
  std::optional<TableRecord> record;
  /// The task's position as it is stored, or null. It differs after every commit that moves it.
  Json position;
  /// The name under which a committed table waits to take this one's place, or empty.
  std::string successor;

  /// Whether the positions are those of this table, and not of one that was dropped.
  bool has_positions() const;
  /// TableRecord::epoch, counting an emptying that no commit has noted yet.
  int64_t epoch() const;
  /// Whether a load that was planned on this may be committed on `now`.
  bool allows(const Standing& now) const;
};

/// A table made for one load, which outlives its session.
struct Claim {
  int64_t number = 0;
  TableName table;
  /// The id of the position that the load read: "" for none, and null if that was not noted.
  Json position_id = {};
};

/// The rows of `_inlet_positions` for one table, as one task uses them; inlet-databases(7) has their form.
/// Every change to them is made under the table's lock, except to claims.
class Ledger {
 public:
  /// The table's name is resolved. The session outlives this.
  Ledger(SinkSession& session, const TableName& table, std::string task_key);

  /// In several statements, so that without the lock a commit may come between them.
  Standing fetch_standing();
  /// The calls below need the ledger to exist, or `create`.
  Json fetch_position();
  /// See DestinationState::progress.
  Json fetch_progress();
  /// None if a commit has taken its attachment away meanwhile.
  std::optional<Position> open_position(const Json& stored);
  std::shared_ptr<const ReadFile> fetch_annex(const std::string& name);
  std::vector<std::string> fetch_other_tasks();

  /// Creates `_inlet_positions` and the table's row, where missing. Throws if it loses a race to do so.
  void create(bool creates_schema);
  /// Waits for other loads of the table, and shuts them out until the transaction ends. False if its row is
  /// gone.
  bool lock();
  /// Records a load that found `before` under the lock.
  void save(const Standing& before, const TableRecord& record, const Commit& commit);

  /// In a transaction of its own. False if the table has no positions.
  bool save_progress(const Json& progress);

  /// Notes a table before it is created, so that a later load can drop it if this one is killed.
  Claim claim(const TableName& table, const Json& position);
  std::vector<Claim> fetch_claims();
  /// Those of loads that can no longer commit, since the position has moved.
  std::vector<Claim> fetch_stale_claims();
  /// Drops the table, if it is there, and then the claim.
  void release(const Claim& claim);
  /// Makes a claimed table the successor, as part of the transaction.
  void promote(const Claim& claim);
  /// Puts a committed successor in the table's place. Anyone may, any number of times.
  void install(const std::string& successor);

 private:
  /// Conditions on the columns after table_key.
  using Filter = std::vector<std::pair<std::string_view, Value>>;

  std::string where(const Filter& filter, std::vector<Value>& values) const;
  /// Rows of task_key, item, part and content, in order.
  std::vector<Row> select(const Filter& filter, const std::string& also = {});
  void remove(const Filter& filter, const std::string& also = {});
  void insert(const std::string& task_key, const std::string& item, int64_t part, const std::string& content);
  /// Null if the task has no such item.
  Json fetch_json(const std::string& item);
  void update_record(const TableRecord& record);
  std::shared_ptr<const ReadFile> fetch_bytes(const std::string& item);
  Json parse(const std::string& text) const;

  SinkSession& session_;
  const SinkDialect& dialect_;
  TableName table_;
  TableName name_;
  std::string table_key_;
  std::string task_key_;
};

/// For a commit of unknown outcome that held none of the load's rows.
Error lost_commit();

}  // namespace inlet::sql
