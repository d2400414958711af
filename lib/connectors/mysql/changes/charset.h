#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace inlet::mysql::binlog {

/// Converts text to UTF-8 as the server does. Its tables differ from iconv's in places, so for any set but
/// Unicode's it is asked about each character, once.
class Charset {
 public:
  /// Gives the UTF-8 of each character.
  using Ask = std::function<std::vector<std::string>(const std::vector<std::string_view>&)>;

  /// Throws an unsupported error for a set of several bytes a character that it cannot divide.
  Charset(const std::string& name, int bytes_max, Ask ask);

  /// Valid until the next call. Surrogates stay, so it may not be valid UTF-8.
  std::string_view to_utf8(std::string_view text);

 private:
  enum class Scheme : uint8_t {
    as_is,
    ucs2,
    utf16,
    utf16le,
    utf32,
    single,
    two_bytes,
    shift_jis,
    euc_jp,
    gb18030
  };

  void convert_unicode(std::string_view text);
  std::string_view first_character(std::string_view text) const;
  void learn(std::string_view text);

  Scheme scheme_ = Scheme::single;
  Ask ask_;
  bool keeps_ascii_ = true;
  std::vector<std::string> by_byte_;
  /// Characters of several bytes, as big-endian numbers.
  std::unordered_map<uint32_t, std::string> by_code_;
  std::string converted_;
};

/// Gives the character set of a collation's number. It outlives its users.
using FindCharset = std::function<Charset&(uint32_t collation)>;

}  // namespace inlet::mysql::binlog
