#include "definitions/control_table/discovery.h"

#include <algorithm>
#include <cerrno>

#include "base/glob.h"
#include "base/ids.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "connectors/delta/connector.h"
#include "connectors/files/listing.h"
#include "definitions/copy.h"
#include "definitions/job.h"
#include "formats/format.h"
#include "storage/local.h"
#include "storage/stores/location.h"

namespace inlet::control_table {
namespace {

std::string stem_of(std::string_view path) {
  const std::string_view name = base_name(path);
  return std::string(name.substr(0, name.find('.')));
}

std::string parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return std::string(slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1)));
}

bool names_files(std::string_view path) {
  return has_glob(base_name(path)) || (!path.ends_with('/') && format_of_path(path) != nullptr);
}

std::string absolute(const std::string& url) {
  const std::string prefix = url.starts_with("sqlite:") ? "sqlite:" : "";
  const std::string path = url.substr(prefix.size());
  const bool is_local = !prefix.empty() || (scheme_of(url).empty() && !is_database(url));
  if (!is_local || path.find("${") != std::string::npos || has_literal_secret(url)) return url;
  return prefix + canonical_path(path.starts_with("//") ? path.substr(2) : path);
}

/// Two servers may have databases of one name, and other machines may share the rows; hence the digest.
std::string name_for(const std::string& url) {
  const std::string shown = redact(url);
  std::string name = stem_of(shown.substr(0, shown.find('?')));
  if (name.find_first_of("@=") != std::string::npos || name.empty()) name = "db";
  std::ranges::replace_if(name, [](char c) { return !is_letter(c) && !is_digit(c); }, '_');
  return fmt::format("{}_{}", name, digest(shown).substr(0, 6));
}

/// Whether the names are those of one table's parts, such as part-0001.parquet or orders_2026-03-01.csv.
bool are_parts(const std::vector<FileInfo>& files) {
  std::optional<std::string> common;
  for (const FileInfo& file : files) {
    const std::string stem = stem_of(file.path);
    std::string letters;
    std::ranges::copy_if(stem, std::back_inserter(letters), is_letter);
    if (stem.starts_with("part-")) letters = "part";
    letters += data_extension(file.path);
    if (std::ranges::none_of(stem, is_digit) || letters != common.value_or(letters)) return false;
    common = letters;
  }
  return true;
}

class FileFinder {
 public:
  FileFinder(const NamedEnd& source, const Endpoint& root, const CancelToken& cancel)
      : source_(source),
        location_(join_location(root.location, source.folder)),
        storage_(open_storage(location_)),
        cancel_(cancel) {}

  std::vector<Found> find(std::vector<std::string>& notes) {
    const std::optional<FileInfo> top = storage_->stat("");
    if (!top) throw system_error("open", storage_->location_of(""), ENOENT);
    if (!top->is_folder) {
      throw Error(ErrorKind::usage,
                  fmt::format("cannot tell the format of {}", quote(storage_->location_of(""))),
                  "give a folder, or a file with a data extension; for a SQLite file write sqlite:PATH");
    }
    search("", 0);
    if (!strays_.empty()) {
      notes.push_back(fmt::format("passed over {} without a data extension, such as {}",
                                  count_of(strays_.size(), "file"), quote(strays_[0])));
    }
    return std::move(found_);
  }

 private:
  struct Contents {
    std::vector<FileInfo> files = {};
    std::vector<FileInfo> folders = {};
  };

  Contents list(const std::string& folder) {
    Contents contents;
    for (FileInfo& entry : storage_->list(folder)) {
      const std::string_view name = base_name(entry.path);
      if (is_passed_over(name) || (folder.empty() && !source_.pattern.empty() && name != source_.pattern &&
                                   !glob_match(source_.pattern, name)))
        continue;
      if (!entry.is_folder && format_of_path(name) == nullptr) {
        strays_.push_back(entry.path);
      } else {
        (entry.is_folder ? contents.folders : contents.files).push_back(std::move(entry));
      }
    }
    return contents;
  }

  void search(const std::string& folder, int depth) {
    // Links may lead in a circle.
    constexpr int depth_max = 16;
    cancel_.check();
    if (is_delta_table(join_location(location_, folder))) return add(folder, "delta", false);
    const Contents contents = list(folder);
    const bool is_partitioned = contents.files.empty() && !contents.folders.empty() &&
                                std::ranges::all_of(contents.folders, is_partition);
    const bool has_parts = contents.folders.empty() && !contents.files.empty() && are_parts(contents.files);
    // The files of the source's own folder are tables, even if their names are alike.
    if (folder.empty() ? is_partitioned && source_.pattern.empty() : is_partitioned || has_parts) {
      for (const FileInfo& file : storage_->list(folder, {.recursive = true})) {
        const Format* format = is_passed_over(file.path) ? nullptr : format_of_path(file.path);
        if (format != nullptr) return add(folder, format->name, false);
      }
      return;
    }
    for (const FileInfo& file : contents.files) add(file.path, format_of_path(file.path)->name, true);
    for (const FileInfo& inner : contents.folders) {
      if (depth < depth_max) search(inner.path, depth + 1);
    }
  }

  /// As in year=2026, or 2026.
  static bool is_partition(const FileInfo& folder) {
    const std::string_view name = base_name(folder.path);
    return name.find('=') != std::string_view::npos || std::ranges::none_of(name, is_letter);
  }

  void add(const std::string& path, std::string_view format, bool is_file) {
    const std::string folder = join_path(source_.folder, is_file ? parent_of(path) : path);
    const Json settings = Json::object({{"folderPath", !folder.empty() ? Json(folder)
                                                       : is_file       ? Json()
                                                                       : Json(".")},
                                        {"fileName", is_file ? Json(base_name(path)) : Json()},
                                        {"format", format}});
    const std::string whole = join_path(without_settings(location_), path);
    found_.push_back({TableName{replace_all(parent_of(path), "/", "_"),
                                is_file ? stem_of(path) : std::string(base_name(whole))},
                      settings, Endpoint{whole}, !is_file && format != "delta"});
  }

  const NamedEnd& source_;
  std::string location_;
  std::shared_ptr<Storage> storage_;
  const CancelToken& cancel_;
  std::vector<Found> found_;
  std::vector<std::string> strays_;
};

std::vector<Found> choose_files(std::vector<Found> offered, const std::vector<std::string>& patterns) {
  if (offered.empty()) {
    throw Error(ErrorKind::source, "the source has no data files",
                "give a folder with files such as orders.csv, or with Delta tables");
  }
  const auto is_named = [](const Found& found, const std::string& pattern) {
    const std::string& file = found.settings["fileName"].text();
    return names_table(pattern, found.name.schema, found.name.table) || names_table(pattern, "", file) ||
           names_table(pattern, "", join_path(found.settings["folderPath"].text(), file));
  };
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(offered, [&](const Found& found) { return is_named(found, pattern); })) continue;
    throw Error(ErrorKind::source, fmt::format("the source has no file or folder {}", quote(pattern)),
                fmt::format("name one as in --table {}", shell_word(offered[0].name.table)));
  }
  std::erase_if(offered, [&](const Found& found) {
    return !patterns.empty() && std::ranges::none_of(patterns, [&](const std::string& pattern) {
      return is_named(found, pattern);
    });
  });
  return offered;
}

}  // namespace

NamedEnd name_end(std::string given, bool is_source, const Connections& connections) {
  if (given.empty() || given == "-")
    throw Error(ErrorKind::usage, "a source or a sink must be a connection, a URL or a path");
  if (given.find_first_of("/:@") == std::string::npos && connections.find(given))
    given = connection_location(given);
  NamedEnd end;
  const bool is_named = given.starts_with('@');
  const std::string settings(settings_of(given));
  given.resize(given.size() - settings.size());
  if (is_source && !is_database(given) && names_files(given) &&
      (!is_named || given.find('/') != std::string::npos)) {
    end.pattern = base_name(given);
    given = given.find('/') == std::string::npos ? "." : parent_of(given);
  }
  if (const std::optional<NamedLocation> named = parse_named(given)) {
    end.connection = named->name;
    end.folder = named->path;
    while (end.folder.ends_with('/')) end.folder.pop_back();
    end.location = given.substr(0, given.find('/'));
    return end;
  }
  end.location = absolute(given) + settings;
  end.connection = name_for(end.location);
  // The wizard's own name comes first, so that a second run finds its rows whatever was added since.
  if (const std::optional<Connection> own = connections.find(end.connection)) {
    // Only its password can differ.
    if (!own->from_environment && own->url != end.location && redact(own->url) == redact(end.location))
      end.new_url = end.location;
    return end;
  }
  for (const Connection& connection : connections.list()) {
    if (connection.from_environment || absolute(connection.url) != end.location) continue;
    end.connection = connection.name;
    return end;
  }
  end.new_url = end.location;
  return end;
}

std::vector<Found> discover(const NamedEnd& source, const Endpoint& root,
                            const std::vector<std::string>& patterns, const CancelToken& cancel,
                            std::vector<std::string>& notes) {
  if (!is_database(root.location))
    return choose_files(FileFinder(source, root, cancel).find(notes), patterns);
  std::vector<Found> tables;
  for (const TableName& name : choose_tables(patterns, fetch_tables(root, cancel))) {
    Json settings = Json::object({{"schema", name.schema}, {"table", name.table}});
    if (name.schema.empty()) settings.erase("schema");
    tables.push_back({name, std::move(settings), {root.location, name.schema, name.table}});
  }
  return tables;
}

}  // namespace inlet::control_table
