#include "state/retention.h"

#include <sqlite3.h>

#include <algorithm>
#include <vector>

#include "state/runs.h"

namespace inlet {
namespace {

constexpr int64_t pruning_interval = 3600 * micros_per_second;
constexpr int pruned_runs_max = 500;
constexpr int pruned_events_max = 20'000;

int64_t fetch_setting(sqlite::Database& database, std::string_view name, int64_t fallback) {
  sqlite::Statement row = database.prepare("SELECT value FROM settings WHERE name = ?", name);
  return row.step() ? row.integer(0) : fallback;
}

void put_setting(sqlite::Database& database, std::string_view name, int64_t value) {
  database.run("REPLACE INTO settings VALUES (?, ?)", name, value);
}

/// These return whether more may be left.
bool prune_runs(const StateFile& state, sqlite::Database& database, const std::string& before) {
  std::vector<int64_t> numbers;
  for (auto row = database.prepare(
           "SELECT number, ended IS NULL FROM runs WHERE coalesce(ended, started) < ? "
           "AND number NOT IN (SELECT run FROM open_loads) AND id NOT IN (SELECT run_id FROM open_loads)",
           before);
       numbers.size() < pruned_runs_max && row.step();) {
    if (row.integer(1) == 0 || !is_run_alive(state, row.integer(0))) numbers.push_back(row.integer(0));
  }
  for (const int64_t number : numbers) {
    database.run("DELETE FROM reports WHERE run = ?", number);
    database.run("DELETE FROM runs WHERE number = ?", number);
  }
  return numbers.size() == pruned_runs_max;
}

bool prune_updates(sqlite::Database& database, const std::string& before) {
  database.run(
      "DELETE FROM pipeline_updates WHERE number IN (SELECT number FROM pipeline_updates WHERE ended < ? "
      "AND number NOT IN (SELECT max(number) FROM pipeline_updates GROUP BY pipeline) LIMIT ?)",
      before, pruned_runs_max);
  return sqlite3_changes(database.handle()) == pruned_runs_max;
}

bool prune_events(sqlite::Database& database, const std::string& before) {
  database.run(
      "DELETE FROM pipeline_events WHERE number IN (SELECT number FROM pipeline_events ORDER BY number LIMIT "
      "?) "
      "AND created < ?",
      pruned_events_max, before);
  return sqlite3_changes(database.handle()) == pruned_events_max;
}

bool prune_batch(StateFile& state) {
  const StateFile::Access database = state.write();
  const int64_t now = now_micros();
  if (now < fetch_setting(*database, "next_pruning", 0)) return false;
  sqlite::WriteTransaction transaction(*database);
  const int64_t retention = fetch_setting(*database, "retention", default_retention_micros);
  bool has_more = false;
  if (retention != kept_forever && retention < now) {
    const std::string before = format_instant(now - retention);
    has_more = prune_runs(state, *database, before);
    has_more = prune_updates(*database, before) || has_more;
    has_more = prune_events(*database, before) || has_more;
  }
  const int64_t pause = retention == kept_forever ? pruning_interval : std::min(pruning_interval, retention);
  if (!has_more) put_setting(*database, "next_pruning", now + pause);
  transaction.commit();
  return has_more;
}

}  // namespace

int64_t fetch_retention(StateFile& state) {
  return fetch_setting(*state.read(), "retention", default_retention_micros);
}

void set_retention(StateFile& state, int64_t micros) {
  put_setting(*state.write(), "retention", micros);
  put_setting(*state.write(), "next_pruning", 0);
  while (prune_batch(state)) {
  }
}

void prune_history(StateFile& state) {
  try {
    prune_batch(state);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next call tries again
  }
}

}  // namespace inlet
