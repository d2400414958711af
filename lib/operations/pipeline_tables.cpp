#include "operations/pipeline_tables.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "connectors/sql/destination.h"
#include "engine/capture/admin.h"
#include "engine/position_edit.h"
#include "storage/folders.h"

namespace inlet {
namespace {

std::string table_key(const Task& task) {
  std::vector<std::string> parts;
  for (const Endpoint* end : {&task.source, &task.destination})
    parts.insert(parts.end(), {to_lower(end->location), end->database, end->schema, end->table});
  return digest(Json(parts).dump());
}

/// The tasks that have an incremental position in a table. None if it does not exist.
std::optional<std::vector<std::string>> fetch_position_names(const Endpoint& table,
                                                             const CancelToken& cancel) {
  const std::unique_ptr<Sink> sink = open_sink(table, cancel);
  // No task has this key, so all are others.
  if (!sink->inspect(digest("")).exists) return std::nullopt;
  return sink->fetch_other_tasks();
}

void drop_database_table(const Endpoint& table, const CancelToken& cancel) {
  if (table.location.starts_with("odbc:"))
    throw Error(ErrorKind::unsupported, "a table cannot be dropped through ODBC", "drop it yourself");
  const std::unique_ptr<sql::SinkSession> session = open_session(table, true, cancel);
  session->execute(session->dialect().drop_table(session->resolve({table.schema, table.table}), false), {});
}

}  // namespace

PipelineTables::PipelineTables(StateFile& state, const Connections& connections, std::string pipeline_id)
    : state_(state),
      connections_(connections),
      id_(std::move(pipeline_id)),
      notes_(fetch_notes(state, id_)) {}

std::map<std::string, PipelineTables::Note> PipelineTables::fetch_notes(StateFile& state,
                                                                        const std::string& id) {
  std::map<std::string, Note> notes;
  for (const auto& [key, json] : fetch_pipeline_tables(state, id)) {
    notes.emplace(key, Note{task_from_json(json["task"]), json["place"].text(), json["loaded_as"].text(),
                            json["has_left"].as_bool(),
                            SourceIdentity{json["name"].text(), json["object"].text(), json["server"].text()},
                            json["is_missing"].bool_or(false)});
  }
  return notes;
}

void PipelineTables::save(const std::vector<std::string>& keys) {
  std::vector<Json::Member> saved;
  for (const std::string& key : keys) {
    const Note& note = notes_.at(key);
    saved.emplace_back(key, Json::object({{"task", to_json(note.task)},
                                          {"place", note.place},
                                          {"loaded_as", note.loaded_as},
                                          {"has_left", note.has_left},
                                          {"name", note.source.name},
                                          {"object", note.source.object},
                                          {"server", note.source.server},
                                          {"is_missing", note.is_missing}}));
  }
  if (!saved.empty()) note_pipeline_tables(state_, id_, saved);
}

void PipelineTables::identify_sources(const std::vector<std::string>& keys, const CancelToken& cancel) {
  for (const std::string& key : keys) {
    Note& note = notes_.at(key);
    if (!note.task.write.mirrors || !note.source.object.empty()) continue;
    try {
      note.source = open_source(connections_.resolve(note.task.source), cancel)->identity();
      note.is_missing = false;
    } catch (const Error& error) {
      // The load will say what is wrong.
      if (error.kind() != ErrorKind::source) return;
      note.is_missing = !error.retryable();
    }
  }
}

std::vector<std::string> PipelineTables::keep_only(const std::vector<Task>& tasks,
                                                   const CancelToken& cancel) {
  std::vector<std::string> keys;
  key_at_place_.clear();
  for (const Task& task : tasks) {
    const std::string place = connections_.describe(task.destination);
    Note& note = notes_[keys.emplace_back(table_key(task))];
    note = {task, place, note.place == place ? note.loaded_as : "", false, note.source};
    key_at_place_[place] = keys.back();
  }
  identify_sources(keys, cancel);
  const std::set<std::string> kept(keys.begin(), keys.end());
  std::vector<std::string> gone;
  std::vector<std::string> warnings;
  for (auto& [key, note] : notes_) {
    if (note.has_left || kept.contains(key)) continue;
    // Until the source has the table that is to follow it, that may be a slip.
    const auto successor = key_at_place_.find(note.place);
    if (successor != key_at_place_.end() && notes_.at(successor->second).is_missing) continue;
    keys.push_back(key);
    // Where a task still goes, it may be the same table, spelled otherwise.
    note.has_left = key_at_place_.contains(note.place) && !is_displaced(note);
    if (!note.has_left) gone.push_back(key);
    if (note.has_left || note.loaded_as.empty()) continue;
    warnings.push_back(fmt::format("{} is no longer in the source or the spec; {} keeps its rows",
                                   quote(label_of(note.task)), quote(note.place)));
  }
  try {
    std::ranges::move(release(gone, cancel), std::back_inserter(warnings));
  } catch (const Error& error) {
    cancel.check();
    warnings.push_back("the source may still keep its log for tables that have left: " + error.message());
    std::erase_if(gone, [&](const std::string& key) { return !notes_.at(key).loaded_as.empty(); });
  }
  for (const std::string& key : gone) {
    Note& note = notes_.at(key);
    if (is_displaced(note)) give_up_position(note, cancel);
    note.has_left = true;
  }
  save(keys);
  return warnings;
}

bool PipelineTables::is_displaced(const Note& note) const {
  const auto key = key_at_place_.find(note.place);
  return key != key_at_place_.end() && !note.source.object.empty() &&
         !notes_.at(key->second).source.object.empty() &&
         notes_.at(key->second).source.object != note.source.object;
}

void PipelineTables::give_up_position(const Note& note, const CancelToken& cancel) const {
  Findings unheard;
  edit_position(
      *open_sink(connections_.resolve(note.task.destination), cancel), digest(note.source.object),
      {unheard, cancel}, [&](const DestinationState& destination) -> std::optional<Commit> {
        if (!destination.position || !destination.position->incremental) return std::nullopt;
        return Commit{.position = Position{note.source.name, false, Json::object({{"kind", "displaced"}})}};
      });
}

void PipelineTables::note_report(const TaskReport& report) {
  const auto key = key_at_place_.find(report.destination);
  const bool has_worked = report.status == TaskStatus::loaded || report.status == TaskStatus::unchanged ||
                          report.rows_written > 0;
  if (!has_worked || key == key_at_place_.end()) return;
  if (std::exchange(notes_.at(key->second).loaded_as, report.task) != report.task) save({key->second});
}

bool PipelineTables::owns(const Task& task) const {
  const auto note = notes_.find(table_key(task));
  return note != notes_.end() && !note->second.loaded_as.empty();
}

std::vector<std::string> PipelineTables::release(const std::vector<std::string>& keys,
                                                 const CancelToken& cancel) const {
  if (keys.empty()) return {};
  std::set<std::string> going(keys.begin(), keys.end());
  for (const StoredPipeline& other : fetch_pipelines(state_)) {
    if (other.id == id_) continue;
    for (const auto& [key, note] : fetch_notes(state_, other.id)) {
      if (!note.has_left) going.erase(key);
    }
  }
  Job job{id_, {}};
  for (const auto& [key, note] : notes_) {
    const bool is_unknown = note.is_missing && note.loaded_as.empty();
    if (!note.has_left && !is_unknown && note.task.read.method == ReadMethod::changes)
      (going.contains(key) ? job.tasks : job.left_out).push_back(note.task);
  }
  return release_streams(job, state_, connections_, cancel, [&](const Task& task) {
    const SourceIdentity& source = notes_.at(table_key(task)).source;
    return source.object.empty() ? std::nullopt : std::optional(source);
  });
}

std::vector<std::string> PipelineTables::release_sources(const CancelToken& cancel) {
  std::vector<std::string> keys;
  keys.reserve(notes_.size());
  for (const auto& [key, note] : notes_) keys.push_back(key);
  return release(keys, cancel);
}

std::map<std::string, std::string> PipelineTables::fetch_other_loaders() const {
  std::map<std::string, std::string> loaders;
  for (const StoredPipeline& other : fetch_pipelines(state_)) {
    if (other.id == id_) continue;
    for (const auto& [key, note] : fetch_notes(state_, other.id)) {
      if (!note.loaded_as.empty()) loaders[note.place] = other.name;
    }
  }
  return loaders;
}

std::string PipelineTables::find_other_claim(const std::string& place,
                                             std::vector<std::string> positions) const {
  bool is_own = false;
  for (const auto& [key, note] : notes_) {
    if (note.place != place || note.loaded_as.empty()) continue;
    const auto found = std::ranges::find(positions, note.loaded_as);
    is_own = is_own || found != positions.end() || note.task.read.method == ReadMethod::full;
    if (found != positions.end()) positions.erase(found);
  }
  if (!positions.empty()) return fmt::format("{} loads it too", quote_all(positions));
  return is_own ? "" : "its rows are not from this pipeline";
}

std::vector<std::string> PipelineTables::drop_destinations(const CancelToken& cancel) {
  const std::map<std::string, std::string> loaders = fetch_other_loaders();
  std::map<std::string, Endpoint> destinations;
  for (const auto& [key, note] : notes_) destinations.emplace(note.place, note.task.destination);
  std::vector<std::string> warnings;
  for (auto& [place, destination] : destinations) {
    if (connections_.describe(destination) != place) {
      warnings.push_back(fmt::format("{} is kept: its catalog now leads elsewhere", quote(place)));
      continue;
    }
    destination.options.clear();
    const Endpoint table = connections_.resolve(destination);
    const std::optional<std::vector<std::string>> positions = fetch_position_names(table, cancel);
    if (!positions) continue;
    const std::string claim = loaders.contains(place)
                                  ? fmt::format("pipeline {} loads it too", quote(loaders.at(place)))
                                  : find_other_claim(place, *positions);
    if (!claim.empty()) {
      warnings.push_back(fmt::format("{} is kept: {}", quote(place), claim));
    } else if (is_database(table.location)) {
      drop_database_table(table, cancel);
    } else {
      remove_folder(*open_storage(table.location), "");
    }
  }
  return warnings;
}

}  // namespace inlet
