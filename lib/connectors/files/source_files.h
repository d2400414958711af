#pragma once

#include <optional>

#include "connectors/files/filter.h"
#include "connectors/files/location.h"
#include "task/file_set.h"

namespace inlet {

/// The files that a location and a filter stand for.
class SourceFiles : public FileSet {
 public:
  /// `options` are the format's. All the arguments outlive it.
  SourceFiles(const FileLocation& location, const FileFilter& filter, const OptionReader& options,
              const CancelToken& cancel)
      : location_(location), filter_(filter), options_(options), cancel_(cancel) {}

  /// None until choose is called.
  const std::optional<std::vector<FileInfo>>& chosen() const { return chosen_; }

  Storage& storage() const override { return *location_.storage; }
  std::string canonical_root() const override { return location_.canonical_root(); }
  void list(bool may_be_empty, Findings& findings, const FileVisit& visit) override;
  bool find(const std::vector<std::string>& paths, const FileVisit& visit) override;
  std::unique_ptr<Arrivals> watch() const override;
  PathTest path_test() const override;
  bool enters(std::string_view folder) const override;
  void choose(std::vector<FileInfo> files) override { chosen_ = std::move(files); }
  bool has_changed(const FileInfo& file) const override;
  std::optional<std::string> find_damage(const FileInfo& file) const override;
  bool takes_empty_files() const override { return filter_.takes_bytes(); }
  std::string name_of(const FileInfo& file) const override { return location_.path_of(file); }

 private:
  const FileLocation& location_;
  const FileFilter& filter_;
  const OptionReader& options_;
  const CancelToken& cancel_;
  std::optional<std::vector<FileInfo>> chosen_;
};

InputFile input_of(const std::shared_ptr<Storage>& storage, const FileInfo& info);
bool is_same(const FileInfo& a, const FileInfo& b);

}  // namespace inlet
