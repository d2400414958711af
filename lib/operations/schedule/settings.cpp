#include "operations/schedule/settings.h"

#include <algorithm>

#include "base/mail.h"
#include "base/text.h"
#include "definitions/node.h"
#include "definitions/schedule/timing.h"

namespace inlet::schedule {
namespace {

constexpr std::pair<std::string_view, int64_t> period_units[] = {
    {"WEEKS", 604'800}, {"DAYS", 86'400}, {"HOURS", 3600}, {"MINUTES", 60}, {"SECONDS", 1}};
constexpr int64_t period_seconds_max = int64_t{3650} * 86'400;

/// They concern the service's workspace, or are what inlet prints beside the settings.
constexpr std::string_view idle_job_keys =
    "id description tags permissions access_control_list run_as budget_policy_id usage_policy_id format "
    "performance_target edit_mode deployment lifecycle job_clusters environments max_concurrent_runs queue "
    "pipeline pipeline_id arguments folder times status next next_times last_run problems";

Json period_to_json(int64_t seconds) {
  const auto* unit =
      std::ranges::find_if(period_units, [&](const auto& one) { return seconds % one.second == 0; });
  return Json::object({{"interval", seconds / unit->second}, {"unit", unit->first}});
}

int64_t read_period(const Node& periodic) {
  const int64_t interval = periodic["interval"].required().count().value_or(1);
  Node::Words words;
  for (const auto& [word, seconds] : period_units) words.emplace_back(word);
  const std::string unit = periodic["unit"].required().one_of(words);
  for (const auto& [word, seconds] : period_units) {
    if (word == unit) return interval * seconds;
  }
  return 1;
}

bool read_pause(const Node& holder) {
  return holder["pause_status"].one_of({"PAUSED", "UNPAUSED"}) == "PAUSED";
}

void read_times(const Node& job, Settings& settings) {
  const Node cron = job["schedule"];
  const Node trigger = job["trigger"];
  const Node continuous = job["continuous"];
  if ((cron.exists() && trigger.exists()) || (continuous.exists() && (cron.exists() || trigger.exists())))
    job.error("a job has only one of 'schedule', 'trigger' and 'continuous'");
  settings.is_paused = std::ranges::count(std::array{read_pause(job), read_pause(cron), read_pause(trigger),
                                                     read_pause(continuous)},
                                          true) > 0;
  if (cron.exists()) {
    settings.kind = Settings::Kind::cron;
    settings.cron = cron["quartz_cron_expression"].required_text();
    if (const std::string zone = cron["timezone_id"].text(); !zone.empty()) settings.zone = zone;
  }
  if (continuous.exists()) settings.kind = Settings::Kind::continuous;
  for (const char* kind : {"file_arrival", "table_update", "table", "model"}) {
    if (trigger.has(kind)) return trigger.refuse(fmt::format("the trigger {} is not supported", quote(kind)));
  }
  if (trigger.exists()) {
    settings.kind = Settings::Kind::periodic;
    settings.period_seconds = read_period(trigger["periodic"].required());
  }
}

/// A bundle's variables give booleans as text.
bool read_switch(const Node& node, bool fallback) {
  const std::string word = to_lower(node.scalar());
  if (!word.empty() && word != "true" && word != "false") node.error("expected true or false");
  return word.empty() ? fallback : word == "true";
}

/// A task adds to what its job says.
void read_conduct(const Node& holder, Settings& settings) {
  const Node retries = holder["max_retries"];
  settings.retries = retries.scalar() == "-1" ? INT32_MAX : retries.count().value_or(settings.retries);
  settings.retry_millis = holder["min_retry_interval_millis"].count().value_or(settings.retry_millis);
  if (const int64_t seconds = holder["timeout_seconds"].count().value_or(0); seconds > 0)
    settings.timeout_seconds =
        settings.timeout_seconds > 0 ? std::min(seconds, settings.timeout_seconds) : seconds;
  const auto add = [](std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (size_t i = 0; i < occasions.size(); ++i) {
    for (const Node& address : holder["email_notifications"][occasions[i]].items())
      add(settings.notified[i].emails, address.required_text());
    for (const Node& webhook : holder["webhook_notifications"][occasions[i]].items())
      add(settings.notified[i].webhooks, webhook["id"].required().scalar());
  }
  // Nobody is told of a run that was skipped or cancelled in any case.
  holder["email_notifications"]["no_alert_for_skipped_runs"].skip();
  holder["notification_settings"].skip();
}

void read_task(const Node& task, Settings settings, JobSettings& job) {
  const std::string key = task["task_key"].required().scalar();
  const Node pipeline = task["pipeline_task"];
  if (!pipeline.exists()) {
    job.other_tasks.push_back(key);
    return task.skip();
  }
  read_conduct(task, settings);
  settings.is_full_refresh = read_switch(pipeline["full_refresh"], false);
  settings.is_paused = read_switch(task["disabled"], false) || settings.is_paused;
  for (const char* idle : {"description", "run_if", "depends_on"}) task[idle].skip();
  if (task["depends_on"].exists())
    task["depends_on"].warn(
        fmt::format("'depends_on' is not supported: task {} starts at the job's times", quote(key)));
  job.tasks.push_back({key, pipeline["pipeline_id"].required_text(), std::move(settings)});
}

void read_job_node(const Node& node, JobSettings& job) {
  for (const std::string_view key : split(idle_job_keys, ' ')) node[key].skip();
  job.name = node["name"].scalar();
  Settings settings;
  read_times(node, settings);
  read_conduct(node, settings);
  if (!node["tasks"].exists()) {
    settings.is_full_refresh = read_switch(node["full_refresh"], false);
    job.tasks.push_back({"", "", settings});
  }
  for (const Node& task : node["tasks"].items()) read_task(task, settings, job);
}

}  // namespace

Json to_json(const Settings& settings) {
  using enum Settings::Kind;
  Json times = Json::object();
  if (settings.kind == cron)
    times.set("quartz_cron_expression", settings.cron).set("timezone_id", settings.zone);
  if (settings.kind == periodic) times.set("periodic", period_to_json(settings.period_seconds));
  times.set("pause_status", settings.is_paused ? "PAUSED" : "UNPAUSED");
  const char* key = settings.kind == cron ? "schedule" : settings.kind == periodic ? "trigger" : "continuous";
  Json json = settings.kind == own ? times : Json::object({{key, times}});
  if (settings.is_full_refresh) json.set("full_refresh", true);
  json.set("max_retries", settings.retries).set("min_retry_interval_millis", settings.retry_millis);
  if (settings.timeout_seconds > 0) json.set("timeout_seconds", settings.timeout_seconds);
  Json emails;
  Json webhooks;
  for (size_t i = 0; i < occasions.size(); ++i) {
    if (!settings.notified[i].emails.empty()) emails.set(occasions[i], settings.notified[i].emails);
    Json ids;
    for (const std::string& name : settings.notified[i].webhooks) ids.push(Json::object({{"id", name}}));
    if (!ids.is_null()) webhooks.set(occasions[i], ids);
  }
  if (!emails.is_null()) json.set("email_notifications", emails);
  if (!webhooks.is_null()) json.set("webhook_notifications", webhooks);
  return json;
}

bool has_same_times(const Settings& a, const Settings& b) {
  if (a.kind != b.kind || a.is_paused != b.is_paused) return false;
  if (a.kind == Settings::Kind::periodic) return a.period_seconds == b.period_seconds;
  return a.kind != Settings::Kind::cron || (a.cron == b.cron && a.zone == b.zone);
}

void check_settings(const Settings& settings) {
  if (settings.kind == Settings::Kind::cron) cron_timing(settings.cron, settings.zone);
  if (settings.kind == Settings::Kind::periodic &&
      (settings.period_seconds < 1 || settings.period_seconds > period_seconds_max))
    throw Error(ErrorKind::config, "a period must be from a second to ten years");
  if (settings.kind == Settings::Kind::continuous && settings.is_full_refresh)
    throw Error(ErrorKind::config, "a continuous schedule cannot be a full refresh", "give it times");
  for (const Recipients& recipients : settings.notified) {
    for (const std::string& name : recipients.webhooks) {
      if (name.empty() || name.find("://") != npos) {
        throw Error(ErrorKind::config, "a webhook is given by the name of a connection, never by its URL",
                    "run `inlet connections add NAME webhook:URL`");
      }
    }
    for (const std::string& address : recipients.emails) {
      if (is_mail_address(address)) continue;
      throw Error(
          ErrorKind::config,
          fmt::format("{} is no mail address", address.find("://") == npos ? quote(address) : "a URL"),
          "give each address by itself, as name@example.com");
    }
  }
}

JobSettings read_job_settings(const Json& job, const std::string& origin) {
  Definition definition({origin}, (job["settings"].is_object() ? job["settings"] : job).dump());
  JobSettings read;
  read_job_node(definition.root(), read);
  std::vector<std::string> faults;
  for (const Diagnostic& found : definition.finish()) {
    const std::string text = fmt::format("{}: {}: {}", origin, found.place.path, found.message);
    if (found.severity == Diagnostic::Severity::unsupported) read.refusal = found.message;
    if (found.severity == Diagnostic::Severity::warning) read.warnings.push_back(text);
    if (found.severity == Diagnostic::Severity::error) faults.push_back(text);
  }
  if (!faults.empty())
    throw Error(ErrorKind::config, join(faults, "\n  "), "inlet-scheduler(1) lists what a job may hold");
  try {
    for (const JobTask& task : read.tasks) check_settings(task.settings);
  } catch (const Error& error) {
    throw error.within(origin);
  }
  return read;
}

}  // namespace inlet::schedule
