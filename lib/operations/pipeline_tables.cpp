#include "operations/pipeline_tables.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/ids.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "connectors/sql/destination.h"
#include "engine/capture/admin.h"

namespace inlet {
namespace {

std::string table_key(const Task& task) {
  std::vector<std::string> parts;
  for (const Endpoint* end : {&task.source, &task.destination})
    parts.insert(parts.end(), {to_lower(end->location), end->database, end->schema, end->table});
  return digest(Json(parts).dump());
}

void drop_database_table(const Endpoint& table, const CancelToken& cancel) {
  if (table.location.starts_with("odbc:"))
    throw Error(ErrorKind::unsupported, "a table cannot be dropped through ODBC", "drop it yourself");
  const std::unique_ptr<sql::SinkSession> session = open_session(table, true, cancel);
  session->execute(session->dialect().drop_table(session->resolve({table.schema, table.table}), false), {});
}

void drop_table_folder(const std::string& location) {
  const std::shared_ptr<Storage> storage = open_storage(location);
  const std::string root = storage->location_of("");
  if (!scheme_of(root).empty()) {
    for (const FileInfo& file : storage->list("", {.recursive = true})) storage->remove(file.path);
    return;
  }
  // Unlike a listing, this follows no link out of the folder.
  std::error_code fault;
  std::filesystem::remove_all(root.ends_with('/') ? root.substr(0, root.size() - 1) : root, fault);
  if (fault) throw system_error("remove", root, fault.value());
}

}  // namespace

PipelineTables::PipelineTables(StateFile& state, const Connections& connections, std::string pipeline_id)
    : state_(state), connections_(connections), id_(std::move(pipeline_id)) {
  for (const auto& [key, json] : fetch_pipeline_tables(state_, id_)) {
    notes_.emplace(key, Note{task_from_json(json["task"]), json["place"].text(), json["loaded_as"].text(),
                             json["has_left"].as_bool()});
  }
}

void PipelineTables::save(const std::vector<std::string>& keys) {
  std::vector<Json::Member> saved;
  for (const std::string& key : keys) {
    const Note& note = notes_.at(key);
    saved.emplace_back(key, Json::object({{"task", to_json(note.task)},
                                          {"place", note.place},
                                          {"loaded_as", note.loaded_as},
                                          {"has_left", note.has_left}}));
  }
  if (!saved.empty()) note_pipeline_tables(state_, id_, saved);
}

std::vector<std::string> PipelineTables::keep_only(const std::vector<Task>& tasks,
                                                   const CancelToken& cancel) {
  std::vector<std::string> keys;
  Job leaving{id_, {}};
  key_at_place_.clear();
  for (const Task& task : tasks) {
    const std::string place = connections_.describe(task.destination);
    Note& note = notes_[keys.emplace_back(table_key(task))];
    note = {task, place, note.place == place ? note.loaded_as : ""};
    key_at_place_[place] = keys.back();
    if (task.read.method == ReadMethod::changes) leaving.left_out.push_back(task);
  }
  save(keys);

  const std::set<std::string> kept(keys.begin(), keys.end());
  std::vector<std::string> gone;
  std::vector<std::string> warnings;
  for (const auto& [key, note] : notes_) {
    if (note.has_left || kept.contains(key)) continue;
    gone.push_back(key);
    // It may be the same table, spelled otherwise.
    if (key_at_place_.contains(note.place)) continue;
    if (note.task.read.method == ReadMethod::changes) leaving.tasks.push_back(note.task);
    if (note.loaded_as.empty()) continue;
    warnings.push_back(fmt::format("{} is no longer in the source or the spec; {} keeps its rows",
                                   quote(label_of(note.task)), quote(note.place)));
  }
  try {
    if (!leaving.tasks.empty())
      std::ranges::move(release_streams(leaving, state_, connections_, cancel), std::back_inserter(warnings));
  } catch (const Error& error) {
    cancel.check();
    warnings.push_back("the source may still keep its log for tables that have left: " + error.message());
    std::erase_if(gone, [&](const std::string& key) { return !notes_.at(key).loaded_as.empty(); });
  }
  for (const std::string& key : gone) notes_.at(key).has_left = true;
  save(gone);
  return warnings;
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

std::vector<std::string> PipelineTables::release_sources(const CancelToken& cancel) {
  Job job{id_, {}};
  for (const auto& [key, note] : notes_) {
    if (!note.has_left && note.task.read.method == ReadMethod::changes) job.tasks.push_back(note.task);
  }
  return job.tasks.empty() ? std::vector<std::string>() : release_streams(job, state_, connections_, cancel);
}

std::map<std::string, std::string> PipelineTables::fetch_other_loaders() const {
  std::map<std::string, std::string> loaders;
  for (const StoredPipeline& other : fetch_pipelines(state_)) {
    if (other.id == id_) continue;
    for (const auto& [key, json] : fetch_pipeline_tables(state_, other.id)) {
      if (!json["loaded_as"].text().empty()) loaders[json["place"].text()] = other.name;
    }
  }
  return loaders;
}

std::string PipelineTables::find_other_claim(const Note& note,
                                             const std::map<std::string, std::string>& loaders,
                                             const CancelToken& cancel) const {
  if (const auto other = loaders.find(note.place); other != loaders.end())
    return fmt::format("pipeline {} loads it too", quote(other->second));
  const std::unique_ptr<Sink> sink = open_sink(connections_.resolve(note.task.destination), cancel);
  // No task has this key, so all are others.
  sink->inspect(digest(""));
  std::vector<std::string> tasks = sink->fetch_other_tasks();
  const bool has_position = !tasks.empty();
  for (const auto& [key, own] : notes_) {
    if (const auto found = std::ranges::find(tasks, own.loaded_as);
        own.place == note.place && found != tasks.end())
      tasks.erase(found);
  }
  if (!tasks.empty()) return fmt::format("{} loads it too", quote_all(tasks));
  return has_position || note.task.read.method == ReadMethod::full ? ""
                                                                   : "it holds no position of this pipeline";
}

std::vector<std::string> PipelineTables::drop_destinations(const CancelToken& cancel) {
  const std::map<std::string, std::string> loaders = fetch_other_loaders();
  std::vector<std::string> warnings;
  for (const auto& [key, note] : notes_) {
    const Endpoint table = connections_.resolve(note.task.destination);
    std::string reason;
    if (connections_.describe(note.task.destination) != note.place) {
      reason = "its catalog now leads elsewhere";
    } else if (!open_sink(table, cancel)->inspect(digest("")).exists) {
      continue;
    } else {
      reason =
          note.loaded_as.empty() ? "this pipeline never loaded it" : find_other_claim(note, loaders, cancel);
    }
    if (!reason.empty()) {
      warnings.push_back(fmt::format("{} is kept: {}", quote(note.place), reason));
    } else if (is_database(table.location)) {
      drop_database_table(table, cancel);
    } else {
      drop_table_folder(table.location);
    }
  }
  return warnings;
}

}  // namespace inlet
