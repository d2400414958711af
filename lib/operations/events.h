#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "state/pipelines.h"

// A pipeline's events, in the service's form, and the filters of its lists.
namespace inlet {

struct PipelineEvent {
  std::string_view type;
  std::string_view level;
  std::string message;
  /// What `details` holds under the event's type.
  Json details = {};
  /// More members of `origin`.
  Json origin = {};
  std::optional<Error> error = {};
};

/// `update_id` may be empty.
Json stamp_event(const StoredPipeline& pipeline, const std::string& update_id, const PipelineEvent& event);
/// An update has reached a state.
PipelineEvent progress_event(const std::string& update_id, std::string_view state,
                             const std::optional<Error>& error = {});

/// 2026-03-01T10:00:00.123Z. Such times sort as text.
std::string format_event_time(int64_t micros);

/// Newest first. `filter` may be empty; one that is wrong is a usage error.
std::vector<Json> fetch_events(StateFile& state, const StoredPipeline& pipeline, std::string_view filter,
                               size_t limit);
std::vector<StoredPipeline> fetch_matching_pipelines(StateFile& state, std::string_view filter);

/// Call it before looking at a pipeline's updates: one whose process has died then shows as failed.
void settle_updates(StateFile& state, const StoredPipeline& pipeline);

}  // namespace inlet
