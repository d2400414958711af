#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "formats/format.h"

// Dividing a source's files among processes, by their sizes alone.
namespace inlet {

/// Some whole files, or a slice of one.
struct FilePart {
  std::vector<FileInfo> files;
  uint64_t slice = 0;
  uint64_t slices = 1;
  /// As the leader found it.
  std::string format = {};
  /// Whether the start of a slice must be found by reading up to it.
  bool is_wary = false;
};

Json to_json(const FilePart& part);
FilePart file_part_of(const Json& json);

/// About `count` parts of like cost, or fewer if the files are small, in the files' order.
std::vector<FilePart> divide_files(const std::vector<FileInfo>& files, size_t count,
                                   const FileChoice& may_slice);

/// An even spread that has the first file and the last.
std::vector<FileInfo> sample_files(const std::vector<FileInfo>& files);

/// Takes the other slices' splits out of a plan that every process has made alike.
void keep_slice(FilePlan& plan, const FilePart& part);
/// Where the readers of such a plan began and ended. Null if it has no split.
Json seam_of(const FilePlan& plan);
/// Whether each slice began where the one before it ended.
bool seams_meet(const std::vector<Json>& seams);

}  // namespace inlet
