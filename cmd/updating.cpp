#include "updating.h"

#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "jobs.h"
#include "running.h"
#include "scheduled_run.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

int run_unrecorded(JobSource source, const Arguments& arguments, Context& context, const JobOrder& order) {
  Job job = finish_job(std::move(source), arguments, context);
  order.adjust(job);
  for (Task& task : job.tasks) {
    if (order.request.full_refresh) task.refresh.is_requested = task.refresh.discards_history = true;
  }
  return execute(job, arguments, context,
                 {order.is_continuous == true ? Trigger::Kind::continuous : Trigger::Kind::once});
}

/// The pipelines of a bundle, one after another, so that each has its own stream and notifications.
int run_in_turn(const JobSource& source, const Arguments& arguments, Context& context,
                const JobOrder& order) {
  if (order.is_continuous == true)
    throw Error(ErrorKind::usage, "only one pipeline of a bundle can run continuously",
                "choose it with --pipeline");
  const std::vector<std::string>& tables = arguments.all("--table");
  const auto is_named = [&](const Task& task) { return tables.empty() || names_task(tables, task); };
  if (!tables.empty()) {
    Job whole = compile_job(source, context.connections, context.cancel);
    select_tables(whole, tables);
  }
  JobOrder each = order;
  each.is_continuous = false;
  each.adjust = [&](Job& job) {
    keep_tasks(job, is_named);
    order.adjust(job);
  };
  int code = exit_done;
  for (const pipeline::Pipeline& one : source.pipelines) {
    context.cancel.check();
    try {
      if (!tables.empty() &&
          std::ranges::none_of(compile(one, context.connections, context.cancel).tasks, is_named))
        continue;
      const int own = try_update(one, arguments, context, each).value_or(exit_busy);
      if (code != exit_failed && own != exit_done) code = own;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::usage) throw;
      print_error(error, one.record.name);
      code = exit_failed;
    }
  }
  return code;
}

}  // namespace

int run_job(const Arguments& arguments, Context& context, const JobOrder& order) {
  JobSource source = find_job(arguments, context);
  if (source.pipelines.empty() && order.request.full_refresh)
    throw Error(ErrorKind::usage, "--full-refresh is for a pipeline", "use `inlet refresh`");
  // Compiling says that a gateway has no tables.
  const bool asks_gateway_for_tables = source.pipelines.size() == 1 &&
                                       source.pipelines[0].spec.method == pipeline::Method::gateway &&
                                       (arguments.has("--table") || order.is_continuous == false);
  if (source.pipelines.empty() || arguments.has("--dry-run") || asks_gateway_for_tables)
    return run_unrecorded(std::move(source), arguments, context, order);

  for (const std::string& warning : std::exchange(source.job.warnings, {})) print_warning(warning);
  if (source.pipelines.size() > 1) return run_in_turn(source, arguments, context, order);
  JobOrder chosen = order;
  chosen.adjust = [&](Job& job) {
    select_tables(job, arguments.all("--table"));
    order.adjust(job);
  };
  if (const std::optional<int> code = try_update(source.pipelines[0], arguments, context, chosen))
    return *code;
  if (!order.runs_beside_update) return report_busy_pipeline(source.pipelines[0].record);
  return run_unrecorded(std::move(source), arguments, context, order);
}

std::optional<int> try_update(const pipeline::Pipeline& pipeline, const Arguments& arguments,
                              Context& context, const JobOrder& order) {
  Arguments options = arguments;
  int code = exit_done;
  const auto run = [&](const UpdateRun& one) {
    Arguments given = options.has("--run-id") ? options : options.with("--run-id", {one.id});
    if (one.is_dry) given = given.with("--dry-run", {"true"});
    code = execute(one.job, given, context, one.trigger, {&one.cancel, one.on_report});
    // The user's word was for the tables as they were at the start.
    options = options.with("--adopt", {}).with("--allow-duplicates", {});
  };
  const UpdateEnd end =
      run_update(pipeline, order.request,
                 {context.state, context.connections, context.cancel, order.is_continuous, order.on_begin,
                  order.adjust, run, [](const std::string& warning) { print_warning(warning); }});
  if (end == UpdateEnd::busy) return std::nullopt;
  if (end == UpdateEnd::completed || end == UpdateEnd::failed) return code;
  if (!context.cancel.is_cancelled())
    print_note(fmt::format("pipeline {} has been stopped", quote(pipeline.record.name)));
  tell_scheduler({ErrorKind::cancelled, "the update was stopped"});
  return end == UpdateEnd::stopped ? exit_done : exit_failed;
}

int report_busy_pipeline(const StoredPipeline& pipeline) {
  print_error({ErrorKind::config, fmt::format("pipeline {} has an update in progress", quote(pipeline.name)),
               "wait for its end, or end it with `inlet pipelines stop`"});
  return exit_busy;
}

}  // namespace inlet::cmd
