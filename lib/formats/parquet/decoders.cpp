#include "formats/parquet/decoders.h"

#include <algorithm>

#include "base/error.h"
#include "formats/parquet/rle.h"

namespace inlet::parquet {
namespace {

/// Values up to this long are copied as one block, into the buffers' slack if need be.
constexpr size_t short_copy_max = 32;

/// Bytes a value, or 0 if they vary. Not for booleans.
size_t width_of(const SchemaElement& leaf) {
  if (leaf.physical == Physical::int96) return 12;
  if (leaf.physical == Physical::fixed_bytes) return leaf.fixed_length;
  return stored_type(*leaf.physical).width();
}

void copy_value(char* to, const char* from, size_t size) {
  std::memcpy(to, from, short_copy_max);
  if (size > short_copy_max) std::memcpy(to, from, size);
}

void check_room(const Column& out, uint64_t more_bytes) {
  if (out.data().size() + more_bytes <= INT32_MAX) return;
  throw Error(ErrorKind::data, "a row is too large: one batch of a column holds at most 2 GiB",
              "leave that column out");
}

/// Appends values of equal width for the caller to fill in.
char* extend_fixed(Column& out, size_t count, size_t width) {
  if (!out.type().is_bytes()) {
    return width == 4 ? reinterpret_cast<char*>(out.extend<int32_t>(count))
                      : reinterpret_cast<char*>(out.extend<int64_t>(count));
  }
  check_room(out, count * width);
  uint32_t* ends = out.extend_offsets(count);
  for (size_t i = 0; i < count; ++i) ends[i] = static_cast<uint32_t>(out.data().size() + (i + 1) * width);
  return out.data().extend(count * width);
}

class PlainFixed final : public Decoder {
 public:
  PlainFixed(std::string_view bytes, size_t width) : in_(bytes), width_(width) {}

  void read(size_t count, Column& out) override {
    const std::string_view bytes = in_.take(count * width_);
    std::memcpy(extend_fixed(out, count, width_), bytes.data(), bytes.size());
  }
  size_t value_bytes() const override { return width_; }

 private:
  Cursor in_;
  size_t width_;
};

class PlainBytes final : public Decoder {
 public:
  PlainBytes(std::string_view bytes, size_t count)
      : in_(bytes), average_(bytes.size() / std::max<size_t>(count, 1)) {}

  void read(size_t count, Column& out) override {
    if (count > in_.rest().size() / sizeof(uint32_t)) damaged("a page has too few values");
    Cursor in = in_;
    Buffer& data = out.data();
    uint32_t* ends = out.extend_offsets(count);
    for (size_t i = 0; i < count; ++i) {
      const std::string_view value = in.sized();
      copy_value(data.extend(value.size()), value.data(), value.size());
      ends[i] = static_cast<uint32_t>(data.size());
    }
    check_room(out, 0);
    in_ = in;
  }
  size_t value_bytes() const override { return average_; }

 private:
  Cursor in_;
  size_t average_;
};

class PlainBooleans final : public Decoder {
 public:
  explicit PlainBooleans(std::string_view bytes) : bytes_(bytes) {}

  void read(size_t count, Column& out) override {
    if (next_ + count > bytes_.size() * 8) damaged("a page has too few values");
    auto* values = out.extend<uint8_t>(count);
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<uint8_t>(unpack(bytes_.data(), next_ + i, 1));
    next_ += count;
  }

 private:
  std::string_view bytes_;
  size_t next_ = 0;
};

class RleBooleans final : public Decoder {
 public:
  explicit RleBooleans(std::string_view bytes) : values_(Cursor(bytes).sized(), 1) {}

  void read(size_t count, Column& out) override {
    if (values_.read(out.extend<uint8_t>(count), count) > 1) damaged("a boolean is neither true nor false");
  }

 private:
  RleDecoder values_;
};

class Indices final : public Decoder {
 public:
  Indices(std::string_view bytes, const Entries& entries) : entries_(entries) {
    Cursor in(bytes);
    const size_t bits = in.byte();
    decoder_ = RleDecoder(in.rest(), bits);
  }

  void read(size_t count, Column& out) override {
    const Column& from = entries_.column();
    indices_.resize(count);
    if (decoder_.read(indices_.data(), count) >= from.size()) damaged("a value is not in its dictionary");
    switch (from.type().width()) {
      case 0: return gather_bytes(from, out);
      case 1: return gather<uint8_t>(from, out);
      case 4: return gather<uint32_t>(from, out);
      default: return gather<uint64_t>(from, out);
    }
  }
  size_t value_bytes() const override { return entries_.longest(); }

 private:
  template <class T>
  void gather(const Column& from, Column& out) const {
    const char* entries = from.data().data();
    char* next = reinterpret_cast<char*>(out.extend<T>(indices_.size()));
    for (const size_t index : indices_) {
      std::memcpy(next, entries + index * sizeof(T), sizeof(T));
      next += sizeof(T);
    }
  }

  void gather_bytes(const Column& from, Column& out) const {
    const uint32_t* offsets = from.offsets().data();
    const char* entries = from.data().data();
    const uint64_t start = out.data().size();
    uint64_t end = start;
    uint32_t* ends = out.extend_offsets(indices_.size());
    for (const size_t index : indices_)
      *ends++ = static_cast<uint32_t>(end += offsets[index + 1] - offsets[index]);
    check_room(out, end - start);
    char* next = out.data().extend(end - start);
    for (const size_t index : indices_) {
      const size_t size = offsets[index + 1] - offsets[index];
      copy_value(next, entries + offsets[index], size);
      next += size;
    }
  }

  const Entries& entries_;
  RleDecoder decoder_;
  std::vector<uint32_t> indices_;
};

class ByteStreamSplit final : public Decoder {
 public:
  ByteStreamSplit(std::string_view bytes, size_t width) : bytes_(bytes), width_(width) {
    if (bytes.size() % width != 0) damaged("a page ends inside a value");
  }

  void read(size_t count, Column& out) override {
    const size_t stride = bytes_.size() / width_;
    if (next_ + count > stride) damaged("a page has too few values");
    char* values = extend_fixed(out, count, width_);
    for (size_t byte = 0, width = width_; byte < width; ++byte) {
      const char* stream = bytes_.data() + byte * stride + next_;
      for (size_t i = 0; i < count; ++i) values[i * width + byte] = stream[i];
    }
    next_ += count;
  }
  size_t value_bytes() const override { return width_; }

 private:
  std::string_view bytes_;
  size_t width_;
  size_t next_ = 0;
};

/// The numbers of DELTA_BINARY_PACKED. Sums wrap, so narrower numbers are the low bits.
class DeltaStream {
 public:
  DeltaStream(std::string_view bytes, size_t count_max) : in_(bytes) {
    const uint64_t block_values = in_.varint();
    miniblocks_ = in_.varint();
    left_ = in_.varint();
    value_ = static_cast<uint64_t>(in_.zigzag());
    miniblock_values_ = miniblocks_ > 0 && block_values <= INT32_MAX ? block_values / miniblocks_ : 0;
    if (miniblock_values_ == 0 || miniblock_values_ % 8 != 0 || left_ > count_max) {
      damaged("a delta-encoded page has a wrong header");
    }
    index_ = miniblock_values_;
  }

  uint64_t left() const { return left_; }
  /// What follows the stream, once it has been read.
  std::string_view rest() const { return in_.rest(); }

  uint64_t next() {
    if (left_ == 0) damaged("a page has too few values");
    if (!std::exchange(at_first_, false)) {
      if (index_ == miniblock_values_) next_miniblock();
      const size_t at = index_++ * bits_;
      const auto delta =
          static_cast<uint64_t>(load<UInt128>(packed_ + at / 8) >> at % 8 & ((UInt128{1} << bits_) - 1));
      value_ += least_delta_ + delta;
    }
    --left_;
    return value_;
  }

 private:
  void next_miniblock() {
    if (widths_.rest().empty()) {
      least_delta_ = static_cast<uint64_t>(in_.zigzag());
      widths_ = Cursor(in_.take(miniblocks_));
    }
    bits_ = widths_.byte();
    if (bits_ > 64) damaged("packed values are too wide");
    // Some writers leave out the padding of the last miniblock.
    const size_t needed = (std::min(left_, miniblock_values_) * bits_ + 7) / 8;
    packed_ = in_.take(std::clamp<size_t>(in_.rest().size(), needed, miniblock_values_ * bits_ / 8)).data();
    index_ = 0;
  }

  Cursor in_;
  uint64_t miniblocks_;
  uint64_t miniblock_values_;
  uint64_t left_;
  uint64_t value_;
  bool at_first_ = true;
  uint64_t least_delta_ = 0;
  Cursor widths_;
  size_t bits_ = 0;
  const char* packed_ = nullptr;
  uint64_t index_;
};

template <class T>
class DeltaIntegers final : public Decoder {
 public:
  DeltaIntegers(std::string_view bytes, size_t count_max) : stream_(bytes, count_max) {}

  void read(size_t count, Column& out) override {
    std::generate_n(out.extend<T>(count), count, [this] { return static_cast<T>(stream_.next()); });
  }

 private:
  DeltaStream stream_;
};

/// DELTA_LENGTH_BYTE_ARRAY, and DELTA_BYTE_ARRAY, in which each value starts with some of the one before.
class DeltaBytes final : public Decoder {
 public:
  /// `width` is that of every value, or 0.
  DeltaBytes(std::string_view bytes, size_t count_max, bool has_prefixes, size_t width) : width_(width) {
    if (has_prefixes) value_bytes_ = open(prefixes_, bytes, count_max);
    open(lengths_, bytes, count_max);
    in_ = Cursor(bytes);
    value_bytes_ =
        std::min(value_bytes_, bytes.size()) + bytes.size() / std::max<uint64_t>(lengths_->left(), 1);
  }

  void read(size_t count, Column& out) override {
    for (size_t i = 0; i < count; ++i) {
      std::string_view value = in_.take(static_cast<uint32_t>(lengths_->next()));
      if (prefixes_) {
        const auto shared = static_cast<uint32_t>(prefixes_->next());
        if (shared > previous_.size()) damaged("a value shares more than the one before it has");
        previous_.resize(shared);
        value = previous_.append(value);
      }
      if (width_ > 0 && value.size() != width_) damaged("a value has the wrong length");
      out.append_bytes(value);
    }
  }
  size_t value_bytes() const override { return value_bytes_; }

 private:
  /// Starts a stream of lengths, removes it from the front of `bytes` and returns the greatest.
  static size_t open(std::optional<DeltaStream>& stream, std::string_view& bytes, size_t count_max) {
    DeltaStream scout = stream.emplace(bytes, count_max);
    uint32_t greatest = 0;
    while (scout.left() > 0) greatest = std::max(greatest, static_cast<uint32_t>(scout.next()));
    bytes = scout.rest();
    return greatest;
  }

  size_t width_;
  size_t value_bytes_ = 0;
  std::optional<DeltaStream> prefixes_;
  std::optional<DeltaStream> lengths_;
  Cursor in_;
  std::string previous_;
};

}  // namespace

Type stored_type(Physical physical) {
  switch (physical) {
    case Physical::boolean: return TypeId::boolean;
    case Physical::int32: return TypeId::int32;
    case Physical::int64: return TypeId::int64;
    case Physical::float32: return TypeId::float32;
    case Physical::float64: return TypeId::float64;
    default: return TypeId::binary;
  }
}

Entries::Entries(const SchemaElement& leaf, std::string_view page, size_t count)
    : column_(stored_type(*leaf.physical)) {
  if (count > 0) make_decoder(leaf, Encoding::plain, page, count, nullptr)->read(count, column_);
  for (size_t i = 0; column_.type().is_bytes() && i < count; ++i)
    longest_ = std::max(longest_, column_.bytes(i).size());
}

std::unique_ptr<Decoder> make_decoder(const SchemaElement& leaf, Encoding encoding, std::string_view bytes,
                                      size_t count_max, const Entries* dictionary) {
  // A page of NULLs may lack even its encoding's header.
  if (bytes.empty()) return std::make_unique<PlainBooleans>(bytes);
  const Physical physical = *leaf.physical;
  const size_t width = width_of(leaf);
  switch (encoding) {
    case Encoding::plain:
      if (physical == Physical::boolean) return std::make_unique<PlainBooleans>(bytes);
      if (physical == Physical::bytes) return std::make_unique<PlainBytes>(bytes, count_max);
      return std::make_unique<PlainFixed>(bytes, width);
    case Encoding::plain_dictionary:
    case Encoding::rle_dictionary:
      if (dictionary == nullptr) damaged("a dictionary is missing");
      return std::make_unique<Indices>(bytes, *dictionary);
    case Encoding::rle:
      if (physical == Physical::boolean) return std::make_unique<RleBooleans>(bytes);
      break;
    case Encoding::delta_binary_packed:
      if (physical == Physical::int32) return std::make_unique<DeltaIntegers<int32_t>>(bytes, count_max);
      if (physical == Physical::int64) return std::make_unique<DeltaIntegers<int64_t>>(bytes, count_max);
      break;
    case Encoding::delta_length_byte_array:
    case Encoding::delta_byte_array:
      if (physical != Physical::bytes && physical != Physical::fixed_bytes) break;
      return std::make_unique<DeltaBytes>(bytes, count_max, encoding == Encoding::delta_byte_array, width);
    case Encoding::byte_stream_split:
      if (physical == Physical::boolean || physical == Physical::bytes) break;
      return std::make_unique<ByteStreamSplit>(bytes, width);
    default:
      throw Error(ErrorKind::unsupported,
                  fmt::format("encoding {} is not supported", static_cast<int>(encoding)),
                  "write the file with plain, dictionary or delta encodings");
  }
  damaged("a page's encoding does not suit its type");
}

}  // namespace inlet::parquet
