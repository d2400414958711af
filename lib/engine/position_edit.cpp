#include "engine/position_edit.h"

#include "base/error.h"
#include "base/ids.h"

namespace inlet {

const Json& note_of(const std::optional<Position>& position, std::string_view name) {
  static const Json none;
  return position ? position->state[name] : none;
}

Json name_commit(Position& position) {
  Json id = random_uuid();
  position.state.set("commit", id);
  return id;
}

bool has_commit(Sink& sink, const std::string& task_key, const Json& commit_id) {
  sink.recover();
  return note_of(sink.inspect(task_key).position, "commit") == commit_id;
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
