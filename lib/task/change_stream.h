#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "task/source.h"
#include "task/task.h"

// A database's log of changes, read once for many tables.
namespace inlet {

/// The end of a transaction in a source's log. It is printable, and a later one sorts higher as bytes.
using LogPosition = std::string;

enum class ChangeKind : int8_t {
  insert,
  update,
  /// Only the key's columns need hold values.
  remove,
  /// The new row of an update that changed the key. It comes right after the removal of the old key.
  rekey,
};

/// The columns that follow a table's own in a batch of changes.
namespace change_field {
enum : size_t {
  /// A ChangeKind.
  kind,
  /// The LogPosition of the change's transaction, and when that was committed.
  position,
  time,
  /// NULL, or a byte for each of the table's columns: 1 where the log leaves the value out because it did not
  /// change. The column then holds NULL.
  unchanged,
  count,
};

inline Schema schema() {
  return {{"kind", TypeId::int8, false},
          {"position", TypeId::string, false},
          {"time", TypeId::timestamp, false},
          {"unchanged", TypeId::binary}};
}
}  // namespace change_field

struct CapturedTable {
  /// Resolved.
  Endpoint source;
  /// The source's columns by which the destination tells rows apart. Empty takes the primary key.
  std::vector<std::string> key = {};
  /// The destination only adds rows, so the table needs no key.
  bool appends = false;
};

/// How far a table has come.
struct TableMark {
  /// The destination has every transaction up to this one, and no later one.
  LogPosition position;
  /// What the stream needs to tell later that the table was altered or replaced. Small, and opaque to others.
  Json layout = {};
};

/// All of a table's rows as of one place in the log, with the types and values that its changes have.
class TableSnapshot {
 public:
  virtual ~TableSnapshot() = default;

  virtual Source& source() = 0;
  /// Of the source's latest plan.
  virtual TableMark mark() const = 0;
};

/// Takes one table's changes during one ChangeStream::read, in their order.
class Follower {
 public:
  virtual ~Follower() = default;

  virtual const CapturedTable& table() const = 0;
  /// Only later transactions are wanted.
  virtual const TableMark& mark() const = 0;
  /// For values that changed and rows that are bad. It never throws.
  virtual Findings& findings() = 0;

  /// The table's columns in the batches that follow, and its primary key. It comes before the first batch of
  /// a read, and again when a column is added or dropped.
  virtual void set_columns(const Schema& columns, const std::vector<std::string>& primary_key) = 0;
  /// The layout of the table's next mark, if that is to change.
  virtual void set_layout(const Json& layout) = 0;
  /// change_field::schema follows the columns. A transaction may span batches. The batch is left fit only to
  /// be cleared.
  virtual void add(Batch& changes) = 0;
  /// All earlier rows are gone.
  virtual void truncate(const LogPosition& position, int64_t time_micros) = 0;
  /// The table cannot be followed, and nothing of this read counts for it. The other tables go on. A `gap`
  /// error says that a refresh would mend it.
  virtual void stop(const Error& error) = 0;
};

/// When a read ends. It always ends between transactions.
struct ReadLimits {
  /// At this result of fetch_end, or a later position.
  std::optional<LogPosition> until = {};
  /// Without `until`: how long to wait for a first change, and how long to gather more after it.
  double wait_seconds = 0;
  double gather_seconds = 0;
  /// Sooner, after so many changes. 0 for no limit.
  uint64_t rows_max = 0;
};

/// Thrown by a stream that another process is reading.
class StreamBusy : public Error {
 public:
  explicit StreamBusy(const Error& refusal) : Error(refusal) {}
};

/// Used by one thread at a time, except where it says otherwise. Errors that will pass are retryable, and the
/// stream is then opened afresh.
class ChangeStream {
 public:
  virtual ~ChangeStream() = default;

  /// Why tables cannot be captured: a missing setting or right, with the statement that supplies it as hint.
  struct Obstacle {
    /// An index into the tables, or none if it stops them all.
    std::optional<size_t> table;
    Error error;
  };
  /// Finds them all, and changes nothing.
  virtual std::vector<Obstacle> check(std::span<const CapturedTable> tables) = 0;

  /// Makes the source keep these tables' changes from now on, beside those that it keeps already. It may be
  /// repeated, and comes before a table's snapshot.
  virtual void attach(std::span<const CapturedTable> tables) = 0;
  /// Undoes that for one table.
  virtual void detach(const CapturedTable& table) = 0;
  /// Removes all that inlet created on the source for this stream, and nothing that the user made.
  virtual void release() = 0;

  /// StreamName::id of each stream for which the database keeps its log. Changes nothing.
  virtual std::vector<std::string> fetch_kept_streams() { return {}; }

  /// Thread-safe, also during a read. The snapshot must not outlive the stream.
  virtual std::unique_ptr<TableSnapshot> open_snapshot(const CapturedTable& table) = 0;

  /// A position that covers every transaction committed by now. Thread-safe.
  virtual LogPosition fetch_end() = 0;

  /// Gives each follower the whole transactions after its mark, up to the position that it returns, and may
  /// wait for them. A follower whose changes the log no longer holds is stopped with a gap. The followers may
  /// differ from one read to the next, and go back as far as the last acknowledge; minutes may pass between
  /// reads.
  virtual LogPosition read(std::span<Follower* const> followers, const ReadLimits& limits) = 0;

  /// No table needs the transactions up to here any more.
  virtual void acknowledge(const LogPosition& position) = 0;

  /// For `watermark show`: an object with those of `lag_bytes`, `lag_seconds` and `retained_bytes` that the
  /// source can tell. Changes nothing.
  virtual Json fetch_status(const CapturedTable& table, const TableMark& mark) = 0;
};

/// What a stream is called on its source.
struct StreamName {
  /// At most 32 of a-z, 0-9 and '_'. What inlet creates there is named after it.
  std::string id;
  /// A slot and a publication that the user has made, or empty.
  std::string slot = {};
  std::string publication = {};
};

}  // namespace inlet
