#include "base/buffer.h"
#include "formats/compression.h"
#include "formats/packing.h"

namespace inlet {
namespace {

/// A block is held in memory, both as it is stored and as it expands.
constexpr size_t block_bytes_max = size_t{64} << 20;

/// Feeds a codec that expands one whole block at a time.
class BlockStream : public ByteStream {
 public:
  BlockStream(std::shared_ptr<const ReadFile> file, Compression codec)
      : file_(std::move(file)), codec_(codec) {}

  size_t read(char* out, size_t count) final {
    while (unread_.empty()) {
      if (bytes_left() == 0) return 0;
      unread_ = next_block();
    }
    count = unread_.copy(out, count);
    unread_.remove_prefix(count);
    return count;
  }
  uint64_t file_offset() const final { return offset_; }

 protected:
  /// Valid until the next call, and perhaps empty.
  virtual std::string_view next_block() = 0;

  uint64_t bytes_left() const { return file_->size() - offset_; }
  Error damaged(std::string_view reason) const {
    return cannot_decompress(file_->name(), codec_, offset_, reason);
  }

  /// Valid until the next call.
  std::string_view take(uint64_t count) {
    if (count > bytes_left()) throw damaged("it is cut short");
    if (count > block_bytes_max) throw unreadable();
    stored_.resize(count);
    if (count > 0) file_->read(offset_, count, stored_.data());
    offset_ += count;
    return stored_.view();
  }

  /// A block of more than `size_max` bytes is damaged.
  std::string_view expand(std::string_view block, size_t size_max) {
    try {
      decompress_within(codec_ == Compression::snappy ? Codec::snappy : Codec::lz4_raw, block,
                        std::min(size_max, block_bytes_max), plain_);
    } catch (const Error&) {
      throw unreadable();
    }
    return plain_.view();
  }

 private:
  Error unreadable() const {
    return damaged(
        fmt::format("it is damaged or cut short, or has a block of more than {} MiB", block_bytes_max >> 20));
  }

  std::shared_ptr<const ReadFile> file_;
  Compression codec_;
  uint64_t offset_ = 0;
  Buffer stored_;
  Buffer plain_;
  std::string_view unread_;
};

class BareStream : public BlockStream {
 public:
  using BlockStream::BlockStream;

 private:
  std::string_view next_block() override { return expand(take(bytes_left()), SIZE_MAX); }
};

/// Each frame is its expanded size, then blocks that each follow their stored size.
class HadoopStream : public BlockStream {
 public:
  using BlockStream::BlockStream;

 private:
  uint32_t take_size() { return load_big_endian<uint32_t>(take(sizeof(uint32_t)).data()); }

  std::string_view next_block() override {
    if (frame_left_ == 0) frame_left_ = take_size();
    if (frame_left_ == 0) return {};
    const std::string_view block = expand(take(take_size()), frame_left_);
    frame_left_ -= block.size();
    if (frame_left_ > 0 && bytes_left() == 0) throw damaged("it is cut short");
    return block;
  }

  size_t frame_left_ = 0;
};

/// Each chunk is a type, a size of three bytes, and for data a checksum.
class SnappyFrameStream : public BlockStream {
 public:
  using BlockStream::BlockStream;

 private:
  std::string_view next_block() override {
    constexpr uint32_t compressed = 0;
    constexpr uint32_t stored = 1;
    constexpr uint32_t first_skippable = 0x80;
    const auto header = load<uint32_t>(take(sizeof(uint32_t)).data());
    const uint32_t type = header & 0xFF;
    const std::string_view chunk = take(header >> 8);
    if (type >= first_skippable) return {};
    if (type > stored || chunk.size() < sizeof(uint32_t)) throw damaged("it is damaged");
    std::string_view block = chunk.substr(sizeof(uint32_t));
    if (type == compressed) block = expand(block, block_bytes_max);
    if (snappy_frame_checksum(block) != load<uint32_t>(chunk.data())) throw damaged("its checksum is wrong");
    return block;
  }
};

}  // namespace

std::unique_ptr<ByteStream> decompress_blocks(std::shared_ptr<const ReadFile> file, Compression codec) {
  const std::string head = head_of(*file, snappy_frame_magic.size());
  // A bare block starts with its size, lowest byte first; Hadoop's sizes start with a zero.
  if (codec == Compression::lz4 || (head.size() > 1 && head[0] == '\0'))
    return std::make_unique<HadoopStream>(std::move(file), codec);
  if (head == snappy_frame_magic) return std::make_unique<SnappyFrameStream>(std::move(file), codec);
  return std::make_unique<BareStream>(std::move(file), codec);
}

}  // namespace inlet
