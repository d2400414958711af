#include "formats/packing.h"

#include <isa-l/crc.h>
#include <zstd.h>

#include <algorithm>
#include <bit>

#include "base/buffer.h"
#include "base/text.h"

namespace inlet {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view names[] = {"none", "gzip",    "bzip2",  "deflate", "zip",
                                      "tar",  "targzip", "snappy", "lz4",     "zstd"};

/// An ending comes before those that it ends with.
constexpr std::pair<std::string_view, Compression> endings[] = {
    {".tar.gz", Compression::targzip}, {".tgz", Compression::targzip},     {".tar", Compression::tar},
    {".tar.bz2", Compression::tar},    {".tar.zst", Compression::tar},     {".zip", Compression::zip},
    {".gz", Compression::gzip},        {".gzip", Compression::gzip},       {".bz2", Compression::bzip2},
    {".bzip2", Compression::bzip2},    {".deflate", Compression::deflate}, {".snappy", Compression::snappy},
    {".sz", Compression::snappy},      {".lz4", Compression::lz4},         {".zst", Compression::zstd},
    {".zstd", Compression::zstd}};

constexpr size_t magic_bytes = 10;

Compression compression_of_magic(std::string_view head) {
  if (head.starts_with("\x1f\x8b")) return Compression::gzip;
  if (head.starts_with(lz4_frame_magic)) return Compression::lz4;
  if (head.starts_with(snappy_frame_magic)) return Compression::snappy;
  if (head.starts_with("BZh") && (head.ends_with("1AY&SY") || head.ends_with("\x17rE8P\x90")))
    return Compression::bzip2;
  const uint32_t magic = head.size() >= 4 ? load<uint32_t>(head.data()) : 0;
  const bool is_zstd =
      magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
  return is_zstd ? Compression::zstd : Compression::none;
}

void refuse_other_packings(const std::string& name, std::string_view head) {
  if (head.starts_with("PK\x03\x04")) {
    throw Error(ErrorKind::unsupported, fmt::format("'{}' is a zip archive or a spreadsheet", name),
                "read an archive with --option compression=zip; unpack one that lies inside another");
  }
  if (head.starts_with("\xfd\x37zXZ\0"sv)) {
    throw Error(ErrorKind::unsupported, fmt::format("'{}' is compressed with xz", name),
                "unpack it first, or pipe it in as '-'");
  }
}

}  // namespace

Compression parse_compression(std::string_view name) {
  const auto* found = std::ranges::find(names, to_lower(name));
  if (found != std::end(names)) return static_cast<Compression>(found - names);
  throw Error(ErrorKind::config, fmt::format("option 'compression' cannot be {}", quote(name)),
              "give one of " + join({std::begin(names), std::end(names)}, ", "));
}

std::string_view name_of(Compression compression) { return names[static_cast<size_t>(compression)]; }

bool is_archive(Compression compression) {
  return compression == Compression::zip || compression == Compression::tar ||
         compression == Compression::targzip;
}

Compression compression_of_path(std::string_view path) {
  const std::string name = to_lower(base_name(path));
  for (const auto& [ending, compression] : endings) {
    if (name.ends_with(ending)) return compression;
  }
  return Compression::none;
}

Compression compression_of(const ReadFile& file, std::optional<Compression> given) {
  const std::string head = head_of(file, magic_bytes);
  // A codec in the name or settings of a Parquet, Avro or ORC file is that of its blocks.
  if (given == Compression::none || head.starts_with("PAR1") || head.starts_with("Obj\x01") ||
      head.starts_with("ORC"))
    return Compression::none;
  const Compression named = given.value_or(compression_of_path(file.name()));
  const bool is_bare =
      named == Compression::deflate || named == Compression::snappy || named == Compression::lz4;
  const size_t size_min = head.starts_with("BZh") ? magic_bytes : 4;
  if (named != Compression::none && !is_bare && head.size() < size_min) {
    throw Error(ErrorKind::data, fmt::format("cannot decompress '{}': it is cut short", file.name()),
                std::string(damage_hint));
  }
  if (given) return *given;
  if (const Compression found = compression_of_magic(head); found != Compression::none) return found;
  refuse_other_packings(file.name(), head);
  return is_bare ? named : Compression::none;
}

uint32_t snappy_frame_checksum(std::string_view bytes) {
  const uint32_t sum = ~crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(bytes.data())),
                                    static_cast<int>(bytes.size()), UINT32_MAX);
  return std::rotr(sum, 15) + 0xA282EAD8;
}

std::string head_of(const ReadFile& file, size_t count) {
  std::string head(std::min<uint64_t>(file.size(), count), '\0');
  file.read(0, head.size(), head.data());
  return head;
}

Error cannot_decompress(std::string_view name, Compression codec, uint64_t offset, std::string_view reason) {
  return {ErrorKind::data,
          fmt::format("cannot decompress '{}' as {} near byte {}: {}", name, name_of(codec), offset, reason),
          std::string(damage_hint)};
}

void check_expansion(std::string_view name, uint64_t stored, uint64_t expanded) {
  constexpr uint64_t unchecked_bytes = uint64_t{128} << 20;
  // Just below what deflate reaches on one repeated byte.
  constexpr uint64_t ratio_max = 1000;
  if (expanded <= unchecked_bytes || expanded / ratio_max <= stored) return;
  throw Error(ErrorKind::data,
              fmt::format("'{}' expands to more than {} MiB and more than {} times its size", name,
                          unchecked_bytes >> 20, ratio_max),
              "if that is intended, unpack it first");
}

}  // namespace inlet
