#include "engine/spread/whole.h"

#include <algorithm>

#include "base/text.h"
#include "connections/url.h"
#include "definitions/shard.h"
#include "engine/spread/lines.h"
#include "storage/stores/location.h"

namespace inlet::spread {
namespace {

void require_absolute(std::string_view location) {
  if (location.starts_with("sqlite:")) location.remove_prefix(location.find(':') + 1);
  if (location.empty() || location.starts_with('/') || location.starts_with('@') ||
      location.starts_with("${") || is_database(location) || !scheme_of(location).empty())
    return;
  throw Error(ErrorKind::usage,
              fmt::format("{} would be another place on each machine of a cluster", quote(location)),
              "name an object store, or an absolute path on storage that all of them share");
}

void require_portable(const Task& task, const Connections& connections) {
  task_line(task, connections);
  if (!task.refusal.empty()) return;
  require_absolute(connections.describe(task.source));
  require_absolute(connections.describe(task.destination));
  OptionReader options(task.source.options);
  for (const char* name : {"schemaLocation", "badRecordsPath"})
    require_absolute(options.take(name).value_or(""));
  require_absolute(task.read.files.move_to);
}

/// Empty if only opening the task can tell.
std::string why_whole(const Task& task, size_t tasks_in_unit) {
  if (task.read.method == ReadMethod::changes) return "it follows a log of changes";
  if (task.write.merges()) return "it merges by a key";
  return tasks_in_unit > 1 ? "other tasks have the same destination" : "";
}

/// One work line's tasks.
struct Share {
  std::vector<size_t> tasks;
  std::vector<const Task*> left_out;
};

/// In turn, so that the tasks that the job puts first all start first.
std::vector<Share> deal(const Job& job, const WholeTasks& tasks, size_t width) {
  std::vector<Share> shares;
  std::map<std::string, size_t> share_of_unit;
  for (const auto& [task, reason] : tasks) {
    const size_t share =
        share_of_unit.emplace(unit_of(job.tasks[task]), share_of_unit.size() % width).first->second;
    shares.resize(std::max(shares.size(), share + 1));
    shares[share].tasks.push_back(task);
  }
  // A stream must keep the changes of the tables that this run leaves out.
  for (const Task& task : job.left_out) {
    if (task.read.method != ReadMethod::changes) continue;
    if (const auto found = share_of_unit.find(unit_of(task)); found != share_of_unit.end())
      shares[found->second].left_out.push_back(&task);
  }
  return shares;
}

Json work_of(const Job& job, const Share& share, const LoadEnvironment& environment) {
  Json tasks = Json::array();
  Json lakes = Json::array();
  for (const size_t task : share.tasks) {
    tasks.push(task_line(job.tasks[task], environment.connections));
    lakes.push(lakes_of(job.tasks[task], environment.connections));
  }
  Json left_out = Json::array();
  for (const Task* task : share.left_out) left_out.push(task_line(*task, environment.connections));
  const size_t jobs = environment.cluster->settings().jobs;
  return Json::object({{"job", job.name},
                       {"run_id", environment.run_id},
                       {"adopt", environment.takeover == Takeover::adopt},
                       {"allow_duplicates", environment.takeover == Takeover::allow_duplicates},
                       {"commit_rows", environment.commit_rows},
                       {"jobs", jobs > 0 ? jobs : job.jobs},
                       {"tasks", std::move(tasks)},
                       {"lakes", std::move(lakes)},
                       {"left_out", std::move(left_out)}});
}

std::vector<TaskReport> reports_in(const Json& line, size_t count) {
  if (!line["error"].is_null()) throw error_of(line["error"]);
  std::vector<TaskReport> reports;
  try {
    for (const Json& report : line["result"]["reports"].items()) reports.push_back(report_of(report));
    if (reports.size() != count) throw Error(ErrorKind::data, "it does not report on each of its tasks");
  } catch (const Error& error) {
    throw malformed_result(error);
  }
  return reports;
}

TaskReport failure_of(const Task& task, const Error& error, const Connections& connections) {
  return {.task = label_of(task),
          .destination = task.refusal.empty() ? connections.describe(task.destination) : "",
          .status = TaskStatus::failed,
          .warnings = {"it may have been loaded; another run with the same --run-id loads nothing twice"},
          .error = error,
          .row = task.row};
}

}  // namespace

Json lakes_of(const Task& task, const Connections& connections) {
  Json lakes = Json::array();
  if (!task.refusal.empty()) return lakes;
  for (const Endpoint* end : {&task.source, &task.destination})
    lakes.push(redact(without_settings(connections.lake_folder(*end).value_or(""))));
  return lakes;
}

WholeTasks find_whole_tasks(const Job& job, const Settings& settings, const Connections& connections) {
  for (const std::string& pattern : settings.split_tables) {
    const auto is_named = [&](const Task& task) { return names_task({pattern}, task); };
    if (std::ranges::any_of(job.tasks, is_named) || std::ranges::any_of(job.left_out, is_named)) continue;
    throw Error(ErrorKind::usage, fmt::format("{} has no table {} to split", quote(job.name), quote(pattern)),
                "`inlet plan` lists its tasks");
  }
  std::map<std::string, size_t> tasks_in_unit;
  for (const Task& task : job.tasks) {
    require_portable(task, connections);
    ++tasks_in_unit[unit_of(task)];
  }
  WholeTasks whole;
  for (size_t i = 0; i < job.tasks.size(); ++i) {
    const Task& task = job.tasks[i];
    if (!names_task(settings.split_tables, task)) {
      whole[i] = "";
    } else if (std::string reason = why_whole(task, tasks_in_unit[unit_of(task)]); !reason.empty()) {
      whole[i] = std::move(reason);
    }
  }
  return whole;
}

void hand_out_tasks(const Job& job, const WholeTasks& tasks, const LoadEnvironment& environment,
                    const std::function<void(size_t, TaskReport)>& on_report) {
  std::vector<Share> shares = deal(job, tasks, environment.cluster->settings().width);
  const auto tell = [&](size_t task, TaskReport report) {
    if (const std::string& reason = tasks.at(task); !reason.empty())
      report.warnings.insert(report.warnings.begin(),
                             "not split, but run whole on one executor, since " + reason);
    on_report(task, std::move(report));
  };
  const auto fail = [&](Share& share, const Error& error) {
    for (const size_t task : std::exchange(share.tasks, {}))
      tell(task, failure_of(job.tasks[task], error, environment.connections));
  };
  const auto take = [&](size_t index, const Json& line) {
    std::vector<TaskReport> reports;
    try {
      reports = reports_in(line, shares[index].tasks.size());
    } catch (const Error& error) {
      return fail(shares[index], error);
    }
    const std::vector<size_t> ended = std::exchange(shares[index].tasks, {});
    for (size_t i = 0; i < ended.size(); ++i) tell(ended[i], std::move(reports[i]));
  };
  try {
    environment.cluster->run_round(
        shares.size(), [&](size_t index) { return work_of(job, shares[index], environment); }, take,
        environment.cancel);
  } catch (const Error& error) {
    for (Share& share : shares) fail(share, error);
  }
}

void hand_out_rest(const Task& task, const std::string& reason, const LoadEnvironment& environment,
                   TaskReport& report) {
  hand_out_tasks({label_of(task), {task}}, {{0, reason}}, environment, [&](size_t /*task*/, TaskReport rest) {
    if (rest.status == TaskStatus::unchanged) rest.status = report.status;
    rest.rows_written += report.rows_written;
    rest.rows_rejected += report.rows_rejected;
    rest.rows_filtered += report.rows_filtered;
    for (const auto& [kind, count] : report.requests) rest.requests[kind] += count;
    std::erase_if(rest.warnings, [&](const std::string& warning) {
      return std::ranges::count(report.warnings, warning) > 0;
    });
    rest.warnings.insert(rest.warnings.begin(), report.warnings.begin(), report.warnings.end());
    report = std::move(rest);
  });
}

}  // namespace inlet::spread
