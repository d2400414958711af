#include "engine/refresh.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/time.h"
#include "base/time_zone.h"
#include "engine/definition_notes.h"
#include "engine/position_edit.h"

namespace inlet {
namespace {

constexpr int64_t hour_micros = 3600 * micros_per_second;
/// The kind of a position that holds a request and nothing else.
constexpr const char* request_only = "refresh";

Json request_to_json(const RefreshRequest& request) {
  return Json::object({{"id", request.id},
                       {"discard_history", request.discards_history},
                       {"gap", request.gap},
                       {"together", request.together},
                       {"begun", request.has_begun}});
}

/// Empty if a refresh loses nothing.
std::string_view history_at_stake(const Task& task, const DestinationState& destination) {
  if (!destination.has_rows) return {};
  const HistoryColumns usual;
  const bool has_versions =
      find_field(destination.schema, usual.start) && find_field(destination.schema, usual.end);
  if (has_kept_history(task, destination.position) ||
      ((task.write.merges() || task.write.mirrors) && has_versions))
    return "the earlier versions of the table's rows";
  if (has_cleaned_files(task, destination.position)) return "the rows of any file that has been cleaned away";
  return {};
}

/// The first instant from `now` on at which a refresh may start.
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

std::optional<std::string> refresh_delay(const RefreshSpec& spec) {
  const int64_t now = now_micros();
  const int64_t start = next_refresh_micros(spec, now);
  if (start == now) return std::nullopt;
  return fmt::format("a refresh waits for a run in its window, the hour from {}", format_instant(start));
}

Error would_throw_away(std::string_view action, std::string_view rows) {
  return {ErrorKind::destination, fmt::format("{} would throw away {}", action, rows),
          "pass --discard-history if that is what you want"};
}

void require_history_given_up(const Task& task, const DestinationState& destination, bool discards_history,
                              std::string_view action) {
  const std::string_view history = history_at_stake(task, destination);
  if (!discards_history && !history.empty()) throw would_throw_away(action, history);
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

}  // namespace inlet
