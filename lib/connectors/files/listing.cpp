#include "connectors/files/listing.h"

#include <algorithm>
#include <cerrno>

#include "base/glob.h"
#include "base/http_url.h"
#include "base/text.h"
#include "connectors/own_files.h"
#include "formats/records/text_file.h"

namespace inlet {
namespace {

/// Whether a name is one that writers give to a file that is not complete yet.
bool is_temporary(std::string_view path) {
  constexpr std::string_view endings[] = {".tmp",       ".temp",       ".part",     ".partial",
                                          ".filepart",  ".crdownload", ".download", ".inprogress",
                                          "._copying_", ".swp",        "~"};
  const std::string_view name = base_name(path);
  const std::string last = to_lower(name.substr(name.size() - std::min<size_t>(name.size(), 15)));
  return name.starts_with("~$") ||
         std::ranges::any_of(endings, [&](std::string_view ending) { return last.ends_with(ending); });
}

bool is_hidden_name(std::string_view name) { return name.starts_with('.') || name.starts_with('_'); }

/// As in a shell, a pattern finds hidden names only by spelling out their first character.
bool is_hidden(std::string_view path, std::string_view pattern) {
  if (!is_hidden_name(path) && path.find("/.") == npos && path.find("/_") == npos) return false;
  const std::vector<std::string_view> wanted = split(pattern, '/');
  return std::ranges::any_of(split(path, '/'), [&](std::string_view name) {
    return is_hidden_name(name) && std::ranges::none_of(wanted, [&](std::string_view part) {
             return is_hidden_name(part) && glob_match(part, name);
           });
  });
}

std::vector<std::string> read_file_list(const Storage& storage, const std::string& list) {
  constexpr uint64_t list_bytes_max = uint64_t{64} << 20;
  std::shared_ptr<const ReadFile> file = storage.open(list);
  const auto refuse = [&](std::string_view reason) {
    return Error(ErrorKind::source, fmt::format("the file list '{}' {}", file->name(), reason),
                 "each of its lines is the path of a file below the location");
  };
  const TextFile text({file->name(), file->size(), [&] { return file; }}, "");
  // Room for what it may decode or decompress to.
  const uint64_t room = std::min(list_bytes_max, 32 * file->size() + 1024);
  std::string lines = first_bytes(*text.open(0), room);
  if (lines.size() >= room) throw refuse("is too large");
  if (lines.find('\0') != npos) throw refuse("is not text");
  if (lines.starts_with(utf8_mark)) lines.erase(0, utf8_mark.size());
  std::ranges::replace(lines, '\r', '\n');

  std::vector<std::string> paths;
  for (const std::string_view line : split(lines, '\n')) {
    std::string path;
    for (const std::string_view part : split(trim(line), '/')) {
      if (part == "..") throw refuse(fmt::format("leads out of the location with {}", quote(line)));
      if (part != ".") path = join_path(path, part);
    }
    if (!path.empty()) paths.push_back(std::move(path));
  }
  std::ranges::sort(paths);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

Listing find_listed(const FileLocation& location, const std::string& list, bool may_be_missing) {
  if (!location.pattern.empty())
    throw Error(ErrorKind::config, "option 'fileList' cannot be used with a glob", "name the folder");
  Listing listing;
  std::vector<std::string> missing;
  const std::vector<std::string> paths = read_file_list(*location.storage, list);
  std::vector<std::optional<FileInfo>> files(paths.size());
  location.storage->for_each_path(paths.size(),
                                  [&](size_t i) { files[i] = location.storage->stat(paths[i]); });
  for (size_t i = 0; i < paths.size(); ++i) {
    if (files[i] && !files[i]->is_folder) {
      listing.files.push_back(std::move(*files[i]));
    } else {
      missing.push_back(paths[i]);
    }
  }
  if (missing.empty()) return listing;
  listing.warnings.push_back(fmt::format("the file list names {} that '{}' does not have, such as {}",
                                         count_of(missing.size(), "file"), location.given,
                                         quote(missing[0])));
  if (may_be_missing) return listing;
  throw Error(ErrorKind::source, listing.warnings[0], "give the paths of files, relative to the location");
}

void drop_strays(const FileLocation& location, Listing& listing) {
  std::vector<std::string_view> paths;
  paths.reserve(listing.files.size());
  for (const FileInfo& file : listing.files) paths.emplace_back(file.path);
  const std::vector<bool> strays = find_strays(paths, location.storage->location_of(""), listing.warnings);
  std::erase_if(listing.files, [&](const FileInfo& file) { return strays[&file - listing.files.data()]; });
}

/// Visits the files whatever their times.
void find_files(const FileLocation& location, const FileFilter& filter, bool may_be_missing,
                std::vector<std::string>& warnings, const FileVisit& visit) {
  const auto visit_wanted = [&](Listing listing) {
    std::ranges::move(listing.warnings, std::back_inserter(warnings));
    for (FileInfo& file : listing.files) {
      if (filter.takes_path(location.path_of(file))) visit(file);
    }
  };
  if (filter.file_list) return visit_wanted(find_listed(location, *filter.file_list, may_be_missing));
  if (location.pattern.empty()) {
    const std::optional<FileInfo> root = location.storage->stat("");
    if (root && !root->is_folder) return visit_wanted({.files = {*root}});
    const std::string absence = fmt::format("'{}' does not exist", location.given);
    if (!root && may_be_missing) return warnings.push_back(absence);
    if (!root) {
      throw Error(
          ErrorKind::source, absence,
          is_http(location.given) ? "check the URL" : system_error("open", location.given, ENOENT).hint());
    }
  }
  const PathRules rules(location, filter);
  const bool streams = !filter.may_have_strays();
  Listing held;
  bool has_named = false;
  // Who copies files byte for byte expects all of them.
  const bool is_copy = filter.is_binary();
  std::vector<std::string> hidden;
  const auto note_hidden = [&](std::string_view path, bool is_folder) {
    const bool is_ours = base_name(path) == own_folder || base_name(path).starts_with(".inlet-");
    if (is_copy && !is_ours && rules.hides(path, is_folder)) hidden.emplace_back(path);
  };
  const auto enters = [&](std::string_view folder) {
    note_hidden(folder, true);
    return rules.enters(folder);
  };
  const auto sift = [&](FileInfo& file) {
    if (!rules.takes(file.path)) return note_hidden(file.path, false);
    if (streams) return visit(file);
    has_named = has_named || rules.names(file.path);
    held.files.push_back(std::move(file));
  };
  location.storage->walk("", enters, sift);
  if (!hidden.empty()) {
    warnings.push_back(
        fmt::format("left out {} starting with '.' or '_', such as {}; a glob that starts so takes them",
                    count_of(hidden.size(), "name"), quote(std::ranges::min(hidden))));
  }
  if (!has_named) drop_strays(location, held);
  visit_wanted(std::move(held));
}

Error no_files(const FileLocation& location, const FileFilter& filter,
               const std::vector<std::string>& warnings) {
  const bool is_glob = !location.pattern.empty();
  std::string hint = "names that start with '.' or '_', and temporary ones such as *.tmp, are passed over";
  if (is_glob && filter.globber == Globber::shell) hint += "; a glob of folders ends in '/'";
  if (filter.file_list) hint = "the file list names none that the other options take";
  if (!warnings.empty()) hint = warnings[0];
  return {ErrorKind::source,
          is_glob ? fmt::format("no file matches '{}'", location.given)
                  : fmt::format("'{}' has no file to load", location.given),
          hint};
}

}  // namespace

PathRules::PathRules(const FileLocation& location, const FileFilter& filter)
    : location_(location),
      filter_(filter),
      pattern_(location.pattern.substr(0, location.pattern.find_last_not_of('/') + 1)),
      is_loose_(filter.globber == Globber::loose && filter.is_recursive),
      takes_temporary_(is_temporary(pattern_)),
      matches_files_(!pattern_.empty() && (is_loose_ || !location.pattern.ends_with('/'))),
      matches_folders_(!matches_files_ || filter.globber != Globber::shell || filter.name_pattern ||
                       !filter.is_recursive) {}

bool PathRules::enters(std::string_view folder) const {
  const std::string_view name = base_name(folder);
  const std::string_view parent = folder.substr(0, folder.size() - name.size());
  // The data files of a Delta table include ones that it has deleted, so they are no substitute for it.
  if (name == "_delta_log" && is_in_wanted_folder(parent)) {
    throw Error(ErrorKind::source,
                fmt::format("'{}' holds the Delta table '{}'", location_.given,
                            location_.storage->location_of(parent)),
                "name that table itself, or pick files with a glob");
  }
  return !is_hidden(folder, pattern_) && wants_folder(folder);
}

bool PathRules::hides(std::string_view path, bool is_folder) const {
  return is_hidden(path, pattern_) && (is_folder ? wants_folder(path) : wants_file(path));
}

bool PathRules::wants_folder(std::string_view folder) const {
  if (pattern_.empty()) return filter_.is_recursive;
  const std::string inside = std::string(folder) + '/';
  return glob_match(pattern_, inside, {.star_crosses_folders = is_loose_, .text_is_cut = true}) ||
         is_in_wanted_folder(inside);
}

bool PathRules::takes(std::string_view path) const { return !is_hidden(path, pattern_) && wants_file(path); }

bool PathRules::reaches(std::string_view path) const {
  for (size_t slash = path.find('/'); slash != npos; slash = path.find('/', slash + 1)) {
    if (!wants_folder(path.substr(0, slash))) return false;
  }
  return takes(path);
}

bool PathRules::wants_file(std::string_view path) const {
  return (takes_temporary_ || !is_temporary(path)) && filter_.takes_path(path) &&
         (names(path) || is_in_wanted_folder(path));
}

bool PathRules::names(std::string_view path) const { return matches_files_ && matches(path); }

bool PathRules::matches(std::string_view path) const {
  return glob_match(pattern_, path, {.star_crosses_folders = is_loose_, .is_prefix = is_loose_});
}

bool PathRules::is_in_wanted_folder(std::string_view path) const {
  if (pattern_.empty() || !matches_folders_) return matches_folders_;
  for (size_t slash = path.rfind('/'); slash != npos; slash = path.rfind('/')) {
    path = path.substr(0, slash);
    if (matches(path)) return true;
    if (!filter_.is_recursive) break;
  }
  return false;
}

void list_files(const FileLocation& location, const FileFilter& filter, bool may_be_empty,
                std::vector<std::string>& warnings, const FileVisit& visit) {
  const bool needs_times = filter.has_time_range() && is_http(location.given);
  bool has_found = false;
  find_files(location, filter, may_be_empty, warnings, [&](FileInfo& file) {
    has_found = true;
    if (needs_times && file.modified_micros == 0) {
      throw Error(ErrorKind::source,
                  fmt::format("the server does not say when '{}' was modified", location.given),
                  "leave out the range of times");
    }
    if (filter.takes_time(file.modified_micros)) visit(file);
  });
  if (!has_found && !may_be_empty) throw no_files(location, filter, warnings);
}

Listing list_files(const FileLocation& location, const FileFilter& filter, bool may_be_empty) {
  Listing listing;
  list_files(location, filter, may_be_empty, listing.warnings,
             [&](FileInfo& file) { listing.files.push_back(std::move(file)); });
  return listing;
}

bool is_passed_over(std::string_view path) { return is_hidden(path, "") || is_temporary(path); }

std::vector<bool> find_strays(const std::vector<std::string_view>& paths, const std::string& folder,
                              std::vector<std::string>& warnings) {
  // Only the files that look the most like data are read.
  enum Rank : uint8_t { note, unknown, text, data };
  std::vector<Rank> ranks;
  Rank highest = unknown;
  for (const std::string_view path : paths) {
    const std::string extension = data_extension(path);
    const bool is_note = extension == "md" || equals_ignoring_case(base_name(path), "readme");
    const bool is_data = format_of_path(path) != nullptr || is_archive(compression_of_path(path));
    ranks.push_back(is_note ? note : extension == "txt" ? text : is_data ? data : unknown);
    highest = std::max(highest, ranks.back());
  }
  std::vector<bool> strays(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) strays[i] = ranks[i] < highest;
  if (const auto first = std::find(strays.begin(), strays.end(), true); first != strays.end()) {
    warnings.push_back(
        fmt::format("{} with another extension left out, such as '{}'; --option format=NAME takes any name",
                    count_of(std::count(first, strays.end(), true), "file"),
                    join_path(folder, paths[first - strays.begin()])));
  }
  return strays;
}

}  // namespace inlet
