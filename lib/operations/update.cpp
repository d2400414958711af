#include "operations/update.h"

#include <algorithm>
#include <set>

#include "base/ids.h"
#include "base/parallel.h"
#include "base/text.h"
#include "engine/capture/staging/gateway.h"
#include "engine/retries.h"
#include "engine/watermark_commands.h"
#include "operations/pipeline_tables.h"
#include "operations/update_log.h"

namespace inlet {
namespace {

/// How soon an update sees that it is to stop, and others see its events.
constexpr double watch_seconds = 0.1;

/// False once the token is cancelled.
bool pause_unless_cancelled(const CancelToken& cancel, double seconds) {
  try {
    cancel.sleep(seconds);
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Runs `work`, and each of `others` on a thread of its own until that has ended and `ended` is cancelled.
void run_with_helpers(CancelToken& ended, const std::function<void()>& work,
                      const std::vector<std::function<void()>>& others) {
  run_in_parallel(
      others.size() + 1,
      [&](size_t thread) {
        if (thread > 0) return others[thread - 1]();
        work();
        ended.cancel();
      },
      [&] { ended.cancel(); });
}

std::set<std::string> flow_names(const std::vector<Task>& tasks) {
  std::set<std::string> names;
  for (const Task& task : tasks) names.insert(to_string(pipeline::destination_path(task)));
  return names;
}

class PipelineUpdate {
 public:
  /// `record` is null for a pipeline that is not stored.
  PipelineUpdate(const pipeline::Pipeline& pipeline, const UpdateRequest& request, const UpdateHost& host,
                 const std::string& id, UpdateRecord* record)
      : pipeline_(pipeline),
        request_(request),
        host_(host),
        id_(id),
        record_(record),
        is_continuous_(!request.validate_only && host.is_continuous.value_or(pipeline.spec.is_continuous)),
        cancel_(&host.cancel),
        log_(pipeline.record, id, is_continuous_) {}

  /// Leaves the record open if there is an `edit`.
  UpdateEnd run() {
    log_.add({"create_update", "INFO",
              fmt::format("Update {} started by {}.", id_.substr(0, 6), request_.cause), to_json(request_)});
    log_.add(progress_event(id_, update_state::initializing));
    CancelToken ended;
    std::optional<Error> thrown;
    run_with_helpers(ended, [&] { thrown = try_load(); },
                     {[&] { watch(ended); }, [&] { keep_notifying(ended); }});
    if (cancel_.is_cancelled()) {
      finish(update_state::canceled, std::nullopt);
      return is_continuous_ ? UpdateEnd::stopped : UpdateEnd::canceled;
    }
    edit_.reset();
    const std::optional<Error> error = thrown ? thrown : log_.failure();
    notify_of_flows();
    // The user is there to read of a mistake on the command line.
    if (!error || error->kind() != ErrorKind::usage) notify({pipeline_.record.id, id_, error});
    finish(error ? update_state::failed : update_state::completed, error);
    if (thrown) throw Error(*thrown);
    return error ? UpdateEnd::failed : UpdateEnd::completed;
  }

  /// The pipeline as it is now, if that is why the update has ended.
  const std::optional<StoredPipeline>& edit() const { return edit_; }

 private:
  void warn(const std::string& message) {
    log_.warn(message);
    host_.warn(message);
  }

  void finish(std::string_view state, const std::optional<Error>& error) {
    log_.flush(record_, true);
    log_.add(progress_event(id_, state, error));
    log_.flush(record_, true);
    if (record_ != nullptr && !edit_) record_->end(state);
  }

  void watch(const CancelToken& ended) {
    int64_t seen = pipeline_.record.last_modified;
    bool has_warned = false;
    while (pause_unless_cancelled(ended, watch_seconds)) {
      try {
        log_.flush(record_, false);
        if (record_ == nullptr) continue;
        if (record_->is_asked_to_stop()) cancel_.cancel();
        if (is_continuous_) look_for_edit(seen);
      } catch (const Error& error) {
        if (!std::exchange(has_warned, true))
          host_.warn("the state file fails the update's record: " + error.message());
      }
    }
  }

  void look_for_edit(int64_t& seen) {
    if (fetch_last_modified(host_.state, pipeline_.record.id) == seen) return;
    StoredPipeline now = require_pipeline(host_.state, pipeline_.record.id);
    seen = now.last_modified;
    if (!edit_ && now.spec == pipeline_.record.spec) return;
    edit_ = std::move(now);
    cancel_.cancel();
  }

  void notify(const PipelineOutcome& outcome) {
    if (request_.validate_only) return;
    for (const std::string& warning :
         notify_outcome(pipeline_.record.spec, outcome, host_.connections, cancel_))
      warn(warning);
  }

  void notify_of_flows() {
    for (const PipelineOutcome& outcome : log_.take_new_failures()) notify(outcome);
  }

  /// A slow mail server holds up no load, and no request to stop.
  void keep_notifying(const CancelToken& ended) {
    while (pause_unless_cancelled(ended, watch_seconds)) notify_of_flows();
  }

  std::optional<Error> try_load() {
    try {
      load();
      return std::nullopt;
    } catch (...) {
      return current_error();
    }
  }

  void stage() {
    const bool names_tables = !request_.full_refresh_selection.empty() ||
                              !request_.refresh_selection.empty() ||
                              !request_.reset_checkpoint_selection.empty();
    if (request_.full_refresh || names_tables) {
      throw Error(ErrorKind::config, "a gateway has no tables to refresh or select",
                  "ask that of one of its ingestion pipelines");
    }
    for (const std::string& warning : pipeline_.spec.warnings) warn(warning);
    capture::check_gateway(pipeline_, host_.connections);
    begin_running({});
    if (request_.validate_only) return;
    capture::run_gateway(pipeline_, {host_.state, host_.connections, cancel_,
                                     [this](const std::string& warning) { warn(warning); }});
  }

  void load() {
    if (pipeline_.spec.method == pipeline::Method::gateway) return stage();
    Job job;
    retry([&] { job = pipeline::compile(pipeline_, host_.connections, cancel_); });
    for (const std::string& warning : job.warnings) warn(warning);
    check_selections(request_, job);
    host_.connections.require(endpoints_of(job));
    if (record_ != nullptr && !request_.validate_only)
      tables_.emplace(host_.state, host_.connections, pipeline_.record.id);
    for (std::optional<Job> next = std::move(job); next;) next = run_round(*next);
  }

  /// For what is done outside the engine, which has its own retries.
  void retry(const std::function<void()>& step) {
    for (int64_t attempt = 0;; ++attempt) {
      try {
        return step();
      } catch (const Error& error) {
        if (!error.retryable() || (!is_continuous_ && attempt == pipeline_.spec.retries)) throw;
        if (attempt <= pipeline_.spec.retries)
          warn(fmt::format("attempt {} failed: {}", attempt + 1, error.message()));
      }
      cancel_.sleep(back_off_seconds(attempt));
    }
  }

  /// Returns the job for another round, if the source's tables have changed.
  std::optional<Job> run_round(const Job& whole) {
    if (tables_) {
      for (const std::string& warning : tables_->keep_only(whole.tasks, cancel_)) warn(warning);
    }
    const Job job = prepare(whole);
    log_.define_flows(job.tasks, host_.connections);
    if (!std::exchange(has_run_, true)) begin_running(job);
    const double interval = pipeline_.spec.interval_seconds;
    const Trigger repeated{interval > 0 ? Trigger::Kind::interval : Trigger::Kind::continuous, interval};
    CancelToken round(&cancel_);
    const auto work = [&] {
      if (is_continuous_ && job.tasks.empty()) {
        while (pause_unless_cancelled(round, watch_seconds)) {
        }
        return;
      }
      host_.run({job, is_continuous_ ? repeated : Trigger(), round, id_, request_.validate_only,
                 [&](const TaskReport& report) { take_report(report); }});
    };
    std::optional<Job> next;
    run_with_helpers(round, work, {[&] { next = await_other_tables(whole, round); }});
    return cancel_.is_cancelled() ? std::nullopt : next;
  }

  Job prepare(Job job) {
    // The other tables of a continuous pipeline keep loading.
    if (!is_continuous_) keep_selected(request_, job);
    host_.adjust(job);
    for (Task& task : job.tasks) {
      if (request_.full_refresh || selects(request_.full_refresh_selection, task))
        task.refresh.is_requested = task.refresh.discards_history = true;
      // The first round has recorded the request.
      if (has_run_) task.refresh.is_requested = false;
    }
    return job;
  }

  void begin_running(const Job& job) {
    for (const Task& task : job.tasks) {
      if (task.write.mode == WriteMode::overwrite) retry([&] { refuse_foreign_table(task); });
      const bool has_checkpoint = task.read.method != ReadMethod::full;
      if (has_checkpoint && !request_.validate_only && selects(request_.reset_checkpoint_selection, task))
        retry([&] { WatermarkEditor(task, host_.state, host_.connections, cancel_).reset(true); });
    }
    if (record_ != nullptr) record_->set_running();
    log_.add(progress_event(id_, update_state::running));
  }

  /// Nothing in a spec asks for an overwrite, as `--mode overwrite` does.
  void refuse_foreign_table(const Task& task) const {
    if (task.refresh.is_requested || (tables_ && tables_->owns(task))) return;
    try {
      const OpenTask open(task, host_.connections, cancel_);
      const DestinationState destination = open.sink->inspect(open.key);
      if (!destination.has_rows || destination.position) return;
    } catch (const Error& error) {
      // The load meets a lasting fault too, and fails only this table; a passing one would let it through.
      if (error.retryable()) throw;
      return;
    }
    throw Error(ErrorKind::destination,
                fmt::format("{} has rows that this pipeline did not load",
                            quote(host_.connections.describe(task.destination))),
                "give the table another destination, or replace those rows with a full refresh");
  }

  void take_report(const TaskReport& report) {
    log_.add_report(report);
    try {
      if (tables_) tables_->note_report(report);
    } catch (const Error& error) {
      warn(fmt::format("{} is not noted as the pipeline's table: {}", quote(report.destination),
                       error.message()));
    }
  }

  /// Ends the round if it finds some.
  std::optional<Job> await_other_tables(const Job& whole, CancelToken& round) {
    const pipeline::Spec& spec = pipeline_.spec;
    if (!is_continuous_ ||
        std::ranges::count(spec.objects, pipeline::Object::Kind::schema, &pipeline::Object::kind) == 0)
      return std::nullopt;
    std::string last_fault;
    while (pause_unless_cancelled(round, spec.discovery_seconds)) {
      // A snapshot that is cut short starts again from nothing.
      if (!log_.has_heard_from_all()) continue;
      try {
        Job found = pipeline::compile(pipeline_, host_.connections, round);
        last_fault.clear();
        if (flow_names(found.tasks) == flow_names(whole.tasks)) continue;
        round.cancel();
        return found;
      } catch (const Error& error) {
        if (!round.is_cancelled() && std::exchange(last_fault, error.message()) != error.message())
          warn("cannot look for new tables: " + error.message());
      }
    }
    return std::nullopt;
  }

  const pipeline::Pipeline& pipeline_;
  const UpdateRequest& request_;
  const UpdateHost& host_;
  const std::string& id_;
  UpdateRecord* record_;
  bool is_continuous_;
  CancelToken cancel_;
  UpdateLog log_;
  std::optional<PipelineTables> tables_;
  std::optional<StoredPipeline> edit_;
  bool has_run_ = false;
};

}  // namespace

UpdateEnd run_update(pipeline::Pipeline pipeline, UpdateRequest request, const UpdateHost& host) {
  std::string id = random_uuid();
  if (!pipeline.is_stored) return PipelineUpdate(pipeline, request, host, id, nullptr).run();
  settle_updates(host.state, pipeline.record);
  std::optional<UpdateRecord> record = UpdateRecord::begin(host.state, pipeline.record, id, to_json(request));
  if (!record) return UpdateEnd::busy;
  if (host.on_begin) host.on_begin(id);
  for (;;) {
    std::optional<StoredPipeline> edit;
    {
      PipelineUpdate update(pipeline, request, host, id, &*record);
      const UpdateEnd end = update.run();
      edit = update.edit();
      if (!edit) return end;
    }
    pipeline = pipeline::open_pipeline(host.state, *edit, true);
    if (host.cancel.is_cancelled() || !host.is_continuous.value_or(pipeline.spec.is_continuous)) {
      record->end(update_state::canceled);
      break;
    }
    id = random_uuid();
    request = {.cause = "USER_ACTION"};
    std::optional<UpdateRecord> next = record->hand_over(pipeline.record, id, to_json(request));
    if (!next) break;
    record.emplace(std::move(*next));
  }
  return UpdateEnd::stopped;
}

}  // namespace inlet
