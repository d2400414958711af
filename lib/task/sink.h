#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "columns/batch.h"
#include "columns/findings.h"
#include "storage/storage.h"
#include "task/source.h"
#include "task/task.h"

namespace inlet {

/// How far a task has come. It is committed with the rows, and a sink gives it back unchanged.
struct Position {
  /// The task's name, for messages.
  std::string task;
  /// Whether the task relies on the rows that it loaded being there. A full load does not.
  bool incremental = false;
  Json state = {};
  /// State of any size, or null.
  std::shared_ptr<const ReadFile> attachment = {};
};

/// A destination as one task finds it.
struct DestinationState {
  bool exists = false;
  bool has_rows = false;
  Schema schema;
  /// The task's last committed position.
  std::optional<Position> position;
  /// If not empty, what has happened since the task's last incremental commit that may have taken its rows or
  /// its position away: "the table was restored to version 3 (in version 7)". The next commit clears it.
  std::string gap;
  /// The columns that take values of any type. The schema leaves them out.
  std::vector<std::string> untyped = {};
  /// What Sink::save_progress was last given for the task, or null. It may be older than the position.
  Json progress = {};
};

/// Rows that change the destination's rows by key. Only the last change to a key counts: the one with the
/// highest `order_by` (NULL is lowest), and among those the highest sequence.
struct Merge {
  /// NULL in a key equals NULL.
  std::vector<std::string> keys;
  /// Columns, compared one after the other. Several need `heeds_stored_order`.
  std::vector<std::string> order_by = {};
  /// If set, a changed or deleted row is kept and ended at `time_micros`, when its new version starts. A row
  /// that equals its current version, apart from the `unversioned` columns, changes nothing. The sink adds
  /// and fills the history columns, as instants.
  std::optional<HistoryColumns> history = {};
  int64_t time_micros = 0;
  std::vector<std::string> unversioned = {};
  /// A change whose `order_by` is below that of the destination's row is late, and does not replace it. A
  /// delete that has only NULLs there is a removal: it overrides all that comes before it in the sequence,
  /// and nothing after it. With `history` it needs `keeps_every_version`.
  bool heeds_stored_order = false;
  /// With `history`: every change starts a version, or is a delete, and ends the version before it. Of a
  /// key's neighbouring changes with one start, only the last counts. No version ends before it starts, and
  /// one that would start and end at NULL is not kept.
  ///
  /// With `heeds_stored_order` the start is `order_by`, as a struct if that has several columns. A late
  /// change goes into its place in the history, and a removal ends a version where it began. Otherwise the
  /// columns on offer include `history->start`, of any ordered type, and the sequence alone gives the order.
  bool keeps_every_version = false;
  /// With `history`: every version that is current in the destination first ends at `time_micros`, or where
  /// it began if the history's columns are no timestamps.
  bool ends_all = false;
  /// The changes come from the source's log, which says for certain whether a row exists. So every delete is
  /// a removal, and a change is not late for a key that has no current row.
  bool follows_log = false;

  /// Whether the start of each version is among the columns on offer.
  bool is_offered_start() const { return keeps_every_version && !heeds_stored_order; }

  /// The two columns that end each batch of a merge: a long that orders the changes, and whether the change
  /// is a delete. Neither is ever NULL.
  static Schema change_columns() {
    return {{"sequence", TypeId::int64, false}, {"deleted", TypeId::boolean, false}};
  }
};

/// The string columns that tie each row to the file that it came from, for a task that replaces files' rows.
namespace origin_column {
/// See Source::origin_of.
constexpr const char* file = "_inlet_file";
/// The task's key.
constexpr const char* task = "_inlet_task";
}  // namespace origin_column

struct LoadRequest {
  /// The columns on offer. Empty for a commit that moves only the position.
  Schema schema = {};
  /// Replace the rows and the schema; otherwise add rows, and any new columns.
  bool overwrite = false;
  /// Empty keeps what the destination has.
  std::vector<std::string> partition_by = {};
  /// With `overwrite`, the changes are merged into an empty table.
  std::optional<Merge> merge = {};
  /// Whether the position will be incremental, and SourceIdentity::object. Only files need to know.
  bool incremental = false;
  std::string source = {};
  /// A column or a field takes a type that holds the one on offer too, where `widened` gives one. Only for a
  /// sink that can_widen.
  bool widens = false;
  /// The commit of an append also removes the task's rows that have one of these in origin_column::file. Only
  /// for a sink that can_replace_files.
  std::vector<std::string> replaced_files = {};
  /// As in WriteSpec.
  bool marks_dropped = false;
  bool keeps_columns = false;
};

/// One worker's part of a load. Destroying it unfinished drops what it wrote.
class BatchWriter {
 public:
  virtual ~BatchWriter() = default;

  /// The rows that follow come from this file; see Source::file_of. Called, before each split, only for a
  /// transaction that keeps order.
  virtual void begin_split(const std::string& /*file*/) {}
  /// Called on each batch before write. Rejects, and takes out, the rows with a value that the destination
  /// cannot hold although it is of the column's type.
  virtual void screen(Batch& /*batch*/) {}
  /// The batch has the transaction's schema, and no NULL in a column that allows none. In a merge,
  /// Merge::change_columns follow.
  virtual void write(const Batch& batch) = 0;
  /// Makes the rows durable, and returns a receipt: JSON, so that another process can commit it.
  virtual Json finish() = 0;
};

/// Bytes that outlive the position that they are committed with, so that state which only grows, such as the
/// files loaded, need not be written again with every commit.
struct Annex {
  /// Letters, digits and '-', and never used twice.
  std::string name;
  std::shared_ptr<const ReadFile> content;
  /// Whether every attempt at the commit brings this very annex, so that one that fails must leave it.
  bool is_repeated = false;
};

struct Commit {
  std::vector<Json> receipts;
  /// None leaves the task's position as it is.
  std::optional<Position> position;
  /// The rows set aside, as JSON Lines, or null.
  std::shared_ptr<const ReadFile> rejected = {};
  /// Durable no later than the position that names them. They belong to the task, and stay until dropped.
  std::vector<Annex> annexes = {};
  /// Annexes that the new position no longer needs. They go only once it is committed.
  std::vector<std::string> dropped_annexes = {};
};

enum class CommitOutcome {
  committed,
  /// The task's position, or something else that the load relied on, changed since Sink::inspect. Nothing was
  /// committed; start again.
  conflict,
  /// The reply was lost, and so was the attempt to look. What was staged stays; the next inspect tells.
  unknown,
};

/// Where one process writes a load's rows.
class Writing {
 public:
  virtual ~Writing() = default;

  /// The destination's columns after the load: the ones it has, in its own types or widened, then new ones. A
  /// merge's history columns are left out.
  virtual const Schema& schema() const = 0;
  /// Whether one writer must get all the rows, in the source's order.
  virtual bool keeps_order() const { return false; }
  /// Thread-safe. The writer must not outlive this.
  virtual std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) = 0;
};

/// One load. It changes nothing until a writer has rows, or share or commit is called. Its destructor never
/// commits, and removes what was staged unless the outcome is committed or unknown.
class Transaction : public Writing {
 public:
  /// Whether an append of no rows still changes the destination, as one that replaces a file does.
  virtual bool commits_when_empty() const { return false; }
  /// A ticket for Sink::join, which holds no secret. What others write counts only if its receipt is
  /// committed. Only for a sink that can_share, and a load that neither merges nor replaces files.
  virtual Json share() { return {}; }
  /// Commits rows and position as one, if the position is still the one that inspect gave. If it throws,
  /// nothing was committed. Housekeeping that fails afterwards is a warning.
  virtual CommitOutcome commit(const Commit& commit, const LoadContext& context) = 0;
};

/// A part of a destination, by the names that it has for its columns.
struct Lookup {
  /// The key's among them.
  std::vector<std::string> columns;
  /// The rows' keys, in any type that converts to the destination's.
  std::vector<std::string> key;
  Batch keys;
  /// If not empty, only the rows that are NULL there: the current versions of a history.
  std::string end = {};
};

/// One destination table, as one task uses it. Not thread-safe.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Canonical and free of secrets: equal for two spellings of one table.
  virtual std::string identity() const = 0;

  /// See LoadRequest.
  virtual bool can_widen() const { return false; }
  virtual bool can_replace_files() const { return false; }

  /// Whether other processes can write a load's rows; see Transaction::share.
  virtual bool can_share() const { return false; }
  /// For such a process. It needs no inspect, and throws if the load is over. The result removes its files if
  /// an exception destroys it.
  virtual std::unique_ptr<Writing> join(const Json& /*ticket*/) { return nullptr; }

  /// Whether a load, however long, must be one commit, since a second would undo the first.
  virtual bool takes_one_commit() const { return false; }

  /// Finishes the loads that were committed and then interrupted, where a commit is not the last step.
  virtual void recover() {}

  /// Reads the destination afresh, and changes nothing. `task_key` is 32 hex digits that name the task there.
  /// The calls below see the destination as this one did.
  virtual DestinationState inspect(const std::string& task_key) = 0;

  /// Removes what the task's last commit would have, had it not been interrupted. A commit does so itself.
  virtual void tidy() {}

  /// The names of the other tasks that have an incremental position here.
  virtual std::vector<std::string> fetch_other_tasks() = 0;

  /// An annex that the task has committed, or null.
  virtual std::shared_ptr<const ReadFile> open_annex(const std::string& name) = 0;

  /// Throws if the destination cannot take such a load. The transaction must not outlive the sink.
  virtual std::unique_ptr<Transaction> begin(const LoadRequest& request) = 0;

  /// Keeps a small note of the task's durably, outside any commit, so that a source that has moved on without
  /// a change for this table costs none. It needs an earlier inspect. False if the sink has no such
  /// place, or the table does not exist.
  virtual bool save_progress(const Json& /*progress*/) { return false; }

  /// Keeps the number of a table's files bounded while it is loaded again and again. It is cheap when there
  /// is nothing to do, and may run while another sink loads the table.
  virtual void compact(const LoadContext& /*context*/) {}

  /// The destination's rows. It must exist.
  virtual std::unique_ptr<Source> read_back() = 0;
  /// The same, but it may leave out the other rows and columns. The destination has all that are named.
  virtual std::unique_ptr<Source> look_up(const Lookup& /*lookup*/) { return read_back(); }
};

}  // namespace inlet
