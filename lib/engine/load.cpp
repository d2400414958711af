#include "engine/load.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/pool.h"
#include "definitions/job.h"
#include "engine/compactor.h"
#include "engine/conformer.h"
#include "engine/ends_apart.h"
#include "engine/joint_refresh.h"
#include "engine/key_sync.h"
#include "engine/position_edit.h"
#include "engine/refresher.h"
#include "engine/repeat.h"
#include "engine/retries.h"
#include "engine/spread/whole.h"
#include "engine/watermark_commands.h"
#include "engine/watermark_copy.h"
#include "storage/stores/scope.h"

namespace inlet {
namespace {

constexpr int conflicts_max = 20;
constexpr int lost_commits_max = 3;
constexpr int replans_max = 10;

/// One attempt at a task: passes, each with a commit of its own, until nothing is left.
class Load {
 public:
  Load(const Task& task, const LoadEnvironment& environment, const CancelToken& cancel,
       TaskProgress& progress, TaskReport& report)
      : task_(task),
        environment_(environment),
        cancel_(cancel),
        progress_(progress),
        report_(report),
        open_(task_, environment.connections, cancel,
              environment.feed != nullptr ? environment.feed->open_source() : nullptr),
        refresher_(open_, environment, report, cancel) {
    report_.task = open_.identity.name;
    check_abilities(task_, *open_.sink);
    if (environment.cluster != nullptr) leader_.emplace(task, open_, environment, report);
    add_origin_columns(task_, open_.key);
    task_.write.widens |= (task_.write.mirrors || environment.feed != nullptr) && open_.sink->can_widen();
    choose_reading(false);
  }

  void run() {
    if (!is_dry() && !(take_lock() && choose_run_id())) {
      if (refresher_.leave_request()) return warn(refresher_.warnings());
      return give_way("another run on this machine is loading this task");
    }
    require_ends_apart(open_);
    int conflicts = 0;
    int replans = 0;
    for (Next next = Next::pass; next != Next::done;) {
      cancel_.check();
      try {
        next = run_pass();
      } catch (const Replan&) {
        if (++replans > replans_max)
          throw Error(ErrorKind::source, "the source's columns keep changing",
                      "run again when it is at rest");
        continue;
      } catch (const Error& error) {
        if (cancel_.is_cancelled() || !(reading_->avoid(error) || refresher_.mend(error))) throw;
        continue;
      }
      if (next == Next::pass) replans = 0;
      conflicts = next == Next::conflict ? conflicts + 1 : 0;
      if (conflicts > conflicts_max) return give_way("other writers keep changing the destination");
    }
    if (!is_dry() && !is_tidy_) warn(open_.tidy());
    reading_->finish();
    warn(reading_->warnings());
  }

 private:
  enum class Next { done, pass, conflict };

  bool is_dry() const { return environment_.run == nullptr; }

  void choose_reading(bool refreshes) {
    if (reading_ && refreshes == refreshes_) return;
    refreshes_ = refreshes;
    LoadEnvironment chosen = environment_;
    if (refreshes) chosen.takeover = Takeover::refresh;
    reading_ = begin_reading(open_, chosen, run_id_, cancel_);
  }

  void warn(const std::string& warning) {
    if (std::count(report_.warnings.begin(), report_.warnings.end(), warning) == 0)
      report_.warnings.push_back(warning);
  }

  void warn(const std::vector<std::string>& warnings) {
    for (const std::string& warning : warnings) warn(warning);
  }

  void give_way(const std::string& reason) {
    report_.status = TaskStatus::busy;
    warn(reason);
  }

  /// A task that repeats holds it between its loads too.
  bool take_lock() {
    Standby* standby = environment_.standby;
    std::optional<Lock>& lock = standby != nullptr ? standby->lock : lock_;
    if (standby != nullptr && std::exchange(standby->locked_id, open_.id) != open_.id) lock.reset();
    if (lock) return true;
    if (auto taken = Lock::try_acquire(environment_.state.lock_file(), open_.id))
      lock.emplace(std::move(*taken));
    return lock.has_value();
  }

  bool choose_run_id() {
    if (!appends_in_full(task_)) return true;
    const std::optional<std::string> chosen = environment_.run->open_load(open_.id, environment_.resumes);
    run_id_ = chosen.value_or("");
    return chosen.has_value();
  }

  /// True if an interrupted run, or an earlier attempt of this one, has committed this full append.
  bool is_already_appended(const DestinationState& destination) {
    if (!appends_in_full(task_)) return false;
    const bool committed = has_run(destination.position, run_id_);
    if (run_id_ != environment_.run_id) {
      warn(fmt::format("resuming the interrupted run {}, which had {}loaded this", run_id_,
                       committed ? "already " : "not yet "));
    } else if (committed) {
      warn(fmt::format("run {} has already loaded this", run_id_));
    }
    if (committed) report_.position = run_id_;
    return committed;
  }

  Next run_pass() {
    if (!is_dry()) open_.sink->recover();
    DestinationState destination = open_.sink->inspect(open_.key);
    const Refresher::Step step = refresher_.choose(destination);
    warn(refresher_.warnings());
    if (step == Refresher::Step::look_again) return Next::conflict;
    if (step == Refresher::Step::wait) return Next::done;
    if (step == Refresher::Step::refresh_together) return refresh_together();
    choose_reading(step == Refresher::Step::refresh);
    if (refreshes_) return take_step(destination);
    if (is_already_appended(destination)) return Next::done;
    if (task_.write.mode == WriteMode::create && destination.exists) {
      throw Error(ErrorKind::destination,
                  fmt::format("the destination '{}' already exists", report_.destination),
                  "add to it with --mode append, replace it with --mode overwrite, or load only new rows "
                  "with --watermark COLUMN");
    }
    note(destination.position);
    return take_step(destination);
  }

  Next take_step(const DestinationState& destination) {
    const Reading::Step step = reading_->choose(destination);
    Next next = Next::done;
    if (step == Reading::Step::load) {
      next = load_rows(destination);
    } else if (is_dry()) {
      report_.status = TaskStatus::planned;
      report_.action = "append";
      report_.columns = destination.schema;
    } else if (step == Reading::Step::mark) {
      next = commit_position(*reading_->begin_pass(nullptr));
    }
    if (next != Next::conflict) reading_->end_step();
    warn(reading_->warnings());
    return next;
  }

  Next commit_position(Pass& pass) {
    Findings findings;
    Commit commit{{}, pass.finish()};
    pass.add_annexes(commit);
    refresher_.stamp(*commit.position, false);
    if (!commit_once(*open_.sink->begin({}), commit, {findings, cancel_})) return Next::conflict;
    pass.committed();
    report_.status = TaskStatus::loaded;
    warn(findings.warnings());
    note(commit.position);
    return pass.has_more() ? Next::pass : Next::done;
  }

  Next load_rows(const DestinationState& destination) {
    Intake intake(open_, *reading_, destination, refreshes_, cancel_);
    Pass& pass = intake.pass();
    const LoadContext& context = intake.input().context;
    if (pass.overwrites() && destination.exists && !refreshes_) open_.require_sole_writer();
    KeySync key_sync(intake, environment_.sharers);
    const std::unique_ptr<Transaction> transaction = open_.sink->begin(intake.request());
    if (leader_) intake.hand_over_to(*leader_);
    intake.fit(transaction->schema());
    if (is_dry()) return describe(intake, transaction->schema());

    Transferred moved;
    const Provenance provenance{started_micros_, run_id_, refreshes_ ? std::nullopt : report_.position};
    intake.transfer(*transaction, provenance, environment_.cores, progress_, report_.rows_written, moved);
    key_sync.run(*transaction, environment_.cores, moved);
    Commit commit = intake.finish();
    key_sync.stamp(*commit.position);
    if (!has_news(destination, moved) && !commit.rejected && !pass.commits_when_empty() &&
        !transaction->commits_when_empty() && save_apart(destination, pass, key_sync)) {
      // Any value that changed belongs to a row that was loaded, and reported, before.
      warn(context.findings.warnings());
      return pass.has_more() ? Next::pass : Next::done;
    }
    if (!commit_rows(*transaction, commit, moved, context)) return Next::conflict;

    pass.committed();
    report_.rows_rejected += context.findings.rows_rejected();
    intake.report(transaction->schema(), moved.rows > 0, true);
    warn(context.findings.report());
    note(commit.position);
    return pass.has_more() ? Next::pass : Next::done;
  }

  /// For a pass that has nothing to commit. False if only a commit can keep what must be kept.
  bool save_apart(const DestinationState& destination, const Pass& pass, const KeySync& key_sync) {
    Json notes = destination.progress;
    pass.note_progress(notes);
    const bool is_needed = key_sync.note_progress(notes);
    if (notes == destination.progress) return true;
    return (destination.position && open_.sink->save_progress(notes)) || !is_needed;
  }

  bool has_news(const DestinationState& destination, const Transferred& moved) const {
    const bool is_incremental = task_.read.method != ReadMethod::full;
    // Types that were guessed from no rows would bind every later load.
    const bool creates = !destination.exists && !(open_.reads_files && is_incremental);
    // The position must pass the rows that a filter leaves out, or every run would read them again.
    return creates || moved.rows > 0 || (is_incremental && moved.rows_left_out > 0);
  }

  Next refresh_together() {
    Findings findings;
    const LoadContext context{findings, cancel_};
    JointRefresh joint(open_, refresher_.request(), environment_, cancel_);
    std::unique_ptr<Transaction> transaction = joint.begin(context);
    if (!transaction) return Next::conflict;
    Transferred moved;
    Commit commit = joint.load(*transaction, progress_, moved);
    if (!commit_rows(*transaction, commit, moved, context)) return Next::conflict;
    transaction.reset();
    report_.rows_rejected += joint.rows_rejected();
    warn(joint.warnings());
    note(commit.position);
    hand_positions_over(*open_.sink, open_.key, context);
    warn(findings.report());
    return Next::done;
  }

  bool commit_rows(Transaction& transaction, Commit& commit, Transferred& moved, const LoadContext& context) {
    cancel_.check();
    commit.receipts = std::move(moved.receipts);
    refresher_.stamp(*commit.position, true);
    if (!commit_once(transaction, commit, context)) return false;
    report_.status = TaskStatus::loaded;
    report_.rows_written += moved.rows;
    report_.rows_filtered += moved.rows_left_out;
    if (appends_in_full(task_) && task_.write.mode == WriteMode::append) report_.position = run_id_;
    return true;
  }

  /// False if the load has to be done again. That is safe after an unknown outcome too: were the first commit
  /// still to land, only one of the two could.
  bool commit_once(Transaction& transaction, Commit& commit, const LoadContext& context) {
    const Json commit_id = name_commit(*commit.position);
    const CommitOutcome outcome = transaction.commit(commit, context);
    is_tidy_ = outcome == CommitOutcome::committed;
    const bool has_landed =
        outcome == CommitOutcome::unknown ? find_commit(commit_id) : outcome == CommitOutcome::committed;
    if (has_landed) refresher_.committed();
    lost_commits_ = has_landed ? 0 : lost_commits_ + (outcome == CommitOutcome::unknown ? 1 : 0);
    if (lost_commits_ == lost_commits_max) {
      environment_.run->leave_load_open(open_.id);
      throw Error(ErrorKind::io,
                  fmt::format("the destination has confirmed none of {} commits", lost_commits_),
                  "run it again later; it looks first, and loads nothing twice")
          .as_retryable();
    }
    return has_landed;
  }

  bool find_commit(const Json& commit_id) {
    try {
      return has_commit(*open_.sink, open_.key, commit_id);
    } catch (const Error& error) {
      environment_.run->leave_load_open(open_.id);
      throw Error(error.kind(), "cannot tell whether the load was committed: " + error.message(),
                  "run it again; it looks first, and loads nothing twice")
          .as_retryable();
    }
  }

  Next describe(Intake& intake, const Schema& columns) {
    const PassInput& input = intake.input();
    intake.report(columns, true, false);
    report_.status = TaskStatus::planned;
    report_.action = !input.destination.exists    ? "create"
                     : intake.pass().overwrites() ? "overwrite"
                     : task_.write.merges()       ? "merge"
                                                  : "append";
    report_.columns = columns;
    warn(input.context.findings.report());
    return Next::done;
  }

  void note(const std::optional<Position>& position) {
    if (task_.read.method == ReadMethod::full) return;
    report_.position = progress_of(position);
    if (!is_dry()) report_.commit = commit_for_copy(task_.read, position);
    if (report_.commit && !task_.read.copy->commit && report_.status != TaskStatus::loaded) {
      warn(
          "the start value has no commit's number beside it, so the load carries on from the destination's "
          "position; to go back, edit the value once more");
    }
    if (position && position->incremental && !is_dry())
      environment_.run->note_position(open_.id, describe_position(open_, report_.destination, position));
  }

  /// With the columns that the engine adds.
  Task task_;
  const LoadEnvironment& environment_;
  const CancelToken& cancel_;
  TaskProgress& progress_;
  TaskReport& report_;
  OpenTask open_;
  Refresher refresher_;
  std::optional<spread::Leader> leader_;
  std::string run_id_ = environment_.run_id;
  int64_t started_micros_ = now_micros();
  std::unique_ptr<Reading> reading_;
  /// Whether that is the reading of a refresh.
  bool refreshes_ = false;
  int lost_commits_ = 0;
  /// Whether the last commit came to its end, where it tidies up.
  bool is_tidy_ = false;
  std::optional<Lock> lock_;
};

void load_with_retries(const Task& task, const LoadEnvironment& environment, const CancelToken& cancel,
                       TaskProgress& progress, TaskReport& report) {
  // Stdin can be read only once, and what is on stdout cannot be taken back.
  const bool can_start_again = task.source.location != "-" && task.destination.location != "-";
  const int64_t retries = can_start_again ? task.policy.retries : 0;
  const sql::Borrower borrower(can_start_again);
  for (int64_t attempt = 0;;) {
    try {
      return Load(task, environment, cancel, progress, report).run();
    } catch (const sql::GiveWay&) {
      continue;
    } catch (const Indivisible& whole) {
      return spread::hand_out_rest(task, whole.reason, environment, report);
    } catch (const Error& error) {
      if (!error.retryable() || attempt == retries) throw;
      report.warnings.push_back(fmt::format("attempt {} failed: {}", attempt + 1, error.message()));
    }
    cancel.sleep(back_off_seconds(attempt++));
  }
}

}  // namespace

TaskReport load_task(const Task& task, const LoadEnvironment& environment, TaskProgress& progress) {
  const double started = steady_seconds();
  TaskReport report{.task = label_of(task), .destination = "", .row = task.row};
  const CancelToken cancel(&environment.cancel, task.policy.timeout_seconds);
  const StoreScope stores(cancel);
  try {
    report.destination = environment.connections.describe(task.destination);
    load_with_retries(task, environment, cancel, progress, report);
    if (environment.compactor != nullptr && report.rows_written > 0)
      environment.compactor->note(task, report);
  } catch (...) {
    report.status = TaskStatus::failed;
    report.error = current_error();
    if (task.row && task.refusal.empty())
      report.error = report.error->within(fmt::format("row Id {}", *task.row));
  }
  for (const auto& [kind, count] : stores.requests()) report.requests[kind] += count;
  report.seconds = steady_seconds() - started;
  return report;
}

}  // namespace inlet
