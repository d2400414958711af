#include "base/error.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "task/json_parts.h"

namespace inlet::task_json {
namespace {

const std::vector<std::string> weekdays = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday"};

RefreshWindow parse_window(const Json& json) {
  allow_keys(json, {"start_hour", "days", "time_zone"});
  if (json["start_hour"].is_null()) throw Error(ErrorKind::config, "'start_hour' is missing");
  const int64_t hour = json["start_hour"].as_int();
  if (hour < 0 || hour > 23)
    throw Error(ErrorKind::config, fmt::format("'start_hour' cannot be {}", hour),
                "use an hour from 0 to 23");
  RefreshWindow window{static_cast<int>(hour)};
  for (const std::string& day : json["days"].as_strings())
    window.days.push_back(static_cast<int>(index_of("day", day, weekdays)));
  window.time_zone = json["time_zone"].string_or(window.time_zone);
  if (TimeZone::find(window.time_zone) == nullptr) {
    throw Error(ErrorKind::config, fmt::format("unknown time zone {}", quote(window.time_zone)),
                "use a name such as Europe/Paris");
  }
  return window;
}

Json window_to_json(const RefreshWindow& window) {
  Json json = Json::object({{"start_hour", window.start_hour}});
  Json days;
  for (const int day : window.days) days.push(weekdays.at(static_cast<size_t>(day)));
  if (!days.is_null()) json.set("days", std::move(days));
  return json.set("time_zone", window.time_zone);
}

}  // namespace

RefreshSpec parse_refresh(const Json& json) {
  allow_keys(json, {"requested", "discard_history", "window", "automatic_after_hours"});
  RefreshSpec refresh{json["requested"].bool_or(false), json["discard_history"].bool_or(false)};
  if (!json["window"].is_null()) refresh.window = parse_window(json["window"]);
  refresh.automatic_after_hours = amount(json, "automatic_after_hours");
  return refresh;
}

Json refresh_to_json(const RefreshSpec& refresh) {
  Json json;
  if (refresh.is_requested) json.set("requested", true);
  if (refresh.discards_history) json.set("discard_history", true);
  if (refresh.window) json.set("window", window_to_json(*refresh.window));
  if (refresh.automatic_after_hours) json.set("automatic_after_hours", *refresh.automatic_after_hours);
  return json;
}

}  // namespace inlet::task_json
