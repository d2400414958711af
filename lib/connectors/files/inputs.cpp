#include "connectors/files/inputs.h"

#include <algorithm>

#include "connectors/files/listing.h"
#include "formats/archive.h"

namespace inlet {
namespace {

void add_members(std::vector<ArchiveMember> members, const InputFile& archive, const std::string& path,
                 const FileFilter& filter, Inputs& inputs) {
  if (!filter.is_binary())
    std::erase_if(members, [](const ArchiveMember& member) { return is_passed_over(member.path); });
  std::vector<std::string_view> paths;
  paths.reserve(members.size());
  for (const ArchiveMember& member : members) paths.emplace_back(member.path);
  const std::vector<bool> strays = filter.format != nullptr
                                       ? std::vector<bool>(paths.size())
                                       : find_strays(paths, archive.name, inputs.warnings);
  for (size_t i = 0; i < members.size(); ++i) {
    if (strays[i]) continue;
    inputs.files.push_back(std::move(members[i].file));
    inputs.paths.push_back(join_path(path, members[i].path));
  }
}

}  // namespace

Inputs unpack_inputs(Inputs inputs, const FileFilter& filter, const CancelToken& cancel) {
  Inputs unpacked{{}, {}, std::move(inputs.warnings)};
  ArchiveUnpacker unpacker(cancel);
  const Compression given = filter.compression.value_or(Compression::none);
  for (size_t i = 0; i < inputs.files.size(); ++i) {
    cancel.check();
    InputFile& file = inputs.files[i];
    file.compression = filter.compression;
    if (filter.takes_bytes() ? is_archive(given) : holds_archive(file)) {
      add_members(unpacker.unpack(file, unpacked.warnings), file, inputs.paths[i], filter, unpacked);
    } else {
      std::string& path = inputs.paths[i];
      // A copy that has been decompressed is no longer a .gz.
      if (filter.is_binary() && given != Compression::none && compression_of_path(path) != Compression::none)
        path.erase(path.rfind('.'));
      unpacked.files.push_back(std::move(file));
      unpacked.paths.push_back(std::move(path));
    }
    unpacked.places.resize(unpacked.files.size(), i);
  }
  return unpacked;
}

const Format& find_format(const Inputs& inputs, const FileFilter& filter, const std::string& location) {
  if (filter.format != nullptr) return *filter.format;
  const Format* common = nullptr;
  for (const InputFile& file : inputs.files) {
    const Format* format = data_extension(file.name) == "txt" ? nullptr : format_of_path(file.name);
    if (common != nullptr && format != nullptr && format != common) {
      throw Error(ErrorKind::source,
                  fmt::format("'{}' has both {} and {} files", location, common->name, format->name),
                  "pick one kind with a glob, or with --option pathGlobFilter=GLOB");
    }
    if (format != nullptr) common = format;
  }
  if (common != nullptr) return *common;
  const auto filled = std::ranges::find_if(inputs.files, [](const InputFile& file) { return file.size > 0; });
  return sniff_format(filled == inputs.files.end() ? inputs.files.front() : *filled);
}

}  // namespace inlet
