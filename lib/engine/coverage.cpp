#include "engine/coverage.h"

namespace inlet {
namespace {

constexpr const char* coverage_note = "coverage";

Json coverage_to_json(const Coverage& coverage) {
  return Json::object(
      {{"basis", coverage.basis}, {"listed", coverage.listed_micros}, {"heard", coverage.heard_micros}});
}

Coverage coverage_in(const Json& state) {
  const Json& note = state[coverage_note];
  return {note["basis"].string_or(), note["listed"].int_or(0), note["heard"].int_or(0)};
}

}  // namespace

Coverage coverage_of(const DestinationState& destination) {
  const Json& state = destination.position->state;
  const Coverage committed = coverage_in(state);
  const Coverage saved =
      destination.progress["head"] == state["head"] ? coverage_in(destination.progress) : Coverage();
  return saved.heard_micros > committed.heard_micros ? saved : committed;
}

void stamp_coverage(const Coverage& coverage, Position& position) {
  if (!coverage.basis.empty()) position.state.set(coverage_note, coverage_to_json(coverage));
}

bool save_coverage(const Coverage& coverage, const std::string& head, Sink& sink) {
  return sink.save_progress(Json::object({{"head", head}, {coverage_note, coverage_to_json(coverage)}}));
}

}  // namespace inlet
