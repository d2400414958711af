#include "connectors/mysql/changes/charset.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "connectors/mysql/changes/events.h"
#include "connectors/mysql/values.h"

namespace inlet::mysql::binlog {
namespace {

uint32_t character_code(std::string_view character) { return Bytes(character).big(character.size()); }

}  // namespace

Charset::Charset(const std::string& name, int bytes_max, Ask ask) : ask_(std::move(ask)) {
  constexpr std::pair<std::string_view, Scheme> schemes[] = {
      {"binary", Scheme::as_is},    {"utf8", Scheme::as_is},       {"utf8mb3", Scheme::as_is},
      {"utf8mb4", Scheme::as_is},   {"ucs2", Scheme::ucs2},        {"utf16", Scheme::utf16},
      {"utf16le", Scheme::utf16le}, {"utf32", Scheme::utf32},      {"big5", Scheme::two_bytes},
      {"euckr", Scheme::two_bytes}, {"gb2312", Scheme::two_bytes}, {"gbk", Scheme::two_bytes},
      {"sjis", Scheme::shift_jis},  {"cp932", Scheme::shift_jis},  {"ujis", Scheme::euc_jp},
      {"eucjpms", Scheme::euc_jp},  {"gb18030", Scheme::gb18030}};
  for (const auto& [known, scheme] : schemes) {
    if (known == name) scheme_ = scheme;
  }
  if (scheme_ < Scheme::single) return;
  if (scheme_ == Scheme::single && bytes_max > 1) {
    throw Error(ErrorKind::unsupported,
                fmt::format("text in the character set {} cannot be captured", quote(name)),
                "convert the column to utf8mb4");
  }
  std::string bytes(256, '\0');
  std::iota(bytes.begin(), bytes.end(), 0);
  std::vector<std::string_view> characters;
  for (const char& byte : bytes) characters.emplace_back(&byte, 1);
  by_byte_ = ask_(characters);
  keeps_ascii_ = std::equal(characters.begin(), characters.begin() + 128, by_byte_.begin());
}

std::string_view Charset::to_utf8(std::string_view text) {
  if (scheme_ == Scheme::as_is || (scheme_ >= Scheme::single && keeps_ascii_ && is_ascii(text))) return text;
  converted_.clear();
  if (scheme_ < Scheme::single) {
    convert_unicode(text);
    return converted_;
  }
  while (!text.empty()) {
    const std::string_view character = first_character(text);
    const uint32_t code = character_code(character);
    if (character.size() > 1 && !by_code_.contains(code)) learn(text);
    converted_ += character.size() > 1 ? by_code_[code] : by_byte_[code];
    text.remove_prefix(character.size());
  }
  return converted_;
}

void Charset::convert_unicode(std::string_view text) {
  Bytes in(text);
  const auto take_unit = [&] {
    return static_cast<char32_t>(scheme_ == Scheme::utf16le ? in.little(2)
                                                            : in.big(scheme_ == Scheme::utf32 ? 4 : 2));
  };
  const bool has_pairs = scheme_ == Scheme::utf16 || scheme_ == Scheme::utf16le;
  while (!in.empty()) {
    char32_t code = take_unit();
    if (has_pairs && code >> 10 == 0xD800 >> 10)
      code = 0x10000 + ((code & 0x3FF) << 10 | (take_unit() & 0x3FF));
    append_utf8(converted_, code > 0x10FFFF ? '?' : code);
  }
}

std::string_view Charset::first_character(std::string_view text) const {
  const auto lead = static_cast<uint8_t>(text[0]);
  const bool is_alone = scheme_ == Scheme::single || lead <= 0x80 ||
                        (scheme_ == Scheme::shift_jis && lead >= 0xA0 && lead < 0xE0);
  if (is_alone) return text.substr(0, 1);
  if (scheme_ == Scheme::euc_jp && lead == 0x8F) return text.substr(0, 3);
  return text.substr(0, scheme_ == Scheme::gb18030 && text.size() > 1 && is_digit(text[1]) ? 4 : 2);
}

void Charset::learn(std::string_view text) {
  constexpr size_t asked_max = 1000;
  std::set<std::string_view> unknown;
  while (!text.empty() && unknown.size() < asked_max) {
    const std::string_view character = first_character(text);
    if (character.size() > 1 && !by_code_.contains(character_code(character))) unknown.insert(character);
    text.remove_prefix(character.size());
  }
  const std::vector<std::string_view> characters(unknown.begin(), unknown.end());
  std::vector<std::string> answers = ask_(characters);
  for (size_t i = 0; i < characters.size(); ++i)
    by_code_[character_code(characters[i])] = std::move(answers.at(i));
}

}  // namespace inlet::mysql::binlog
