#include "formats/stream_compress.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/archive_writer.h"
#include "formats/packing.h"
#include "formats/snappy_encoder.h"

namespace inlet {
namespace {

/// The most that a codec gets at once, which is also the most that a chunk of snappy's framing may hold.
constexpr size_t piece_bytes = size_t{64} << 10;

struct Levels {
  int highest = 0;
  int usual = 0;
};

Levels levels_of(Compression compression) {
  switch (compression) {
    case Compression::gzip:
    case Compression::deflate:
    case Compression::targzip:
    case Compression::zip: return {9, 6};
    case Compression::bzip2: return {9, 9};
    case Compression::lz4: return {12, 1};
    case Compression::zstd: return {19, ZSTD_CLEVEL_DEFAULT};
    default: return {};
  }
}

/// With sound settings and room for their output, codecs fail only for lack of memory.
void require(bool has_worked) {
  if (!has_worked) throw std::bad_alloc();
}

class Encoder {
 public:
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  virtual ~Encoder() = default;

  /// Takes all of `bytes`, and appends what is ready. Empty bytes end the stream.
  virtual void encode(std::string_view bytes, Buffer& out) = 0;
};

class ZlibEncoder : public Encoder {
 public:
  ZlibEncoder(bool is_gzip, int level) {
    const int window = is_gzip ? MAX_WBITS + 16 : -MAX_WBITS;
    require(deflateInit2(&stream_, level, Z_DEFLATED, window, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  }
  ~ZlibEncoder() override { deflateEnd(&stream_); }

  void encode(std::string_view bytes, Buffer& out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(out.extend(piece_bytes));
      stream_.avail_out = piece_bytes;
      deflate(&stream_, bytes.empty() ? Z_FINISH : Z_NO_FLUSH);
      out.resize(out.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
  }

 private:
  z_stream stream_{};
};

/// About as tight as zlib's first level, and several times as fast.
class IsalEncoder : public Encoder {
 public:
  explicit IsalEncoder(bool is_gzip) {
    isal_deflate_init(&stream_);
    tables_.resize(ISAL_DEF_LVL2_DEFAULT);
    stream_.level = 2;
    stream_.level_buf = tables_.as<uint8_t>();
    stream_.level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream_.gzip_flag = is_gzip ? IGZIP_GZIP : IGZIP_DEFLATE;
  }

  void encode(std::string_view bytes, Buffer& out) override {
    stream_.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = static_cast<uint32_t>(bytes.size());
    stream_.end_of_stream = bytes.empty() ? 1 : 0;
    while (bytes.empty() ? stream_.internal_state.state != ZSTATE_END : stream_.avail_in > 0) {
      stream_.next_out = reinterpret_cast<uint8_t*>(out.extend(piece_bytes));
      stream_.avail_out = piece_bytes;
      require(isal_deflate(&stream_) == COMP_OK);
      out.resize(out.size() - stream_.avail_out);
    }
  }

 private:
  isal_zstream stream_{};
  Buffer tables_;
};

class Bzip2Encoder : public Encoder {
 public:
  explicit Bzip2Encoder(int level) { require(BZ2_bzCompressInit(&stream_, level, 0, 0) == BZ_OK); }
  ~Bzip2Encoder() override { BZ2_bzCompressEnd(&stream_); }

  void encode(std::string_view bytes, Buffer& out) override {
    stream_.next_in = const_cast<char*>(bytes.data());
    stream_.avail_in = static_cast<unsigned>(bytes.size());
    for (int result = BZ_OK; bytes.empty() ? result != BZ_STREAM_END : stream_.avail_in > 0;) {
      stream_.next_out = out.extend(piece_bytes);
      stream_.avail_out = piece_bytes;
      result = BZ2_bzCompress(&stream_, bytes.empty() ? BZ_FINISH : BZ_RUN);
      require(result >= 0);
      out.resize(out.size() - stream_.avail_out);
    }
  }

 private:
  bz_stream stream_{};
};

class ZstdEncoder : public Encoder {
 public:
  explicit ZstdEncoder(int level) {
    require(context_ != nullptr);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void encode(std::string_view bytes, Buffer& out) override {
    ZSTD_inBuffer from{bytes.data(), bytes.size(), 0};
    for (size_t left = 1; bytes.empty() ? left > 0 : from.pos < from.size;) {
      ZSTD_outBuffer to{out.extend(piece_bytes), piece_bytes, 0};
      left = ZSTD_compressStream2(context_.get(), &to, &from, bytes.empty() ? ZSTD_e_end : ZSTD_e_continue);
      require(ZSTD_isError(left) == 0);
      out.resize(out.size() - to.size + to.pos);
    }
  }

 private:
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

class Lz4Encoder : public Encoder {
 public:
  explicit Lz4Encoder(int level) {
    require(LZ4F_isError(LZ4F_createCompressionContext(&context_, LZ4F_VERSION)) == 0);
    settings_.compressionLevel = level;
    settings_.frameInfo.contentChecksumFlag = LZ4F_contentChecksumEnabled;
  }
  ~Lz4Encoder() override { LZ4F_freeCompressionContext(context_); }

  void encode(std::string_view bytes, Buffer& out) override {
    const size_t room = LZ4F_compressBound(bytes.size(), &settings_);
    out.reserve(out.size() + LZ4F_HEADER_SIZE_MAX + room);
    const auto keep = [&](size_t result) {
      require(LZ4F_isError(result) == 0);
      out.extend(result);
    };
    if (!std::exchange(has_begun_, true))
      keep(LZ4F_compressBegin(context_, out.data() + out.size(), LZ4F_HEADER_SIZE_MAX, &settings_));
    char* end = out.data() + out.size();
    keep(bytes.empty() ? LZ4F_compressEnd(context_, end, room, nullptr)
                       : LZ4F_compressUpdate(context_, end, room, bytes.data(), bytes.size(), nullptr));
  }

 private:
  LZ4F_cctx* context_ = nullptr;
  LZ4F_preferences_t settings_{};
  bool has_begun_ = false;
};

/// Snappy's framing format: each chunk is a type, a length of three bytes, a masked CRC-32C and a block.
class SnappyEncoder : public Encoder {
 public:
  void encode(std::string_view bytes, Buffer& out) override {
    if (!std::exchange(has_begun_, true)) out.append(snappy_frame_magic);
    if (bytes.empty()) return;
    // The block encoder reads whole words.
    plain_.clear();
    plain_.append(bytes);
    block_.clear();
    append_snappy(block_, plain_.view(), 0);
    out.push(static_cast<uint32_t>((block_.size() + sizeof(uint32_t)) << 8));
    out.push(snappy_frame_checksum(bytes));
    out.append(block_.view());
  }

 private:
  Buffer plain_;
  Buffer block_;
  bool has_begun_ = false;
};

std::unique_ptr<Encoder> make_encoder(Compression compression, int level) {
  switch (compression) {
    case Compression::bzip2: return std::make_unique<Bzip2Encoder>(level);
    case Compression::zstd: return std::make_unique<ZstdEncoder>(level);
    case Compression::lz4: return std::make_unique<Lz4Encoder>(level);
    case Compression::snappy: return std::make_unique<SnappyEncoder>();
    default: break;
  }
  const bool is_gzip = compression != Compression::deflate;
  if (level == 1) return std::make_unique<IsalEncoder>(is_gzip);
  return std::make_unique<ZlibEncoder>(is_gzip, level);
}

class CompressingFile : public WriteFile {
 public:
  CompressingFile(std::unique_ptr<WriteFile> file, std::unique_ptr<Encoder> encoder)
      : file_(std::move(file)), encoder_(std::move(encoder)) {}

  void write(std::string_view bytes) override {
    for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
      encoder_->encode(bytes.substr(at, piece_bytes), packed_);
      if (packed_.size() < 2 * piece_bytes) continue;
      file_->write(packed_.view());
      packed_.clear();
    }
  }

  bool publish(IfExists if_exists) override {
    encoder_->encode("", packed_);
    file_->write(packed_.view());
    return file_->publish(if_exists);
  }

 private:
  std::unique_ptr<WriteFile> file_;
  std::unique_ptr<Encoder> encoder_;
  Buffer packed_;
};

}  // namespace

std::string_view extension_of(Compression compression) {
  constexpr std::string_view extensions[] = {"",     ".gz",     ".bz2",    ".deflate", ".zip",
                                             ".tar", ".tar.gz", ".snappy", ".lz4",     ".zst"};
  return extensions[static_cast<size_t>(compression)];
}

std::optional<int> parse_level(Compression compression, std::string_view text) {
  const Levels levels = levels_of(compression);
  const bool is_fastest = equals_ignoring_case(text, "fastest");
  if (is_fastest || equals_ignoring_case(text, "optimal"))
    return levels.highest == 0 ? std::nullopt : std::optional(is_fastest ? 1 : 9);
  const int level = whole_number<int>(text).value_or(0);
  if (level >= 1 && level <= levels.highest) return level;
  throw Error(
      ErrorKind::config,
      fmt::format("option 'compressionLevel' cannot be {} when the compression is {}", quote(text),
                  name_of(compression)),
      levels.highest == 0 ? "leave it out" : fmt::format("give 1 to {}, fastest or optimal", levels.highest));
}

std::unique_ptr<WriteFile> compress_into(std::unique_ptr<WriteFile> file, const Packing& packing,
                                         const std::string& member, const CancelToken& cancel) {
  const Compression compression = packing.compression;
  const int level = packing.level.value_or(levels_of(compression).usual);
  if (compression == Compression::none) return file;
  if (compression == Compression::zip) return zip_into(std::move(file), member, level);
  if (compression != Compression::tar)
    file = std::make_unique<CompressingFile>(std::move(file), make_encoder(compression, level));
  return is_archive(compression) ? tar_into(std::move(file), member, cancel) : std::move(file);
}

}  // namespace inlet
