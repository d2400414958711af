#include "state/updates.h"

#include "base/http_url.h"
#include "base/text.h"
#include "base/time.h"

namespace inlet {
namespace {

std::string update_lock(std::string_view id) { return fmt::format("update {}", id); }
std::string deletion_lock(std::string_view pipeline) { return fmt::format("deleting {}", pipeline); }

std::optional<std::string> fetch_open_update(sqlite::Database& database, const std::string& pipeline) {
  // Only the newest can be open.
  sqlite::Statement row = database.prepare(
      "SELECT id, ended FROM pipeline_updates WHERE pipeline = ? ORDER BY number DESC LIMIT 1", pipeline);
  if (!row.step() || !row.is_null(1)) return std::nullopt;
  return std::string(row.text(0));
}

bool is_update_stopping(sqlite::Database& database, const std::string& id) {
  sqlite::Statement row = database.prepare("SELECT state FROM pipeline_updates WHERE id = ?", id);
  return !row.step() || row.text(0) == update_state::stopping;
}

void close_update(sqlite::Database& database, const std::string& id, std::string_view state) {
  database.run("UPDATE pipeline_updates SET state = ?, ended = ? WHERE id = ?", state,
               format_instant(now_micros()), id);
}

void insert_event(sqlite::Database& database, const std::string& pipeline,
                  const std::optional<std::string>& update, const Json& event) {
  database.run("INSERT INTO pipeline_events (pipeline, update_id, created, event) VALUES (?, ?, ?, ?)",
               pipeline, update, format_instant(now_micros()), event.dump());
}

template <class... Values>
std::vector<StoredUpdate> select_updates(StateFile& state, std::string_view rest, const Values&... values) {
  const StateFile::Access database = state.read();
  std::vector<StoredUpdate> updates;
  for (sqlite::Statement row =
           database->prepare(fmt::format("SELECT number, id, created, state, ended, request FROM "
                                         "pipeline_updates WHERE pipeline = ? AND {}",
                                         rest),
                             values...);
       row.step();) {
    ParsedTimestamp created;
    parse_timestamp(row.text(2), created);
    updates.push_back({row.integer(0), std::string(row.text(1)), created.micros, std::string(row.text(3)),
                       !row.is_null(4), Json::parse(row.text(5))});
  }
  return updates;
}

/// By its name, or since it may be a URL with a login, or a connection string.
Json hide_doubtful(const Json& value, std::string_view name) {
  if (value.is_string())
    return is_secret_parameter(name) || value.text().find_first_of("@=") != npos ? "***" : value;
  Json shown = value.is_array() ? Json::array() : value;
  if (value.is_array()) {
    for (const Json& item : value.items()) shown.push(hide_doubtful(item, name));
  } else if (value.is_object()) {
    for (const auto& [key, member] : value.members()) shown.set(key, hide_doubtful(member, key));
  }
  return shown;
}

}  // namespace

Json spec_without_secrets(Json spec) {
  for (const std::string_view name : {"configuration", "clusters"}) {
    if (const Json* settings = spec.find(name)) spec.set(name, hide_doubtful(*settings, name));
  }
  return spec;
}

std::optional<UpdateRecord> UpdateRecord::insert(StateFile& state, sqlite::Database& database,
                                                 const StoredPipeline& pipeline, const std::string& id,
                                                 const Json& request) {
  if (fetch_open_update(database, pipeline.id) ||
      Lock::is_held(state.lock_file(), deletion_lock(pipeline.id)))
    return std::nullopt;
  if (!database.prepare("SELECT 1 FROM pipelines WHERE id = ?", pipeline.id).step())
    throw Error(ErrorKind::config, fmt::format("pipeline {} has been deleted", quote(pipeline.name)));
  // Taken before the row shows, or another process would think the update dead.
  std::optional<Lock> lock = Lock::try_acquire(state.lock_file(), update_lock(id));
  if (!lock) return std::nullopt;
  database.run(
      "INSERT INTO pipeline_updates (pipeline, id, created, state, request, config) VALUES (?, ?, ?, ?, ?, "
      "?)",
      pipeline.id, id, format_instant(now_micros()), update_state::initializing, request.dump(),
      spec_without_secrets(pipeline.spec).dump());
  return UpdateRecord(state, pipeline.id, id, std::move(*lock));
}

std::optional<UpdateRecord> UpdateRecord::begin(StateFile& state, const StoredPipeline& pipeline,
                                                const std::string& id, const Json& request) {
  const StateFile::Access database = state.write();
  sqlite::WriteTransaction transaction(*database);
  std::optional<UpdateRecord> record = insert(state, *database, pipeline, id, request);
  transaction.commit();
  return record;
}

std::optional<UpdateRecord> UpdateRecord::hand_over(const StoredPipeline& pipeline, const std::string& id,
                                                    const Json& request) {
  const StateFile::Access database = state_->write();
  sqlite::WriteTransaction transaction(*database);
  const bool stops = is_update_stopping(*database, id_);
  close_update(*database, id_, update_state::canceled);
  std::optional<UpdateRecord> next = stops ? std::nullopt : insert(*state_, *database, pipeline, id, request);
  transaction.commit();
  return next;
}

void UpdateRecord::set_running() {
  state_->write()->run("UPDATE pipeline_updates SET state = ? WHERE id = ? AND state = ?",
                       update_state::running, id_, update_state::initializing);
}

bool UpdateRecord::is_asked_to_stop() const { return is_update_stopping(*state_->read(), id_); }

void UpdateRecord::add_events(const std::vector<Json>& events, size_t kept_max) {
  const StateFile::Access database = state_->write();
  sqlite::WriteTransaction transaction(*database);
  for (const Json& event : events) insert_event(*database, pipeline_, id_, event);
  if (kept_max > 0) {
    database->run(
        "DELETE FROM pipeline_events WHERE number IN (SELECT number FROM pipeline_events "
        "WHERE pipeline = ? AND update_id = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
        pipeline_, id_, kept_max);
  }
  transaction.commit();
}

void UpdateRecord::end(std::string_view state) { close_update(*state_->write(), id_, state); }

bool has_live_update(StateFile& state, const std::string& pipeline) {
  const std::optional<std::string> id = fetch_open_update(*state.read(), pipeline);
  return id && Lock::is_held(state.lock_file(), update_lock(*id));
}

void fail_dead_update(StateFile& state, const std::string& pipeline, const EndEvent& event) {
  const std::optional<std::string> id = fetch_open_update(*state.read(), pipeline);
  if (!id || Lock::is_held(state.lock_file(), update_lock(*id))) return;
  const StateFile::Access database = state.write();
  sqlite::WriteTransaction transaction(*database);
  // It may have ended properly since we looked.
  if (fetch_open_update(*database, pipeline) != id) return;
  close_update(*database, *id, update_state::failed);
  insert_event(*database, pipeline, id, event(*id));
  transaction.commit();
}

std::optional<std::string> ask_update_to_stop(StateFile& state, const std::string& pipeline) {
  const StateFile::Access database = state.write();
  sqlite::WriteTransaction transaction(*database);
  std::optional<std::string> id = fetch_open_update(*database, pipeline);
  database->run("UPDATE pipeline_updates SET state = ? WHERE id = ?", update_state::stopping, id);
  transaction.commit();
  return id;
}

std::optional<Lock> bar_updates(StateFile& state, const std::string& pipeline) {
  return Lock::try_acquire(state.lock_file(), deletion_lock(pipeline));
}

std::vector<StoredUpdate> fetch_updates(StateFile& state, const std::string& pipeline, size_t limit,
                                        int64_t before) {
  return select_updates(state, "number < ? ORDER BY number DESC LIMIT ?", pipeline, before, limit);
}

std::vector<StoredUpdate> fetch_updates_from(StateFile& state, const std::string& pipeline, size_t limit,
                                             int64_t number) {
  return select_updates(state, "number >= ? ORDER BY number LIMIT ?", pipeline, number, limit);
}

std::optional<StoredUpdate> find_update(StateFile& state, const std::string& pipeline,
                                        const std::string& id) {
  const std::vector<StoredUpdate> found = select_updates(state, "id = ?", pipeline, id);
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

Json fetch_update_spec(StateFile& state, const std::string& id) {
  const StateFile::Access database = state.read();
  sqlite::Statement row = database->prepare("SELECT config FROM pipeline_updates WHERE id = ?", id);
  return row.step() ? Json::parse(row.text(0)) : Json();
}

void add_pipeline_event(sqlite::Database& database, const std::string& pipeline, const Json& event) {
  insert_event(database, pipeline, std::nullopt, event);
}

void visit_events(StateFile& state, const std::string& pipeline,
                  const std::function<bool(int64_t number, Json event)>& visit) {
  const StateFile::Access database = state.read();
  for (sqlite::Statement row = database->prepare(
           "SELECT number, event FROM pipeline_events WHERE pipeline = ? ORDER BY number DESC", pipeline);
       row.step() && visit(row.integer(0), Json::parse(row.text(1)));) {
  }
}

}  // namespace inlet
