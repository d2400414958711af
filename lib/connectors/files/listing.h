#pragma once

#include <string>
#include <vector>

#include "connectors/files/filter.h"
#include "connectors/files/location.h"

namespace inlet {

/// Which paths below a folder, or below the folder of a glob, are a source's files.
class PathRules {
 public:
  PathRules(const FileLocation& location, const FileFilter& filter);

  /// Whether the folder may hold any. Throws if it shows them to be a Delta table's.
  bool enters(std::string_view folder) const;
  /// For a file in a folder that is entered.
  bool takes(std::string_view path) const;
  /// Whether a listing enters the file's folders, and takes it.
  bool reaches(std::string_view path) const;
  /// Whether the glob matches the file itself, and not only a folder above it.
  bool names(std::string_view path) const;
  /// Whether only its hidden name keeps a file or a folder out.
  bool hides(std::string_view path, bool is_folder) const;

 private:
  bool wants_folder(std::string_view folder) const;
  bool wants_file(std::string_view path) const;
  bool matches(std::string_view path) const;
  bool is_in_wanted_folder(std::string_view path) const;

  FileLocation location_;
  FileFilter filter_;
  std::string pattern_;
  bool is_loose_;
  bool takes_temporary_;
  bool matches_files_;
  bool matches_folders_;
};

struct Listing {
  /// Sorted by path.
  std::vector<FileInfo> files = {};
  std::vector<std::string> warnings = {};
};

/// Finding no file is an error unless `may_be_empty`; finding none in the range of times is not.
Listing list_files(const FileLocation& location, const FileFilter& filter, bool may_be_empty);
/// The same, one file after another.
void list_files(const FileLocation& location, const FileFilter& filter, bool may_be_empty,
                std::vector<std::string>& warnings, const FileVisit& visit);

/// Whether a file on this path is passed over in a folder or an archive, as hidden or not complete yet.
bool is_passed_over(std::string_view path);

/// Which of a folder's or an archive's files are notes and other strays, if names tell them from data files.
/// Adds a warning if any is.
std::vector<bool> find_strays(const std::vector<std::string_view>& paths, const std::string& folder,
                              std::vector<std::string>& warnings);

}  // namespace inlet
