#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/report.h"
#include "operations/events.h"
#include "operations/notifications.h"
#include "state/updates.h"
#include "task/task.h"

namespace inlet {

/// Turns what happens in one update into events, and remembers which tables have failed. Events are gathered,
/// and written by `flush`. Thread-safe.
class UpdateLog {
 public:
  /// `pipeline` outlives it.
  UpdateLog(const StoredPipeline& pipeline, std::string update_id, bool is_continuous)
      : pipeline_(pipeline), update_id_(std::move(update_id)), is_continuous_(is_continuous) {}

  void add(const PipelineEvent& event);
  void warn(const std::string& message);
  /// Before each run.
  void define_flows(const std::vector<Task>& tasks, const Connections& connections);
  void add_report(const TaskReport& report);
  /// Whether each flow has reported since it was last defined.
  bool has_heard_from_all() const;

  /// A continuous flow's rows are told once a minute, and when the update `has_ended`. Without a record the
  /// events are dropped. If it throws, they are kept for the next attempt.
  void flush(UpdateRecord* record, bool has_ended);

  /// The flows that have begun to fail since the last call.
  std::vector<PipelineOutcome> take_new_failures();
  /// For the flows whose last report was a failure, or `busy`.
  std::optional<Error> failure() const;

 private:
  struct Flow {
    std::string name;
    Json origin;
    bool has_reported = false;
    std::optional<Error> error = {};
    std::vector<std::string> warnings = {};
    /// Not yet in an event.
    std::optional<TaskReport> untold = {};
    std::optional<double> told_at = {};
  };

  void add_locked(const PipelineEvent& event);
  void tell_rows(Flow& flow);
  void tell_failure(Flow& flow, const Error& error);

  const StoredPipeline& pipeline_;
  std::string update_id_;
  bool is_continuous_;
  mutable std::mutex mutex_;
  /// By TaskReport::destination.
  std::map<std::string, Flow> flows_;
  std::vector<Json> unwritten_;
  std::vector<PipelineOutcome> new_failures_;
};

}  // namespace inlet
