#include "formats/parquet/dictionary.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <bit>

namespace inlet::parquet {
namespace {

constexpr uint32_t vacant = UINT32_MAX;

uint64_t mix(uint64_t word, uint64_t factor = 0x9e3779b97f4a7c15) {
  const UInt128 product = UInt128{word} * factor;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

/// Open addressing over entries that are kept elsewhere.
class HashIndex {
 public:
  /// The entry with this hash for which `matches` holds, or `vacant`.
  template <class Matches>
  uint32_t find(uint64_t hash, Matches matches) const {
    for (size_t at = hash & mask_;; at = (at + 1) & mask_) {
      const uint32_t index = slots_[at];
      if (index == vacant || matches(index)) return index;
    }
  }

  /// Takes in the last of `count` entries.
  template <class HashOf>
  void add(size_t count, HashOf hash_of) {
    if (count > capacity_) return rebuild(count, hash_of);
    place(hash_of(count - 1), count - 1);
  }

  template <class HashOf>
  void rebuild(size_t count, HashOf hash_of) {
    // A collision costs a mispredicted branch, so tables are sparse while that is cheap.
    const size_t spread = count < 512 ? 16 : count < 16384 ? 4 : 2;
    slots_.assign(std::bit_ceil((count + 8) * spread), vacant);
    mask_ = slots_.size() - 1;
    capacity_ = slots_.size() / spread;
    for (size_t i = 0; i < count; ++i) place(hash_of(i), i);
  }

  size_t memory_bytes() const { return slots_.capacity() * sizeof(uint32_t); }

 private:
  void place(uint64_t hash, size_t index) {
    size_t at = hash & mask_;
    while (slots_[at] != vacant) at = (at + 1) & mask_;
    slots_[at] = static_cast<uint32_t>(index);
  }

  std::vector<uint32_t> slots_{vacant};
  size_t mask_ = 0;
  size_t capacity_ = 0;
};

/// Looks numbers up by their distance from the least while they lie close together, and by hash otherwise.
template <class T>
class NumberDictionary final : public Dictionary {
 public:
  explicit NumberDictionary(size_t bytes_max) : span_max_(bytes_max / sizeof(T)) {}

  void encode(const Values& values, uint32_t* indices) override {
    choose_lookup(values.as<T>());
    direct_.empty() ? encode_hashed(values.as<T>(), indices) : encode_direct(values.as<T>(), indices);
  }
  Values entries() const override { return {entries_.data(), nullptr, size()}; }
  size_t plain_bytes() const override { return entries_.size(); }
  size_t memory_bytes() const override {
    return entries_.capacity() + hashed_.memory_bytes() + direct_.capacity() * sizeof(uint32_t);
  }

 private:
  size_t size() const { return entries_.size() / sizeof(T); }
  T entry(size_t index) const { return entries_.as<T>()[index]; }
  static uint64_t bits_of(int64_t value) { return static_cast<uint64_t>(value); }
  auto entry_hash() const {
    return [this](size_t index) { return mix(bits_of(entry(index))); };
  }

  void choose_lookup(std::span<const T> values) {
    const auto [low, high] = range_of(values);
    range_ = {std::min(range_.low, low), std::max(range_.high, high)};
    seen_ += values.size();
    const uint64_t span = bits_of(range_.high) - bits_of(range_.low);
    const uint64_t start = bits_of(range_.low) - base_;
    if (start < direct_.size() && span < direct_.size() - start) return;

    // The table must not dwarf the data, as it would in a file of a few rows.
    if (span <= std::min(span_max_, seen_ * 32)) {
      const uint64_t margin = span / 8 + 8;
      base_ = bits_of(range_.low) - margin;
      direct_.assign(span + 2 * margin, vacant);
      for (size_t i = 0; i < size(); ++i) direct_[bits_of(entry(i)) - base_] = static_cast<uint32_t>(i);
      hashed_ = {};
    } else if (!direct_.empty()) {
      direct_ = std::vector<uint32_t>();
      hashed_.rebuild(size(), entry_hash());
    }
  }

  /// New values are added afterwards, so that no lookup waits behind a branch on the one before.
  void encode_direct(std::span<const T> values, uint32_t* indices) {
    uint32_t* const table = direct_.data();
    const uint64_t base = base_;
    constexpr size_t block = 256;
    std::array<uint8_t, block> unknown{};
    for (size_t first = 0; first < values.size(); first += block) {
      const T* const some = values.data() + first;
      const size_t length = std::min(block, values.size() - first);
      uint32_t* const out = indices + first;
      uint32_t any = 0;
#pragma GCC unroll 4
      for (size_t i = 0; i < length; ++i) any |= out[i] = table[bits_of(some[i]) - base];
      if (any != vacant) continue;
      size_t count = 0;
      for (size_t i = 0; i < length; ++i) {
        unknown[count] = static_cast<uint8_t>(i);
        count += static_cast<size_t>(out[i] == vacant);
      }
      for (const size_t i : std::span(unknown).first(count)) {
        uint32_t& slot = table[bits_of(some[i]) - base];
        if (slot == vacant) {
          slot = static_cast<uint32_t>(size());
          entries_.push(some[i]);
        }
        out[i] = slot;
      }
    }
  }

  void encode_hashed(std::span<const T> values, uint32_t* indices) {
    for (const T value : values) {
      uint32_t index =
          hashed_.find(mix(bits_of(value)), [&](uint32_t other) { return entry(other) == value; });
      if (index == vacant) [[unlikely]] {
        index = static_cast<uint32_t>(size());
        entries_.push(value);
        hashed_.add(size(), entry_hash());
      }
      *indices++ = index;
    }
  }

  uint64_t span_max_;
  uint64_t seen_ = 0;
  Range<int64_t> range_{INT64_MAX, INT64_MIN};
  Buffer entries_;
  uint64_t base_ = 0;
  std::vector<uint32_t> direct_;
  HashIndex hashed_;
};

constexpr size_t key_words = 3;
constexpr size_t short_key_max = key_words * sizeof(uint64_t);
using Words = std::array<uint64_t, key_words>;

/// For each length, the bits of a key that belong to the value.
constexpr auto key_masks = [] {
  std::array<Words, short_key_max + 1> masks{};
  for (size_t length = 0; length <= short_key_max; ++length) {
    for (size_t i = 0; i < length; ++i) masks[length][i / 8] |= uint64_t{0xff} << (i % 8 * 8);
  }
  return masks;
}();

/// Compares short values as whole words, so that no branch depends on their length.
class BytesDictionary final : public Dictionary {
 public:
  BytesDictionary() { data_.reserve(1); }

  void encode(const Values& values, uint32_t* indices) override {
    const Values in = values;
    const size_t longest = length_bound(in);
    if (longest == 1 && in.offsets[in.count] - in.offsets[0] == in.count) {
      encode_single_bytes({in.bytes(0).data(), in.count}, indices);
    } else if (longest <= sizeof(uint64_t)) {
      for (size_t i = 0; i < in.count; ++i) indices[i] = index_of_short<1>(in.bytes(i));
    } else if (longest <= short_key_max) {
      for (size_t i = 0; i < in.count; ++i) indices[i] = index_of_short<key_words>(in.bytes(i));
    } else {
      for (size_t i = 0; i < in.count; ++i) {
        const std::string_view value = in.bytes(i);
        indices[i] = value.size() <= short_key_max ? index_of_short<key_words>(value) : index_of_long(value);
      }
    }
  }
  Values entries() const override { return {data_.data(), offsets_.data(), keys_.size()}; }
  size_t plain_bytes() const override { return data_.size() + keys_.size() * sizeof(uint32_t); }
  size_t memory_bytes() const override {
    return data_.capacity() + keys_.capacity() * (sizeof(Key) + sizeof(uint32_t)) + index_.memory_bytes();
  }

 private:
  /// A short value padded with zeros, or the hash of a long one.
  struct Key {
    Words words{};
    uint64_t length = 0;
  };

  static uint32_t length_bound(const Values& values) {
    constexpr size_t lanes = 16;
    const uint32_t* offsets = values.offsets;
    std::array<int32_t, lanes> longest{};
    size_t at = 0;
    for (; at + lanes <= values.count; at += lanes) {
      for (size_t i = 0; i < lanes; ++i) {
        longest[i] = std::max(longest[i], static_cast<int32_t>(offsets[at + i + 1] - offsets[at + i]));
      }
    }
    auto bound = static_cast<uint32_t>(std::ranges::max(longest));
    for (; at < values.count; ++at) bound = std::max(bound, offsets[at + 1] - offsets[at]);
    return bound;
  }

  /// Flags and codes of one letter are common enough to skip the hash.
  void encode_single_bytes(std::string_view letters, uint32_t* indices) {
    std::array<uint32_t, 256> known;
    known.fill(vacant);
    for (const char& letter : letters) {
      uint32_t& index = known[static_cast<uint8_t>(letter)];
      if (index == vacant) [[unlikely]] {
        index = index_of_short<1>({&letter, 1});
      }
      *indices++ = index;
    }
  }

  /// Words of zero add nothing, so the hash does not depend on how many were loaded.
  static uint64_t hash_of(const Words& words) {
    return mix(words[0] ^ mix(words[1], 0xc2b2ae3d27d4eb4f) ^ mix(words[2], 0xd6e8feb86659fd93));
  }

  template <size_t count>
  [[gnu::always_inline]] uint32_t index_of_short(std::string_view value) {
    Words words{};
#pragma GCC unroll 3
    for (size_t i = 0; i < count; ++i)
      words[i] = load<uint64_t>(value.data() + i * 8) & key_masks[value.size()][i];
    const uint32_t index = index_.find(hash_of(words), [&](uint32_t other) {
      uint64_t difference = keys_[other].length ^ value.size();
#pragma GCC unroll 3
      for (size_t i = 0; i < count; ++i) difference |= keys_[other].words[i] ^ words[i];
      return difference == 0;
    });
    return index != vacant ? index : add(value, words[0], words[1], words[2]);
  }

  uint32_t index_of_long(std::string_view value) {
    const uint64_t hash = XXH3_64bits(value.data(), value.size());
    const uint32_t index = index_.find(hash_of({hash}), [&](uint32_t other) {
      return keys_[other].words[0] == hash && entries().bytes(other) == value;
    });
    return index != vacant ? index : add(value, hash, 0, 0);
  }

  /// Takes the words one by one so that the callers can keep them in registers.
  [[gnu::noinline]] uint32_t add(std::string_view value, uint64_t first, uint64_t second, uint64_t third) {
    data_.append(value);
    offsets_.push_back(static_cast<uint32_t>(data_.size()));
    keys_.push_back({{first, second, third}, value.size()});
    index_.add(keys_.size(), [this](size_t index) { return hash_of(keys_[index].words); });
    return static_cast<uint32_t>(keys_.size() - 1);
  }

  Buffer data_;
  std::vector<uint32_t> offsets_{0};
  std::vector<Key> keys_;
  HashIndex index_;
};

}  // namespace

std::unique_ptr<Dictionary> Dictionary::create(Physical physical, size_t bytes_max) {
  switch (physical) {
    case Physical::int32:
    case Physical::float32: return std::make_unique<NumberDictionary<int32_t>>(bytes_max);
    case Physical::int64:
    case Physical::float64: return std::make_unique<NumberDictionary<int64_t>>(bytes_max);
    default: return std::make_unique<BytesDictionary>();
  }
}

}  // namespace inlet::parquet
