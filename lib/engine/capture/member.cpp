#include "engine/capture/member.h"

#include <algorithm>

#include "base/ids.h"
#include "base/parallel.h"
#include "base/time.h"
#include "definitions/job.h"
#include "engine/capture/rows.h"
#include "engine/definition_notes.h"
#include "engine/retries.h"

namespace inlet::capture {
namespace {

constexpr int moves_max = 20;
/// How often a run that repeats spends a commit on a position alone.
constexpr double marking_seconds = 60;

Error asking_for_refresh(const Error& error) {
  if (error.kind() != ErrorKind::gap || error.hint().find("inlet refresh") != std::string::npos) return error;
  return Error(error.kind(), error.message(),
               fmt::format("{}{}load the table afresh with `inlet refresh JOB --table NAME`", error.hint(),
                           error.hint().empty() ? "" : "; or "))
      .with_code(error.code());
}

}  // namespace

Member::Member(const Task& task, const Setting& setting, TaskProgress* progress)
    : task_(task),
      setting_(setting),
      progress_(progress),
      takeover_(setting.environment.takeover),
      is_asked_(task.refresh.is_requested),
      reports_(setting.trigger.repeats() ? setting.environment.run : nullptr, setting.on_report) {}

bool Member::has_ended() const {
  if (is_left_out()) return true;
  if (!setting_.trigger.repeats())
    return survey_at_ == never && (phase_ == Phase::stopped || (phase_ == Phase::following && is_current_));
  if (!stop_ || !stop_->is_permanent) return false;
  const bool awaits_window = table_ && table_->request && table_->request->id != stop_->request;
  return stop_->gap.empty() && !awaits_window;
}

void Member::survey() {
  survey_at_ = never;
  try {
    run_as_borrower([this] { inspect(); });
  } catch (...) {
    tell_withheld();
    if (is_left_out() || (stop_ && stop_->is_permanent)) return survey_again();
    fail(current_error());
  }
}

void Member::survey_again() {
  if (setting_.trigger.repeats()) survey_at_ = steady_seconds() + setting_.survey_seconds;
}

void Member::inspect() {
  const LoadEnvironment& environment = setting_.environment;
  const Task task = task_to_load(task_);
  const CancelToken cancel(&environment.cancel, task.policy.timeout_seconds);
  const OpenTask open(task, environment.connections, cancel,
                      table_ ? std::make_unique<NamedSource>(table_->identity) : nullptr);
  if (!table_ && !task.read.capture.staging.empty())
    open_staging(task.read.capture.staging, environment.connections);
  if (!table_) table_.emplace(open, captured_table(task_, environment.connections));
  const std::string before = table_->fingerprint;
  DestinationState destination = table_->learn(open.sink->inspect(open.key));
  is_known_ = true;
  if (is_left_out()) return;
  if (!setting_.is_dry()) {
    for (const std::string& warning : open.tidy()) warn(warning);
  }
  if ((pass_on_request(open, destination) || ask_for_mending(open, destination)) && !setting_.is_dry())
    destination = table_->learn(open.sink->inspect(open.key));
  if (table_->request || refresh_ == RefreshStatus::pending)
    refresh_ = table_->request ? RefreshStatus::pending : RefreshStatus::none;
  if (const auto delay = table_->request ? refresh_delay(task_.refresh) : std::nullopt) warn(*delay);

  if (stop_ && stop_->is_permanent && table_->fingerprint == before &&
      !(is_refresh_due() && table_->request->id != stop_->request)) {
    tell_withheld();
    return survey_again();
  }
  withheld_.reset();
  stop_.reset();
  decide(open, destination);
}

bool Member::pass_on_request(const OpenTask& open, const DestinationState& destination) {
  // A first load does all that a refresh would.
  const bool asks = is_asked_ && destination.exists;
  if (asks) {
    const bool discards =
        task_.refresh.discards_history || (table_->request && table_->request->discards_history);
    require_history_given_up(task_, destination, discards);
    open.require_sole_writer();
    request_refresh(open, {setting_.environment.run_id, discards});
  }
  is_asked_ = false;
  return asks;
}

bool Member::ask_for_mending(const OpenTask& open, const DestinationState& destination) {
  if (!stop_ || stop_->gap.empty() || table_->request || !may_refresh_itself(task_, destination) ||
      (has_mended_itself_ && !setting_.trigger.repeats()) || !open.sink->fetch_other_tasks().empty())
    return false;
  request_refresh(open, {random_uuid(), task_.refresh.discards_history});
  has_mended_itself_ = true;
  warn("asked for a refresh, since " + stop_->gap);
  return true;
}

void Member::request_refresh(const OpenTask& open, const RefreshRequest& request) {
  Findings findings;
  if (!setting_.is_dry())
    record_refresh(*open.sink, open.key, open.identity.name, request,
                   {findings, setting_.environment.cancel});
  for (const std::string& warning : findings.warnings()) warn(warning);
  table_->request = request;
}

void Member::tell_withheld() {
  if (withheld_) tell(*std::exchange(withheld_, std::nullopt));
}

void Member::decide(const OpenTask& open, const DestinationState& destination) {
  is_refreshing_ = is_refresh_due();
  Findings unheard;
  if (is_refreshing_) {
    require_history_given_up(task_, destination,
                             table_->request->discards_history || task_.refresh.discards_history);
    open.require_sole_writer();
  } else if (choose_capture_start(open, destination, takeover_, unheard).from == Start::From::position) {
    require_same_definition(task_, destination);
    require_same_source();
    mark_ = table_->standing->mark;
    is_current_ = false;
    phase_ = Phase::following;
    return;
  }
  phase_ = Phase::wants_snapshot;
}

void Member::require_same_source() const {
  const CaptureSpec& spec = task_.read.capture;
  if (table_->standing->server != table_->identity.server)
    throw Error(ErrorKind::gap, "the source is another server than the table was loaded from");
  if (!spec.slot.empty() && table_->membership.stream != new_stream_id(spec, table_->id))
    throw Error(ErrorKind::gap, "the table was loaded through another slot");
  if (table_->standing->is_detached)
    throw Error(ErrorKind::gap, "the table has been detached from its stream, and has missed changes since");
}

bool Member::is_refresh_due() const { return table_->request && !refresh_delay(task_.refresh); }

SnapshotOrder Member::begin_snapshot(const std::string& stream, const Json& roster) {
  phase_ = Phase::in_snapshot;
  return {task_, *table_, stream, roster, is_refreshing_, takeover_, *progress_};
}

void Member::end_snapshot(const Fed& fed) {
  phase_ = Phase::stopped;
  if (setting_.is_dry()) return tell(fed.report);
  if (is_refreshing_ && fed.report.status == TaskStatus::loaded) refresh_ = RefreshStatus::done;
  if (take(fed)) {
    is_refreshing_ = false;
    // The user's word was for the table as it was then, and not for a later gap.
    takeover_ = Takeover::refuse;
  }
  // Even one that failed may have been committed.
  is_known_ = false;
  if (!stop_ || stop_->is_permanent) survey_at_ = 0;
}

std::unique_ptr<Spool> Member::begin_round(ScratchFile& file) const {
  return std::make_unique<Spool>(file, table_->captured, task_.write, mark_, table_->standing->clock_micros);
}

void Member::end_round(const Spool& spool, const Json& roster, SharedStream& stream, bool is_last) {
  if (!take(spool.is_idle()
                ? Fed{blank_report()}
                : load_changes(task_, *table_, spool, roster, stream, setting_.environment, *progress_)))
    return;
  mark_ = spool.end();
  is_current_ = is_last;
  takeover_ = Takeover::refuse;
}

void Member::tend(const Json& roster) {
  const bool follows = phase_ == Phase::following;
  if (!is_known_ || !table_->standing || !(follows || (phase_ == Phase::stopped && is_behind_ == true)))
    return;
  Standing standing = *table_->standing;
  if (follows) standing.mark = mark_;
  const bool may_commit = !setting_.trigger.repeats() || steady_seconds() >= marked_at_ + marking_seconds;
  if (may_commit) marked_at_ = steady_seconds();
  Fed fed = save_standing(task_, *table_, standing, roster, may_commit, setting_.environment);
  // One that has stopped has said why.
  if (follows) take(std::move(fed));
}

void Member::fail(const Error& error, bool is_shared) {
  TaskReport report = blank_report();
  report.status = TaskStatus::failed;
  report.error = error;
  stop(std::move(report), is_shared);
}

void Member::give_way(const std::string& reason) {
  TaskReport report = blank_report();
  // A run that has only come to ask for a refresh has done its part.
  const bool has_asked = task_.refresh.is_requested && table_->request && !setting_.trigger.repeats();
  if (!has_asked) report.status = TaskStatus::busy;
  report.warnings.push_back(has_asked ? reason + "; it, or the next run, does the refresh" : reason);
  stop(std::move(report), true);
}

void Member::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
}

TaskReport Member::finish() {
  tell_withheld();
  if (!setting_.trigger.repeats() && !has_ended()) {
    try {
      setting_.environment.cancel.check();
    } catch (const Error& error) {
      fail(error);
    }
  }
  TaskReport total = reports_.total().value_or(blank_report());
  total.warnings.insert(total.warnings.end(), warnings_.begin(), warnings_.end());
  return total;
}

bool Member::take(Fed fed) {
  if (fed.report.status == TaskStatus::failed || fed.report.status == TaskStatus::busy) {
    stop(std::move(fed.report), false);
    return false;
  }
  if (fed.has_moved) {
    if (fed.report.status == TaskStatus::loaded) tell(std::move(fed.report));
    phase_ = Phase::stopped;
    survey_at_ = 0;
    if (++moves_ > moves_max) give_way("other runs keep moving the table's position");
    return false;
  }
  if (phase_ == Phase::following) {
    fed.report.position = table_->standing->mark.position;
    if (is_refresh_due()) survey_at_ = 0;
  }
  tell(std::move(fed.report));
  has_worked_ = true;
  is_behind_ = false;
  moves_ = 0;
  if (setting_.trigger.repeats()) faults_ = 0;
  return true;
}

bool Member::may_retry(const TaskReport& report, bool is_shared) const {
  if (setting_.is_dry()) return false;
  if (!setting_.trigger.repeats())
    return report.error && report.error->retryable() && faults_ < task_.policy.retries;
  return report.error ? will_pass(*report.error, has_worked_) : has_worked_ || !is_shared;
}

void Member::stop(TaskReport report, bool is_shared) {
  const bool repeats = setting_.trigger.repeats();
  const bool retries = may_retry(report, is_shared);
  phase_ = Phase::stopped;
  const bool may_mend = report.error && report.error->kind() == ErrorKind::gap &&
                        task_.refresh.automatic_after_hours && !setting_.is_dry();
  stop_ = {!retries, is_refreshing_ && table_->request ? table_->request->id : "",
           may_mend ? report.error->message() : ""};
  if (!is_shared) is_behind_ = true;
  survey_at_ = retries   ? steady_seconds() + back_off_seconds(faults_++)
               : repeats ? steady_seconds() + setting_.survey_seconds
                         : never;
  if (report.error) report.error = asking_for_refresh(*report.error);
  if (may_mend && report.rows_written == 0) {
    withheld_ = std::move(report);
    survey_at_ = 0;
    return;
  }
  // What a cancelled load has committed counts, but being stopped is no failure of a run that repeats.
  const bool is_excused = repeats ? setting_.environment.cancel.is_cancelled() : retries;
  if (is_excused && report.error) {
    if (!repeats) warn(fmt::format("attempt {} failed: {}", faults_, report.error->message()));
    if (report.rows_written == 0) return;
    report.status = TaskStatus::loaded;
    report.error.reset();
  }
  tell(std::move(report));
}

TaskReport Member::blank_report() const {
  TaskReport report{
      .task = table_ ? table_->identity.name : label_of(task_), .destination = "", .row = task_.row};
  if (table_ && table_->standing) report.position = table_->standing->mark.position;
  if (reports_.total()) {
    report.destination = reports_.total()->destination;
    return report;
  }
  try {
    report.destination = setting_.environment.connections.describe(task_.destination);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the survey has met the same error
  }
  return report;
}

void Member::tell(TaskReport report) {
  report.warnings.insert(report.warnings.end(), warnings_.begin(), warnings_.end());
  warnings_.clear();
  report.refresh = refresh_;
  if (refresh_ == RefreshStatus::done && setting_.trigger.repeats()) refresh_ = RefreshStatus::none;
  reports_.add(std::move(report));
}

void for_each_member(const Members& members, const Setting& setting,
                     const std::function<void(Member&)>& work) {
  std::vector<Members> lanes;
  std::map<std::string, size_t> lane_of;
  for (Member* member : members) {
    const Table* table = member->table();
    const size_t lane =
        table != nullptr ? lane_of.emplace(table->destination, lanes.size()).first->second : lanes.size();
    if (lane == lanes.size()) lanes.emplace_back();
    lanes[lane].push_back(member);
  }
  std::atomic<size_t> next = 0;
  if (lanes.empty()) return;
  run_in_parallel(std::min(setting.jobs, lanes.size()), [&](size_t /*worker*/) {
    Cores::Share core(setting.environment.cores);
    core.take();
    for (size_t lane = next++; lane < lanes.size(); lane = next++) {
      for (Member* member : lanes[lane]) work(*member);
    }
  });
}

}  // namespace inlet::capture
