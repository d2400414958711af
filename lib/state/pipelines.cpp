#include "state/pipelines.h"

#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

template <class... Values>
std::vector<StoredPipeline> select_pipelines(StateFile& state, std::string_view condition,
                                             const Values&... values) {
  const StateFile::Access database = state.read();
  std::vector<StoredPipeline> pipelines;
  for (sqlite::Statement row = database->prepare(
           fmt::format("SELECT id, name, spec, creator, modified FROM pipelines WHERE {} ORDER BY id",
                       condition),
           values...);
       row.step();) {
    pipelines.push_back({std::string(row.text(0)), std::string(row.text(1)), Json::parse(row.text(2)),
                         std::string(row.text(3)), row.integer(4)});
  }
  return pipelines;
}

void require_free_name(sqlite::Database& database, const StoredPipeline& pipeline) {
  sqlite::Statement other =
      database.prepare("SELECT id FROM pipelines WHERE name = ? AND id <> ?", pipeline.name, pipeline.id);
  if (!other.step()) return;
  throw Error(ErrorKind::config,
              fmt::format("the name {} is taken by pipeline {}", quote(pipeline.name), other.text(0)),
              "choose another, change that one with `inlet pipelines update`, or set allow_duplicate_names");
}

}  // namespace

std::vector<StoredPipeline> fetch_pipelines(StateFile& state) { return select_pipelines(state, "true"); }

std::optional<StoredPipeline> find_pipeline(StateFile& state, const std::string& id_or_name) {
  std::vector<StoredPipeline> found = select_pipelines(state, "id = ?", id_or_name);
  if (found.empty()) found = select_pipelines(state, "name = ?", id_or_name);
  if (found.empty()) return std::nullopt;
  if (found.size() == 1) return found[0];
  std::string hint = "give one of their ids:";
  for (const StoredPipeline& pipeline : found) hint += "\n  " + pipeline.id;
  throw Error(ErrorKind::config, fmt::format("{} pipelines are named {}", found.size(), quote(id_or_name)),
              hint);
}

StoredPipeline require_pipeline(StateFile& state, const std::string& id_or_name) {
  if (std::optional<StoredPipeline> found = find_pipeline(state, id_or_name)) return *found;
  std::vector<std::string> names;
  for (const StoredPipeline& pipeline : fetch_pipelines(state)) names.push_back(pipeline.name);
  const std::optional<std::string> meant = nearest(id_or_name, names);
  throw Error(ErrorKind::config, fmt::format("there is no pipeline {}", quote(id_or_name)),
              meant ? fmt::format("did you mean {}?", quote(*meant))
                    : "`inlet pipelines list` shows those of this state file");
}

int64_t fetch_last_modified(StateFile& state, const std::string& id) {
  const StateFile::Access database = state.read();
  sqlite::Statement row = database->prepare("SELECT modified FROM pipelines WHERE id = ?", id);
  return row.step() ? row.integer(0) : 0;
}

void insert_pipeline(sqlite::Database& database, const StoredPipeline& pipeline, bool shares_name) {
  if (database.prepare("SELECT 1 FROM pipelines WHERE id = ?", pipeline.id).step()) {
    throw Error(ErrorKind::config, fmt::format("there is a pipeline {} already", quote(pipeline.id)),
                "change it with `inlet pipelines update`, or take the id out of the spec");
  }
  if (!shares_name) require_free_name(database, pipeline);
  database.run("INSERT INTO pipelines VALUES (?, ?, ?, ?, ?)", pipeline.id, pipeline.name,
               pipeline.spec.dump(), pipeline.creator, now_micros() / 1000);
}

void replace_pipeline(sqlite::Database& database, const StoredPipeline& pipeline, bool shares_name) {
  if (!database
           .prepare("SELECT 1 FROM pipelines WHERE id = ? AND modified = ?", pipeline.id,
                    pipeline.last_modified)
           .step()) {
    throw Error(ErrorKind::config, fmt::format("pipeline {} was changed meanwhile", quote(pipeline.name)),
                "get it again, and repeat the edit");
  }
  if (!shares_name) require_free_name(database, pipeline);
  database.run("UPDATE pipelines SET name = ?, spec = ?, modified = max(modified + 1, ?) WHERE id = ?",
               pipeline.name, pipeline.spec.dump(), now_micros() / 1000, pipeline.id);
}

void remove_pipeline(StateFile& state, const std::string& id) {
  const StateFile::Access database = state.write();
  sqlite::WriteTransaction transaction(*database);
  for (const char* table : {"pipeline_events", "pipeline_updates", "pipeline_tables"})
    database->run(fmt::format("DELETE FROM {} WHERE pipeline = ?", table), id);
  database->run("DELETE FROM pipelines WHERE id = ?", id);
  transaction.commit();
}

void note_pipeline_tables(StateFile& state, const std::string& id, const std::vector<Json::Member>& notes) {
  const StateFile::Access database = state.write();
  sqlite::WriteTransaction transaction(*database);
  for (const auto& [key, note] : notes)
    database->run("INSERT OR REPLACE INTO pipeline_tables VALUES (?, ?, ?)", id, key, note.dump());
  transaction.commit();
}

std::vector<Json::Member> fetch_pipeline_tables(StateFile& state, const std::string& id) {
  const StateFile::Access database = state.read();
  std::vector<Json::Member> notes;
  for (auto row = database->prepare("SELECT key, note FROM pipeline_tables WHERE pipeline = ?", id);
       row.step();)
    notes.emplace_back(row.text(0), Json::parse(row.text(1)));
  return notes;
}

}  // namespace inlet
