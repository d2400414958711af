#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/options.h"
#include "columns/type.h"
#include "task/column_choice.h"
#include "task/file_rules.h"

namespace inlet {

/// A source object or a destination. In a Task the location may be a connection's name or hold `${...}`
/// references; a connector gets it resolved.
struct Endpoint {
  std::string location;
  /// Empty where the location alone names the object, or for a database's default schema.
  std::string schema = {};
  /// With a query, its name, which may be empty.
  std::string table = {};
  std::string query = {};
  Options options = {};
  /// The database to use if the location names a server and no database.
  std::string database = {};
  /// A connection of this name need not exist: the name is then a folder of the lake.
  bool lake = false;
  /// Other names to try, in order, if the location's connection does not exist.
  std::vector<std::string> aliases = {};
  /// For the `{Name}` placeholders in the connection's URL. They are data, and are escaped.
  Options values = {};
  /// Set by the engine. A source may give NULL for the other columns, unless they are its key.
  ColumnChoice needed = {};
  /// For `{workspaceId}` in the lake's location.
  std::string workspace = {};
};

enum class ReadMethod {
  full,
  watermark,
  /// Each file once.
  new_files,
  /// What the source's own log says has changed.
  changes,
};

/// Says where ReadSpec::start comes from, if it is a copy of the watermark that a user may edit.
struct WatermarkCopy {
  /// The number of the commit after which inlet last wrote the copy. None if it never has.
  std::optional<int64_t> commit = {};
  /// The value is no longer the one that inlet wrote.
  bool is_edited = false;
};

/// For the changes of a database. Tasks that agree in this and in their database share a stream.
struct CaptureSpec {
  /// A slot and a publication that the user has made, or empty.
  std::string slot = {};
  std::string publication = {};
  /// The location where a gateway stages the changes, or empty.
  std::string staging = {};
  /// For how long a table that is stopped, or left out of the runs, makes the source keep its changes.
  double detach_after_seconds = 3 * 86'400;

  bool operator==(const CaptureSpec&) const = default;
};

struct ReadSpec {
  ReadMethod method = ReadMethod::full;
  std::string column = {};
  /// A span of time, or a number for a numeric column. Empty for none.
  std::string lookback = {};
  /// The first load takes only rows above this.
  std::optional<std::string> start = {};
  /// A row whose watermark is NULL fails the load.
  bool fails_on_null = false;
  /// The source columns by which an append recognises the rows that it has loaded. Empty takes the primary
  /// key.
  std::vector<std::string> key = {};
  FileRules files = {};
  std::optional<WatermarkCopy> copy = {};
  CaptureSpec capture = {};
  /// A condition on the source's columns, in the SQL of columns/predicate.h. Other rows are left out, and a
  /// merge deletes them. Empty takes all.
  std::string filter = {};
  /// A merge deletes the rows that meet this condition.
  std::string deleted_when = {};
  /// If set, a watermark's merge also deletes the keys that the source no longer has, at most this often.
  std::optional<double> key_sync_seconds = {};
};

enum class WriteMode {
  /// As append, but a destination that exists is refused.
  create,
  append,
  overwrite,
  /// Replaces the rows that have the same key, and adds the others.
  upsert,
  /// As upsert, but a replaced row is kept and marked as ended.
  scd2,
};

/// The columns that say when each version of a row held.
struct HistoryColumns {
  std::string start = "__START_AT";
  /// NULL while the version is current.
  std::string end = "__END_AT";
  /// A boolean that says the same, or empty for none.
  std::string current = {};

  bool operator==(const HistoryColumns&) const = default;
};

struct WriteSpec {
  WriteMode mode = WriteMode::create;
  std::vector<std::string> partition_by = {};
  /// The task's first load replaces the destination's rows.
  bool truncate_first = false;
  /// False stores zone-less timestamps as UTC instants.
  bool timestamp_ntz = true;
  /// For upsert and scd2, by the destination's names. Empty takes the source's primary key.
  std::vector<std::string> keys = {};
  HistoryColumns history = {};
  /// A destination's column takes a wider type when the source's has one; see columns/widen.h.
  bool widens = false;
  /// For upsert and scd2, the destination's columns that order a key's changes; see Merge::order_by. The
  /// history columns of scd2 then take their values, as a struct if there are several.
  std::vector<std::string> sequence_by = {};
  /// A column that the source has dropped is marked as inactive, and cannot come back without a refresh.
  bool marks_dropped = false;
  /// An overwrite removes and retypes no column. Users know it as the destination's option `keepColumns`.
  bool keeps_columns = false;
  /// The destination is the copy of this source alone: no other task may have loaded it, its columns take the
  /// source's wider types, and its mode and key change only by a refresh.
  bool mirrors = false;

  bool merges() const { return mode == WriteMode::upsert || mode == WriteMode::scd2; }
};

/// One source column to copy, under a name and a type.
struct ColumnMapping {
  std::string from;
  /// Empty keeps the source's name.
  std::string to;
  std::optional<Type> type;
  /// As Field::length.
  uint32_t length = 0;
  /// If not 0, the column's place in the source, from 1; it stands for `from`.
  uint32_t ordinal = 0;
};

enum class AuditValue {
  constant,
  /// A copy of a source column.
  column,
  /// When the load began.
  now,
  run_id,
  /// See Source::file_of.
  file,
  /// The watermark before the commit, and after it.
  window_start,
  window_end,
  /// See Source::origin_of.
  origin,
};

/// A column that the task adds to its source's. Mappings see it; a row's identity does not.
struct AuditColumn {
  std::string name;
  AuditValue value = AuditValue::constant;
  /// The constant, or the column's name.
  std::string text = {};
};

struct TaskPolicy {
  bool quarantine = false;
  bool strict = false;
  /// 0 for no limit.
  double timeout_seconds = 0;
  int64_t retries = 0;
  /// See CastRules.
  bool truncates = false;
  bool booleans_as_numbers = false;
};

/// An hour of the week's days in which a refresh may start.
struct RefreshWindow {
  int start_hour = 0;
  /// 0 is Monday. Empty for every day.
  std::vector<int> days = {};
  std::string time_zone = "UTC";
};

/// When a task loads its source afresh, and replaces the destination's rows in one commit.
struct RefreshSpec {
  /// This run asks for it. The request is kept with the position until it is met.
  bool is_requested = false;
  /// The user has agreed to lose what the source no longer has: earlier versions, or cleaned files' rows.
  bool discards_history = false;
  std::optional<RefreshWindow> window = {};
  /// If set, a gap asks for a refresh by itself, unless the last one was less than so many hours ago.
  std::optional<double> automatic_after_hours = {};
};

/// One source object, one destination, a way to read and a way to write. Every dialect compiles to these.
struct Task {
  Endpoint source;
  Endpoint destination;
  ReadSpec read = {};
  WriteSpec write = {};
  /// Empty copies every column as it is.
  std::vector<ColumnMapping> columns = {};
  TaskPolicy policy = {};
  std::vector<AuditColumn> audit = {};
  /// If not empty, why inlet cannot run this part of its job. The task then fails, and opens nothing.
  std::string refusal = {};
  /// The refusal is for a fault in the definition, and not for something that inlet lacks.
  bool is_invalid = false;
  /// The `Id` of the control table's row that it was made from.
  std::optional<int64_t> row = {};
  /// The source columns to copy, where `columns` is empty. Unlike a mapping, it outlives a dropped column.
  ColumnChoice copied = {};
  RefreshSpec refresh = {};
};

/// Throws a config error for a name that is no mode.
WriteMode parse_write_mode(const std::string& name);

/// Moves the destination's options that are settings of WriteSpec there.
void take_write_options(Task& task);

/// "schema.table", or as much of that as the endpoint has.
std::string table_name(const Endpoint& endpoint);

/// The form that inlet-tasks(5) describes.
Json to_json(const Task& task);
/// Throws a config error for a key or value that it does not know.
Task task_from_json(const Json& json);

}  // namespace inlet
