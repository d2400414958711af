#pragma once

#include <optional>
#include <string>

#include "formats/format.h"

namespace inlet {

/// What a glob in a location means.
enum class Globber {
  /// It matches files, or folders if it ends in '/'.
  shell,
  /// It matches files and folders, as in Spark.
  strict,
  /// It matches the start of a path, and `*` crosses folders: Auto Loader's default.
  loose,
};

/// Which of a location's files count, and what they are taken to be.
struct FileFilter {
  /// Takes the options that all formats have.
  explicit FileFilter(OptionReader& options);

  /// `path` is relative to the location's folder.
  bool takes_path(std::string_view path) const;
  bool takes_time(int64_t modified_micros) const;
  bool has_time_range() const { return modified_min || modified_max; }
  /// Whether the files are copied as they are, rather than read as rows.
  bool is_binary() const { return format != nullptr && format->name == "binary"; }
  /// Whether each file is taken whole, to be copied or as one row's value.
  bool takes_bytes() const { return is_binary() || (format != nullptr && format->name == "binaryFile"); }
  /// Whether nothing but a folder's other names tells its data files from notes and the like.
  bool may_have_strays() const;

  /// The options that choose files by name, and those that choose by time. Each is empty without any, and
  /// never changes its form, since positions are saved under it.
  std::string describe_names() const;
  std::string describe_times() const;

  /// Null unless the user named one.
  const Format* format = nullptr;
  std::optional<Compression> compression;
  std::optional<std::string> name_pattern;
  bool is_recursive;
  std::string prefix;
  std::optional<std::string> file_list;
  /// Both are inclusive.
  std::optional<int64_t> modified_min;
  std::optional<int64_t> modified_max;
  std::optional<bool> discovers_partitions;
  Globber globber = Globber::shell;
};

}  // namespace inlet
