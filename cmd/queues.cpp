#include "base/text.h"
#include "context.h"
#include "definitions/autoloader/queue.h"
#include "engine/made_queues.h"
#include "jobs.h"
#include "storage/stores/location.h"

namespace inlet::cmd {
namespace {

bool names_bucket(const Arguments& arguments) {
  return arguments.text("JOB").starts_with('@') || is_store(arguments.text("JOB"));
}

Options read_queue_options(const Arguments& arguments) {
  if (arguments.has("--table") || has_control_options(arguments))
    throw Error(ErrorKind::usage, "that option is for a job, and this is a bucket", "leave it out");
  Options given = arguments.pairs("--option");
  given.emplace("cloudFiles.useNotifications", "true");
  OptionReader reader(given);
  std::vector<std::string> warnings;
  const std::optional<Options> options = autoloader::take_queue(reader, true, warnings);
  reader.finish("a queue");
  return options.value_or(Options());
}

int print_queues(const std::vector<Json>& lines, const Context& context) {
  context.print_list(lines, {"name", "status", "source", "destination"});
  return exit_done;
}

int manage_job_queues(const Arguments& arguments, Context& context, QueueAction action) {
  for (const std::string option : {"--option", "--name"}) {
    if (arguments.takes(option) && arguments.has(option))
      throw Error(ErrorKind::usage, option + " is for a bucket; a job has its own", "leave it out");
  }
  const auto has_queue = [](const Task& task) { return task.read.files.queue.has_value(); };
  const Job job = read_some_tasks(arguments, context, has_queue, "task that reads a queue");
  std::vector<Json> lines;
  try {
    for (const Task& task : job.tasks)
      lines.push_back(manage_task_queue(task, action, context.connections, context.cancel));
  } catch (const Error&) {
    if (!lines.empty()) print_queues(lines, context);
    throw;
  }
  return print_queues(lines, context);
}

int list_queues(const Arguments& arguments, Context& context) {
  if (!names_bucket(arguments)) return manage_job_queues(arguments, context, QueueAction::show);
  return print_queues(list_bucket_queues({arguments.text("JOB")}, read_queue_options(arguments),
                                         context.connections, context.cancel),
                      context);
}

int create_queues(const Arguments& arguments, Context& context) {
  if (!names_bucket(arguments)) return manage_job_queues(arguments, context, QueueAction::create);
  throw Error(ErrorKind::usage, "a queue is made for a task, not for a bucket",
              "inlet autoload ... --plan | inlet queues create -");
}

int remove_queues(const Arguments& arguments, Context& context) {
  if (!names_bucket(arguments)) return manage_job_queues(arguments, context, QueueAction::remove);
  if (!arguments.has("--name"))
    throw Error(ErrorKind::usage, "which of the bucket's queues?",
                "give --name, as `inlet queues list` shows it");
  return print_queues({remove_bucket_queue({arguments.text("JOB")}, read_queue_options(arguments),
                                           arguments.text("--name"), context.connections, context.cancel)},
                      context);
}

}  // namespace

Command queues_command() {
  Parameters either = job_parameters();
  either[0].help = "a job, or a bucket's location";
  either.push_back({.name = "--option",
                    .value = "K=V",
                    .help = "with a bucket, an option of the queue such as cloudFiles.region=eu-west-1",
                    .repeats = true});
  const Parameters name = {{"--name", "NAME", "with a bucket, the queue to remove"}};
  return {
      .name = "queues",
      .summary = "Manage the queues that inlet makes for file notifications",
      .examples =
          {"inlet queues list s3://landing",
           "inlet autoload s3://landing/in lake/events --options events.json --plan | inlet queues remove -"},
      .subcommands = {{"list",
                       "List a job's queues, or all of a bucket's",
                       {"inlet queues list s3://landing"},
                       either,
                       list_queues},
                      {"create",
                       "Set up a job's queues ahead of its first run",
                       {"inlet autoload s3://landing/in lake/events --options events.json --plan | inlet "
                        "queues create -"},
                       job_parameters(),
                       create_queues},
                      {"remove",
                       "Remove queues, and what feeds them",
                       {"inlet queues remove tasks.jsonl"},
                       either + name,
                       remove_queues}}};
}

}  // namespace inlet::cmd
