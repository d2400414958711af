#include "definitions/control_table/run.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "definitions/control_table/cells.h"
#include "definitions/control_table/roots.h"
#include "definitions/control_table/write_back.h"

namespace inlet::control_table {
namespace {

/// Data Factory's MaxNumberOfConcurrentTasks.
constexpr size_t default_jobs = 20;

void refuse(Task& task, std::string_view message) {
  task.refusal += fmt::format("{}{}{}", task.refusal.empty() ? "" : "; ", prefix_of(task), message);
  task.is_invalid = true;
}

class JobBuilder {
 public:
  JobBuilder(const RunRequest& request, std::vector<Cells> connection_rows, const Connections& connections)
      : request_(request), connections_(connections), roots_(std::move(connection_rows), connections) {
    if (!request.source.empty()) source_ = roots_.given(request.source);
    if (!request.sink.empty()) sink_ = roots_.given(request.sink);
  }

  void add(const Cells& row) {
    ++rows_seen_;
    std::vector<std::string> faults;
    int64_t priority = 0;
    try {
      if (!is_chosen(row)) return;
      priority = priority_of(row);
    } catch (const Error& error) {
      faults.push_back(error.message());
    }
    const RowSetting setting{find_root(row, "Source", source_, faults), find_root(row, "Sink", sink_, faults),
                             request_.window_start};
    Task task = compile(row, setting, faults);
    if (!task.row) faults.emplace_back("Id: a row needs a whole number here");
    if (task.row && !ids_.insert(*task.row).second) faults.emplace_back("Id: another row has it too");
    for (const std::string& fault : faults) refuse(task, fault);
    order_.emplace_back(priority, tasks_.size());
    tasks_.push_back(std::move(task));
  }

  Job finish() {
    require_pipeline();
    Job job{.name = request_.place.main_table, .tasks = {}, .jobs = default_jobs};
    std::ranges::stable_sort(order_, std::greater(), &std::pair<int64_t, size_t>::first);
    job.tasks.reserve(tasks_.size());
    for (const auto& [priority, index] : order_) job.tasks.push_back(std::move(tasks_[index]));
    refuse_rivals(job.tasks);
    for (const auto& [message, ids] : warnings_) job.warnings.push_back(summarize(ids) + message);
    if (const std::vector<std::string>& unknown = roots_.unknown(); !unknown.empty())
      job.warnings.push_back(fmt::format("rows name connections that are not known: {}", quote_all(unknown)));
    if (job.tasks.empty() && rows_seen_ > 0 && request_.trigger) job.warnings.push_back(why_none_runs());
    return job;
  }

 private:
  bool is_chosen(const Cells& row) {
    const std::string& pipeline = member_of(row, "TopLevelPipelineName").text();
    if (!pipeline.empty()) pipelines_.insert(pipeline);
    if (request_.pipeline && !equals_ignoring_case(pipeline, *request_.pipeline)) return false;
    has_pipeline_ = true;
    if (!request_.trigger) return true;
    if (!is_enabled(row)) return false;
    const std::vector<std::string> names = triggers_of(row);
    triggers_.insert(names.begin(), names.end());
    return std::ranges::any_of(
        names, [&](const std::string& name) { return equals_ignoring_case(name, *request_.trigger); });
  }

  Root find_root(const Cells& row, const std::string& end, const std::optional<Root>& given,
                 std::vector<std::string>& faults) {
    const std::string column = end + "ConnectionSettingsName";
    const std::string name(trim(member_of(row, column).text()));
    try {
      if (!name.empty()) return roots_.named(name);
      if (given) return *given;
      faults.push_back(fmt::format("{}: the row names no connection, so give --{}", column, to_lower(end)));
    } catch (const Error& error) {
      faults.push_back(fmt::format("{}: {}", column, error.message()));
    }
    return {};
  }

  Task compile(const Cells& row, const RowSetting& setting, std::vector<std::string>& faults) {
    try {
      CompiledRow compiled = compile_row(row, setting);
      const size_t prefix = prefix_of(compiled.task).size();
      for (const std::string& warning : compiled.warnings)
        warnings_[warning.substr(prefix)].push_back(compiled.task.row.value_or(0));
      return std::move(compiled.task);
    } catch (const Error& error) {
      faults.push_back(error.message());
      return {.source = setting.source.endpoint, .destination = setting.sink.endpoint, .row = id_of(row)};
    }
  }

  /// Of two rows that would undo each other's work, or share a position, the one that starts later fails.
  void refuse_rivals(std::vector<Task>& tasks) const {
    std::map<std::string, const Task*> first_of;
    std::map<std::string, const Task*> position_of;
    for (Task& task : tasks) {
      if (!task.refusal.empty()) continue;
      const std::string destination = destination_of(task, connections_);
      const Task& first = *first_of.emplace(destination, &task).first->second;
      if (&first == &task) continue;
      if (first.write.mode == WriteMode::overwrite || task.write.mode == WriteMode::overwrite) {
        refuse(task, fmt::format("SinkObjectSettings: row Id {} loads this too, and one of the two replaces "
                                 "it; give each a sink of its own, or both the writeBehavior insert",
                                 first.row.value_or(0)));
        continue;
      }
      position_of.emplace(destination + position_name(first), &first);
      const Task& twin = *position_of.emplace(destination + position_name(task), &task).first->second;
      if (&twin != &task) {
        refuse(task, fmt::format("SourceObjectSettings: row Id {} loads the same source into the same sink{}",
                                 twin.row.value_or(0),
                                 twin.source.query == task.source.query
                                     ? ""
                                     : "; a query is known by the row's 'table', so give each its own name"));
      }
    }
  }

  /// Only full loads are told apart by their queries.
  std::string position_name(const Task& task) const {
    const bool is_full = task.read.method == ReadMethod::full;
    return Json(std::vector{connections_.describe(task.source), table_name(task.source),
                            is_full ? "full " + task.source.query : std::string()})
        .dump();
  }

  static std::string summarize(const std::vector<int64_t>& ids) {
    if (ids.size() == 1) return fmt::format("row Id {}, ", ids[0]);
    return fmt::format("row Id {} and {} more, ", ids[0], ids.size() - 1);
  }

  void require_pipeline() const {
    if (!request_.pipeline || has_pipeline_) return;
    const std::vector<std::string> known(pipelines_.begin(), pipelines_.end());
    throw Error(ErrorKind::usage, fmt::format("no row has the pipeline {}", quote(*request_.pipeline)),
                known.empty() ? "leave --pipeline out" : "the rows have " + quote_all(known));
  }

  std::string why_none_runs() const {
    std::string message =
        fmt::format("no row has CopyEnabled 1 and the trigger {}", quote(request_.trigger.value_or("")));
    if (triggers_.empty()) return message;
    return fmt::format("{}; --trigger takes {}", message, quote_all({triggers_.begin(), triggers_.end()}));
  }

  const RunRequest& request_;
  const Connections& connections_;
  Roots roots_;
  std::optional<Root> source_;
  std::optional<Root> sink_;

  std::vector<Task> tasks_;
  /// Each task's TaskId, and its index.
  std::vector<std::pair<int64_t, size_t>> order_;
  std::set<int64_t> ids_;
  /// The rows of which each is true, since thousands may have the same.
  std::map<std::string, std::vector<int64_t>> warnings_;

  size_t rows_seen_ = 0;
  bool has_pipeline_ = false;
  std::set<std::string> pipelines_;
  std::set<std::string> triggers_;
};

}  // namespace

Job load_rows(const RunRequest& request, StateFile& state, const Connections& connections,
              const CancelToken& cancel) {
  const auto place = std::make_shared<const Place>(request.place);
  const std::shared_ptr<Store> store = open_store(*place, state, connections, cancel);
  const std::optional<std::vector<Cells>> connection_rows = store->find_connection_rows();
  JobBuilder builder(request, connection_rows.value_or(std::vector<Cells>()), connections);
  std::set<std::optional<int64_t>> written;
  store->read_rows([&](const Cells& row) {
    cancel.check();
    builder.add(row);
    if (has_written_value(row)) written.insert(id_of(row));
  });
  Job job = builder.finish();
  if (!connection_rows && place->connection_table != Place().connection_table)
    job.warnings.push_back(fmt::format("there is no connection table {}", quote(place->connection_table)));
  job.write_back = [place, store](const Task& task, const std::optional<std::string>& value, int64_t commit) {
    return write_back(*store, task, value, commit);
  };
  job.prepare = [store, written = std::move(written)](const Task& task) {
    if (!task.refusal.empty() || task.read.method != ReadMethod::full || !written.contains(task.row)) return;
    try {
      outdate_value(*store, task.row.value_or(0));
    } catch (const Error& error) {
      throw error.within(prefix_of(task) + "cannot note that a full load outdates its watermark");
    }
  };
  return job;
}

}  // namespace inlet::control_table
