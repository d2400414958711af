#include "engine/capture/roster.h"

#include <algorithm>

#include "base/time.h"

namespace inlet::capture {

Roster::Roster(const Json& json) {
  for (const Json& group : json["groups"].items()) {
    const std::string& seats = group["seats"].as_string();
    for (size_t at = 0; at < seats.size(); at += seat_size)
      put(seats.substr(at, seat_size), group["behind_since"].int_or(0), json["noted"].int_or(0));
  }
}

Json Roster::to_json() const {
  // A thousand tables each store all thousand seats, so these are run together.
  std::map<int64_t, std::string> seats_since;
  for (const auto& [seat, since] : behind_since_) seats_since[since] += seat;
  Json groups = Json::array();
  for (const auto& [since, seats] : seats_since)
    groups.push(Json::object({{"behind_since", since}, {"seats", seats}}));
  return Json::object({{"noted", now_micros()}, {"groups", groups}});
}

size_t Roster::count_awaited() const {
  return std::ranges::count_if(behind_since_,
                               [](const auto& seat) { return seat.second != long_ago_micros; });
}

void Roster::enrol(const std::string& seat) {
  if (!behind_since_.contains(seat)) put(seat, 0, now_micros());
}

void Roster::set_behind(const std::string& seat, bool is_behind) {
  const int64_t now = now_micros();
  const int64_t since = behind_since_[seat];
  put(seat, !is_behind ? 0 : since != 0 ? since : now, now);
}

void Roster::give_up(const std::string& seat) { put(seat, long_ago_micros, now_micros()); }

void Roster::merge(const Roster& other) {
  for (const auto& [seat, noted] : other.noted_micros_) {
    const auto own = noted_micros_.find(seat);
    if (own == noted_micros_.end() || own->second < noted) put(seat, other.behind_since_.at(seat), noted);
  }
}

void Roster::put(const std::string& seat, int64_t since_micros, int64_t noted_micros) {
  behind_since_[seat] = since_micros;
  noted_micros_[seat] = noted_micros;
}

}  // namespace inlet::capture
