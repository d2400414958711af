#include "engine/capture/member.h"

#include <algorithm>

#include "base/time.h"
#include "connectors/sql/pool.h"
#include "definitions/job.h"
#include "engine/capture/rows.h"

namespace inlet::capture {
namespace {

constexpr int moves_max = 20;
/// How often a run that repeats looks whether a stopped table has been mended.
constexpr double stopped_survey_seconds = 3;
/// How often it spends a commit on a position alone.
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
      wants_refresh_(task.refresh.is_requested),
      reports_(setting.trigger.repeats() ? setting.environment.run : nullptr, setting.on_report) {}

bool Member::has_ended() const {
  if (is_left_out()) return true;
  if (phase_ == Phase::following) return is_current_ && !setting_.trigger.repeats();
  if (phase_ != Phase::stopped || !stop_ || !stop_->is_permanent)
    return survey_at_ == never && phase_ == Phase::stopped;
  return setting_.trigger.repeats() ? !wants_refresh_ || stop_->was_refreshing : survey_at_ == never;
}

void Member::survey() {
  survey_at_ = never;
  try {
    for (const sql::Borrower borrower(true);;) {
      try {
        return inspect();
      } catch (const sql::GiveWay&) {
        continue;
      }
    }
  } catch (...) {
    if (is_left_out()) return;
    if (!stop_ || !stop_->is_permanent) return fail(current_error());
    if (setting_.trigger.repeats()) survey_at_ = steady_seconds() + stopped_survey_seconds;
  }
}

void Member::inspect() {
  const LoadEnvironment& environment = setting_.environment;
  const Task task = task_to_load(task_);
  const CancelToken cancel(&environment.cancel, task.policy.timeout_seconds);
  const OpenTask open(task, environment.connections, cancel,
                      table_ ? std::make_unique<NamedSource>(table_->identity) : nullptr);
  if (!table_) table_.emplace(open, captured_table(task_, environment.connections));
  const DestinationState destination = open.sink->inspect(open.key);
  const std::string before = table_->fingerprint;
  table_->learn(destination);
  is_known_ = true;
  if (is_left_out()) {
    if (setting_.trigger.repeats()) survey_at_ = steady_seconds() + marking_seconds;
    return;
  }
  const bool is_mended =
      table_->fingerprint != before || (is_refresh_due() && stop_ && !stop_->was_refreshing);
  if (stop_ && stop_->is_permanent && !is_mended) {
    if (setting_.trigger.repeats()) survey_at_ = steady_seconds() + stopped_survey_seconds;
    return;
  }
  stop_.reset();
  decide(open, destination);
}

void Member::decide(const OpenTask& open, const DestinationState& destination) {
  is_refreshing_ = is_refresh_due();
  Findings unheard;
  if (is_refreshing_ ||
      choose_capture_start(open, destination, takeover_, unheard).from != Start::From::position) {
    phase_ = Phase::wants_snapshot;
    return;
  }
  require_same_source();
  mark_ = table_->standing->mark;
  is_current_ = false;
  phase_ = Phase::following;
}

void Member::require_same_source() const {
  const Standing& standing = *table_->standing;
  const CaptureSpec& spec = task_.read.capture;
  const bool has_other_slot =
      !spec.slot.empty() && table_->membership.stream != new_stream_id(spec, table_->id);
  const std::string_view changed = standing.server != table_->identity.server ? "server"
                                   : standing.filter != filter_digest(task_)  ? "filter"
                                   : has_other_slot                           ? "slot"
                                                                              : "";
  if (!changed.empty())
    throw Error(ErrorKind::gap, fmt::format("the table's {} has changed since it was last loaded", changed));
  if (standing.is_detached)
    throw Error(ErrorKind::gap, "the table has been detached from its stream, and has missed changes since");
}

bool Member::is_refresh_due() const { return wants_refresh_; }

SnapshotOrder Member::begin_snapshot(const std::string& stream, const Json& roster) {
  phase_ = Phase::in_snapshot;
  return {task_, *table_, stream, roster, is_refreshing_, takeover_, *progress_};
}

void Member::end_snapshot(const Fed& fed) {
  phase_ = Phase::stopped;
  if (setting_.is_dry()) return tell(fed.report);
  if (take(fed)) {
    wants_refresh_ = wants_refresh_ && !is_refreshing_;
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
  report.status = TaskStatus::busy;
  report.warnings.push_back(reason);
  stop(std::move(report), true);
}

void Member::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
}

TaskReport Member::finish() {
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
  if (phase_ == Phase::following) fed.report.position = table_->standing->mark.position;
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
  stop_ = {!retries, is_refreshing_};
  if (!is_shared) is_behind_ = true;
  survey_at_ = retries   ? steady_seconds() + back_off_seconds(faults_++)
               : repeats ? steady_seconds() + stopped_survey_seconds
                         : never;
  if (report.error) report.error = asking_for_refresh(*report.error);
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
  reports_.add(std::move(report));
}

}  // namespace inlet::capture
