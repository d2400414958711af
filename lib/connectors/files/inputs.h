#pragma once

#include <string>
#include <vector>

#include "connectors/files/filter.h"

namespace inlet {

/// What a format reads of a source's files: each file itself, or an archive's members.
struct Inputs {
  std::vector<InputFile> files;
  /// For each, as Source::file_of gives it. An archive counts as a folder.
  std::vector<std::string> paths;
  std::vector<std::string> warnings = {};
  /// After unpacking, for each, the place that it or its archive had before.
  std::vector<size_t> places = {};
};

/// Replaces each archive by its members, which may leave nothing.
Inputs unpack_inputs(Inputs inputs, const FileFilter& filter, const CancelToken& cancel);

/// By the options, else the names, else the first bytes. Throws if the names tell of several formats.
const Format& find_format(const Inputs& inputs, const FileFilter& filter, const std::string& location);

}  // namespace inlet
