#include "engine/refresh.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "base/time_zone.h"
#include "columns/predicate.h"

namespace inlet {
namespace {

constexpr int64_t hour_micros = 3600 * micros_per_second;
/// The kind of a position that holds a request and nothing else.
constexpr const char* request_only = "refresh";

const Json& note_of(const std::optional<Position>& position, std::string_view name) {
  static const Json none;
  return position ? position->state[name] : none;
}

Json request_to_json(const RefreshRequest& request) {
  return Json::object({{"id", request.id},
                       {"discard_history", request.discards_history},
                       {"gap", request.gap},
                       {"together", request.together},
                       {"begun", request.has_begun}});
}

bool cleans_files(const Task& task) { return task.read.files.clean != FileRules::Clean::keep; }

/// Empty if a refresh loses nothing.
std::string_view history_at_stake(const Task& task, const DestinationState& destination) {
  if (!destination.has_rows) return {};
  const HistoryColumns usual;
  const bool has_versions =
      find_field(destination.schema, usual.start) && find_field(destination.schema, usual.end);
  const Json& mode = note_of(destination.position, "written")["mode"];
  const bool is_history = mode.is_null() ? task.write.mode == WriteMode::scd2 : mode == Json("scd2");
  if (is_history || ((task.write.merges() || task.write.mirrors) && has_versions))
    return "the earlier versions of the table's rows";
  if (cleans_files(task) || note_of(destination.position, "cleans").bool_or(false))
    return "the rows of any file that has been cleaned away";
  return {};
}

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

std::optional<RefreshRequest> pending_refresh(const std::optional<Position>& position) {
  const Json& note = note_of(position, "refresh");
  if (note.is_null()) return std::nullopt;
  return RefreshRequest{note["id"].as_string(), note["discard_history"].as_bool(), note["gap"].as_string(),
                        note["together"].as_strings(), note["begun"].as_bool()};
}

bool has_met_refresh(const std::optional<Position>& position, const std::string& id) {
  return note_of(position, "refreshed")["id"] == Json(id);
}

std::optional<int64_t> last_refresh_micros(const std::optional<Position>& position) {
  const Json& time = note_of(position, "refreshed")["at"];
  return time.is_null() ? std::nullopt : std::optional(time.as_int());
}

int64_t next_refresh_micros(const RefreshSpec& spec, int64_t now) {
  if (!spec.window) return now;
  const RefreshWindow& window = *spec.window;
  const TimeZone* zone = TimeZone::find(window.time_zone);
  if (zone == nullptr) {
    throw Error(ErrorKind::config, fmt::format("unknown time zone {} for refreshes", quote(window.time_zone)),
                "use a name such as Europe/Paris");
  }
  for (int64_t day = floor_div(now + zone->offset_at(now), micros_per_day);; ++day) {
    // Day 0 was a Thursday.
    if (!window.days.empty() && std::ranges::count(window.days, (day + 3) % 7) == 0) continue;
    const int64_t start = zone->instant_of(day * micros_per_day + window.start_hour * hour_micros);
    if (now < start + hour_micros) return std::max(now, start);
  }
}

std::optional<std::string> refresh_delay(const RefreshSpec& spec) {
  const int64_t now = now_micros();
  const int64_t start = next_refresh_micros(spec, now);
  if (start == now) return std::nullopt;
  return fmt::format("a refresh waits for a run in its window, the hour from {}", format_instant(start));
}

void require_history_given_up(const Task& task, const DestinationState& destination, bool discards_history,
                              std::string_view action) {
  const std::string_view history = history_at_stake(task, destination);
  if (discards_history || history.empty()) return;
  throw Error(ErrorKind::destination, fmt::format("{} would throw away {}", action, history),
              "pass --discard-history if that is what you want");
}

bool may_refresh_itself(const Task& task, const DestinationState& destination) {
  const std::optional<double>& hours = task.refresh.automatic_after_hours;
  if (!hours || (!task.refresh.discards_history && !history_at_stake(task, destination).empty()))
    return false;
  const std::optional<int64_t> last = last_refresh_micros(destination.position);
  return !last || static_cast<double>(now_micros() - *last) >= *hours * hour_micros;
}

void record_refresh(Sink& sink, const std::string& task_key, const std::string& task_name,
                    const RefreshRequest& request, const LoadContext& context) {
  edit_position(sink, task_key, context, [&](const DestinationState& destination) -> std::optional<Commit> {
    const RefreshRequest earlier = pending_refresh(destination.position).value_or(RefreshRequest());
    const bool is_there = earlier.id == request.id && (earlier.has_begun || !request.has_begun);
    if (!destination.exists || is_there || has_met_refresh(destination.position, request.id))
      return std::nullopt;
    const RefreshRequest joined{request.id, request.discards_history || earlier.discards_history,
                                destination.gap.empty() ? earlier.gap : destination.gap, request.together,
                                request.has_begun || earlier.has_begun};
    Position position =
        destination.position.value_or(Position{task_name, false, Json::object({{"kind", request_only}})});
    position.state.set("refresh", request_to_json(joined));
    if (joined.has_begun) position.incremental = false;
    return Commit{.position = std::move(position)};
  });
}

bool withdraw_refresh(Sink& sink, const std::string& task_key, const LoadContext& context) {
  return edit_position(
      sink, task_key, context, [&](const DestinationState& destination) -> std::optional<Commit> {
        const std::optional<RefreshRequest> request = pending_refresh(destination.position);
        if (!request) return std::nullopt;
        const std::string& gap = destination.gap.empty() ? request->gap : destination.gap;
        if (!gap.empty() || request->has_begun) {
          throw Error(ErrorKind::gap,
                      "the refresh cannot be cancelled, since " +
                          (gap.empty() ? "it has begun for a shared table" : gap),
                      "let a run complete it, or choose a position with `inlet watermark set` or `reset`");
        }
        Commit commit{.position = destination.position};
        commit.position->state.erase("refresh");
        return commit;
      });
}

void look_past_request(DestinationState& destination) {
  const std::optional<RefreshRequest> request = pending_refresh(destination.position);
  if (request && destination.gap.empty()) destination.gap = request->gap;
  if (note_of(destination.position, "kind") == Json(request_only)) destination.position.reset();
}

void carry_refresh(const std::optional<Position>& before, Position& next) {
  carry_last_refresh(before, next);
  std::optional<RefreshRequest> request = pending_refresh(before);
  if (!request) return;
  // No load gets past a gap unless the user has closed it.
  request->gap.clear();
  next.state.set("refresh", request_to_json(*request));
}

void mark_refreshed(Position& next, const std::string& id) {
  next.state.erase("refresh");
  next.state.set("refreshed", Json::object({{"id", id}, {"at", now_micros()}}));
}

void carry_last_refresh(const std::optional<Position>& before, Position& next) {
  if (const Json& last = note_of(before, "refreshed"); !last.is_null()) next.state.set("refreshed", last);
}

void note_definition(const Task& task, const std::optional<Position>& before, Position& next) {
  if (!task.read.filter.empty()) next.state.set("row_filter", filter_digest(task));
  const bool is_kept = task.write.mirrors || !next.state["stream"].is_null();
  if (is_kept && next.incremental) next.state.set("written", way_of_writing(task.write));
  if (cleans_files(task) || note_of(before, "cleans").bool_or(false)) next.state.set("cleans", true);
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

bool edit_position(Sink& sink, const std::string& task_key, const LoadContext& context,
                   const std::function<std::optional<Commit>(const DestinationState&)>& edit) {
  // A task that is loaded continuously may commit several times a second.
  constexpr int attempts_max = 200;
  for (int attempt = 0; attempt < attempts_max; ++attempt) {
    context.cancel.check();
    sink.recover();
    const std::optional<Commit> commit = edit(sink.inspect(task_key));
    if (!commit) return attempt > 0;
    if (sink.begin({})->commit(*commit, context) == CommitOutcome::committed) return true;
  }
  throw Error(ErrorKind::destination, "other runs keep moving the task's position", "try again")
      .as_retryable();
}

}  // namespace inlet
