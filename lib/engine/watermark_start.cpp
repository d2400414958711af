#include "engine/watermark_start.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "engine/start.h"
#include "engine/stored_rows.h"
#include "engine/watermark_copy.h"
#include "engine/watermark_value.h"

namespace inlet {
namespace {

/// The destination's highest value, or a lower one where rows may still arrive below it.
std::string adopted_floor(const PassInput& input, const Field& column, const std::string& high) {
  const std::unique_ptr<Watermarks> order = input.open.source->watermarks(column.name);
  const WatermarkProbe probe = order->probe(high, 0, input.context);
  if (probe.high && !probe.settled) {
    input.context.findings.warn(
        "a transaction that is open at the source may still add rows below the adopted watermark");
  }
  const std::string& lookback = input.open.task.read.lookback;
  std::string floor = high;
  for (const auto& lower :
       {probe.settled, lookback.empty() ? std::nullopt : step_back(column.type, high, lookback)}) {
    if (lower && order->compare(*lower, floor) < 0) floor = *lower;
  }
  return floor;
}

/// Starts at the destination's highest value and remembers its rows from the floor on, so that rows which tie
/// or commit late are still loaded.
WatermarkState adopt(const PassInput& input, const Field& column) {
  if (const std::vector<std::string> others = input.open.sink->fetch_other_tasks(); !others.empty()) {
    throw Error(ErrorKind::destination,
                fmt::format("cannot adopt a table that {} also loads", quote_all(others)),
                "its highest value may be theirs; give this task's with `inlet watermark set`");
  }
  StoredRows stored(input.open, input.schema, input.context.cancel);
  const size_t index = require_field(stored.schema(), column.name, "destination's watermark column");
  const Column highest = stored.fetch_highest(index);

  WatermarkState state = initial_state(input.open.identity, column.name);
  state.started = true;
  // Only the source knows the order of text, so with text every row is remembered.
  Column floor(column.type);
  if (highest.size() > 0) {
    state.high = watermark_text(highest, 0);
    state.floor = WatermarkBound{adopted_floor(input, column, *state.high)};
    if (!column.type.is_bytes()) append_parsed(floor, state.floor->value);
  }
  const std::vector<std::string> key = identifying_key(input);
  const bool has_key = std::all_of(key.begin(), key.end(), [&](const std::string& name) {
    return find_field(stored.schema(), name).has_value();
  });
  state.hashed =
      identifying_columns(stored.schema(), has_key ? key : std::vector<std::string>(), column.name);
  const RowHasher hasher = *RowHasher::over(stored.schema(), state.hashed);
  RowSetBuilder remembered;
  stored.scan([&](const Batch& batch) {
    const Column& stamps = batch.columns[index];
    std::vector<uint32_t> rows;
    for (uint32_t row = 0; row < batch.rows(); ++row) {
      if (floor.size() == 0 || !is_ordinary(stamps, row) || compare_values(stamps, row, floor, 0) >= 0)
        rows.push_back(row);
    }
    remembered.add(hasher.hash(batch, rows));
    return true;
  });
  state.remembered = remembered.finish();
  input.context.findings.warn(
      fmt::format("adopted the destination's rows, up to {}", quote(state.high.value_or("NULL"))));
  return state;
}

constexpr StartHints watermark_hints = {
    .gap =
        "load it afresh with `inlet refresh`, carry on from the rows that it has now with --adopt, or "
        "choose a value with `inlet watermark set`",
    .takeover =
        "carry on from its highest watermark with --adopt, or append every row with --allow-duplicates"};

/// The user's value in inlet's own spelling, unless that is less precise.
std::string canonical(const Type& type, const std::string& value) {
  Column parsed(type);
  return !type.is_bytes() && append_parsed(parsed, value) == Fit::exact ? text_of(parsed, 0) : value;
}

/// Data Factory writes every date and time as an instant in UTC, whatever its column holds.
std::string from_instant(const Type& type, const std::string& value) {
  ParsedTimestamp time;
  if ((type.id != TypeId::date && type.id != TypeId::timestamp_ntz) || !parse_timestamp(value, time))
    return value;
  std::string text;
  if (type.id == TypeId::date) {
    append_date(text, static_cast<int32_t>(floor_div(time.micros, micros_per_day)));
  } else if (time.was_cut) {
    text = replace_all(replace_all(value, "T", " "), "Z", "");
  } else {
    append_timestamp(text, time.micros);
  }
  return text;
}

WatermarkMove move_to_copy(const PassInput& input, const Field& column,
                           const std::optional<WatermarkState>& saved) {
  const std::optional<std::string>& value = input.open.task.read.start;
  if (!value) return {initial_state(input.open.identity, column.name), -1};
  try {
    return move_to(*value, input.open, input.schema, column, saved);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::config) throw;
    throw error.within("watermarkColumnStartValue in DataLoadingBehaviorSettings");
  }
}

bool is_edit(const PassInput& input, const std::optional<WatermarkState>& stored) {
  const ReadSpec& read = input.open.task.read;
  if (!read.copy) return false;
  if (stored && has_new_value(read, *stored)) return true;
  if (input.destination.gap.empty()) return false;
  // Emptying the table and putting the row back as it first was asks for the first load again.
  return read.copy->commit ? read.copy->is_edited && !stored : !input.destination.has_rows;
}

WatermarkStart obey_edit(const PassInput& input, const Field& column,
                         const std::optional<WatermarkState>& saved) {
  const Task& task = input.open.task;
  WatermarkMove move = move_to_copy(input, column, saved);
  if (!input.destination.has_rows && !input.destination.gap.empty()) move.state.started = false;
  const bool repeats =
      move.rise.value_or(-1) < 0 && input.destination.has_rows && task.write.mode == WriteMode::append;
  input.context.findings.warn(
      fmt::format("the start value was edited, so the load takes {}{}",
                  task.read.start ? "the rows above " + quote(*task.read.start) : "all rows",
                  repeats ? "; any that the destination has are added again" : ""));
  return {.state = std::move(move.state), .adopted = true};
}

/// A row's first value may be older than what a full load, or Data Factory, has put in the destination since.
/// Returns whether that has rows with no stamp.
bool check_first_value(const PassInput& input, const Field& column, const std::string& value,
                       Takeover takeover) {
  bool has_null = false;
  Column highest(column.type);
  try {
    StoredRows stored(input.open, input.schema, input.context.cancel);
    highest = stored.fetch_highest(
        require_field(stored.schema(), column.name, "destination's watermark column"), &has_null);
  } catch (const Error& error) {
    if (error.retryable() || error.kind() == ErrorKind::cancelled || error.kind() == ErrorKind::timeout)
      throw;
    input.context.findings.warn(
        "cannot tell whether the destination has rows above the start value already: " + error.message());
  }
  if (highest.size() == 0 || takeover == Takeover::allow_duplicates) return has_null;
  const std::string high = watermark_text(highest, 0);
  if (input.open.source->watermarks(column.name)->compare(high, value) <= 0) return has_null;
  throw Error(
      ErrorKind::destination,
      fmt::format(
          "the destination has rows up to {} = {}, so those above the start value {} would be added twice",
          column.name, quote(high), quote(value)),
      "carry on from its highest watermark with --adopt, or append them all the same with "
      "--allow-duplicates; `inlet refresh` replaces its rows");
}

/// Whether a first load adds to rows that can only be this task's, from before it had a position.
bool appends_to_own_rows(const PassInput& input, const Start& start) {
  const Task& task = input.open.task;
  return task.write.mode == WriteMode::append && input.destination.has_rows && !start.truncates &&
         !is_reset(input.destination.position) &&
         !OptionReader(task.destination.options).take("preCopyScript") &&
         input.open.sink->fetch_other_tasks().empty();
}

/// A value that inlet wrote describes the destination of that time. It is of use only where that destination
/// still has its rows, and has lost the position alone.
WatermarkStart start_from_copy(const PassInput& input, const Field& column, const Start& start,
                               Takeover takeover) {
  const ReadSpec& read = input.open.task.read;
  const DestinationState& destination = input.destination;
  if (read.copy->is_edited || !read.copy->commit) {
    WatermarkState state = move_to_copy(input, column, std::nullopt).state;
    // Data Factory's delta loads have left out the rows with no stamp; a full load has not.
    state.started = !read.copy->commit && appends_to_own_rows(input, start) &&
                    check_first_value(input, column, *state.high, takeover);
    return {std::move(state), start.truncates};
  }
  const bool is_filled = destination.has_rows && !is_reset(destination.position);
  if (is_filled && input.open.sink->fetch_other_tasks().empty())
    return {move_to_copy(input, column, std::nullopt).state};
  if (!is_reset(destination.position)) {
    input.context.findings.warn(
        fmt::format("the destination has no position for the rows up to {}, so they are loaded afresh",
                    quote(*read.start)));
  }
  return {initial_state(input.open.identity, column.name), start.truncates, false, is_filled};
}

WatermarkStart usual_start(const PassInput& input, const Field& column, std::optional<WatermarkState> saved,
                           Takeover takeover) {
  const SourceIdentity& source = input.open.identity;
  const ReadSpec& read = input.open.task.read;
  const Start start = choose_start(input.open, input.destination, saved.has_value(), takeover,
                                   watermark_hints, input.context.findings);
  if (start.from == Start::From::destination) return {.state = adopt(input, column), .adopted = true};
  if (start.from == Start::From::nothing) {
    if (!read.start || start.adopts)
      return {initial_state(source, column.name), start.truncates, start.adopts, start.joins};
    if (read.copy) return start_from_copy(input, column, start, takeover);
    return {state_above(source, column.name, *read.start), start.truncates};
  }
  if (const std::string changed = what_changed(*saved, source, column.name); !changed.empty()) {
    throw Error(ErrorKind::gap,
                fmt::format("{} has changed since the task loaded up to {} = {}", changed, saved->column,
                            quote(saved->high.value_or("NULL"))),
                "load it afresh with `inlet refresh`, or carry on from a value with `inlet watermark set`");
  }
  return {std::move(*saved)};
}

/// Of the saved position, which may be damaged, only the record of its copy lives on.
WatermarkStart refresh_start(const PassInput& input, const Field& column) {
  WatermarkState state = initial_state(input.open.identity, column.name);
  carry_on(state, copy_record_of(input.destination.position), input.open.task.read);
  return {std::move(state), true};
}

}  // namespace

std::vector<std::string> identifying_key(const PassInput& input) {
  const Task& task = input.open.task;
  if (task.write.merges()) return {};
  std::vector<std::string> key = task.read.key;
  for (std::string& name : key) name = input.schema[require_field(input.schema, name, "key column")].name;
  return key.empty() ? input.source_key : key;
}

WatermarkMove move_to(const std::string& value, const OpenTask& open, const Schema& schema,
                      const Field& column, const std::optional<WatermarkState>& saved) {
  const std::unique_ptr<Watermarks> order = open.source->watermarks(column.name);
  const std::string high =
      canonical(column.type, open.task.read.copy ? from_instant(column.type, value) : value);
  // Comparing is also what checks the value.
  order->compare(high, high);
  WatermarkMove move{state_above(open.identity, column.name, high), std::nullopt};
  if (!saved || !saved->high || !equals_ignoring_case(saved->column, column.name)) return move;
  move.rise = order->compare(high, *saved->high);
  if (*move.rise >= 0 && RowHasher::over(schema, saved->hashed)) {
    move.state.hashed = saved->hashed;
    move.state.remembered = saved->remembered;
    // Carrying on from the same value still takes the rows that tie with it.
    if (move.rise == 0) move.state.floor = saved->floor;
  }
  return move;
}

WatermarkStart find_start(const PassInput& input, const Field& column, Takeover takeover) {
  if (takeover == Takeover::refresh) return refresh_start(input, column);
  const ReadSpec& read = input.open.task.read;
  const bool has_gap = !input.destination.gap.empty();
  const std::optional<WatermarkState> stored =
      has_gap && !read.copy ? std::nullopt : watermark_state_of(input.destination.position);
  const std::optional<WatermarkState> saved = has_gap ? std::nullopt : stored;
  WatermarkStart start =
      is_edit(input, stored) ? obey_edit(input, column, saved) : usual_start(input, column, saved, takeover);
  carry_on(start.state, stored, read);
  return start;
}

}  // namespace inlet
