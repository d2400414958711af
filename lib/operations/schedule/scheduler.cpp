#include "operations/schedule/scheduler.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <list>
#include <map>
#include <set>

#include "operations/schedule/runner.h"
#include "state/lock.h"
#include "state/retention.h"

namespace inlet::schedule {
namespace {

constexpr std::string_view scheduler_lock = "scheduler";
/// A little under the longest wait, so that each second has one.
constexpr double reload_seconds = 0.5;
/// How long the last notifications may take after the jobs have stopped.
constexpr double farewell_seconds = 3;

class Scheduler {
 public:
  Scheduler(StateFile& state, const Connections& connections, const SchedulerOptions& options)
      : connections_(connections),
        options_(options),
        services_{state, options.variables,
                  [this](std::string_view event, const Schedule& schedule, const Json& details) {
                    log(event, schedule.label(), details);
                  },
                  [this](const Schedule& schedule, const Recipients& recipients, Notice notice) {
                    deliver(schedule.label(), recipients, std::move(notice));
                  }} {}

  void run(const CancelToken& cancel) {
    reload();
    log("ready", "", Json::object({{"pid", getpid()}, {"schedules", runners_.size()}}));
    while (!cancel.is_cancelled()) {
      if (steady_seconds() - reloaded_at_ >= reload_seconds) guarded([&] { reload(); });
      for (Runner* runner : advance()) guarded([&] { try_start(*runner); });
      wait();
    }
    for (auto& [key, runner] : runners_) runner.interrupt();
    for (advance(); count_running([](const Schedule&) { return true; }) > 0; advance()) wait();
    for (const double end = steady_seconds() + farewell_seconds; !deliveries_.empty(); wait()) {
      if (steady_seconds() > end) deliveries_cancel_.cancel();
    }
    log("ended", "", Json::object());
  }

 private:
  using Key = std::pair<std::string, std::string>;

  struct Delivery {
    std::string schedule;
    std::future<std::vector<std::string>> warnings;
  };

  void log(std::string_view event, const std::string& schedule, const Json& details) const {
    Json line = Json::object({{"time", format_instant(now_micros())}, {"event", event}});
    if (!schedule.empty()) line.set("schedule", schedule);
    for (const auto& [key, value] : details.members()) line.set(key, value);
    options_.log(line);
  }

  /// A full disk or a locked state file passes, so it does not end the scheduler.
  void guarded(const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      const std::string message = current_error().message();
      if (message == last_fault_ && steady_seconds() - last_fault_at_ < 60) return;
      last_fault_ = message;
      last_fault_at_ = steady_seconds();
      log("warning", "", Json::object({{"message", message}}));
    }
  }

  void reload() {
    reloaded_at_ = steady_seconds();
    std::set<Key> present;
    for (Schedule& schedule : fetch_schedules(services_.state)) {
      const Key& key = *present.emplace(schedule.stored.pipeline, schedule.stored.name).first;
      if (const auto known = runners_.find(key); known != runners_.end()) {
        known->second.update(std::move(schedule));
        continue;
      }
      const std::optional<int64_t> next =
          schedule.settings.is_paused ? std::nullopt : next_time(schedule.timings, now_micros());
      log("added", schedule.label(), Json::object({{"next", next ? Json(format_instant(*next)) : Json()}}));
      runners_.try_emplace(key, std::move(schedule), services_);
    }
    for (auto& [key, runner] : runners_) {
      if (!present.contains(key)) runner.retire();
    }
    std::erase_if(runners_, [](const auto& entry) {
      return entry.second.is_retired() && entry.second.attempt() == nullptr;
    });
    prune_history(services_.state);
  }

  /// Those that could start, the longest due first.
  std::vector<Runner*> advance() {
    std::multimap<int64_t, Runner*> due;
    for (auto& entry : runners_) {
      guarded([&] {
        if (const std::optional<int64_t> time = entry.second.advance(now_micros()))
          due.emplace(*time, &entry.second);
      });
    }
    std::vector<Runner*> ready;
    ready.reserve(due.size());
    for (const auto& [time, runner] : due) ready.push_back(runner);
    return ready;
  }

  size_t count_running(const std::function<bool(const Schedule&)>& counts) const {
    return static_cast<size_t>(std::ranges::count_if(runners_, [&](const auto& entry) {
      return entry.second.attempt() != nullptr && counts(entry.second.schedule());
    }));
  }

  void try_start(Runner& runner) {
    const Schedule& schedule = runner.schedule();
    const std::string job = schedule.job_identity();
    if (count_running([&](const Schedule& other) { return other.job_identity() == job; }) > 0 ||
        is_job_running(services_.state, schedule))
      return runner.note_waiting("the job is running");
    if (!schedule.is_endless &&
        count_running([](const Schedule& other) { return !other.is_endless; }) >= options_.jobs)
      return runner.note_waiting("the limit on jobs is reached");
    runner.start();
  }

  void deliver(std::string schedule, const Recipients& recipients, Notice notice) {
    deliveries_.push_back(
        {std::move(schedule), std::async(std::launch::async, [this, recipients, notice = std::move(notice)] {
           return notify(recipients, notice, connections_, deliveries_cancel_);
         })});
  }

  /// Until a job prints or ends, a signal comes, or the next whole second.
  void wait() {
    int64_t micros = micros_per_second - now_micros() % micros_per_second;
    std::vector<pollfd> outputs;
    for (const auto& [key, runner] : runners_) {
      if (runner.attempt() == nullptr) continue;
      outputs.push_back({runner.attempt()->child().output(), POLLIN, 0});
      // Its output has ended, and its status is about to come.
      if (outputs.back().fd < 0) micros = std::min<int64_t>(micros, 5000);
    }
    if (!deliveries_.empty()) micros = std::min<int64_t>(micros, CancelToken::poll_ms * 1000L);
    poll(outputs.data(), outputs.size(), static_cast<int>(micros / 1000 + 1));
    deliveries_.remove_if([&](Delivery& delivery) {
      if (delivery.warnings.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
      for (const std::string& warning : delivery.warnings.get())
        log("warning", delivery.schedule, Json::object({{"message", warning}}));
      return true;
    });
  }

  const Connections& connections_;
  const SchedulerOptions& options_;
  const RunnerServices services_;
  std::map<Key, Runner> runners_;
  double reloaded_at_ = 0;
  std::string last_fault_;
  double last_fault_at_ = 0;
  CancelToken deliveries_cancel_;
  std::list<Delivery> deliveries_;
};

}  // namespace

bool run_scheduler(StateFile& state, const Connections& connections, const SchedulerOptions& options,
                   const CancelToken& cancel) {
  state.write();
  const std::optional<Lock> alone = Lock::try_acquire(state.lock_file(), scheduler_lock);
  if (alone) Scheduler(state, connections, options).run(cancel);
  return alone.has_value();
}

bool has_scheduler(const StateFile& state) { return Lock::is_held(state.lock_file(), scheduler_lock); }

}  // namespace inlet::schedule
