#define ZLIB_CONST
#include <brotli/decode.h>
#include <bzlib.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <lzma.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/text.h"
#include "formats/compression.h"

namespace inlet {
namespace {

constexpr int gzip_or_zlib_window = MAX_WBITS + 32;

template <class T>
T* allocated(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

// Each expand function tells whether `bytes` are sound and fill `out` exactly.

bool expand_snappy(std::string_view bytes, std::span<char> out) {
  size_t size = 0;
  return snappy::GetUncompressedLength(bytes.data(), bytes.size(), &size) && size == out.size() &&
         snappy::RawUncompress(bytes.data(), bytes.size(), out.data());
}

ZSTD_DCtx* zstd_context() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(
      allocated(ZSTD_createDCtx()), ZSTD_freeDCtx);
  return context.get();
}

bool expand_zstd(std::string_view bytes, std::span<char> out) {
  return ZSTD_decompressDCtx(zstd_context(), out.data(), out.size(), bytes.data(), bytes.size()) ==
         out.size();
}

bool expand_gzip(std::string_view bytes, std::span<char> out) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  if (inflateInit2(&stream, gzip_or_zlib_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> guard(&stream, inflateEnd);
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  while (stream.avail_in > 0) {
    if (inflate(&stream, Z_FINISH) != Z_STREAM_END || inflateReset(&stream) != Z_OK) return false;
  }
  return stream.avail_out == 0;
}

int expand_lz4_block(std::string_view bytes, std::span<char> out) {
  return LZ4_decompress_safe(bytes.data(), out.data(), static_cast<int>(bytes.size()),
                             static_cast<int>(out.size()));
}

bool expand_lz4(std::string_view bytes, std::span<char> out) {
  return std::cmp_equal(expand_lz4_block(bytes, out), out.size());
}

/// Each frame is its expanded size, then blocks that each follow their own size.
bool expand_hadoop_frames(std::string_view bytes, std::span<char> out) {
  size_t frame_left = 0;
  while (bytes.size() >= sizeof(uint32_t)) {
    const size_t size = load_big_endian<uint32_t>(bytes.data());
    bytes.remove_prefix(sizeof(uint32_t));
    if (size > (frame_left == 0 ? out.size() : bytes.size())) return false;
    if (frame_left == 0) {
      frame_left = size;
      continue;
    }
    const int expanded = expand_lz4_block(bytes.substr(0, size), out.first(frame_left));
    if (expanded < 0) return false;
    bytes.remove_prefix(size);
    out = out.subspan(expanded);
    frame_left -= expanded;
  }
  return bytes.empty() && out.empty();
}

bool expand_brotli(std::string_view bytes, std::span<char> out) {
  size_t size = out.size();
  return BrotliDecoderDecompress(bytes.size(), reinterpret_cast<const uint8_t*>(bytes.data()), &size,
                                 reinterpret_cast<uint8_t*>(out.data())) == BROTLI_DECODER_RESULT_SUCCESS &&
         size == out.size();
}

bool expand(Codec codec, std::string_view bytes, std::span<char> out) {
  switch (codec) {
    case Codec::none: std::copy_n(bytes.data(), std::min(bytes.size(), out.size()), out.data()); break;
    case Codec::snappy: return expand_snappy(bytes, out);
    case Codec::gzip: return expand_gzip(bytes, out);
    case Codec::zstd: return expand_zstd(bytes, out);
    case Codec::lz4_raw: return expand_lz4(bytes, out);
    case Codec::lz4_hadoop: return expand_hadoop_frames(bytes, out) || expand_lz4(bytes, out);
    case Codec::brotli: return expand_brotli(bytes, out);
    default: return false;
  }
  return bytes.size() == out.size();
}

/// Whether `size` is believable enough to allocate.
bool can_expand_to(Codec codec, std::string_view bytes, size_t size) {
  constexpr size_t harmless_bytes = size_t{16} << 20;
  if (size <= harmless_bytes || size <= bytes.size() * 32) return true;
  switch (codec) {
    case Codec::gzip: return size <= bytes.size() * 1032;
    case Codec::lz4_raw:
    case Codec::lz4_hadoop: return size <= bytes.size() * 255;
    default: return false;
  }
}

[[noreturn]] void refuse_block(Codec codec) {
  throw Error(ErrorKind::data,
              fmt::format("{} {} block is damaged", codec == Codec::xz ? "an" : "a", name_of(codec)),
              "get a sound copy of the file");
}

/// Gives room to a codec that does not know how much it needs, a step at a time, so that only bytes that
/// really come cost memory.
class Growth {
 public:
  Growth(size_t first_bytes, size_t size_max, Buffer& out)
      : first_bytes_(first_bytes), size_max_(size_max), out_(out) {}

  /// `step` fills some of the room, says how much it left, and tells whether the block has ended soundly.
  template <class Step>
  bool run(Step step) {
    while (out_.size() <= size_max_) {
      const size_t wanted = std::min(std::max(2 * out_.size(), first_bytes_), size_max_ + 1);
      size_t left = wanted - out_.size();
      const bool has_ended = step(reinterpret_cast<uint8_t*>(out_.extend(left)), left);
      out_.resize(wanted - left);
      if (has_ended || left > 0) return has_ended;
    }
    return false;
  }

 private:
  size_t first_bytes_;
  size_t size_max_;
  Buffer& out_;
};

bool grow_deflate(std::string_view bytes, Growth growth) {
  thread_local const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()));
  state->avail_in = static_cast<uint32_t>(bytes.size());
  return growth.run([&](uint8_t* room, size_t& left) {
    state->next_out = room;
    state->avail_out = static_cast<uint32_t>(left);
    if (isal_inflate(state.get()) < 0) return false;
    left = state->avail_out;
    // Bytes may follow the end: Python's writers leave part of zlib's checksum there.
    return state->block_state == ISAL_BLOCK_FINISH;
  });
}

bool grow_zstd(std::string_view bytes, Growth growth) {
  ZSTD_DCtx_reset(zstd_context(), ZSTD_reset_session_only);
  ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
  return growth.run([&](uint8_t* room, size_t& left) {
    ZSTD_outBuffer out{room, left, 0};
    size_t status = 0;
    do {
      status = ZSTD_decompressStream(zstd_context(), &out, &in);
      if (ZSTD_isError(status) != 0) return false;
    } while (in.pos < in.size && out.pos < out.size);
    left -= out.pos;
    return status == 0 && in.pos == in.size;
  });
}

bool grow_bzip2(std::string_view bytes, Growth growth) {
  bz_stream stream{};
  if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) throw std::bad_alloc();
  const std::unique_ptr<bz_stream, decltype(&BZ2_bzDecompressEnd)> guard(&stream, BZ2_bzDecompressEnd);
  stream.next_in = const_cast<char*>(bytes.data());
  stream.avail_in = static_cast<unsigned>(bytes.size());
  return growth.run([&](uint8_t* room, size_t& left) {
    stream.next_out = reinterpret_cast<char*>(room);
    stream.avail_out = static_cast<unsigned>(left);
    const int status = BZ2_bzDecompress(&stream);
    if (status >= 0) left = stream.avail_out;
    return status == BZ_STREAM_END;
  });
}

bool grow_xz(std::string_view bytes, Growth growth) {
  // Twice what the highest preset needs.
  constexpr uint64_t memory_bytes_max = uint64_t{130} << 20;
  lzma_stream stream{};
  if (lzma_stream_decoder(&stream, memory_bytes_max, 0) != LZMA_OK) throw std::bad_alloc();
  const std::unique_ptr<lzma_stream, decltype(&lzma_end)> guard(&stream, lzma_end);
  stream.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
  stream.avail_in = bytes.size();
  return growth.run([&](uint8_t* room, size_t& left) {
    stream.next_out = room;
    stream.avail_out = left;
    const lzma_ret status = lzma_code(&stream, LZMA_RUN);
    if (status == LZMA_OK || status == LZMA_STREAM_END) left = stream.avail_out;
    return status == LZMA_STREAM_END;
  });
}

bool grow_brotli(std::string_view bytes, Growth growth) {
  const std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state(
      allocated(BrotliDecoderCreateInstance(nullptr, nullptr, nullptr)), BrotliDecoderDestroyInstance);
  const auto* in = reinterpret_cast<const uint8_t*>(bytes.data());
  size_t in_left = bytes.size();
  return growth.run([&](uint8_t* room, size_t& left) {
    return BrotliDecoderDecompressStream(state.get(), &in_left, &in, &left, &room, nullptr) ==
           BROTLI_DECODER_RESULT_SUCCESS;
  });
}

/// The size that the block has or, if that is above `size_max`, reaches. None if it is damaged.
std::optional<size_t> expand_within(Codec codec, std::string_view bytes, size_t size_max, Buffer& out) {
  const Growth growth(std::max(out.capacity(), 4 * bytes.size() + 64), size_max, out);
  bool is_sound = false;
  switch (codec) {
    case Codec::deflate: is_sound = grow_deflate(bytes, growth); break;
    case Codec::zstd: is_sound = grow_zstd(bytes, growth); break;
    case Codec::bzip2: is_sound = grow_bzip2(bytes, growth); break;
    case Codec::xz: is_sound = grow_xz(bytes, growth); break;
    case Codec::brotli: is_sound = grow_brotli(bytes, growth); break;
    case Codec::lz4_raw: {
      out.resize(std::min(size_max, bytes.size() * 255));
      const int size = expand_lz4_block(bytes, {out.data(), out.size()});
      is_sound = size >= 0;
      out.resize(std::max(size, 0));
      break;
    }
    default: {
      INLET_CHECK(codec == Codec::snappy || codec == Codec::none);
      size_t size = bytes.size();
      if (codec == Codec::snappy && !snappy::GetUncompressedLength(bytes.data(), bytes.size(), &size)) break;
      if (size <= size_max) decompress(codec, bytes, size, out);
      return size;
    }
  }
  return is_sound || out.size() > size_max ? std::optional(out.size()) : std::nullopt;
}

}  // namespace

void decompress(Codec codec, std::string_view bytes, size_t size, Buffer& out) {
  if (size > INT32_MAX || bytes.size() > INT32_MAX) refuse_block(codec);
  out.reserve(1);
  if (can_expand_to(codec, bytes, size)) {
    out.resize(size);
    // Writers differ in whether they compress nothing into nothing.
    if (size == 0 || expand(codec, bytes, {out.data(), size})) return;
  } else if (codec == Codec::zstd || codec == Codec::brotli) {
    // These two have no greatest ratio, so only the bytes that come can tell.
    out.clear();
    if (expand_within(codec, bytes, size, out) == size) return;
  }
  refuse_block(codec);
}

void decompress_within(Codec codec, std::string_view bytes, size_t size_max, Buffer& out) {
  INLET_CHECK(size_max <= INT32_MAX && bytes.size() <= INT32_MAX);
  out.clear();
  out.reserve(1);
  const std::optional<size_t> size = expand_within(codec, bytes, size_max, out);
  if (!size) refuse_block(codec);
  if (*size <= size_max) return;
  throw Error(ErrorKind::data,
              fmt::format("a block of {} expands to more than the limit of {}",
                          count_of(bytes.size(), "byte"), count_of(size_max, "byte")),
              "get a sound copy of the file, or write it again with smaller blocks");
}

}  // namespace inlet
