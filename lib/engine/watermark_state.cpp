#include "engine/watermark_state.h"

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"

namespace inlet {
namespace {

std::string filter_of(const SourceIdentity& source) {
  return source.filter.empty() ? "" : digest(trim(source.filter));
}

WatermarkState parse_state(const Json& json, std::shared_ptr<const ReadFile> remembered) {
  WatermarkState state{json["column"].as_string(), json["server"].string_or(), json["filter"].string_or()};
  state.high = json["high"].optional_string();
  if (!json["floor"].is_null())
    state.floor = WatermarkBound{json["floor"].as_string(), json["exclusive"].as_bool()};
  for (const Json& column : json["hashed"].items())
    state.hashed.push_back({column["name"].as_string(), column["type"].as_string()});
  state.started = json["started"].as_bool();
  state.number = json["number"].int_or(0);
  state.obeyed = json["obeyed"].as_strings();
  state.remembered = std::move(remembered);
  const uint64_t bytes = state.remembered ? state.remembered->size() : 0;
  if (bytes != static_cast<uint64_t>(json["remembered"].as_int()) * sizeof(RowHash)) {
    throw Error(ErrorKind::data, "its list of remembered rows is cut short");
  }
  return state;
}

}  // namespace

WatermarkState initial_state(const SourceIdentity& source, const std::string& column) {
  return {column, source.server, filter_of(source)};
}

WatermarkState state_above(const SourceIdentity& source, const std::string& column,
                           const std::string& value) {
  WatermarkState state = initial_state(source, column);
  state.high = value;
  state.floor = WatermarkBound{value, true};
  state.started = true;
  return state;
}

std::string what_changed(const WatermarkState& saved, const SourceIdentity& source,
                         const std::string& column) {
  if (saved.server != source.server) return "its server";
  if (saved.filter != filter_of(source)) return "its query";
  return equals_ignoring_case(saved.column, column) ? "" : "its watermark column";
}

Position to_position(const WatermarkState& state, const std::string& task) {
  Json hashed = Json::array();
  for (const HashedColumn& column : state.hashed)
    hashed.push(Json::object({{"name", column.name}, {"type", column.type}}));
  Json json =
      Json::object({{"kind", "watermark"},
                    {"column", state.column},
                    {"server", state.server},
                    {"filter", state.filter},
                    {"high", state.high},
                    {"floor", state.floor ? Json(state.floor->value) : Json()},
                    {"exclusive", state.floor && state.floor->exclusive},
                    {"started", state.started},
                    {"hashed", hashed},
                    {"remembered", state.remembered ? state.remembered->size() / sizeof(RowHash) : 0}});
  json.set("number", state.number + 1);
  if (!state.obeyed.empty()) json.set("obeyed", state.obeyed);
  return {task, true, json, state.remembered};
}

std::optional<WatermarkState> watermark_state_of(const std::optional<Position>& position) {
  if (!position || position->state["kind"] != Json("watermark")) return std::nullopt;
  try {
    return parse_state(position->state, position->attachment);
  } catch (const Error& error) {
    throw Error(ErrorKind::gap, "the saved position is damaged: " + error.message(),
                "restore the table's _inlet folder, or load it afresh with `inlet refresh`");
  }
}

WatermarkState copy_record_of(const std::optional<Position>& position) {
  WatermarkState state;
  if (!position) return state;
  state.number = position->state["number"].int_or(0);
  state.obeyed = position->state["obeyed"].as_strings();
  return state;
}

}  // namespace inlet
