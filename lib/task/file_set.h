#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "columns/findings.h"
#include "storage/arrivals.h"
#include "storage/storage.h"

namespace inlet {

/// Whether a listing would take a file on this path, if it were there. None if only a listing can tell.
using PathTest = std::function<std::optional<bool>(std::string_view path)>;

/// The files of a source, for a caller that picks among them.
class FileSet {
 public:
  virtual ~FileSet() = default;

  /// What the paths are relative to. The path of a location that is itself a file is "".
  virtual Storage& storage() const = 0;
  /// The storage's root, however the user spelled it.
  virtual std::string canonical_root() const = 0;

  /// Visits the files that are there now, sorted by path. Finding none is an error unless `may_be_empty`.
  virtual void list(bool may_be_empty, Findings& findings, const FileVisit& visit) = 0;
  /// Visits those of the paths that a listing would. False, with none visited, if only a listing can tell.
  virtual bool find(const std::vector<std::string>& paths, const FileVisit& visit) = 0;
  /// Null if only listings find the files; throws if that is so for a reason that the user should know. The
  /// result may outlive the set.
  virtual std::unique_ptr<Arrivals> watch() const = 0;
  /// The result may outlive the set.
  virtual PathTest path_test() const = 0;
  /// Whether a listing looks into the folder on this path.
  virtual bool enters(std::string_view folder) const = 0;

  /// From now on the source stands for these listed files alone. There is at least one.
  virtual void choose(std::vector<FileInfo> files) = 0;
  /// Whether a file is gone, or no longer as it was listed.
  virtual bool has_changed(const FileInfo& file) const = 0;
  /// Reads a file through, and says why its format cannot. Bad rows are no damage.
  virtual std::optional<std::string> find_damage(const FileInfo& file) const = 0;

  /// Whether a file of no bytes is something to load, rather than one that has only been begun.
  virtual bool takes_empty_files() const = 0;
  /// As Source::origin_of gives it for the file's splits.
  virtual std::string name_of(const FileInfo& file) const = 0;
  /// For messages.
  std::string location_of(const FileInfo& file) const { return storage().location_of(file.path); }
};

}  // namespace inlet
