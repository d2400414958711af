#include "engine/open_task.h"

#include "base/ids.h"
#include "base/text.h"
#include "columns/predicate.h"
#include "connectors/connector.h"
#include "engine/filtered_source.h"
#include "formats/format.h"
#include "task/file_set.h"

namespace inlet {
namespace {

std::unique_ptr<Sink> open_unless_refused(const Task& task, const Connections& connections,
                                          const CancelToken& cancel) {
  if (task.refusal.empty()) return open_sink(connections.resolve(task.destination), cancel);
  throw Error(task.is_invalid ? ErrorKind::config : ErrorKind::unsupported, task.refusal,
              task.row || task.is_invalid ? "inlet-control-table(5) lists what a row may hold"
                                          : "inlet-copyjob(5) lists what a job may hold");
}

constexpr const char* ends_apart_hint =
    "write outside the source's folder, or choose the source's files with a glob that leaves it out";

Error reads_destination(const std::string& location) {
  return {ErrorKind::config,
          fmt::format("the source would read {}, which is in the destination", quote(location)),
          ends_apart_hint};
}

/// The first load would succeed, and every later one fail at the table's log.
void refuse_table_in_source(const FileSet& files, const std::string& table) {
  std::string folder;
  for (const std::string_view name : split(table, '/')) {
    folder.append(name) += '/';
    if (!files.enters(folder)) return;
  }
  try {
    files.enters(folder + "_delta_log/");
  } catch (const Error&) {
    throw Error(ErrorKind::config, "the destination lies inside the source's folder", ends_apart_hint);
  }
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

void OpenTask::require_ends_apart() const {
  FileSet* files = source->file_set();
  if (files == nullptr) return;
  const std::string destination = sink->identity();
  const std::string table_root = "delta:" + files->canonical_root() + '/';
  if (task.read.method == ReadMethod::new_files && destination.starts_with(table_root))
    return refuse_table_in_source(*files, destination.substr(table_root.size()));
  const std::string root = "files:" + files->canonical_root() + '/';
  if (!destination.starts_with(root)) return;
  const std::string inner = destination.substr(root.size());
  // A folder's identity ends in its files' name or format.
  const std::optional<std::string> format = OptionReader(task.destination.options).take("format");
  const bool is_folder = format.has_value();
  const std::string folder = is_folder ? inner.substr(0, inner.rfind('/') + 1) : "";
  Findings ignored;
  if (is_folder && folder.empty()) {
    if (identity.object + '/' == root)
      throw Error(ErrorKind::config, "the destination is the source's own folder", ends_apart_hint);
    // A glob may choose files of another format there.
    const Format& written = format_named(*format);
    return files->list(true, ignored, [&](const FileInfo& file) {
      if (file.path == inner || format_of_path(file.path) == &written || written.name == "binary")
        throw reads_destination(files->location_of(file));
    });
  }
  const auto refuse = [&](const FileInfo& file) {
    if (file.path == inner || (!folder.empty() && file.path.starts_with(folder)))
      throw reads_destination(files->location_of(file));
  };
  // The source may have far more files than the destination, so it is listed only for a file that it may
  // take.
  std::vector<std::string> written;
  const PathTest takes = files->path_test();
  if (!is_folder && takes(inner) != false && files->storage().stat(inner)) written.push_back(inner);
  if (!folder.empty() && files->enters(folder.substr(0, folder.size() - 1))) {
    files->storage().walk(
        folder, [&](std::string_view below) { return files->enters(below); },
        [&](FileInfo& file) {
          if (takes(file.path) != false) written.push_back(std::move(file.path));
        });
  }
  if (!files->find(written, refuse)) files->list(true, ignored, refuse);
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
