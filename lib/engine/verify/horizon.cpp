#include "engine/verify/horizon.h"

#include <algorithm>

#include "base/text.h"
#include "engine/pass.h"

namespace inlet::verify {
namespace {

class NothingLoaded : public Horizon {
 public:
  void judge(const Batch& /*batch*/, const Json& /*split*/, std::span<Role> roles) override {
    std::ranges::fill(roles, Role::pending);
  }
};

class FullHorizon : public Horizon {
 public:
  explicit FullHorizon(std::string surplus_reason) : surplus_reason_(std::move(surplus_reason)) {}

  Outlook outlook() const override { return {surplus_reason_}; }

 private:
  std::string surplus_reason_;
};

/// A load replaces a file that it names. A script with no condition is taken to empty the table before each
/// load.
bool adds_again(const Workplace& place, const DestinationState& destination) {
  if (!appends_in_full(place.open.task) || !destination.position ||
      destination.position->state["runs"].items().size() < 2)
    return false;
  if (OptionReader(place.open.task.destination.options).take("fileName")) return false;
  const std::string script = to_lower(place.script);
  const auto has = [&](const char* word) { return script.find(word) != npos; };
  return has("where") || !(has("truncate") || has("delete") || has("drop"));
}

}  // namespace

std::unique_ptr<Horizon> find_horizon(const Workplace& place, const DestinationState& destination,
                                      bool is_shared) {
  const Task& task = place.open.task;
  if (task.read.method == ReadMethod::full)
    return std::make_unique<FullHorizon>(
        adds_again(place, destination) ? "each run has appended all rows again" : "");
  const bool has_position = destination.position && destination.position->incremental;
  if (!has_position && destination.has_rows && !is_shared) {
    place.context.findings.warn("the task has no position, so all of the source's rows count as loaded");
    return std::make_unique<Horizon>();
  }
  if (task.read.method == ReadMethod::watermark) return watermark_horizon(place, destination);
  if (task.read.method == ReadMethod::new_files) return files_horizon(place, destination);
  if (!change_position_of(destination.position)) return std::make_unique<NothingLoaded>();
  return changes_horizon(place, destination);
}

}  // namespace inlet::verify
