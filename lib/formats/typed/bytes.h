#pragma once

#include <cstdint>
#include <string_view>

#include "base/buffer.h"
#include "base/error.h"

// The small pieces that binary formats share.
namespace inlet::typed {

/// Throws the data error for a file that breaks its format.
[[noreturn]] void damaged(std::string_view what);
/// The same for one whose start or end is not that of `format`, such as "an ORC".
[[noreturn]] void not_whole(std::string_view format);
/// For a catch block. Storage names the file in its own errors, so those go on as they are.
[[noreturn]] void rethrow_naming(std::string_view file, const Error& error);

constexpr int64_t unzigzag(uint64_t value) { return static_cast<int64_t>(value >> 1 ^ (0 - (value & 1))); }

/// Takes bytes from the front of a view. Running out is damage.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes = {}) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) [[unlikely]] {
      damaged("data ends early");
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  uint8_t byte() { return static_cast<uint8_t>(take(1)[0]); }
  /// Little-endian.
  template <class T>
  T number() {
    return load<T>(take(sizeof(T)).data());
  }
  /// Bytes that follow their 32-bit length.
  std::string_view sized() { return take(number<uint32_t>()); }
  uint64_t varint() {
    const uint8_t first = byte();
    return first < 0x80 ? first : finish_varint(first);
  }
  int64_t zigzag() { return unzigzag(varint()); }

 private:
  uint64_t finish_varint(uint8_t first);

  std::string_view rest_;
};

/// As gzip computes it.
uint32_t crc32_of(std::string_view bytes);

}  // namespace inlet::typed
