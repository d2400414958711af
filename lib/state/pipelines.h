#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "state/state_file.h"

// The pipelines in the state file. Nothing here reads a spec but for its name; operations/pipelines.h checks
// them.
namespace inlet {

struct StoredPipeline {
  std::string id;
  std::string name;
  /// As it was given, unknown fields included, with its `id`.
  Json spec;
  std::string creator = {};
  /// In milliseconds since 1970. Each edit raises it.
  int64_t last_modified = 0;
};

/// In the order of their ids.
std::vector<StoredPipeline> fetch_pipelines(StateFile& state);
/// By its id, or else by its name. Throws if several have that name.
std::optional<StoredPipeline> find_pipeline(StateFile& state, const std::string& id_or_name);
/// The same, but throws if there is none.
StoredPipeline require_pipeline(StateFile& state, const std::string& id_or_name);

/// StoredPipeline::last_modified, or 0 if the pipeline is gone.
int64_t fetch_last_modified(StateFile& state, const std::string& id);

/// These two belong in a WriteTransaction. They throw if another pipeline has the name, unless `shares_name`;
/// the second also if `last_modified` is no longer the stored one.
void insert_pipeline(sqlite::Database& database, const StoredPipeline& pipeline, bool shares_name);
void replace_pipeline(sqlite::Database& database, const StoredPipeline& pipeline, bool shares_name);
/// With its updates, events and tables.
void remove_pipeline(StateFile& state, const std::string& id);

/// What a pipeline remembers of each of its tables, also after that has left the spec or the source. A note
/// replaces the one of its key.
void note_pipeline_tables(StateFile& state, const std::string& id, const std::vector<Json::Member>& notes);
std::vector<Json::Member> fetch_pipeline_tables(StateFile& state, const std::string& id);

}  // namespace inlet
