#include "connectors/files/source_files.h"

#include "base/http_url.h"
#include "connectors/files/inputs.h"
#include "connectors/files/listing.h"

namespace inlet {

void SourceFiles::list(bool may_be_empty, Findings& findings, const FileVisit& visit) {
  std::vector<std::string> warnings;
  list_files(location_, filter_, may_be_empty, warnings, [&](FileInfo& file) {
    cancel_.check();
    visit(file);
  });
  for (const std::string& warning : warnings) findings.warn(warning);
}

bool SourceFiles::find(const std::vector<std::string>& paths, const FileVisit& visit) {
  if (filter_.file_list) return false;
  if (filter_.may_have_strays()) return paths.empty();
  const PathRules rules(location_, filter_);
  std::vector<std::optional<FileInfo>> files(paths.size());
  storage().for_each_path(paths.size(), [&](size_t i) {
    cancel_.check();
    if (rules.reaches(paths[i])) files[i] = storage().stat(paths[i]);
  });
  for (std::optional<FileInfo>& file : files) {
    if (file && !file->is_folder && filter_.takes_time(file->modified_micros)) visit(*file);
  }
  return true;
}

std::unique_ptr<Arrivals> SourceFiles::watch() const {
  if (is_http(location_.given) || storage().is_object_store() || filter_.file_list) return nullptr;
  if (const std::optional<FileInfo> root = storage().stat(""); root && !root->is_folder) return nullptr;
  const auto rules = std::make_shared<const PathRules>(location_, filter_);
  return watch_local_folder(
      storage().location_of(""), [rules](std::string_view folder) { return rules->enters(folder); },
      [rules](std::string_view path) { return rules->takes(path); });
}

PathTest SourceFiles::path_test() const {
  if (filter_.file_list) return [](std::string_view) { return std::nullopt; };
  return [rules = PathRules(location_, filter_)](std::string_view path) -> std::optional<bool> {
    try {
      constexpr std::string_view log = "_delta_log";
      if (const size_t at = path.find(log); at != std::string_view::npos)
        rules.enters(path.substr(0, at + log.size()));
      return rules.reaches(path);
    } catch (const Error&) {
      // The path is in a Delta table, which may be gone again.
      return std::nullopt;
    }
  };
}

bool SourceFiles::enters(std::string_view folder) const {
  return !filter_.file_list && (folder.empty() || PathRules(location_, filter_).enters(folder));
}

bool SourceFiles::has_changed(const FileInfo& file) const {
  const std::optional<FileInfo> now = location_.storage->stat(file.path);
  return !now || !is_same(*now, file);
}

std::optional<std::string> SourceFiles::find_damage(const FileInfo& file) const {
  Findings findings({.set_aside = [](const BadRow&) { return false; }});
  try {
    Inputs inputs =
        unpack_inputs({{input_of(location_.storage, file)}, {location_.path_of(file)}}, filter_, cancel_);
    if (inputs.files.empty()) return std::nullopt;
    const Format& format = find_format(inputs, filter_, location_.given);
    OptionReader options = options_;
    const std::unique_ptr<FileTable> table = format.open(std::move(inputs.files), options, cancel_);
    // Under rules JSON allows more, such as single quotes, and a file that could be loaded is no damage.
    if (format.name == "json") table->follow({});
    table->rule_out_replan();
    Batch batch(table->fetch_schema({}));
    for (const FileSplit& split : table->plan(1, std::max<uint64_t>(file.size, 1)).splits) {
      for (const auto reader = table->open(split, {findings, cancel_}); reader->read(batch); batch.clear())
        cancel_.check();
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::data) return error.message();
    cancel_.check();
  }
  return std::nullopt;
}

InputFile input_of(const std::shared_ptr<Storage>& storage, const FileInfo& info) {
  return {storage->location_of(info.path), info.size,
          [storage, info] {
            std::shared_ptr<const ReadFile> file = storage->open_listed(info);
            if (file->size() != info.size) throw file_changed(file->name());
            return file;
          },
          std::nullopt, info.modified_micros};
}

bool is_same(const FileInfo& a, const FileInfo& b) {
  return a.path == b.path && a.size == b.size && a.modified_micros == b.modified_micros &&
         a.version == b.version;
}

}  // namespace inlet
