#include "engine/ends_apart.h"

#include "base/text.h"
#include "formats/format.h"
#include "task/file_set.h"

namespace inlet {
namespace {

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

/// A glob may choose files of another format in the folder that is written to.
void refuse_written_format(FileSet& files, const std::string& name, const Format& written) {
  Findings ignored;
  files.list(true, ignored, [&](const FileInfo& file) {
    if (file.path == name || format_of_path(file.path) == &written || written.name == "binary")
      throw reads_destination(files.location_of(file));
  });
}

/// Throws if the source takes the file at `path`, or one in `folder`, which is empty if only that file is
/// written.
void refuse_written_files(FileSet& files, const std::string& path, const std::string& folder) {
  const auto refuse = [&](const FileInfo& file) {
    if (file.path == path || (!folder.empty() && file.path.starts_with(folder)))
      throw reads_destination(files.location_of(file));
  };
  // The source may have far more files than the destination, so it is listed only for a file that it may
  // take.
  std::vector<std::string> written;
  const PathTest takes = files.path_test();
  if (folder.empty() && takes(path) != false && files.storage().stat(path)) written.push_back(path);
  if (!folder.empty() && files.enters(folder.substr(0, folder.size() - 1))) {
    files.storage().walk(
        folder, [&](std::string_view below) { return files.enters(below); },
        [&](FileInfo& file) {
          if (takes(file.path) != false) written.push_back(std::move(file.path));
        });
  }
  Findings ignored;
  if (!files.find(written, refuse)) files.list(true, ignored, refuse);
}

}  // namespace

void require_ends_apart(const OpenTask& open) {
  FileSet* files = open.source->file_set();
  if (files == nullptr) return;
  const std::string destination = open.sink->identity();
  const std::string table_root = "delta:" + files->canonical_root() + '/';
  if (open.task.read.method == ReadMethod::new_files && destination.starts_with(table_root))
    return refuse_table_in_source(*files, destination.substr(table_root.size()));
  const std::string root = "files:" + files->canonical_root() + '/';
  if (!destination.starts_with(root)) return;
  const std::string inner = destination.substr(root.size());
  const std::optional<std::string> format = OptionReader(open.task.destination.options).take("format");
  if (!format) return refuse_written_files(*files, inner, "");
  // A folder's identity ends in its files' name or format.
  if (const size_t slash = inner.rfind('/'); slash != npos)
    return refuse_written_files(*files, inner, inner.substr(0, slash + 1));
  if (open.identity.object + '/' == root)
    throw Error(ErrorKind::config, "the destination is the source's own folder", ends_apart_hint);
  refuse_written_format(*files, inner, format_named(*format));
}

}  // namespace inlet
