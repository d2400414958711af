#include "engine/start.h"

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

/// A table that other tasks fill may be shared; one that something else filled may hold our rows already.
void check_takeover(const OpenTask& open, const StartHints& hints, Findings& findings) {
  const std::vector<std::string> others = open.sink->fetch_other_tasks();
  if (others.empty()) {
    throw Error(ErrorKind::destination, "the destination has rows, but no position says which",
                fmt::format("{}; `inlet refresh` replaces its rows", hints.takeover));
  }
  if (open.task.write.mirrors) {
    throw Error(ErrorKind::destination,
                fmt::format("the destination is already loaded from {}", quote_all(others)),
                "give this table another destination, or give up that position with `inlet watermark reset`");
  }
  findings.warn(fmt::format("this is the first load into a table that {} also loads", quote_all(others)));
}

}  // namespace

Start choose_start(const OpenTask& open, const DestinationState& destination, bool has_position,
                   Takeover takeover, const StartHints& hints, Findings& findings) {
  if (takeover == Takeover::refresh) return {.from = Start::From::nothing, .truncates = true, .adopts = true};
  const bool has_rows = destination.has_rows;
  if (!destination.gap.empty()) {
    if (takeover != Takeover::adopt) {
      throw Error(ErrorKind::gap, "the destination may have lost rows that were loaded: " + destination.gap,
                  std::string(hints.gap));
    }
    findings.warn("there was a gap: " + destination.gap);
    return {.from = has_rows ? Start::From::destination : Start::From::nothing, .adopts = true};
  }
  if (has_position) return {};

  const Task& task = open.task;
  const bool is_foreign = has_rows && !is_reset(destination.position);
  if (is_foreign && takeover == Takeover::adopt) return {.from = Start::From::destination, .adopts = true};
  const bool replaces = task.write.truncate_first || task.write.mode == WriteMode::overwrite;
  const bool joins = is_foreign && takeover == Takeover::refuse && !replaces && !task.read.start;
  if (joins) check_takeover(open, hints, findings);
  return {.from = Start::From::nothing, .truncates = task.write.truncate_first && has_rows, .joins = joins};
}

Position reset_position(const std::string& task) { return {task, false, Json::object({{"kind", "reset"}})}; }

bool is_reset(const std::optional<Position>& position) {
  return position && position->state["kind"] == Json("reset");
}

}  // namespace inlet
