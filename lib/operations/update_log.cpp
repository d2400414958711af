#include "operations/update_log.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "definitions/pipeline/compile.h"

namespace inlet {
namespace {

constexpr double metrics_seconds = 60;
/// For one continuous update, which may last for months.
constexpr size_t events_kept_max = 10'000;

Json flow_origin(const Task& task, const std::string& name) {
  Json origin = Json::object({{"flow_name", name}, {"dataset_name", task.destination.table}});
  const Options source = {{"connection", parse_named(task.source.location)->name},
                          {"catalog", task.source.database},
                          {"schema", task.source.schema},
                          {"table", task.source.table}};
  for (const auto& [part, value] : source) {
    if (!value.empty()) origin.set(fmt::format("ingestion_source_{}_name", part), value);
  }
  return origin;
}

}  // namespace

void UpdateLog::add_locked(const PipelineEvent& event) {
  unwritten_.push_back(stamp_event(pipeline_, update_id_, event));
}

void UpdateLog::add(const PipelineEvent& event) {
  const std::scoped_lock lock(mutex_);
  add_locked(event);
}

void UpdateLog::warn(const std::string& message) { add({"warning", "WARN", message}); }

void UpdateLog::define_flows(const std::vector<Task>& tasks, const Connections& connections) {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, Flow> earlier = std::exchange(flows_, {});
  for (const Task& task : tasks) {
    const std::string place = connections.describe(task.destination);
    if (const auto kept = flows_.insert(earlier.extract(place)); kept.inserted) {
      kept.position->second.has_reported = false;
      continue;
    }
    const std::string name = to_string(pipeline::destination_path(task));
    const Flow& flow = flows_.emplace(place, Flow{name, flow_origin(task, name)}).first->second;
    add_locked({"flow_definition", "INFO", fmt::format("Flow '{}' is defined.", name),
                Json::object({{"output_dataset", name}, {"location", place}}), flow.origin});
  }
  for (auto& [place, flow] : earlier) tell_rows(flow);
}

void UpdateLog::tell_rows(Flow& flow) {
  if (!flow.untold) return;
  const TaskReport report = *std::exchange(flow.untold, std::nullopt);
  flow.told_at = steady_seconds();
  const bool has_ended = !is_continuous_ && !flow.error;
  Json details = Json::object({{"status", has_ended ? "COMPLETED" : "RUNNING"},
                               {"metrics", Json::object({{"num_output_rows", report.rows_written}})}});
  if (report.rows_rejected > 0)
    details.set("data_quality", Json::object({{"dropped_records", report.rows_rejected}}));
  if (report.position) details.set("position", report.position);
  add_locked({"flow_progress", "INFO",
              fmt::format("Flow '{}' {}, with {}.", flow.name, has_ended ? "has COMPLETED" : "is RUNNING",
                          count_of(report.rows_written, "row")),
              details, flow.origin});
}

void UpdateLog::tell_failure(Flow& flow, const Error& error) {
  const std::optional<Error> before = std::exchange(flow.error, error);
  if (before && before->message() == error.message()) return;
  tell_rows(flow);
  add_locked({"flow_progress", "ERROR", fmt::format("Flow '{}' has FAILED: {}", flow.name, error.message()),
              Json::object({{"status", "FAILED"}}), flow.origin, error});
  if (!before || before->retryable() != error.retryable())
    new_failures_.push_back({pipeline_.id, update_id_, error, flow.name});
}

void UpdateLog::add_report(const TaskReport& report) {
  const std::scoped_lock lock(mutex_);
  Flow& flow = flows_.try_emplace(report.destination, Flow{report.task, {}}).first->second;
  flow.has_reported = true;
  for (const std::string& warning : report.warnings) {
    if (std::ranges::count(flow.warnings, warning) == 0)
      add_locked({"warning", "WARN", fmt::format("Flow '{}': {}", flow.name, warning), {}, flow.origin});
  }
  flow.warnings = report.warnings;
  const bool has_worked = !report.error && report.status != TaskStatus::busy;
  if (has_worked || report.rows_written > 0) {
    const std::optional<TaskReport> before = std::exchange(flow.untold, report);
    flow.untold->rows_written += before ? before->rows_written : 0;
    flow.untold->rows_rejected += before ? before->rows_rejected : 0;
  }
  if (has_worked) {
    flow.error.reset();
    if (!is_continuous_ || !flow.told_at) tell_rows(flow);
  } else if (!report.error) {
    tell_failure(flow, Error(ErrorKind::destination, "another run is loading this table").as_retryable());
  } else if (report.error->kind() != ErrorKind::cancelled) {
    tell_failure(flow, *report.error);
  }
}

bool UpdateLog::has_heard_from_all() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(flows_, [](const auto& entry) { return entry.second.has_reported; });
}

void UpdateLog::flush(UpdateRecord* record, bool has_ended) {
  const std::scoped_lock lock(mutex_);
  for (auto& [place, flow] : flows_) {
    if (has_ended || (flow.told_at && steady_seconds() >= *flow.told_at + metrics_seconds)) tell_rows(flow);
  }
  if (record != nullptr && !unwritten_.empty())
    record->add_events(unwritten_, is_continuous_ ? events_kept_max : 0);
  unwritten_.clear();
}

std::vector<PipelineOutcome> UpdateLog::take_new_failures() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(new_failures_, {});
}

std::optional<Error> UpdateLog::failure() const {
  const std::scoped_lock lock(mutex_);
  const Flow* worst = nullptr;
  size_t failed = 0;
  for (const auto& [place, flow] : flows_) {
    if (!flow.error) continue;
    ++failed;
    if (worst == nullptr || (worst->error->retryable() && !flow.error->retryable())) worst = &flow;
  }
  if (worst == nullptr) return std::nullopt;
  return worst->error->within(
      failed == 1 ? quote(worst->name)
                  : fmt::format("{} tables failed, among them {}", failed, quote(worst->name)));
}

}  // namespace inlet
