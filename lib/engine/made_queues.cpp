#include "engine/made_queues.h"

#include "base/text.h"
#include "base/time.h"
#include "connections/url.h"
#include "engine/file_queue.h"
#include "engine/new_files.h"
#include "queues/replies.h"
#include "storage/stores/store.h"

namespace inlet {
namespace {

Json describe_queue(const queues::MadeQueue& queue, const char* status = nullptr) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return Json::object({{"name", queue.name},
                       {"status", status != nullptr    ? status
                                  : queue.ready_micros ? "ready"
                                                       : "incomplete"},
                       {"source", or_null(queue.source)},
                       {"destination", or_null(queue.destination)},
                       {"set_up", queue.ready_micros ? Json(format_instant(*queue.ready_micros)) : Json()},
                       {"tags", queues::to_json_map(queue.tags)}});
}

queues::SourceQueues queues_of_bucket(const Endpoint& location, const Options& options,
                                      const Connections& connections, const CancelToken& cancel) {
  const std::string resolved = connections.resolve(location).location;
  if (!is_store(resolved)) {
    throw Error(ErrorKind::config,
                fmt::format("{} is not in a cloud's store", quote(redact(location.location))),
                "give a location such as s3://BUCKET, or a job");
  }
  const StoreLocation store(resolved);
  return {&store, resolve_queue_options(options), cancel};
}

}  // namespace

Json manage_task_queue(const Task& task, QueueAction action, const Connections& connections,
                       const CancelToken& cancel) {
  const OpenTask open(task, connections, cancel);
  const FileSet& files = require_files(open);
  const queues::Owner owner = queue_owner_of(open);
  const queues::QueueOptions options = resolve_queue_options(*task.read.files.queue);
  queues::SourceQueues source(store_of(files.storage()), options, cancel);
  const bool is_given = !options.queue.empty();
  const std::string name = is_given ? options.queue : queues::queue_name_of(owner);

  const bool is_new = !is_given && action == QueueAction::create && source.open(owner).was_set_up;
  std::optional<queues::MadeQueue> found;
  if (!is_given) found = action == QueueAction::remove ? source.remove(name) : source.find(name);
  const char* status = is_given                        ? "given"
                       : !found                        ? "absent"
                       : action == QueueAction::remove ? "removed"
                       : is_new                        ? "created"
                                                       : nullptr;
  return describe_queue(found.value_or(queues::MadeQueue{name}), status)
      .set("source", owner.source)
      .set("destination", connections.describe(task.destination));
}

std::vector<Json> list_bucket_queues(const Endpoint& location, const Options& options,
                                     const Connections& connections, const CancelToken& cancel) {
  std::vector<Json> lines;
  for (const queues::MadeQueue& queue : queues_of_bucket(location, options, connections, cancel).list())
    lines.push_back(describe_queue(queue));
  return lines;
}

Json remove_bucket_queue(const Endpoint& location, const Options& options, const std::string& name,
                         const Connections& connections, const CancelToken& cancel) {
  if (const auto removed = queues_of_bucket(location, options, connections, cancel).remove(name))
    return describe_queue(*removed, "removed");
  throw Error(ErrorKind::config, fmt::format("inlet has made no queue {} for this bucket", quote(name)),
              "`inlet queues list` shows those that it has");
}

}  // namespace inlet
