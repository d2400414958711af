#include "formats/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/buffer.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/stream.h"

namespace inlet {
namespace {

using namespace std::string_view_literals;

/// Replaces `out` with as much of `text` as can be converted, and returns whether that was all. Empty text
/// gives what the converter has held back in case an accent follows.
bool convert(const Converter& converter, std::string_view text, Buffer& out) {
  char* next = const_cast<char*>(text.data());
  size_t left = text.size();
  out.clear();
  for (bool is_full = true; is_full;) {
    size_t room = 4 * left + 64;
    out.reserve(out.size() + room);
    char* end = out.data() + out.size();
    const size_t result = iconv(converter.get(), text.empty() ? nullptr : &next, &left, &end, &room);
    is_full = result == SIZE_MAX && errno == E2BIG;
    out.resize(static_cast<size_t>(end - out.data()));
  }
  return left == 0;
}

class DecodingStream : public ByteStream {
 public:
  DecodingStream(std::unique_ptr<ByteStream> bytes, std::string encoding, std::string name)
      : bytes_(std::move(bytes)),
        encoding_(std::move(encoding)),
        name_(std::move(name)),
        converter_(open_converter("UTF-8", encoding_)) {}

  size_t read(char* out, size_t count) override {
    char* end = out;
    while (true) {
      const bool failed = left_ > 0 && iconv(converter_.get(), &next_, &left_, &end, &count) == SIZE_MAX;
      if (end != out) break;
      if (failed && errno != EINVAL) throw invalid_bytes();
      if (refill()) continue;
      if (left_ > 0) throw invalid_bytes();
      // Some encodings hold a character back in case an accent follows.
      iconv(converter_.get(), nullptr, nullptr, &end, &count);
      break;
    }
    line_ += static_cast<uint64_t>(std::count(out, end, '\n'));
    return static_cast<size_t>(end - out);
  }
  uint64_t file_offset() const override { return bytes_->file_offset(); }

 private:
  bool refill() {
    constexpr size_t step = size_t{64} << 10;
    input_.reserve(2 * step);
    if (left_ > 0) std::memmove(input_.data(), next_, left_);
    next_ = input_.data();
    const size_t got = bytes_->read(next_ + left_, step);
    left_ += got;
    taken_ += got;
    return got > 0;
  }

  Error invalid_bytes() const {
    return {ErrorKind::data,
            fmt::format("'{}' line {}: byte {} (0x{}) is not valid {}", name_, line_, taken_ - left_ + 1,
                        to_hex({next_, 1}), encoding_),
            "name the file's encoding with --option encoding=NAME"};
  }

  std::unique_ptr<ByteStream> bytes_;
  std::string encoding_;
  std::string name_;
  Converter converter_;
  Buffer input_;
  char* next_ = nullptr;
  size_t left_ = 0;
  uint64_t taken_ = 0;
  uint64_t line_ = 1;
};

/// iconv drops or swaps some characters without a word, so all that it makes is converted back and compared.
class EncodingFile : public WriteFile {
 public:
  EncodingFile(std::unique_ptr<WriteFile> file, const std::string& encoding, std::string name)
      : file_(std::move(file)),
        encoding_(encoding),
        name_(std::move(name)),
        forth_(open_converter(encoding, "UTF-8")),
        back_(open_converter("UTF-8", encoding)) {}

  void write(std::string_view text) override {
    if (text.empty()) return;
    unconfirmed_ += text;
    const bool is_whole = convert(forth_, text, encoded_);
    if (!encoded_.empty()) confirm(encoded_.view());
    if (!is_whole) end();
    file_->write(encoded_.view());
  }

  bool publish(IfExists if_exists) override {
    end();
    file_->write(encoded_.view());
    return file_->publish(if_exists);
  }

 private:
  /// Encodes what was held back, and throws unless all text has then come back.
  void end() {
    convert(forth_, {}, encoded_);
    if (!encoded_.empty()) confirm(encoded_.view());
    confirm({});
    if (!unconfirmed_.empty()) throw cannot_hold(0);
  }

  void confirm(std::string_view encoded) {
    convert(back_, encoded, decoded_);
    const std::string_view decoded = decoded_.view();
    const auto same = static_cast<size_t>(std::ranges::mismatch(decoded, unconfirmed_).in1 - decoded.begin());
    if (same < decoded.size()) throw cannot_hold(same);
    line_ += static_cast<uint64_t>(std::ranges::count(decoded, '\n'));
    unconfirmed_.erase(0, same);
  }

  Error cannot_hold(size_t at) const {
    const std::string_view text = unconfirmed_;
    while (at > 0 && at < text.size() && continues_character(text[at])) --at;
    size_t end = at + 1;
    while (end < text.size() && continues_character(text[end])) ++end;
    return {ErrorKind::data,
            fmt::format("'{}' line {}: {} cannot hold the character {}", name_,
                        line_ + std::ranges::count(text.substr(0, at), '\n'), encoding_,
                        quote(text.substr(at, end - at))),
            "leave the option 'encoding' out to write UTF-8, or change the value with a query"};
  }

  std::unique_ptr<WriteFile> file_;
  std::string encoding_;
  std::string name_;
  Converter forth_;
  Converter back_;
  std::string unconfirmed_;
  Buffer encoded_;
  Buffer decoded_;
  uint64_t line_ = 1;
};

/// Whether the bytes are text in UTF-16 whose units have their low byte at `low`, 0 or 1.
bool looks_like_utf16(std::string_view head, size_t low) {
  size_t narrow = 0;
  bool has_lines = false;
  for (size_t at = 0; at + 1 < head.size(); at += 2) {
    if (head[at + 1 - low] != '\0') continue;
    const char c = head[at + low];
    if (static_cast<uint8_t>(c) < ' ' && !is_space(c)) return false;
    has_lines |= c == '\n' || c == '\r';
    ++narrow;
  }
  return narrow >= 2 && (has_lines ? 16 * narrow >= head.size() : narrow == head.size() / 2);
}

bool is_high(char byte) { return static_cast<uint8_t>(byte) >= 0x80; }

/// `run` is all bytes above 127 between two others.
bool is_western_run(std::string_view run, bool touches_letter) {
  // Undefined, or far likelier as part of another encoding.
  constexpr std::string_view rare =
      "\x81\x82\x83\x86\x87\x88\x89\x8D\x8F\x90\x98\x9D\xA4\xA6\xA8\xAF\xB8\xFF";
  // Words of one letter, such as à and è, and the signs × ÷ Ø.
  constexpr std::string_view lone =
      "\xC0\xC1\xC5\xC8\xC9\xCD\xD7\xD8\xE0\xE1\xE5\xE8\xE9\xED\xF3\xF6\xF7\xF8";
  if (run.size() > 3 || run.find_first_of(rare) != std::string_view::npos) return false;
  const auto letters = std::ranges::count_if(run, [](char c) { return static_cast<uint8_t>(c) >= 0xC0; });
  return letters == 0 || touches_letter ||
         (letters == 1 && run.find_first_of(lone) != std::string_view::npos);
}

}  // namespace

Converter open_converter(const std::string& to, const std::string& from) {
  const std::string& other = to == "UTF-8" ? from : to;
  // iconv reads what follows a slash as leave to drop or replace characters.
  if (other.find('/') == std::string::npos) {
    iconv_t converter = iconv_open(to.c_str(), from.c_str());
    if (reinterpret_cast<intptr_t>(converter) != -1) return {converter, iconv_close};
  }
  throw Error(ErrorKind::config, fmt::format("the encoding {} is unknown", quote(other)),
              "give a name that `iconv -l` lists, such as windows-1252 or UTF-16LE");
}

std::string iconv_name(std::string given) {
  const std::string name = replace_all(replace_all(to_lower(given), "-", ""), "_", "");
  if (name == "utf8") return {};
  return name == "latin1" ? "ISO-8859-1" : std::move(given);
}

std::string choose_encoding(std::string_view head, std::string given) {
  constexpr std::pair<std::string_view, std::string_view> marks[] = {{"\xEF\xBB\xBF", ""},
                                                                     {"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                                     {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                                     {"\xFF\xFE", "UTF-16LE"},
                                                                     {"\xFE\xFF", "UTF-16BE"}};
  for (const auto& [mark, encoding] : marks) {
    if (head.starts_with(mark)) return std::string(encoding);
  }
  const std::string name = replace_all(replace_all(to_lower(given), "-", ""), "_", "");
  // Without a mark, the name UTF-16 leaves the order of bytes open.
  if ((name.empty() || name == "utf16") && head.find('\0') != std::string_view::npos) {
    head = head.substr(0, encoding_head_bytes);
    if (looks_like_utf16(head, 0)) return "UTF-16LE";
    if (looks_like_utf16(head, 1)) return "UTF-16BE";
  }
  // Python's name for UTF-8 that may have a mark.
  return name == "utf8sig" ? "" : iconv_name(std::move(given));
}

bool looks_western(std::string_view text) {
  // A file that was cut inside a character ends so.
  if (text.ends_with('\xC2') || text.ends_with('\xC3')) return false;
  size_t valid = 0;
  size_t invalid = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_high(text[at])) continue;
    const size_t begin = at;
    while (at < text.size() && is_high(text[at])) ++at;
    const std::string_view run = text.substr(begin, at - begin);
    const bool touches_letter =
        (begin > 0 && is_letter(text[begin - 1])) || (at < text.size() && is_letter(text[at]));
    const bool is_valid = is_utf8(run);
    ++(is_valid ? valid : invalid);
    if (!is_valid && !is_western_run(run, touches_letter)) return false;
  }
  return invalid > valid;
}

void decode_western(std::string_view text, std::string& out) {
  // A call of iconv for each value would take longer than all the rest of reading it.
  static const std::array<std::string, 128> high = [] {
    const Converter converter = open_converter("UTF-8", "WINDOWS-1252");
    std::array<std::string, 128> table;
    Buffer decoded;
    for (size_t i = 0; i < table.size(); ++i) {
      // Windows reads the five undefined bytes as the control characters of the same number.
      if (convert(converter, std::string(1, static_cast<char>(128 + i)), decoded)) table[i] = decoded.view();
      if (table[i].empty()) append_utf8(table[i], 128 + i);
    }
    return table;
  }();
  out.clear();
  for (const char c : text) {
    if (is_high(c)) {
      out += high[static_cast<uint8_t>(c) - 128];
    } else {
      out += c;
    }
  }
}

std::unique_ptr<ByteStream> decode(std::unique_ptr<ByteStream> bytes, const std::string& encoding,
                                   std::string name) {
  return std::make_unique<DecodingStream>(std::move(bytes), encoding, std::move(name));
}

std::unique_ptr<WriteFile> encode_into(std::unique_ptr<WriteFile> file, const std::string& encoding,
                                       std::string name) {
  return std::make_unique<EncodingFile>(std::move(file), encoding, std::move(name));
}

}  // namespace inlet
