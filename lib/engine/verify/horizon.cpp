#include "engine/verify/horizon.h"

#include <algorithm>

#include "base/text.h"
#include "engine/pass.h"
#include "engine/position_edit.h"

namespace inlet::verify {
namespace {

class NothingLoaded : public Horizon {
 public:
  void judge(const Batch& /*batch*/, const Json& /*split*/, std::span<Role> roles) override {
    std::ranges::fill(roles, Role::pending);
  }
};

/// A load replaces a file that it names. A script with no condition is taken to empty the table before each
/// load.
bool is_replaced(const Workplace& place) {
  const Task& task = place.open.task;
  if (task.write.mode == WriteMode::overwrite || OptionReader(task.destination.options).take("fileName"))
    return true;
  const std::string script = to_lower(place.script);
  const auto has = [&](const char* word) { return script.find(word) != npos; };
  return !has("where") && (has("truncate") || has("delete") || has("drop"));
}

class FullHorizon : public Horizon {
 public:
  FullHorizon(const Workplace& place, const DestinationState& destination)
      : outlook_{.is_replaced = is_replaced(place)} {
    if (appends_in_full(place.open.task) && !outlook_.is_replaced &&
        note_of(destination.position, "runs").items().size() > 1)
      outlook_.surplus_reason = "each run has appended all rows again";
  }

  Outlook outlook() const override { return outlook_; }

 private:
  Outlook outlook_;
};

}  // namespace

std::unique_ptr<Horizon> find_horizon(const Workplace& place, const DestinationState& destination,
                                      bool is_shared) {
  const Task& task = place.open.task;
  if (task.read.method == ReadMethod::full) return std::make_unique<FullHorizon>(place, destination);
  if (!destination.exists)
    place.context.findings.warn("the destination does not exist, so all rows are pending");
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
