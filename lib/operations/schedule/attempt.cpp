#include "operations/schedule/attempt.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "definitions/copyjob/parts.h"
#include "engine/report.h"

namespace inlet::schedule {
namespace {

constexpr int busy_exit_code = 75;
/// Within the time that the scheduler itself has after a signal.
constexpr double stop_grace_seconds = 15;
constexpr size_t failed_tasks_max = 50;

std::vector<std::string> run_arguments(const Schedule& schedule, int64_t time) {
  const StoredSchedule& stored = schedule.stored;
  std::vector<std::string> words = {"run", "--output=json"};
  if (schedule.settings.is_full_refresh) words.emplace_back("--full-refresh");
  if (!stored.pipeline.empty()) {
    words.insert(words.end(), {"--cause=JOB_TASK", "--", stored.pipeline});
    return words;
  }
  const std::string instant = format_instant(time);
  words.push_back(schedule.settings.kind == Settings::Kind::continuous
                      ? "--continuous"
                      : "--run-id=" + copyjob::uuid_of(fmt::format("{} {}", stored.name, instant)));
  if (stored.job["path"].is_null()) words.push_back("--window-start=" + instant);
  for (const Json& word : stored.job["arguments"].items()) words.push_back(word.text());
  return words;
}

Options with_schedule_name(Options variables, const Schedule& schedule) {
  variables[schedule_variable] = schedule.stored.name;
  return variables;
}

/// Null for a line that is none: a task may write its rows there.
Json parse_report(const std::string& line) {
  try {
    Json json = Json::parse(line);
    return json["status"].is_string() ? json : Json();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

Attempt::Attempt(const Schedule& schedule, int64_t time, Options variables)
    : child_(run_arguments(schedule, time), with_schedule_name(std::move(variables), schedule),
             schedule.stored.job["folder"].text()),
      timeout_seconds_(schedule.settings.timeout_seconds) {}

void Attempt::take_report(const Json& report) {
  const Json& error = report["error"];
  if (report["status"].text() != "failed" || !error.is_object()) return;
  if (error["kind"].text() == name_of(ErrorKind::cancelled)) {
    was_cancelled_ = true;
    return;
  }
  if (failure_.error.is_null()) failure_.error = error;
  if (error["retryable"] == Json(true)) failure_.error.set("retryable", true);
  std::vector<std::string>& tasks = failure_.failed_tasks;
  const std::string& task = report["task"].text();
  if (!task.empty() && tasks.size() < failed_tasks_max && std::ranges::count(tasks, task) == 0)
    tasks.push_back(task);
}

std::optional<AttemptEnd> Attempt::look(const std::function<void(const Json&)>& on_report) {
  for (const std::string& line : child_.take_lines()) {
    const Json report = parse_report(line);
    take_report(report);
    if (report["task"].is_string()) on_report(report);
  }
  if (const std::optional<int> status = child_.ended()) return judge(*status);
  if (!stopped_at_ && timeout_seconds_ > 0 && seconds() > static_cast<double>(timeout_seconds_)) {
    has_timed_out_ = true;
    stop();
  }
  if (stopped_at_ && steady_seconds() - *stopped_at_ > stop_grace_seconds) child_.signal(SIGKILL);
  return std::nullopt;
}

void Attempt::stop() {
  if (stopped_at_) return;
  stopped_at_ = steady_seconds();
  child_.signal(SIGTERM);
}

AttemptEnd Attempt::judge(int wait_status) {
  using enum AttemptEnd::Status;
  const int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  if (code == 0 && !was_cancelled_) return {succeeded};
  if (code == busy_exit_code) return {busy};
  if (has_timed_out_) {
    failure_.error = inlet::to_json(Error(ErrorKind::timeout,
                                          fmt::format("the run took more than {} seconds", timeout_seconds_),
                                          "raise the schedule's timeout"));
  } else if (stopped_at_ || signal == SIGTERM || signal == SIGINT ||
             (was_cancelled_ && failure_.error.is_null())) {
    return {stopped};
  } else if (signal != 0) {
    failure_.error =
        inlet::to_json(Error(ErrorKind::internal, fmt::format("the run was ended by signal {}", signal),
                             "the system's log says if memory ran out")
                           .as_retryable());
  } else if (failure_.error.is_null()) {
    failure_.error =
        inlet::to_json(Error(ErrorKind::internal, fmt::format("the run ended with status {}", code),
                             "its messages are on the scheduler's stderr"));
  }
  return failure_;
}

}  // namespace inlet::schedule
