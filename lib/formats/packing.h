#pragma once

#include "base/error.h"
#include "formats/stream.h"

// What the readers and writers of compressed files and archives share.
namespace inlet {

constexpr std::string_view lz4_frame_magic = "\x04\x22\x4d\x18";
constexpr std::string_view snappy_frame_magic = {"\xff\x06\0\0sNaPpY", 10};

uint32_t snappy_frame_checksum(std::string_view bytes);

constexpr std::string_view damage_hint =
    "if the file is still being written, wait for it; otherwise fetch it again";

/// The first `count` bytes, or all that there are.
std::string head_of(const ReadFile& file, size_t count);

Error cannot_decompress(std::string_view name, Compression codec, uint64_t offset, std::string_view reason);

/// Throws once `stored` bytes have grown so far that the file can only be meant to fill a disk or stall a
/// reader.
void check_expansion(std::string_view name, uint64_t stored, uint64_t expanded);

/// Reads snappy's framing, a bare snappy block, or Hadoop's blocks of snappy or lz4.
std::unique_ptr<ByteStream> decompress_blocks(std::shared_ptr<const ReadFile> file, Compression codec);

}  // namespace inlet
