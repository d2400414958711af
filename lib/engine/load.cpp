#include "engine/load.h"

#include <algorithm>

#include "base/ids.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/pool.h"
#include "definitions/job.h"
#include "engine/merge_plan.h"
#include "engine/new_files.h"
#include "engine/repeat.h"
#include "engine/transfer.h"
#include "engine/watermark_commands.h"
#include "engine/watermark_copy.h"
#include "storage/scratch.h"

namespace inlet {
namespace {

constexpr int conflicts_max = 20;
constexpr int replans_max = 10;

/// The rows that one pass sets aside, as JSON Lines.
class RejectedRows {
 public:
  void add(const std::string& task, const BadRow& row) {
    Json line = Json::object({{"task", task},
                              {"where", row.where},
                              {"column", row.column},
                              {"reason", row.reason},
                              {"raw", row.raw}});
    if (!is_utf8(row.raw)) line.set("raw_base64", to_base64(row.raw));
    file_->write(line.dump() + '\n');
  }
  std::shared_ptr<const ReadFile> file() const { return file_->size() == 0 ? nullptr : file_; }

 private:
  std::shared_ptr<ScratchFile> file_ = std::make_shared<ScratchFile>("rejected rows");
};

/// A way of reading that keeps nothing from one pass to the next.
class PlainReading : public Reading {
 public:
  /// The arguments outlive it.
  PlainReading(const LoadEnvironment& environment, const std::string& run_id, uint64_t commit_rows)
      : environment_(environment), run_id_(run_id), commit_rows_(commit_rows) {}

  std::unique_ptr<Pass> begin_pass(const PassInput* input) override {
    switch (input->open.task.read.method) {
      case ReadMethod::watermark: return begin_watermark_pass(*input, environment_.takeover, commit_rows_);
      case ReadMethod::changes: return begin_changes_pass(*input, environment_.takeover);
      default: return begin_full_pass(*input, run_id_);
    }
  }

 private:
  const LoadEnvironment& environment_;
  const std::string& run_id_;
  uint64_t commit_rows_;
};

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
        open_(task, environment.connections, cancel,
              environment.feed != nullptr ? environment.feed->open_source() : nullptr) {
    report_.task = open_.identity.name;
    check_abilities(task_, *open_.sink);
    add_origin_columns(task_, open_.key);
    reading_ = begin_reading();
  }

  void run() {
    if (!is_dry() && !(take_lock() && choose_run_id()))
      return give_way("another run on this machine is loading this task");
    open_.require_ends_apart();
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
        if (cancel_.is_cancelled() || !reading_->avoid(error)) throw;
        continue;
      }
      if (next == Next::pass) replans = 0;
      conflicts = next == Next::conflict ? conflicts + 1 : 0;
      if (conflicts > conflicts_max) return give_way("other writers keep changing the destination");
    }
    reading_->finish();
    for (const std::string& warning : reading_->warnings()) warn(warning);
  }

 private:
  enum class Next { done, pass, conflict };

  bool is_dry() const { return environment_.run == nullptr; }

  std::unique_ptr<Reading> begin_reading() {
    if (environment_.feed != nullptr) return environment_.feed->begin_reading(open_);
    const uint64_t commit_rows = open_.sink->takes_one_commit() ? 0 : environment_.commit_rows;
    if (task_.read.method != ReadMethod::new_files)
      return std::make_unique<PlainReading>(environment_, run_id_, commit_rows);
    FileBacklog* backlog = environment_.standby != nullptr ? &environment_.standby->files : nullptr;
    return read_new_files(open_, environment_.state, {environment_.takeover, commit_rows, is_dry(), backlog},
                          cancel_);
  }

  void warn(const std::string& warning) {
    if (std::count(report_.warnings.begin(), report_.warnings.end(), warning) == 0)
      report_.warnings.push_back(warning);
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
    const DestinationState destination = open_.sink->inspect(open_.key);
    if (is_already_appended(destination)) return Next::done;
    if (task_.write.mode == WriteMode::create && destination.exists) {
      throw Error(ErrorKind::destination, "the destination already exists",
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
      next = read_source(destination);
    } else if (is_dry()) {
      report_.status = TaskStatus::planned;
      report_.action = "append";
      report_.columns = destination.schema;
    } else if (step == Reading::Step::mark) {
      next = commit_position(*reading_->begin_pass(nullptr));
    }
    if (next != Next::conflict) reading_->end_step();
    for (const std::string& warning : reading_->warnings()) warn(warning);
    return next;
  }

  Next commit_position(Pass& pass) {
    Findings findings;
    Commit commit{{}, pass.finish()};
    pass.add_annexes(commit);
    if (!commit_once(*open_.sink->begin({}), commit, {findings, cancel_})) return Next::conflict;
    pass.committed();
    report_.status = TaskStatus::loaded;
    for (const std::string& warning : findings.warnings()) warn(warning);
    note(commit.position);
    return Next::done;
  }

  bool keeps_columns() const {
    return OptionReader(task_.destination.options).take_bool("keepColumns") == true;
  }

  Next read_source(const DestinationState& destination) {
    // A table that is replaced takes its types from the source again, unless remembered rows depend on them.
    const bool is_incremental = destination.position && destination.position->incremental;
    const bool replaces =
        (task_.write.mode == WriteMode::overwrite || task_.write.truncate_first) && !keeps_columns();
    const bool keeps_types = !replaces || (is_incremental && task_.read.method != ReadMethod::full);
    const Schema schema =
        open_.source->fetch_schema(known_types(task_, keeps_types ? destination.schema : Schema()));
    const std::vector<std::string> key = open_.source->fetch_key();

    std::unique_ptr<Pass> pass;
    RejectedRows rejected;
    Findings::Policy policy{.strict = task_.policy.strict};
    policy.set_aside = [&](const BadRow& row) {
      if (!pass->is_new(row)) return false;
      if (!task_.policy.quarantine) Findings().reject(row);
      rejected.add(report_.task, row);
      return true;
    };
    Findings findings(policy);
    const PassInput input{open_, destination, schema, key, {findings, cancel_}};
    pass = reading_->begin_pass(&input);
    return load_rows(input, *pass, rejected);
  }

  Next load_rows(const PassInput& input, Pass& pass, const RejectedRows& rejected) {
    Findings& findings = input.context.findings;
    if (pass.overwrites() && input.destination.exists) open_.require_sole_writer();
    const MappedSchema mapped = map_schema(task_, input.schema);
    if (!pass.overwrites() || keeps_columns()) protect_history(task_, mapped, input.destination.schema);
    std::optional<Merge> merge = plan_merge(task_, input.schema, mapped, input.source_key);
    if (merge) pass.shape_merge(*merge);
    const auto transaction =
        open_.sink->begin({mapped.fields, pass.overwrites(), task_.write.partition_by, merge,
                           task_.read.method != ReadMethod::full, open_.identity.object, task_.write.widens,
                           replaced_files(open_, pass), task_.write.marks_dropped});
    const Conformer conformer(input.schema, mapped, transaction->schema(), input.source_key);
    if (is_dry()) {
      conformer.report(findings);
      return describe(input, pass, transaction->schema());
    }

    Transferred moved = pass.reads_rows() ? transfer(input, pass, conformer, *transaction) : Transferred();
    Commit commit{std::move(moved.receipts), pass.finish(), rejected.file()};
    pass.add_annexes(commit);
    // Types that were guessed from no rows would bind every later load.
    const bool creates =
        !input.destination.exists && !(open_.reads_files && task_.read.method != ReadMethod::full);
    if (moved.rows == 0 && !commit.rejected && !creates && !pass.commits_when_empty() &&
        !transaction->commits_when_empty()) {
      // Any value that changed belongs to a row that was loaded, and reported, before.
      for (const std::string& warning : findings.warnings()) warn(warning);
      return pass.has_more() ? Next::pass : Next::done;
    }
    cancel_.check();
    if (!commit_once(*transaction, commit, input.context)) return Next::conflict;

    pass.committed();
    report_.status = TaskStatus::loaded;
    report_.rows_written += moved.rows;
    report_.rows_rejected += findings.rows_rejected();
    if (moved.rows > 0) conformer.report(findings);
    if (!pass.overwrites() || keeps_columns())
      report_evolution(task_, input.destination, transaction->schema(), findings);
    for (const std::string& warning : findings.report()) warn(warning);
    if (appends_in_full(task_) && task_.write.mode == WriteMode::append) report_.position = run_id_;
    note(commit.position);
    return pass.has_more() ? Next::pass : Next::done;
  }

  Transferred transfer(const PassInput& input, Pass& pass, const Conformer& conformer,
                       Transaction& transaction) {
    ScanRequest request{transaction.keeps_order() ? 1 : environment_.cores.count()};
    Schema scanned = input.schema;
    pass.prepare(request, scanned);
    const ScanPlan plan = open_.source->plan(request);
    progress_.rows = report_.rows_written;
    progress_.rows_estimate = plan.rows_estimate == 0 ? 0 : report_.rows_written + plan.rows_estimate;
    Provenance provenance{started_micros_, run_id_};
    if (request.range) provenance = {started_micros_, run_id_, report_.position, request.range->high};
    Transferred moved = run_transfer({*open_.source, plan.splits, scanned, pass, conformer, transaction,
                                      task_.write.merges(), progress_.rows, provenance},
                                     environment_.cores, input.context);
    open_.source->end_scan();
    return moved;
  }

  /// False if the load has to be done again. That is safe after an unknown outcome too: were the first commit
  /// still to land, only one of the two could.
  bool commit_once(Transaction& transaction, Commit& commit, const LoadContext& context) {
    const Json commit_id = random_uuid();
    commit.position->state.set("commit", commit_id);
    const CommitOutcome outcome = transaction.commit(commit, context);
    if (outcome != CommitOutcome::unknown) return outcome == CommitOutcome::committed;
    try {
      open_.sink->recover();
      const std::optional<Position> found = open_.sink->inspect(open_.key).position;
      return found && found->state["commit"] == commit_id;
    } catch (const Error& error) {
      environment_.run->leave_load_open(open_.id);
      throw Error(error.kind(), "cannot tell whether the load was committed: " + error.message(),
                  "run it again; it looks first, and loads nothing twice")
          .as_retryable();
    }
  }

  Next describe(const PassInput& input, const Pass& pass, const Schema& columns) {
    report_.status = TaskStatus::planned;
    report_.action = !input.destination.exists ? "create"
                     : pass.overwrites()       ? "overwrite"
                     : task_.write.merges()    ? "merge"
                                               : "append";
    report_.columns = columns;
    for (const std::string& warning : input.context.findings.report()) warn(warning);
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
  std::string run_id_ = environment_.run_id;
  int64_t started_micros_ = now_micros();
  std::unique_ptr<Reading> reading_;
  std::optional<Lock> lock_;
};

void load_with_retries(const Task& task, const LoadEnvironment& environment, TaskProgress& progress,
                       TaskReport& report) {
  const CancelToken cancel(&environment.cancel, task.policy.timeout_seconds);
  // Stdin can be read only once, and what is on stdout cannot be taken back.
  const bool can_start_again = task.source.location != "-" && task.destination.location != "-";
  const int64_t retries = can_start_again ? task.policy.retries : 0;
  const sql::Borrower borrower(can_start_again);
  for (int64_t attempt = 0;;) {
    try {
      return Load(task, environment, cancel, progress, report).run();
    } catch (const sql::GiveWay&) {
      continue;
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
  try {
    report.destination = environment.connections.describe(task.destination);
    load_with_retries(task, environment, progress, report);
  } catch (...) {
    report.status = TaskStatus::failed;
    report.error = current_error();
    if (task.row && task.refusal.empty())
      report.error = report.error->within(fmt::format("row Id {}", *task.row));
  }
  report.seconds = steady_seconds() - started;
  return report;
}

}  // namespace inlet
