#include "state/runs.h"

#include <chrono>

#include "base/time.h"
#include "state/positions.h"
#include "state/retention.h"

namespace inlet {
namespace {

constexpr std::chrono::milliseconds flush_interval(100);

std::string lock_name(int64_t run) { return fmt::format("run {}", run); }

constexpr std::string_view select_runs = R"(
  SELECT number, id, job, status, started, ended, tasks,
    (SELECT count(*) FROM reports WHERE run = number AND report ->> 'status' = 'failed'),
    (SELECT coalesce(sum(report ->> 'rows_written'), 0) FROM reports WHERE run = number)
  FROM runs)";

Json describe_run(const StateFile& state, const sqlite::Statement& row) {
  std::string_view status = row.text(3);
  if (row.is_null(3)) status = is_run_alive(state, row.integer(0)) ? "running" : "interrupted";
  return Json::object({{"id", row.text(1)},
                       {"job", row.text(2)},
                       {"status", status},
                       {"started", row.text(4)},
                       {"ended", row.is_null(5) ? Json() : Json(row.text(5))},
                       {"tasks", row.integer(6)},
                       {"tasks_failed", row.integer(7)},
                       {"rows_written", row.integer(8)}});
}

/// Runs a statement whose effect must survive a power cut.
template <class... Values>
void run_durably(sqlite::Database& database, std::string_view sql, const Values&... values) {
  database.execute("PRAGMA synchronous = FULL");
  database.run(sql, values...);
  database.execute("PRAGMA synchronous = NORMAL");
}

}  // namespace

RunRecord::RunRecord(StateFile& state, std::string id, const std::string& job, size_t tasks)
    : state_(state), id_(std::move(id)) {
  prune_history(state_);
  const StateFile::Access database = state_.write();
  sqlite::WriteTransaction transaction(*database);
  for (sqlite::Statement inserted = database->prepare(
           "INSERT INTO runs (id, job, tasks, started) VALUES (?, ?, ?, ?) RETURNING number", id_, job, tasks,
           format_instant(now_micros()));
       inserted.step();) {
    number_ = inserted.integer(0);
  }
  // Taken before the row shows, or another process would think the run dead.
  if (auto lock = Lock::try_acquire(state_.lock_file(), lock_name(number_))) alive_.emplace(std::move(*lock));
  transaction.commit();
  writer_ = std::jthread([this](const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    // An idle run does not wake it.
    while (tick_.wait(lock, stop, [&] { return !queued_.reports.empty() || !queued_.positions.empty(); }) &&
           !tick_.wait_for(lock, stop, flush_interval, [&] { return stop.stop_requested(); })) {
      lock.unlock();
      try_flush();
      lock.lock();
    }
  });
}

RunRecord::~RunRecord() {
  writer_ = {};
  try_flush();
}

std::optional<std::string> RunRecord::open_load(const std::string& task, bool resume) {
  const StateFile::Access database = state_.write();
  std::string run_id = id_;
  if (auto open = database->prepare("SELECT run_id, run FROM open_loads WHERE task = ?", task); open.step()) {
    if (open.integer(1) != number_ && is_run_alive(state_, open.integer(1))) return std::nullopt;
    if (resume) run_id = open.text(0);
  }
  run_durably(*database, "INSERT OR REPLACE INTO open_loads VALUES (?, ?, ?)", task, run_id, number_);
  has_loads_ = true;
  return run_id;
}

bool RunRecord::has_open_load(const std::string& task) {
  return state_.read()->prepare("SELECT 1 FROM open_loads WHERE task = ? AND run != ?", task, number_).step();
}

void RunRecord::leave_load_open(const std::string& task) {
  state_.write()->run("UPDATE open_loads SET run = 0 WHERE task = ?", task);
}

void RunRecord::add_report(const Json& report) {
  std::string text = report.dump();
  const std::scoped_lock lock(mutex_);
  wake_writer();
  queued_.reports.push_back(std::move(text));
}

void RunRecord::note_position(const std::string& task, Json description) {
  const std::scoped_lock lock(mutex_);
  wake_writer();
  queued_.positions.insert_or_assign(task, std::move(description));
}

void RunRecord::wake_writer() {
  if (queued_.reports.empty() && queued_.positions.empty()) tick_.notify_one();
}

void RunRecord::flush() {
  const StateFile::Access database = state_.write();
  {
    const std::scoped_lock lock(mutex_);
    for (std::string& report : queued_.reports) writing_.reports.push_back(std::move(report));
    for (auto& [task, description] : queued_.positions)
      writing_.positions.insert_or_assign(task, std::move(description));
    queued_ = {};
  }
  if (writing_.reports.empty() && writing_.positions.empty()) return;
  sqlite::WriteTransaction transaction(*database);
  for (const std::string& report : writing_.reports)
    database->run("INSERT INTO reports VALUES (?, ?)", number_, report);
  for (const auto& [task, description] : writing_.positions)
    inlet::note_position(*database, task, description);
  transaction.commit();
  writing_ = {};
}

void RunRecord::try_flush() noexcept {
  try {
    flush();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the run's last flush reports it
  }
}

void RunRecord::end(std::string_view status) {
  const StateFile::Access database = state_.write();
  database->run("UPDATE runs SET ended = ?, status = ? WHERE number = ?", format_instant(now_micros()),
                status, number_);
  // Last, since a run that dies after this is not resumed.
  if (has_loads_) run_durably(*database, "DELETE FROM open_loads WHERE run = ?", number_);
}

int64_t RunRecord::put_report(std::optional<int64_t> number, const Json& report) {
  const StateFile::Access database = state_.write();
  for (auto row =
           database->prepare("REPLACE INTO reports (rowid, run, report) VALUES (?, ?, ?) RETURNING rowid",
                             number, number_, report.dump());
       row.step();) {
    number = row.integer(0);
  }
  return *number;
}

bool is_run_alive(const StateFile& state, int64_t number) {
  return Lock::is_held(state.lock_file(), lock_name(number));
}

std::vector<Json> fetch_runs(StateFile& state, size_t limit) {
  const StateFile::Access database = state.read();
  std::vector<Json> runs;
  for (auto row = database->prepare(fmt::format("{} ORDER BY number DESC LIMIT ?", select_runs), limit);
       row.step();) {
    runs.push_back(describe_run(state, row));
  }
  return runs;
}

std::optional<Json> fetch_run(StateFile& state, std::string_view id_prefix) {
  const StateFile::Access database = state.read();
  sqlite::Statement row = database->prepare(
      fmt::format("{} WHERE substr(id, 1, length(?1)) = ?1 ORDER BY id = ?1 DESC, number DESC LIMIT 1",
                  select_runs),
      id_prefix);
  if (!row.step()) return std::nullopt;
  Json reports = Json::array();
  for (auto report =
           database->prepare("SELECT report FROM reports WHERE run = ? ORDER BY rowid", row.integer(0));
       report.step();) {
    reports.push(Json::parse(report.text(0)));
  }
  return describe_run(state, row).set("reports", std::move(reports));
}

}  // namespace inlet
