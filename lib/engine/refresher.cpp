#include "engine/refresher.h"

#include "base/ids.h"
#include "base/text.h"
#include "engine/definition_notes.h"
#include "engine/joint_refresh.h"

namespace inlet {

bool Refresher::is_asked() const {
  return open_.task.refresh.is_requested && report_.refresh == RefreshStatus::none &&
         environment_.feed == nullptr;
}

/// False if an ordinary load does all that a refresh would.
bool Refresher::ask(const DestinationState& destination) {
  const Task& task = open_.task;
  if (!destination.exists ||
      (task.read.method == ReadMethod::full && task.write.mode == WriteMode::overwrite))
    return false;
  const std::optional<RefreshRequest> earlier = pending_refresh(destination.position);
  const RefreshRequest request{environment_.run_id,
                               task.refresh.discards_history || (earlier && earlier->discards_history)};
  // The table's first task has asked for this one too.
  const bool is_there =
      (earlier && earlier->id == request.id) || has_met_refresh(destination.position, request.id);
  if (!is_there && environment_.sharers.size() > 1) {
    if (!request_together(open_, environment_, context_)) return false;
  } else if (!is_there) {
    require_history_given_up(task, destination, request.discards_history);
    require_all_refreshed(*open_.sink, {});
    if (!is_dry()) record_refresh(*open_.sink, open_.key, open_.identity.name, request, context_);
  }
  request_ = request;
  note_pending(destination);
  return true;
}

void Refresher::note_pending(const DestinationState& destination) {
  report_.refresh = RefreshStatus::pending;
  last_when_pending_ = last_refresh_micros(destination.position);
}

bool Refresher::leave_request() {
  if (!is_asked() || !ask(open_.sink->inspect(open_.key))) return false;
  findings_.warn("another run on this machine is loading this task; it, or the next run, does the refresh");
  return true;
}

Refresher::Step Refresher::choose(DestinationState& destination) {
  before_ = destination.position;
  meets_.reset();
  if (environment_.feed != nullptr) return Step::load;
  if (!is_dry() && owes_positions(destination)) {
    hand_positions_over(*open_.sink, open_.key, context_);
    return Step::look_again;
  }
  request_ = pending_refresh(before_);
  if (is_asked()) {
    if (!ask(destination)) {
      meets_ = environment_.run_id;
    } else if (!is_dry()) {
      return Step::look_again;
    }
  }
  const Step step = decide(destination);
  look_past_request(destination);
  if (step == Step::load) require_same_definition(open_.task, destination);
  return step;
}

Refresher::Step Refresher::decide(const DestinationState& destination) {
  if (!request_) {
    const bool was_met =
        last_refresh_micros(before_) != last_when_pending_ || has_met_refresh(before_, environment_.run_id);
    if (report_.refresh == RefreshStatus::pending)
      report_.refresh = was_met ? RefreshStatus::done : RefreshStatus::cancelled;
    return Step::load;
  }
  note_pending(destination);
  const RefreshSpec& spec = open_.task.refresh;
  if (const std::optional<std::string> delay = refresh_delay(spec); delay && !request_->has_begun) {
    findings_.warn(*delay);
    return Step::load;
  }
  require_history_given_up(open_.task, destination, request_->discards_history || spec.discards_history);
  if (is_dry()) return Step::refresh;
  if (request_->together.empty()) {
    require_all_refreshed(*open_.sink, {});
  } else if (request_->together[0] != open_.key) {
    return follow_first_task();
  }
  meets_ = request_->id;
  return request_->together.empty() ? Step::refresh : Step::refresh_together;
}

Refresher::Step Refresher::follow_first_task() {
  const std::string& first = request_->together[0];
  const bool is_ahead = pending_refresh(open_.sink->inspect(first).position).has_value();
  if (is_ahead && environment_.sharers.size() >= request_->together.size()) {
    findings_.warn("the table's first task does the refresh of them all");
    return Step::wait;
  }
  hand_positions_over(*open_.sink, first, context_);
  if (!pending_refresh(open_.sink->inspect(open_.key).position)) return Step::look_again;
  throw unfinished_joint_refresh();
}

bool Refresher::mend(const Error& error) {
  const Task& task = open_.task;
  if (error.kind() != ErrorKind::gap || request_ || is_dry() || environment_.feed != nullptr ||
      !task.refresh.automatic_after_hours || environment_.sharers.size() > 1)
    return false;
  const DestinationState destination = open_.sink->inspect(open_.key);
  if (!destination.exists || !may_refresh_itself(task, destination) ||
      !open_.sink->fetch_other_tasks().empty())
    return false;
  record_refresh(*open_.sink, open_.key, open_.identity.name, {random_uuid(), task.refresh.discards_history},
                 context_);
  findings_.warn("asked for a refresh, since " + error.message());
  return true;
}

void Refresher::stamp(Position& next, bool has_read) const {
  note_definition(open_.task, meets_ ? std::nullopt : before_, next);
  if (environment_.feed != nullptr && !has_read) carry_definition(before_, next);
  if (environment_.feed != nullptr) return;
  meets_ ? mark_refreshed(next, *meets_) : carry_refresh(before_, next);
}

void Refresher::committed() {
  if (meets_) report_.refresh = RefreshStatus::done;
}

}  // namespace inlet
