#include "engine/definition_notes.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "columns/predicate.h"
#include "engine/position_edit.h"

namespace inlet {
namespace {

/// A digest, since a condition may hold things that do not belong beside a table.
std::string filter_digest(const Task& task) {
  return task.read.filter.empty() ? "" : digest(Predicate::parse(task.read.filter).canonical());
}

/// What decides which rows the table holds for a key.
Json way_of_writing(const WriteSpec& write) {
  const auto folded = [](std::vector<std::string> names) {
    for (std::string& name : names) name = to_lower(name);
    return names;
  };
  std::vector<std::string> keys = folded(write.keys);
  std::ranges::sort(keys);
  const bool is_history = write.mode == WriteMode::scd2;
  return Json::object({{"mode", is_history       ? "scd2"
                                : write.merges() ? "upsert"
                                                 : "append"},
                       {"key", keys},
                       {"sequence_by", folded(is_history ? write.sequence_by : std::vector<std::string>())}});
}

void require_same_writing(const WriteSpec& write, const Json& before) {
  const Json now = way_of_writing(write);
  for (const auto& [setting, value] : before.members()) {
    if (now[setting] == value) continue;
    throw Error(ErrorKind::config,
                fmt::format("the table was loaded with the {} {}, and the task now has {}", setting,
                            value.dump(), now[setting].dump()),
                "put that back, or load the table afresh with `inlet refresh`");
  }
}

}  // namespace

void note_definition(const Task& task, const std::optional<Position>& before, Position& next) {
  if (!task.read.filter.empty()) next.state.set("row_filter", filter_digest(task));
  const bool is_kept = task.write.mirrors || !next.state["stream"].is_null();
  if (is_kept && next.incremental) next.state.set("written", way_of_writing(task.write));
  if (has_cleaned_files(task, before)) next.state.set("cleans", true);
}

void carry_definition(const std::optional<Position>& before, Position& next) {
  for (const char* name : {"row_filter", "written"}) {
    const Json& note = note_of(before, name);
    next.state.erase(name);
    if (!note.is_null()) next.state.set(name, note);
  }
}

void require_same_definition(const Task& task, const DestinationState& destination) {
  const std::optional<Position>& position = destination.position;
  if (!position || !position->incremental || !destination.gap.empty() || task.read.method == ReadMethod::full)
    return;
  require_same_writing(task.write, note_of(position, "written"));
  if (note_of(position, "row_filter").string_or() == filter_digest(task)) return;
  throw Error(ErrorKind::gap, "the task's filter has changed since it loaded the rows that are there",
              fmt::format("load them afresh with `inlet refresh`, {}or put the filter back",
                          task.read.method == ReadMethod::watermark
                              ? "carry on from a value with `inlet watermark set`, "
                              : ""));
}

bool has_kept_history(const Task& task, const std::optional<Position>& position) {
  const Json& mode = note_of(position, "written")["mode"];
  return mode.is_null() ? task.write.mode == WriteMode::scd2 : mode == Json("scd2");
}

bool has_cleaned_files(const Task& task, const std::optional<Position>& position) {
  return task.read.files.clean != FileRules::Clean::keep || note_of(position, "cleans").bool_or(false);
}

}  // namespace inlet
