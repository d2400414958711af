#include "definitions/job.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/glob.h"
#include "base/text.h"
#include "connections/connections.h"
#include "connections/url.h"
#include "definitions/copyjob/item.h"
#include "definitions/syntax.h"
#include "queues/options.h"
#include "storage/storage.h"
#include "storage/stores/location.h"

namespace inlet {
namespace {

std::vector<Task> parse_task_lines(std::string_view text) {
  std::vector<Task> tasks;
  size_t end = 0;
  for (size_t start = 0; (start = text.find_first_not_of(" \t\r\n", end)) != std::string_view::npos;) {
    end = end_of_value(text, start);
    try {
      tasks.push_back(task_from_json(Json::parse(text.substr(start, end - start))));
    } catch (const Error& error) {
      throw Error(ErrorKind::config,
                  fmt::format("the task at line {}: {}", line_at(text, start), error.message()),
                  error.hint());
    }
  }
  return tasks;
}

void compile(const copyjob::DefinitionFile& file, Job& job) {
  copyjob::Item item = copyjob::read_item(file, copyjob::Schedules::ignore);
  const bool is_valid =
      std::ranges::count(item.diagnostics, Diagnostic::Severity::error, &Diagnostic::severity) == 0;
  for (const Diagnostic& found : item.diagnostics) job.warnings.push_back(to_string(found));
  if (!is_valid) {
    throw Error(ErrorKind::config, "this Copy job cannot run\n  " + join(job.warnings, "\n  "),
                "inlet-copyjob(5) lists what a job may hold");
  }
  for (Activity& activity : item.activities) job.tasks.push_back(std::move(activity.task));
}

bool is_task_lines(std::string_view text) {
  if (trim(text).empty()) return true;
  const auto is_job_key = [](std::string_view key) {
    return std::ranges::count(split("properties activities definition parts", ' '), to_lower(key)) > 0;
  };
  const std::string_view first = text.substr(0, end_of_value(text, 0));
  // Where the syntax is wrong, a Copy job's reader says best how.
  if (!mend_json(std::string(first)).faults.empty())
    return std::ranges::none_of(split(text, '"'), is_job_key);
  if (const Json json = Json::parse(first); json.is_object()) {
    if (std::ranges::any_of(json.members(), is_job_key, &Json::Member::first)) return false;
    if (json.find("source") != nullptr || json.find("destination") != nullptr) return true;
  }
  throw Error(ErrorKind::config, "this is neither a Copy job nor task lines, nor a pipeline's spec",
              "give a copyjob-content.json, its folder, a spec, a bundle, or the output of `inlet plan`");
}

/// Appending a table twice is never what is meant.
void drop_repeats(Job& job) {
  std::set<std::string> seen;
  std::vector<Task> distinct;
  for (Task& task : job.tasks) {
    if (!task.refusal.empty() || seen.insert(to_json(task).dump()).second) {
      distinct.push_back(std::move(task));
    } else {
      job.warnings.push_back(
          fmt::format("{} is listed again with the same settings; it is loaded once", quote(label_of(task))));
    }
  }
  job.tasks = std::move(distinct);
}

bool names_endpoint(std::string_view pattern, const Endpoint& endpoint) {
  if (!endpoint.table.empty()) return names_table(pattern, endpoint.schema, endpoint.table);
  return names_table(pattern, "", base_name(without_settings(endpoint.location)));
}

}  // namespace

bool is_task_line(std::string_view text) {
  const std::string first(text.substr(0, end_of_value(text, 0)));
  return mend_json(first).faults.empty() && Json::parse(first).find("source") != nullptr;
}

Job parse_job(const copyjob::DefinitionFile& file, const std::string& name) {
  Job job{name, {}};
  try {
    if (is_task_lines(file.text)) {
      job.tasks = parse_task_lines(file.text);
      drop_repeats(job);
    } else {
      compile(file, job);
    }
  } catch (const Error& error) {
    throw error.within(quote(job.name));
  }
  return job;
}

void select_tables(Job& job, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return;
  for (const std::string& pattern : patterns) {
    if (std::any_of(job.tasks.begin(), job.tasks.end(),
                    [&](const Task& task) { return names_task({pattern}, task); }))
      continue;
    std::vector<std::string> labels;
    labels.reserve(job.tasks.size());
    for (const Task& task : job.tasks)
      labels.push_back(task.source.table.empty() ? label_of(task) : task.source.table);
    const std::optional<std::string> meant = nearest(pattern, labels);
    throw Error(ErrorKind::usage, fmt::format("{} has no table {}", quote(job.name), quote(pattern)),
                meant ? fmt::format("did you mean {}?", quote(*meant)) : "`inlet plan` lists its tasks");
  }
  keep_tasks(job, [&](const Task& task) { return names_task(patterns, task); });
}

bool names_task(const std::vector<std::string>& patterns, const Task& task) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return names_endpoint(pattern, task.source) || names_endpoint(pattern, task.destination);
  });
}

void keep_tasks(Job& job, const std::function<bool(const Task&)>& is_kept) {
  for (Task& task : std::exchange(job.tasks, {}))
    (is_kept(task) ? job.tasks : job.left_out).push_back(std::move(task));
}

bool names_table(std::string_view pattern, std::string_view schema, std::string_view table) {
  const std::string wanted = to_lower(pattern);
  const auto matches = [&](const std::string& name) { return wanted == name || glob_match(wanted, name); };
  if (matches(to_lower(table))) return true;
  // Without this, `sales*` would take every table of a schema named sales.
  const bool qualified = wanted.find('.') != std::string::npos;
  return qualified && !schema.empty() && matches(to_lower(fmt::format("{}.{}", schema, table)));
}

std::vector<Endpoint> endpoints_of(const Job& job) {
  std::vector<Endpoint> endpoints;
  for (const Task& task : job.tasks) {
    if (task.refusal.empty()) endpoints.insert(endpoints.end(), {task.source, task.destination});
  }
  return endpoints;
}

std::string destination_of(const Task& task, const Connections& connections) {
  std::string destination = connections.describe(task.destination);
  OptionReader options(task.destination.options);
  for (const char* option : {"subfolder", "fileName"})
    destination = join_path(destination, options.take(option).value_or(""));
  return destination;
}

std::string label_of(const Task& task) {
  if (!task.source.table.empty()) return table_name(task.source);
  return task.source.query.empty() ? redact(without_settings(task.source.location)) : "query";
}

Json task_line(const Task& task, const Connections& connections) {
  for (const Endpoint* endpoint : {&task.source, &task.destination}) {
    if (connections.has_secret_value(*endpoint)) {
      throw Error(ErrorKind::usage,
                  fmt::format("the ConnectionSettings of {} hold a password, which a task line must not",
                              quote(endpoint->location)),
                  "let them name it instead, with a template such as ${env:{SecretName}}");
    }
    for (const auto& [name, value] : endpoint->options) {
      if (is_store(value)) refuse_settings(value);
    }
    if (!has_literal_secret(endpoint->location)) continue;
    throw Error(
        ErrorKind::usage,
        fmt::format("{} holds a password, which a task line must not", quote(redact(endpoint->location))),
        "write ${env:VAR} or ${file:PATH} in its place, or name a connection from `inlet connections add`");
  }
  if (const auto option = queues::find_literal_secret(task.read.files.queue.value_or(Options()))) {
    throw Error(ErrorKind::usage,
                fmt::format("option {} holds a secret, which a task line must not", quote(*option)),
                "write ${env:VAR} or ${file:PATH} in its place");
  }
  Json line = Json::object({{"task", label_of(task)}});
  const Json fields = to_json(task);
  for (const auto& [key, value] : fields.members()) line.set(key, value);
  return line;
}

}  // namespace inlet
