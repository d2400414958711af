#include "jobs.h"

#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "control_place.h"
#include "definitions/control_table/run.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

/// The parameters of Data Factory's top pipeline, and the options that they stand for.
const Options options_by_param = {{"MainControlTableName", "--control-table"},
                                  {"ConnectionControlTableName", "--connection-table"},
                                  {"MaxNumberOfConcurrentTasks", "--jobs"},
                                  {"MaxNumberOfObjectsReturnedFromLookupActivity", ""},
                                  {"windowStart", "--window-start"}};

Parameters control_parameters() {
  Parameters place = place_parameters();
  place[0].optional = true;
  place[0].help = "take the job from this control table (default: MainControlTable)";
  return place + Parameters{{"--pipeline", "NAME",
                             "only the rows with this TopLevelPipelineName, or this pipeline of a bundle"},
                            {"--trigger", "NAME", "only the rows with this TriggerName (default: Manual)"},
                            {"--window-start", "TIME", "the time for dated folders (default: now)"},
                            {.name = "--source",
                             .value = "CONN",
                             .help = "the source of the rows that name no connection",
                             .suggest = suggest_locations},
                            {.name = "--sink",
                             .value = "CONN",
                             .help = "the sink of the rows that name no connection",
                             .suggest = suggest_locations},
                            {.name = "--param",
                             .value = "NAME=VALUE",
                             .help = "a parameter of Data Factory's pipeline",
                             .repeats = true}};
}

/// Empty if it has no effect.
std::string option_of(const std::string& param) {
  std::vector<std::string> names;
  for (const auto& [name, option] : options_by_param) {
    if (equals_ignoring_case(name, param)) return option;
    names.push_back(name);
  }
  const std::optional<std::string> meant = nearest(param, names);
  throw Error(ErrorKind::usage, fmt::format("the pipeline has no parameter {}", quote(param)),
              meant ? fmt::format("did you mean {}?", quote(*meant)) : "use one of " + join(names, ", "));
}

Arguments with_params(const Arguments& given) {
  Arguments arguments = given.takes("--jobs") ? given : given.with("--jobs", {});
  for (const std::string& param : given.all("--param")) {
    const size_t equals = param.find('=');
    if (equals == std::string::npos)
      throw Error(ErrorKind::usage, fmt::format("--param {} has no value", quote(param)), "write NAME=VALUE");
    const std::string name = param.substr(0, equals);
    const std::string value = param.substr(equals + 1);
    const std::string option = option_of(name);
    if (option.empty()) continue;
    if (!arguments.text(option).empty() && arguments.text(option) != value)
      throw Error(ErrorKind::usage, fmt::format("--param {} contradicts {}", name, option),
                  "give one of them");
    arguments = arguments.with(option, {value});
  }
  return arguments;
}

Job read_control_table(const Arguments& given, Context& context, Rows rows) {
  const Arguments arguments = with_params(given);
  for (const char* option : {"--pipeline", "--trigger", "--source", "--sink"}) {
    if (arguments.get(option) == "") throw Error(ErrorKind::usage, fmt::format("{} is empty", option));
  }
  control_table::RunRequest request{.place = read_place(arguments),
                                    .pipeline = arguments.get("--pipeline"),
                                    .source = arguments.text("--source"),
                                    .sink = arguments.text("--sink")};
  if (arguments.has("--trigger") || rows == Rows::all) request.trigger = arguments.get("--trigger");
  if (arguments.has("--window-start")) request.window_start = *arguments.instant("--window-start");
  const std::optional<uint64_t> jobs = arguments.count("--jobs", 1);
  Job job = control_table::load_rows(request, context.state, context.connections, context.cancel);
  job.jobs = jobs.value_or(job.jobs);
  return job;
}

}  // namespace

Parameters bundle_parameters() {
  return {{"--target", "NAME", "a bundle's target (default: the bundle's own)"},
          {.name = "--var", .value = "K=V", .help = "a variable of a bundle", .repeats = true}};
}

Parameters job_parameters() {
  return Parameters{{.name = "JOB",
                     .value = "PATH",
                     .help = "a Copy job, a pipeline's name, spec or bundle, task lines, or - for stdin",
                     .optional = true,
                     .suggest = suggest_pipelines},
                    {.name = "--table",
                     .value = "NAME",
                     .help = "only the tasks of this table or glob",
                     .repeats = true,
                     .suggest = suggest_job_tables}} +
         bundle_parameters() + control_parameters();
}

Parameters shard_parameters() {
  return {{.name = "--shard",
           .value = "I/N",
           .help = "only this share of the tasks; auto takes it from Slurm or Kubernetes",
           .suggest = [](const Arguments&, Context&) { return Suggestions{{"auto"}}; }}};
}

Shard read_shard(const Arguments& arguments) { return parse_shard(arguments.get("--shard").value_or("1/1")); }

bool names_control_table(const Arguments& arguments) {
  return arguments.has("--control-table") || arguments.has("--control");
}

bool has_control_options(const Arguments& arguments) {
  return std::ranges::any_of(control_parameters(),
                             [&](const Parameter& one) { return arguments.has(one.name); });
}

JobSource find_job(const Arguments& arguments, Context& context, Rows rows) {
  const bool has_table = names_control_table(arguments);
  if (has_table && arguments.has("JOB"))
    throw Error(ErrorKind::usage, "a JOB and a control table cannot be used together", "give one of them");
  if (has_table && (arguments.has("--target") || arguments.has("--var")))
    throw Error(ErrorKind::usage, "--target and --var are for a bundle", "leave them out");
  if (has_table) return {read_control_table(arguments, context, rows)};
  for (const Parameter& option : control_parameters()) {
    if (arguments.has(option.name) && (option.name != "--pipeline" || !arguments.has("JOB")))
      throw Error(ErrorKind::usage, fmt::format("{} is for a control table", option.name),
                  "add --control-table");
  }
  if (!arguments.has("JOB"))
    throw Error(ErrorKind::usage, "JOB is required",
                "name a Copy job, a pipeline or a file of task lines, or give --control-table");
  return read_job_source({arguments.text("JOB"), arguments.text("--pipeline"), arguments.text("--target"),
                          arguments.pairs("--var")},
                         context.state, context.cancel);
}

Job finish_job(JobSource source, const Arguments& arguments, Context& context) {
  Job job = compile_job(std::move(source), context.connections, context.cancel);
  for (const std::string& warning : job.warnings) print_warning(warning);
  select_tables(job, arguments.all("--table"));
  return job;
}

Job read_job(const Arguments& arguments, Context& context, Rows rows) {
  return finish_job(find_job(arguments, context, rows), arguments, context);
}

Job read_some_tasks(const Arguments& arguments, Context& context, bool (*wanted)(const Task&),
                    std::string_view kind) {
  Job job = read_job(arguments, context, Rows::all);
  std::erase_if(job.tasks, std::not_fn(wanted));
  if (job.tasks.empty()) throw Error(ErrorKind::config, fmt::format("{} has no {}", quote(job.name), kind));
  context.connections.require(endpoints_of(job));
  return job;
}

int for_each_task(const Job& job, const Context& context, const std::function<void(const Task&)>& action) {
  int code = exit_done;
  for (const Task& task : job.tasks) {
    context.cancel.check();
    try {
      action(task);
    } catch (const Error& error) {
      print_error(error, label_of(task));
      code = exit_failed;
    }
  }
  return code;
}

std::string write_back(const Job& job, const Task& task, const std::optional<std::string>& value,
                       int64_t commit) {
  try {
    if (!job.write_back || job.write_back(task, value, commit)) return "";
    return "its row was changed meanwhile, so the watermark was not written back; the next run follows the "
           "row";
  } catch (const Error& error) {
    return "the position is safe at the destination, but was not written to the control table: " +
           error.message();
  }
}

}  // namespace inlet::cmd
