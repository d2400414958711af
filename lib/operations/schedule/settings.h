#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/json.h"
#include "operations/notifications.h"

// What a schedule says, and its JSON, which is that of a Databricks job.
namespace inlet::schedule {

/// The keys of `email_notifications` and `webhook_notifications`.
constexpr std::array<std::string_view, 3> occasions = {"on_start", "on_success", "on_failure"};
enum Occasion : size_t { on_start, on_success, on_failure };

struct Settings {
  enum class Kind {
    /// The times are in the job's own definition: a Copy job's `.schedules`, or a spec's `trigger.cron`.
    own,
    cron,
    periodic,
    continuous,
  };

  Kind kind = Kind::own;
  std::string cron = {};
  std::string zone = "UTC";
  int64_t period_seconds = 0;
  bool is_paused = false;
  bool is_full_refresh = false;
  int64_t retries = 3;
  int64_t retry_millis = 30'000;
  /// 0 for none.
  int64_t timeout_seconds = 0;
  std::array<Recipients, occasions.size()> notified = {};
};

Json to_json(const Settings& settings);
bool has_same_times(const Settings& a, const Settings& b);
/// Throws a config error for a wrong expression, zone, period or recipient.
void check_settings(const Settings& settings);

struct JobTask {
  /// Both are empty if the job lists no tasks.
  std::string key;
  std::string pipeline_id;
  Settings settings;
};

struct JobSettings {
  std::string name = {};
  /// Those that run a pipeline.
  std::vector<JobTask> tasks = {};
  /// The keys of the others.
  std::vector<std::string> other_tasks = {};
  /// Why inlet cannot start it, if so.
  std::string refusal = {};
  std::vector<std::string> warnings = {};
};

/// Takes a job, also as the vendor's `jobs get` prints it, or what to_json gives. Throws one error that lists
/// every fault; `origin` is what it calls the job.
JobSettings read_job_settings(const Json& job, const std::string& origin);

}  // namespace inlet::schedule
