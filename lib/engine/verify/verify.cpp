#include "engine/verify/verify.h"

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/pool.h"
#include "engine/capture/table.h"
#include "engine/retries.h"
#include "engine/run.h"
#include "engine/verify/repair.h"
#include "engine/watermark_commands.h"

namespace inlet::verify {
namespace {

/// Each costs a reading of the table.
constexpr int moves_max = 3;
constexpr int replans_max = 10;

/// A repair is no load, and must not run the script.
Task task_to_compare(Task task) {
  std::erase_if(task.destination.options,
                [](const auto& option) { return equals_ignoring_case(option.first, "preCopyScript"); });
  return task;
}

/// What a job's comparisons share.
struct Environment {
  StateFile& state;
  const Connections& connections;
  const CancelToken& cancel;
  Cores& cores;
};

class Verifier {
 public:
  Verifier(const Task& task, bool is_shared, const Settings& settings, const Environment& environment,
           TaskProgress& progress, Report& report)
      : task_(task_to_compare(task)),
        settings_(settings),
        progress_(progress),
        report_(report),
        open_(task_, environment.connections, environment.cancel),
        place_{open_,
               environment.state,
               environment.connections,
               environment.cores,
               {findings_, environment.cancel},
               is_shared,
               settings.discards_history,
               OptionReader(task.destination.options).take("preCopyScript").value_or("")} {
    report_.task = open_.identity.name;
    check_abilities(task_, *open_.sink);
    add_origin_columns(task_, open_.key);
    task_.write.widens |= (task_.write.mirrors || capture::is_captured(task_, environment.connections)) &&
                          open_.sink->can_widen();
  }
  Verifier(const Verifier&) = delete;
  Verifier& operator=(const Verifier&) = delete;
  ~Verifier() { report_.warnings = findings_.report(); }

  void run() {
    for (int moves = 0, replans = 0; moves < moves_max;) {
      try {
        const Step step = take_step();
        if (step == Step::done) return;
        moves = step == Step::repaired ? 0 : moves + 1;
      } catch (const Replan&) {
        if (++replans > replans_max)
          throw Error(ErrorKind::source, "the columns keep changing", "run again when both ends are at rest");
      } catch (const StreamBusy& busy) {
        return give_way("the two sides differ, and the log that would tell why is in use: " + busy.message());
      }
    }
    give_way("the source or the destination keeps changing");
  }

 private:
  enum class Step { done, moved, repaired };

  void give_way(const std::string& reason) {
    report_.verdict = Verdict::busy;
    findings_.warn(reason);
  }

  Step take_step() {
    progress_.rows = 0;
    Comparison comparison(place_, progress_.rows);
    if (settings_.repairs) {
      for (std::string& warning : open_.tidy()) findings_.warn(std::move(warning));
    }
    const bool repairs = settings_.repairs && !report_.has_committed;
    const std::optional<Comparison::Result> found = comparison.run(settings_.examples_max, repairs);
    if (!found) return Step::moved;
    const uint64_t faults = found->differences.faults();
    if (report_.has_committed) {
      report_.faults_left = faults;
      if (found->differences.extra > 0 && kind_of(*open_.sink) == DestinationKind::files)
        findings_.warn("a repair replaces only the files that the task wrote; look for others beside them");
      report_.verdict = faults == 0 ? Verdict::repaired : Verdict::different;
      return Step::done;
    }
    report_.found = found;
    report_.position = progress_of(comparison.destination().position);
    report_.verdict = faults == 0 ? Verdict::equal : Verdict::different;
    if (!repairs || (faults == 0 && comparison.destination().gap.empty())) return Step::done;
    report_.has_committed = repair(comparison, *found);
    return report_.has_committed ? Step::repaired : Step::moved;
  }

  /// With the columns that the engine adds.
  Task task_;
  const Settings& settings_;
  TaskProgress& progress_;
  Report& report_;
  OpenTask open_;
  Findings findings_;
  Workplace place_;
};

Report verify_task(const Task& task, bool is_shared, const Settings& settings, const Environment& environment,
                   TaskProgress& progress) {
  const double started = steady_seconds();
  Report report{.task = label_of(task), .destination = "", .row = task.row};
  try {
    report.destination = environment.connections.describe(task.destination);
    require_comparable(task);
    run_as_borrower([&] { Verifier(task, is_shared, settings, environment, progress, report).run(); });
  } catch (...) {
    report.verdict = Verdict::failed;
    report.error = current_error();
  }
  report.seconds = steady_seconds() - started;
  return report;
}

/// For each of Job::tasks, whether another task of the job has its destination. The destination itself knows
/// only of incremental ones.
std::vector<bool> find_shared(const Job& job, const Connections& connections) {
  std::vector<std::string> destinations;
  std::map<std::string, size_t> loaders;
  for (const std::vector<Task>* tasks : {&job.tasks, &job.left_out}) {
    for (const Task& task : *tasks) {
      try {
        ++loaders[destinations.emplace_back(task.refusal.empty() ? destination_of(task, connections) : "")];
      } catch (const Error&) {
        // A task that is left out may name a connection that this machine lacks.
        destinations.emplace_back();
      }
    }
  }
  std::vector<bool> shared(job.tasks.size());
  for (size_t i = 0; i < shared.size(); ++i) shared[i] = loaders[destinations[i]] > 1;
  return shared;
}

}  // namespace

Json to_json(const Report& report) {
  constexpr std::string_view verdicts[] = {"equal", "different", "repaired", "failed", "busy"};
  Json json = Json::object({{"task", report.task},
                            {"status", verdicts[static_cast<size_t>(report.verdict)]},
                            {"destination", report.destination}});
  if (const std::optional<Comparison::Result>& found = report.found) {
    const Differences& differences = found->differences;
    json.set("source_rows", found->source_rows)
        .set("destination_rows", found->stored_rows)
        .set("source_checksum", fmt::format("{:016x}", differences.source.checksum))
        .set("destination_checksum", fmt::format("{:016x}", differences.stored.checksum))
        .set("missing", differences.missing)
        .set("extra", differences.extra)
        .set("different", differences.different)
        .set("pending", found->pending)
        .set("unchecked", differences.unchecked + found->passed_over)
        .set("rows_rejected", found->rows_rejected)
        .set("examples", Json::array(differences.examples));
    if (found->pending_files > 0) json.set("pending_files", found->pending_files);
  }
  if (report.has_committed) json.set("committed", true);
  if (report.faults_left) json.set("faults_left", *report.faults_left);
  json.set("position", report.position)
      .set("seconds", Json::number(fmt::format("{:.3f}", report.seconds)))
      .set("warnings", report.warnings);
  if (report.row) json.set("id", *report.row);
  if (report.error) json.set("error", inlet::to_json(*report.error));
  return json;
}

void verify_job(const Job& job, const Settings& settings, StateFile& state, const Connections& connections,
                const CancelToken& cancel, std::deque<TaskProgress>& progress,
                const std::function<void(const Report&)>& on_report) {
  connections.require(endpoints_of(job));
  const std::vector<bool> shared = find_shared(job, connections);
  Cores cores(threads_for(settings.threads));
  const Environment environment{state, connections, cancel, cores};
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  const auto work = [&](size_t /*worker*/) {
    Cores::Share own(cores);
    own.take();
    for (size_t i = next++; i < job.tasks.size() && !cancel.is_cancelled(); i = next++) {
      const Report report = verify_task(job.tasks[i], shared[i], settings, environment, progress[i]);
      progress[i].ended = true;
      const std::scoped_lock lock(mutex);
      on_report(report);
    }
    sql::close_idle_connections();
  };
  if (!job.tasks.empty())
    run_in_parallel(std::min(jobs_for(settings.jobs, job, cores), job.tasks.size()), work);
}

}  // namespace inlet::verify
