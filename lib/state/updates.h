#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "state/lock.h"
#include "state/pipelines.h"

// The updates of stored pipelines, and their events. An update is alive while its process holds its lock, and
// is stopped through its row, so no process id is ever trusted.
namespace inlet {

namespace update_state {
constexpr std::string_view initializing = "INITIALIZING";
constexpr std::string_view running = "RUNNING";
constexpr std::string_view stopping = "STOPPING";
constexpr std::string_view completed = "COMPLETED";
constexpr std::string_view failed = "FAILED";
constexpr std::string_view canceled = "CANCELED";
}  // namespace update_state

struct StoredUpdate {
  /// A later update has a higher one.
  int64_t number = 0;
  std::string id;
  int64_t created_micros = 0;
  std::string state;
  bool has_ended = false;
  /// The cause, and what was asked for.
  Json request;
};

/// Gives the event that says why an update has ended.
using EndEvent = std::function<Json(const std::string& update_id)>;

/// An update in progress, which counts as failed if it is destroyed before end(). Thread-safe.
class UpdateRecord {
 public:
  /// None if the pipeline has an update that has not ended, or is being deleted.
  static std::optional<UpdateRecord> begin(StateFile& state, const StoredPipeline& pipeline,
                                           const std::string& id, const Json& request);

  /// Does not undo a request to stop.
  void set_running();
  bool is_asked_to_stop() const;
  /// Drops the update's oldest events beyond `kept_max`, unless that is 0.
  void add_events(const std::vector<Json>& events, size_t kept_max);
  void end(std::string_view state);
  /// Ends this one as canceled and begins the next, leaving no moment without an update. None if it has been
  /// asked to stop.
  std::optional<UpdateRecord> hand_over(const StoredPipeline& pipeline, const std::string& id,
                                        const Json& request);

 private:
  UpdateRecord(StateFile& state, std::string pipeline, std::string id, Lock lock)
      : state_(&state), pipeline_(std::move(pipeline)), id_(std::move(id)), alive_(std::move(lock)) {}

  static std::optional<UpdateRecord> insert(StateFile& state, sqlite::Database& database,
                                            const StoredPipeline& pipeline, const std::string& id,
                                            const Json& request);

  StateFile* state_;
  std::string pipeline_;
  std::string id_;
  Lock alive_;
};

bool has_live_update(StateFile& state, const std::string& pipeline);
/// Ends, as failed and with this event, the pipeline's update whose process has died.
void fail_dead_update(StateFile& state, const std::string& pipeline, const EndEvent& event);
/// Returns the id of the update that it has asked, if one is in progress.
std::optional<std::string> ask_update_to_stop(StateFile& state, const std::string& pipeline);
/// While it is held, the pipeline begins no update. None if another process holds it.
std::optional<Lock> bar_updates(StateFile& state, const std::string& pipeline);

/// At most `limit` of those with a number below `before`, newest first.
std::vector<StoredUpdate> fetch_updates(StateFile& state, const std::string& pipeline, size_t limit,
                                        int64_t before = INT64_MAX);
/// The same of those with this number or a higher one, oldest first.
std::vector<StoredUpdate> fetch_updates_from(StateFile& state, const std::string& pipeline, size_t limit,
                                             int64_t number);
std::optional<StoredUpdate> find_update(StateFile& state, const std::string& pipeline, const std::string& id);
/// Specs that were written for Spark hold keys in their free-form settings.
Json spec_without_secrets(Json spec);
/// The spec that the update ran, without its secrets.
Json fetch_update_spec(StateFile& state, const std::string& id);

/// For an event that belongs to no update.
void add_pipeline_event(sqlite::Database& database, const std::string& pipeline, const Json& event);
/// Newest first, with each one's number, until `visit` returns false. It must not use the state file.
void visit_events(StateFile& state, const std::string& pipeline,
                  const std::function<bool(int64_t number, Json event)>& visit);

}  // namespace inlet
