#include "engine/run.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/ids.h"
#include "base/parallel.h"
#include "connectors/sql/pool.h"
#include "engine/compactor.h"
#include "engine/file_queue.h"
#include "engine/repeat.h"
#include "storage/stores/location.h"

namespace inlet {
namespace {

// Every thread may hold a connection to the source, which has other users.
constexpr size_t default_threads_max = 16;
constexpr size_t default_jobs_max = 8;

/// Reports on their way from the workers to the caller's thread.
class Outbox {
 public:
  using Entry = std::pair<size_t, TaskReport>;

  explicit Outbox(size_t workers) : workers_(workers) {}

  void put(size_t task, TaskReport report) {
    change([&] { entries_.emplace_back(task, std::move(report)); });
  }
  /// A worker will put no more.
  void leave() {
    change([&] { workers_ -= workers_ > 0 ? 1 : 0; });
  }
  void close() {
    change([&] { workers_ = 0; });
  }

  /// Waits for one. None once it is empty and the workers have left.
  std::optional<Entry> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !entries_.empty() || workers_ == 0; });
    if (entries_.empty()) return std::nullopt;
    Entry entry = std::move(entries_.front());
    entries_.pop_front();
    return entry;
  }

 private:
  template <class Step>
  void change(const Step& step) {
    const std::scoped_lock lock(mutex_);
    step();
    changed_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Entry> entries_;
  size_t workers_;
};

void record(RunRecord& run, TaskReport& report, bool is_last) {
  run.add_report(to_json(report));
  try {
    if (is_last) run.flush();
  } catch (const Error& error) {
    report.warnings.push_back("the latest reports are missing from the history: " + error.message());
  }
}

}  // namespace

size_t threads_for(size_t asked) {
  return asked > 0 ? asked : std::min(available_cores(), default_threads_max);
}

size_t jobs_for(size_t asked, const Job& job, const Cores& cores) {
  return asked > 0 ? asked : job.jobs > 0 ? job.jobs : std::min(cores.count(), default_jobs_max);
}

Run::Run(const Job& job, const RunOptions& options, StateFile& state, const Connections& connections)
    : job_(job), options_(options), state_(state), connections_(connections), progress_(job.tasks.size()) {
  connections.require(endpoints_of(job));
  refuse_rival_readers(job.tasks);
  std::set<std::string> lake_folders;
  for (const Task& task : job.tasks) {
    if (!task.refusal.empty()) continue;
    if (std::optional<std::string> folder = connections.lake_folder(task.destination))
      lake_folders.insert(*folder);
  }
  if (options.cluster != nullptr) {
    handed_out_ = spread::find_whole_tasks(job, options.cluster->settings(), connections);
  } else {
    groups_ = capture::find_groups(job, connections);
  }
  for (const auto& [task, reason] : handed_out_) grouped_.insert(task);
  for (const capture::Group& group : groups_) grouped_.insert(group.tasks.begin(), group.tasks.end());
  queue_.emplace(job.tasks, grouped_, connections);
  for (const std::string& folder : lake_folders) {
    // Such a lake is no default, and what is wrong with it is for the tasks to report.
    if (is_store(folder) || folder.starts_with("${")) continue;
    if (!open_storage(folder)->stat("")) new_lake_folders_.push_back(folder);
  }
}

std::vector<TaskReport> Run::execute(const CancelToken& cancel,
                                     const std::function<void(const TaskReport&)>& on_report) {
  const std::string run_id = options_.run_id.value_or(random_uuid());
  std::optional<RunRecord> run;
  if (!options_.dry_run) run.emplace(state_, run_id, job_.name, job_.tasks.size());
  Cores cores(threads_for(options_.threads));
  CancelToken stop(&cancel);
  // Only this machine knows of an interrupted run, so a cluster resumes none.
  LoadEnvironment environment{state_,
                              connections_,
                              stop,
                              cores,
                              run ? &*run : nullptr,
                              run_id,
                              !options_.run_id && options_.cluster == nullptr,
                              options_.takeover,
                              options_.commit_rows};
  environment.cluster = options_.cluster;
  if (options_.trigger.repeats()) return repeat(environment, stop, on_report);

  const size_t jobs = jobs_for(options_.jobs, job_, cores);
  const size_t workers = std::min(jobs, job_.tasks.size() - grouped_.size() + groups_.size());
  const size_t waiters = handed_out_.empty() ? 0 : 1;
  Outbox outbox(workers + waiters);
  const auto run_task = [&](size_t task) {
    TaskReport report = load_task(job_.tasks[task], environment_of(task, environment), progress_[task]);
    if (cancel.is_cancelled()) queue_->stop();
    if (report.status == TaskStatus::busy && report.rows_written == 0 && queue_->put_back(task)) return;
    progress_[task].ended = true;
    outbox.put(task, std::move(report));
    queue_->end(task);
  };
  const auto run_group = [&](const capture::Group& group) {
    std::vector<TaskReport> reports = capture::run_group(job_, group, {}, jobs, environment, progress_, {});
    if (cancel.is_cancelled()) queue_->stop();
    for (size_t i = 0; i < reports.size(); ++i) {
      progress_[group.tasks[i]].ended = true;
      outbox.put(group.tasks[i], std::move(reports[i]));
    }
  };
  std::atomic<size_t> next_group = 0;
  const auto work = [&] {
    for (size_t i = next_group++; i < groups_.size() && !cancel.is_cancelled(); i = next_group++)
      run_group(groups_[i]);
    while (queue_->wait()) {
      // A worker that has no task leaves its core to those that have.
      Cores::Share own(cores);
      own.take();
      while (const std::optional<size_t> task = queue_->take()) run_task(*task);
    }
    sql::close_idle_connections();
    outbox.leave();
  };
  const auto hand_out = [&] {
    spread::hand_out_tasks(job_, handed_out_, environment, [&](size_t task, TaskReport report) {
      progress_[task].rows = report.rows_written;
      progress_[task].ended = true;
      outbox.put(task, std::move(report));
    });
    outbox.leave();
  };
  // A slow reader of the reports, or a control table that is locked, holds up no task.
  std::map<size_t, TaskReport> ended;
  const auto tell = [&] {
    while (std::optional<Outbox::Entry> entry = outbox.take()) {
      if (run) record(*run, entry->second, ended.size() + 1 == job_.tasks.size());
      on_report(entry->second);
      ended.insert(std::move(*entry));
    }
  };
  if (cancel.is_cancelled()) queue_->stop();
  run_in_parallel(
      1 + workers + waiters,
      [&](size_t thread) { thread == 0         ? tell()
                           : thread <= workers ? work()
                                               : hand_out(); },
      [&] {
        queue_->stop();
        outbox.close();
      });

  std::vector<TaskReport> reports;
  reports.reserve(ended.size());
  for (auto& [task, report] : ended) reports.push_back(std::move(report));
  const TaskStatus worst = worst_status(reports);
  if (run && !cancel.is_cancelled()) run->end(worst == TaskStatus::loaded ? "succeeded" : name_of(worst));
  return reports;
}

LoadEnvironment Run::environment_of(size_t task, LoadEnvironment shared) const {
  shared.sharers = queue_->sharers_of(task);
  return shared;
}

std::vector<TaskReport> Run::repeat(LoadEnvironment environment, CancelToken& stop,
                                    const std::function<void(const TaskReport&)>& on_report) {
  Compactor compactor(connections_, stop);
  environment.compactor = &compactor;
  std::mutex mutex;
  const auto tell = [&](const TaskReport& report) {
    const std::scoped_lock lock(mutex);
    on_report(report);
  };
  std::vector<TaskReport> totals(job_.tasks.size());
  std::vector<std::function<void()>> units;
  for (size_t task = 0; task < totals.size(); ++task) {
    if (!grouped_.contains(task))
      units.emplace_back([&, task] {
        totals[task] =
            repeat_task(job_.tasks[task], options_.trigger, environment_of(task, environment), tell);
      });
  }
  for (const capture::Group& group : groups_) {
    units.emplace_back([&] {
      std::vector<TaskReport> reports =
          capture::run_group(job_, group, options_.trigger, jobs_for(options_.jobs, job_, environment.cores),
                             environment, progress_, tell);
      for (size_t i = 0; i < reports.size(); ++i) totals[group.tasks[i]] = std::move(reports[i]);
    });
  }
  run_in_parallel(units.size(), [&](size_t unit) { units[unit](); }, [&] { stop.cancel(); });
  sql::close_idle_connections();
  const TaskStatus worst = worst_status(totals);
  environment.run->end(worst == TaskStatus::loaded ? "stopped" : name_of(worst));
  return totals;
}

}  // namespace inlet
