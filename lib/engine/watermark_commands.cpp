#include "engine/watermark_commands.h"

#include "base/text.h"
#include "columns/format.h"
#include "engine/capture/admin.h"
#include "engine/definition_notes.h"
#include "engine/file_chain.h"
#include "engine/mapping.h"
#include "engine/refresh.h"
#include "engine/start.h"
#include "engine/stored_rows.h"
#include "engine/watermark_copy.h"
#include "engine/watermark_start.h"
#include "engine/watermark_value.h"
#include "state/positions.h"

namespace inlet {

std::optional<std::string> progress_of(const std::optional<Position>& position) {
  if (const std::optional<FileChain> chain = file_chain_of(position)) return count_of(chain->files, "file");
  const std::optional<WatermarkState> saved = watermark_state_of(position);
  return saved ? saved->high : change_position_of(position);
}

Json describe_position(const OpenTask& open, const std::string& destination,
                       const std::optional<Position>& position) {
  const std::optional<WatermarkState> saved = watermark_state_of(position);
  return Json::object(
      {{"task", open.identity.name},
       {"destination", destination},
       {"column", saved ? saved->column : open.task.read.column},
       {"position", progress_of(position)},
       {"rereads_from",
        saved && saved->floor && !saved->floor->exclusive ? Json(saved->floor->value) : Json()}});
}

WatermarkEditor::WatermarkEditor(const Task& task, StateFile& state, const Connections& connections,
                                 const CancelToken& cancel)
    : state_(state),
      connections_(connections),
      cancel_(cancel),
      open_(task, connections, cancel),
      shown_(connections.describe(task.destination)),
      destination_(open_.sink->inspect(open_.key)),
      awaits_refresh_(pending_refresh(destination_.position).has_value()) {
  look_past_request(destination_);
}

Json WatermarkEditor::show() {
  Json description = describe_position(open_, shown_, destination_.position);
  describe_stream(description, open_, destination_, state_, connections_, cancel_);
  if (awaits_refresh_) description.set("refresh", "pending");
  if (!destination_.gap.empty()) description.set("gap", destination_.gap);
  const std::optional<WatermarkState> saved = watermark_state_of(destination_.position);
  if (saved && has_new_value(open_.task.read, *saved)) description.set("edited_to", open_.task.read.start);
  return description;
}

Json WatermarkEditor::set(const std::string& value, bool allow_duplicates) {
  if (open_.task.read.method == ReadMethod::new_files) {
    throw Error(
        ErrorKind::config, "a task that loads new files has no value to set",
        "load every file again with `inlet refresh`, or leave out old files with the option modifiedAfter");
  }
  if (open_.task.read.method == ReadMethod::changes) {
    throw Error(ErrorKind::config, "a task that follows changes cannot be moved to another place in the log",
                "load it afresh with `inlet refresh`, or start again with `inlet watermark reset`");
  }
  const Schema schema = open_.source->fetch_schema(known_types(open_.task, destination_.schema));
  const Field& column = schema[require_field(schema, open_.task.read.column, "watermark column")];
  require_watermark_type(column);
  // After a gap, the saved value says nothing about the destination's rows.
  const std::optional<WatermarkState> saved = watermark_state_of(destination_.position);
  WatermarkMove move = move_to(value, open_, schema, column, destination_.gap.empty() ? saved : std::nullopt);
  if (move.rise && *move.rise < 0)
    refuse_duplicates(allow_duplicates, fmt::format("going back from {}", quote(*saved->high)));
  if (!move.rise && !allow_duplicates)
    compare_with_rows(schema, column, *open_.source->watermarks(column.name), *move.state.high);
  carry_on(move.state, saved, open_.task.read);
  const Position position = to_position(move.state, open_.identity.name);
  Json description = commit(position, schema);
  commit_for_copy_ = inlet::commit_for_copy(open_.task.read, position);
  return description;
}

Json WatermarkEditor::reset(bool allow_duplicates, bool is_released) {
  // A value that inlet has never written over is the user's own start, and stays.
  if (open_.task.read.copy) commit_for_copy_ = open_.task.read.copy->commit;
  if (!destination_.exists) return show();
  check_reset(allow_duplicates);
  Position position = reset_position(open_.identity.name);
  if (!is_released) carry_stream(destination_, position);
  return commit(position, {});
}

void WatermarkEditor::check_reset(bool allow_duplicates) const {
  if (!open_.task.write.truncate_first) refuse_duplicates(allow_duplicates, "starting again");
}

void WatermarkEditor::compare_with_rows(const Schema& source, const Field& column, Watermarks& order,
                                        const std::string& value) const {
  // A shared table's highest value may be another task's.
  if (!destination_.has_rows || open_.task.write.mode != WriteMode::append ||
      !open_.sink->fetch_other_tasks().empty())
    return;
  StoredRows rows(open_, source, cancel_);
  const std::optional<size_t> index = find_field(rows.schema(), column.name);
  if (!index) return;
  const Column highest = rows.fetch_highest(*index);
  if (highest.size() > 0 && order.compare(value, watermark_text(highest, 0)) < 0) {
    refuse_duplicates(false, fmt::format("going back from {}", quote(watermark_text(highest, 0))));
  }
}

void WatermarkEditor::refuse_duplicates(bool allowed, std::string_view action) const {
  if (allowed || !destination_.has_rows || open_.task.write.mode != WriteMode::append) return;
  throw Error(ErrorKind::destination,
              fmt::format("{} would append rows that {} already has", action, quote(shown_)),
              "pass --allow-duplicates if that is what you want, or load it afresh with `inlet refresh`");
}

Json WatermarkEditor::commit(Position position, const Schema& source) {
  carry_last_refresh(destination_.position, position);
  note_definition(open_.task, destination_.position, position);
  // A position needs a table to live in.
  LoadRequest request;
  if (!destination_.exists)
    request = {map_schema(open_.task, source).fields, false, open_.task.write.partition_by};
  Findings findings;
  const Commit move{.position = position,
                    .dropped_annexes = fetch_links_to_drop(*open_.sink, destination_.position)};
  const CommitOutcome outcome = open_.sink->begin(request)->commit(move, {findings, cancel_});
  if (outcome != CommitOutcome::committed) {
    throw Error(ErrorKind::destination,
                outcome == CommitOutcome::conflict ? "a load moved the position meanwhile"
                                                   : "cannot tell whether the position was saved",
                "look at `inlet watermark show`, then try again");
  }
  Json description = describe_position(open_, shown_, position);
  note_position(*state_.write(), open_.id, description);
  return description;
}

}  // namespace inlet
