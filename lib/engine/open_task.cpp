#include "engine/open_task.h"

#include "base/ids.h"
#include "base/text.h"
#include "columns/predicate.h"
#include "connectors/connector.h"
#include "engine/filtered_source.h"

namespace inlet {
namespace {

std::unique_ptr<Sink> open_unless_refused(const Task& task, const Connections& connections,
                                          const CancelToken& cancel) {
  if (task.refusal.empty()) return open_sink(connections.resolve(task.destination), cancel);
  throw Error(task.is_invalid ? ErrorKind::config : ErrorKind::unsupported, task.refusal,
              task.row || task.is_invalid ? "inlet-control-table(5) lists what a row may hold"
                                          : "inlet-copyjob(5) lists what a job may hold");
}

}  // namespace

OpenTask::OpenTask(const Task& definition, const Connections& connections, const CancelToken& cancel,
                   std::unique_ptr<Source> given)
    : task(definition),
      sink(open_unless_refused(task, connections, cancel)),
      source(given ? std::move(given) : open_source(resolve_source(task, connections), cancel)),
      identity(source->identity()),
      reads_files(identity.object.starts_with("files:")) {
  if (task.read.method == ReadMethod::watermark) source = with_watermarks(std::move(source));
  if (task.destination.location == "-") source->rule_out_replan();
  // A full load that keeps the destination's rows has a position apart, so that it neither replaces a
  // watermark nor is taken for the load of another query or server.
  const bool is_apart = task.read.method == ReadMethod::full && task.write.mode != WriteMode::overwrite;
  std::vector<std::string> parts = {identity.object, identity.server, identity.filter};
  if (!task.read.filter.empty()) parts.push_back(Predicate::parse(task.read.filter).canonical());
  key = digest(is_apart ? Json(parts).dump() : identity.object);
  id = task_id(key, *sink);
  if (const std::string& place = task.read.files.move_to; !place.empty())
    archive = connections.resolve_beside(place, connections.resolve(task.source).location);
}

void OpenTask::require_sole_writer() const {
  const std::vector<std::string> others = sink->fetch_other_tasks();
  if (others.empty()) return;
  throw Error(
      ErrorKind::destination,
      fmt::format("replacing the destination's rows would take away those that {} loaded", quote_all(others)),
      "load into another table, remove this one, or give up that position with `inlet watermark reset`");
}

std::vector<std::string> OpenTask::tidy() const {
  try {
    sink->tidy();
    return {};
  } catch (const Error& error) {
    return {"could not remove what earlier loads have left: " + error.message()};
  }
}

Endpoint resolve_source(const Task& task, const Connections& connections) {
  Endpoint source = connections.resolve(task.source);
  // An append may recognise its rows by all their values, which must not depend on what is copied.
  if (task.read.method == ReadMethod::watermark && !task.write.merges()) return source;
  source.needed = task.copied;
  if (task.read.method == ReadMethod::watermark) source.needed.add(task.read.column);
  for (const AuditColumn& column : task.audit) {
    if (column.value == AuditValue::column) source.needed.add(column.text);
  }
  for (const std::string* condition : {&task.read.filter, &task.read.deleted_when}) {
    if (condition->empty()) continue;
    for (const std::string& name : Predicate::parse(*condition).columns()) source.needed.add(name);
  }
  return source;
}

std::string task_id(const std::string& key, const Sink& sink) { return digest(key + sink.identity()); }

bool appends_in_full(const Task& task) {
  return task.read.method == ReadMethod::full && task.write.mode != WriteMode::overwrite &&
         !task.write.merges();
}

DestinationKind kind_of(const Sink& sink) {
  const std::string identity = sink.identity();
  return identity.starts_with("delta:")   ? DestinationKind::delta
         : identity.starts_with("files:") ? DestinationKind::files
                                          : DestinationKind::database;
}

}  // namespace inlet
