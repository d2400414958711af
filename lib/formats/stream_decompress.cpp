#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "base/buffer.h"
#include "formats/packing.h"

namespace inlet {
namespace {

/// Feeds a codec that reads one member, or frame, after another.
class CompressedStream : public ByteStream {
 public:
  CompressedStream(std::shared_ptr<const ReadFile> file, Compression codec)
      : name_(file->name()), codec_(codec), bytes_(stream_from(std::move(file), 0)) {}

  CompressedStream(const CompressedStream&) = delete;
  CompressedStream& operator=(const CompressedStream&) = delete;

  size_t read(char* out, size_t count) final {
    while (true) {
      if (input_.empty()) refill();
      const bool starved = input_.empty();
      if (starved && !in_member_) return 0;
      if (const size_t got = step(input_, in_member_, out, count)) {
        expanded_ += got;
        check_expansion(name_, file_offset(), expanded_);
        return got;
      }
      if (starved && in_member_) throw damaged("it is cut short");
    }
  }
  uint64_t file_offset() const final { return bytes_->file_offset() - input_.size(); }

 protected:
  /// Takes from the front of `input`, says whether a member is left unfinished, and returns the bytes made.
  virtual size_t step(std::string_view& input, bool& in_member, char* out, size_t count) = 0;

  Error damaged(std::string_view reason) const {
    return cannot_decompress(name_, codec_, file_offset(), reason);
  }

  Error not_a_member() const {
    return damaged(file_offset() == 0 ? "it is not compressed that way" : "other data follows its end");
  }

 private:
  void refill() {
    constexpr size_t step_bytes = size_t{128} << 10;
    buffer_.reserve(step_bytes);
    input_ = {buffer_.data(), bytes_->read(buffer_.data(), step_bytes)};
  }

  std::string name_;
  Compression codec_;
  std::unique_ptr<ByteStream> bytes_;
  Buffer buffer_;
  std::string_view input_;
  uint64_t expanded_ = 0;
  bool in_member_ = false;
};

class GzipStream : public CompressedStream {
 public:
  explicit GzipStream(std::shared_ptr<const ReadFile> file)
      : CompressedStream(std::move(file), Compression::gzip) {}

 private:
  size_t step(std::string_view& input, bool& in_member, char* out, size_t count) override {
    if (!in_member) {
      // Tapes and some uploaders pad the last member with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return 0;
      if (input[0] != '\x1f') throw not_a_member();
      isal_inflate_init(&state_);
      isal_gzip_header_init(&header_);
      in_header_ = true;
    }
    state_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(input.data()));
    state_.avail_in = static_cast<uint32_t>(input.size());
    state_.next_out = reinterpret_cast<uint8_t*>(out);
    state_.avail_out = static_cast<uint32_t>(count);
    const int result = in_header_ ? read_header() : isal_inflate(&state_);
    // After a fault, what ISA-L says is left of the input may be more than it was given.
    if (result < 0 || state_.avail_in > input.size())
      throw damaged(result == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong" : "it is damaged");
    input.remove_prefix(input.size() - state_.avail_in);
    in_member = state_.block_state != ISAL_BLOCK_FINISH;
    return count - state_.avail_out;
  }

  /// isal_inflate forgets its place in a header that spans two inputs, so the header is read apart.
  int read_header() {
    const int result = isal_read_gzip_header(&state_, &header_);
    in_header_ = result != ISAL_DECOMP_OK;
    if (!in_header_) state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    return result;
  }

  inflate_state state_{};
  isal_gzip_header header_{};
  bool in_header_ = false;
};

class ZstdStream : public CompressedStream {
 public:
  explicit ZstdStream(std::shared_ptr<const ReadFile> file)
      : CompressedStream(std::move(file), Compression::zstd) {
    if (!context_) throw std::bad_alloc();
  }

 private:
  size_t step(std::string_view& input, bool& in_member, char* out, size_t count) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{out, count, 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(result) != 0) throw damaged(ZSTD_getErrorName(result));
    input.remove_prefix(from.pos);
    in_member = result != 0;
    return to.pos;
  }

  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class Bzip2Stream : public CompressedStream {
 public:
  explicit Bzip2Stream(std::shared_ptr<const ReadFile> file)
      : CompressedStream(std::move(file), Compression::bzip2) {}
  ~Bzip2Stream() override { BZ2_bzDecompressEnd(&state_); }

 private:
  size_t step(std::string_view& input, bool& in_member, char* out, size_t count) override {
    if (!in_member) {
      BZ2_bzDecompressEnd(&state_);
      if (BZ2_bzDecompressInit(&state_, 0, 0) != BZ_OK) throw std::bad_alloc();
    }
    state_.next_in = const_cast<char*>(input.data());
    state_.avail_in = static_cast<unsigned>(input.size());
    state_.next_out = out;
    state_.avail_out = static_cast<unsigned>(count);
    const int result = BZ2_bzDecompress(&state_);
    if (result == BZ_DATA_ERROR_MAGIC) throw not_a_member();
    if (result < 0) throw damaged("it is damaged");
    input.remove_prefix(input.size() - state_.avail_in);
    in_member = result != BZ_STREAM_END;
    return count - state_.avail_out;
  }

  bz_stream state_{};
};

/// Hadoop writes zlib's header and checksum around the data, and .NET does not.
class DeflateStream : public CompressedStream {
 public:
  explicit DeflateStream(const std::shared_ptr<const ReadFile>& file)
      : CompressedStream(file, Compression::deflate) {
    const std::string head = head_of(*file, 2);
    const bool is_wrapped = head.size() == 2 && (head[0] & 0x0F) == Z_DEFLATED &&
                            load_big_endian<uint16_t>(head.data()) % 31 == 0;
    if (inflateInit2(&state_, is_wrapped ? MAX_WBITS : -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~DeflateStream() override { inflateEnd(&state_); }

 private:
  size_t step(std::string_view& input, bool& in_member, char* out, size_t count) override {
    if (!in_member) inflateReset(&state_);
    state_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    state_.avail_in = static_cast<uInt>(input.size());
    state_.next_out = reinterpret_cast<Bytef*>(out);
    state_.avail_out = static_cast<uInt>(count);
    const int result = inflate(&state_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      throw damaged(state_.msg != nullptr ? state_.msg : "it is damaged");
    input.remove_prefix(input.size() - state_.avail_in);
    in_member = result != Z_STREAM_END;
    return count - state_.avail_out;
  }

  z_stream state_{};
};

class Lz4FrameStream : public CompressedStream {
 public:
  explicit Lz4FrameStream(std::shared_ptr<const ReadFile> file)
      : CompressedStream(std::move(file), Compression::lz4) {
    if (LZ4F_isError(LZ4F_createDecompressionContext(&context_, LZ4F_VERSION)) != 0) throw std::bad_alloc();
  }
  ~Lz4FrameStream() override { LZ4F_freeDecompressionContext(context_); }

 private:
  size_t step(std::string_view& input, bool& in_member, char* out, size_t count) override {
    size_t taken = input.size();
    const size_t result = LZ4F_decompress(context_, out, &count, input.data(), &taken, nullptr);
    if (LZ4F_isError(result) != 0) throw damaged(LZ4F_getErrorName(result));
    input.remove_prefix(taken);
    in_member = result != 0;
    return count;
  }

  LZ4F_dctx* context_ = nullptr;
};

}  // namespace

std::unique_ptr<ByteStream> decompress(std::shared_ptr<const ReadFile> file, Compression compression) {
  INLET_CHECK(!is_archive(compression));
  switch (compression) {
    case Compression::gzip: return std::make_unique<GzipStream>(std::move(file));
    case Compression::bzip2: return std::make_unique<Bzip2Stream>(std::move(file));
    case Compression::deflate: return std::make_unique<DeflateStream>(file);
    case Compression::zstd: return std::make_unique<ZstdStream>(std::move(file));
    case Compression::lz4:
      if (head_of(*file, lz4_frame_magic.size()) == lz4_frame_magic)
        return std::make_unique<Lz4FrameStream>(std::move(file));
      [[fallthrough]];
    case Compression::snappy: return decompress_blocks(std::move(file), compression);
    default: return stream_from(std::move(file), 0);
  }
}

}  // namespace inlet
