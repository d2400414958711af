#include "engine/capture/standing.h"

namespace inlet::capture {
namespace {

/// The progress if it goes on from the position, and otherwise the position's own state.
const Json& latest_note(const DestinationState& destination) {
  const Json& state = destination.position->state;
  const Json& step = destination.progress["step"];
  return !step.is_null() && step == state["step"] ? destination.progress : state;
}

}  // namespace

std::optional<Membership> membership_of(const DestinationState& destination) {
  if (!destination.position || destination.position->state["stream"].is_null()) return std::nullopt;
  const Json& state = destination.position->state;
  return Membership{state["stream"].as_string(), state["seat"].as_string(),
                    latest_note(destination)["roster"]};
}

std::optional<Standing> standing_of(const DestinationState& destination) {
  if (!destination.position || destination.position->state["step"].is_null()) return std::nullopt;
  const Json& state = destination.position->state;
  const Json& note = latest_note(destination);
  return Standing{state["step"].as_string(),
                  state["server"].as_string(),
                  TableMark{note["after"].as_string(), note["layout"]},
                  state["clock"].int_or(0),
                  note["detached"].bool_or(false),
                  state["origin"].string_or()};
}

Position to_position(const Standing& standing, const Membership& membership, const std::string& task) {
  Position position{task, true, to_progress(standing, membership.roster)};
  position.state.set("kind", "changes");
  position.state.set("server", standing.server);
  position.state.set("clock", standing.clock_micros);
  position.state.set("origin", standing.origin);
  add_membership(position, membership);
  return position;
}

Json to_progress(const Standing& standing, const Json& roster) {
  return Json::object({{"step", standing.step},
                       {"after", standing.mark.position},
                       {"layout", standing.mark.layout},
                       {"detached", standing.is_detached},
                       {"roster", roster}});
}

void add_membership(Position& position, const Membership& membership) {
  position.state.set("stream", membership.stream);
  position.state.set("seat", membership.seat);
  position.state.set("roster", membership.roster);
}

}  // namespace inlet::capture
