#include "connectors/files/parts.h"

#include <algorithm>

#include "base/text.h"

namespace inlet {
namespace {

/// Opening a file costs about as much as reading so many bytes.
constexpr uint64_t file_cost_min = uint64_t{16} << 10;
/// Each part starts a process, and writes a data file of its own.
constexpr uint64_t part_cost_min = uint64_t{1} << 20;
constexpr size_t sample_files_max = 256;

uint64_t cost_of(const FileInfo& file) { return std::max(file.size, file_cost_min); }

}  // namespace

Json to_json(const FilePart& part) {
  Json files = Json::array();
  // As text, a file takes a fraction of the memory. A path need not be UTF-8.
  for (const FileInfo& file : part.files) {
    files.push(fmt::format("{} {} {} {}", file.size, file.modified_micros, percent_encode(file.version),
                           percent_encode(file.path, "/=")));
  }
  Json json = Json::object(
      {{"format", part.format}, {"slice", part.slice}, {"slices", part.slices}, {"wary", part.is_wary}});
  json.set("files", std::move(files));
  return json;
}

FilePart file_part_of(const Json& json) {
  FilePart part{{},
                static_cast<uint64_t>(json["slice"].as_int()),
                static_cast<uint64_t>(json["slices"].as_int()),
                json["format"].as_string(),
                json["wary"].as_bool()};
  if (part.slice >= part.slices) throw Error(ErrorKind::config, "the work line names no slice of its file");
  for (const Json& line : json["files"].items()) {
    const std::vector<std::string_view> words = split(line.as_string(), ' ');
    const std::optional<uint64_t> size = words.size() == 4 ? whole_number<uint64_t>(words[0]) : std::nullopt;
    const std::optional<int64_t> modified = size ? whole_number<int64_t>(words[1]) : std::nullopt;
    if (!size || !modified)
      throw Error(ErrorKind::config, fmt::format("{} in the work line is no file", quote(line.text())));
    part.files.push_back({percent_decode(words[3]), *size, *modified, false, percent_decode(words[2])});
  }
  return part;
}

std::vector<FilePart> divide_files(const std::vector<FileInfo>& files, size_t count,
                                   const FileChoice& may_slice) {
  uint64_t total = 0;
  for (const FileInfo& file : files) total += cost_of(file);
  const uint64_t part_cost = std::max(part_cost_min, total / count + 1);
  std::vector<FilePart> parts;
  uint64_t room = 0;
  for (const FileInfo& file : files) {
    const uint64_t slices = (file.size + part_cost / 2) / part_cost;
    if (slices > 1 && may_slice(file)) {
      for (uint64_t slice = 0; slice < slices; ++slice) parts.push_back({{file}, slice, slices});
      room = 0;
      continue;
    }
    if (room == 0) {
      parts.emplace_back();
      room = part_cost;
    }
    parts.back().files.push_back(file);
    room -= std::min(room, cost_of(file));
  }
  return parts;
}

std::vector<FileInfo> sample_files(const std::vector<FileInfo>& files) {
  if (files.size() <= sample_files_max) return files;
  std::vector<FileInfo> sample;
  sample.reserve(sample_files_max);
  for (size_t i = 0; i < sample_files_max; ++i)
    sample.push_back(files[i * (files.size() - 1) / (sample_files_max - 1)]);
  return sample;
}

void keep_slice(FilePlan& plan, const FilePart& part) {
  const auto edge = [&](uint64_t slice) {
    return plan.splits.begin() + static_cast<ptrdiff_t>(plan.splits.size() * slice / part.slices);
  };
  plan.splits = std::vector<FileSplit>(edge(part.slice), edge(part.slice + 1));
}

Json seam_of(const FilePlan& plan) {
  if (plan.splits.empty() || !plan.start_taken) return {};
  const FileSplit& first = plan.splits.front();
  const FileSplit& last = plan.splits.back();
  return Json::object(
      {{"begin", plan.start_taken(first.file, first.begin)}, {"end", plan.start_taken(last.file, last.end)}});
}

bool seams_meet(const std::vector<Json>& seams) {
  int64_t end = 0;
  for (const Json& seam : seams) {
    if (seam.is_null()) continue;
    if (seam["begin"].as_int() != end) return false;
    end = seam["end"].as_int();
  }
  return end == 0;
}

}  // namespace inlet
