#pragma once

#include <optional>
#include <string>

#include "formats/output.h"
#include "task/sink.h"

namespace inlet::files {

enum class CopyBehavior { preserve, flatten, merge };

/// A destination's location and options: where its files go, and how they are named and written.
struct Target {
  /// Throws a config error for an option that is wrong or unknown. Touches nothing.
  explicit Target(const Endpoint& destination);

  /// Throws if files cannot take such a load.
  void check(const LoadRequest& request) const;
  /// Whether the rows of each source file get a file of their own.
  bool splits_by_file() const;
  /// The path for rows from `source_file`, which is empty for a table. A generated name starts with `stem`.
  std::string path_for(const std::string& source_file, const std::string& stem) const;
  /// The path with a tag before its extensions.
  static std::string tagged(const std::string& path, std::string_view tag);

  std::string folder;
  /// A store's, which follow the folder's location.
  std::string settings;
  /// Where below it this load's files go, or empty.
  std::string subfolder;
  /// The subfolder and the file's name before their dates are filled in, which stay the same from load to
  /// load.
  std::string undated_subfolder;
  std::string undated_file_name;
  /// The one file's name, or empty.
  std::string file_name;
  /// Whether the location is that file, rather than its folder.
  bool is_file = false;
  std::optional<CopyBehavior> behavior;
  /// For generated names, with its dot.
  std::optional<std::string> extension;
  OutputFormat output;

 private:
  Target(const std::string& location, OptionReader options);

  void take_dates(OptionReader& options);
  std::string preserved_path(const std::string& source_file) const;
  /// The path with the compression's extension.
  std::string packed(const std::string& path) const;
};

}  // namespace inlet::files
