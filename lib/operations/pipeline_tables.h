#pragma once

#include <map>
#include <string>
#include <vector>

#include "connections/connections.h"
#include "definitions/job.h"
#include "engine/report.h"
#include "state/pipelines.h"
#include "task/source.h"

namespace inlet {

/// Every table that a stored pipeline has had, so that it can let go of those that leave, and of all when it
/// is deleted. The calls that return strings return warnings. Not thread-safe.
class PipelineTables {
 public:
  /// The arguments outlive it.
  PipelineTables(StateFile& state, const Connections& connections, std::string pipeline_id);

  /// Before a run of all of the pipeline's `tasks`, or of some. The tables that are no longer among them keep
  /// their rows, and leave their change stream.
  std::vector<std::string> keep_only(const std::vector<Task>& tasks, const CancelToken& cancel);
  /// A table is the pipeline's own once a load of it has worked.
  void note_report(const TaskReport& report);
  bool owns(const Task& task) const;

  std::vector<std::string> release_sources(const CancelToken& cancel);
  /// Drops the pipeline's own tables, but for those that something else loads too.
  std::vector<std::string> drop_destinations(const CancelToken& cancel);

 private:
  struct Note {
    Task task;
    /// Where the destination led.
    std::string place;
    /// What the task's position calls it. Empty until a load has worked.
    std::string loaded_as = {};
    bool has_left = false;
    /// So that its position can be found after the source has dropped it.
    SourceIdentity source = {};
    /// The source has never had it.
    bool is_missing = false;
  };

  static std::map<std::string, Note> fetch_notes(StateFile& state, const std::string& id);

  void save(const std::vector<std::string>& keys);
  void identify_sources(const std::vector<std::string>& keys, const CancelToken& cancel);
  /// Whether another table of the source now goes to the note's destination.
  bool is_displaced(const Note& note) const;
  /// So that the table that follows it there can be refreshed.
  void give_up_position(const Note& note, const CancelToken& cancel) const;
  /// A task that another pipeline has too stays on its stream.
  std::vector<std::string> release(const std::vector<std::string>& keys, const CancelToken& cancel) const;
  /// The names of the other pipelines, by the places that they have loaded.
  std::map<std::string, std::string> fetch_other_loaders() const;
  /// What keeps a table that exists from being dropped, or "".
  std::string find_other_claim(const std::string& place, std::vector<std::string> positions) const;

  StateFile& state_;
  const Connections& connections_;
  std::string id_;
  std::map<std::string, Note> notes_;
  /// Of the tables that have not left.
  std::map<std::string, std::string> key_at_place_;
};

}  // namespace inlet
