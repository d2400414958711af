#include "formats/compression.h"

#define ZLIB_CONST
#include <lz4.h>
#include <lz4hc.h>
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "formats/snappy_encoder.h"

namespace inlet {
namespace {

constexpr int gzip_window = MAX_WBITS + 16;

void compress_zstd(std::string_view bytes, Buffer& out, int level) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  const size_t bound = ZSTD_compressBound(bytes.size());
  out.reserve(out.size() + bound);
  const size_t size =
      ZSTD_compressCCtx(context.get(), out.data() + out.size(), bound, bytes.data(), bytes.size(), level);
  // With room for the worst case, only memory can be lacking.
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  out.extend(size);
}

void compress_gzip(std::string_view bytes, Buffer& out, int level) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  if (deflateInit2(&stream, level, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> guard(&stream, deflateEnd);
  stream.avail_out = static_cast<uInt>(deflateBound(&stream, bytes.size()));
  out.reserve(out.size() + stream.avail_out);
  stream.next_out = out.as<Bytef>() + out.size();
  const int status = deflate(&stream, Z_FINISH);
  INLET_CHECK(status == Z_STREAM_END);
  out.extend(stream.total_out);
}

void compress_lz4(std::string_view bytes, Buffer& out, int level) {
  const int size = static_cast<int>(bytes.size());
  const int bound = LZ4_compressBound(size);
  out.reserve(out.size() + bound);
  char* end = out.data() + out.size();
  const int made = level < LZ4HC_CLEVEL_MIN ? LZ4_compress_default(bytes.data(), end, size, bound)
                                            : LZ4_compress_HC(bytes.data(), end, size, bound, level);
  if (made == 0) throw Error(ErrorKind::data, "a value is too large for lz4", "use another compression");
  out.extend(made);
}

}  // namespace

Codec parse_codec(std::string_view name) {
  if (equals_ignoring_case(name, "uncompressed")) return Codec::none;
  for (const Codec codec : {Codec::none, Codec::snappy, Codec::gzip, Codec::zstd}) {
    if (equals_ignoring_case(name, name_of(codec))) return codec;
  }
  throw Error(ErrorKind::config, fmt::format("cannot compress with {}", quote(name)),
              "use snappy, zstd, gzip or none");
}

std::string_view name_of(Codec codec) {
  constexpr std::string_view names[] = {"none", "snappy", "gzip",    "zstd",  "lz4_raw",
                                        "lz4",  "brotli", "deflate", "bzip2", "xz"};
  return names[static_cast<size_t>(codec)];
}

void compress(Codec codec, std::string_view bytes, Buffer& out, size_t integers, int level) {
  switch (codec) {
    case Codec::snappy: return append_snappy(out, bytes, integers);
    case Codec::gzip: return compress_gzip(bytes, out, level > 0 ? level : Z_DEFAULT_COMPRESSION);
    case Codec::zstd: return compress_zstd(bytes, out, level > 0 ? level : ZSTD_CLEVEL_DEFAULT);
    case Codec::lz4_raw: return compress_lz4(bytes, out, level);
    default: INLET_CHECK(codec == Codec::none); out.append(bytes);
  }
}

}  // namespace inlet
