#include "definitions/syntax.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/stream.h"
#include "storage/scratch.h"

namespace inlet {
namespace {

/// Empty for UTF-8. JSON starts with ASCII, so a zero byte tells UTF-16 even without a mark.
std::string encoding_of(std::string_view bytes) {
  if (bytes.size() < 2) return "";
  if (bytes.starts_with("\xFF\xFE") || bytes[1] == '\0') return "UTF-16LE";
  return bytes.starts_with("\xFE\xFF") || bytes[0] == '\0' ? "UTF-16BE" : "";
}

class Mender {
 public:
  explicit Mender(MendedJson& json) : text_(json.text), faults_(json.faults) {}

  bool take_document() {
    const std::string root = "$";
    if (const size_t valid = valid_utf8_prefix(text_); valid < text_.size())
      return fault(root, valid, "this byte is not UTF-8; save the file as UTF-8");
    if (!take_value(root, 0)) return false;
    skip_space(root);
    return at_ == text_.size() || fault(root, at_, "text follows the definition");
  }

 private:
  static constexpr int depth_max = 100;
  static constexpr size_t faults_max = 1000;

  char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool take(char wanted) {
    if (next() != wanted) return false;
    ++at_;
    return true;
  }

  /// Always false.
  bool fault(const std::string& path, size_t offset, std::string_view message) {
    if (faults_.size() < faults_max)
      faults_.push_back({path, offset, fmt::format("invalid JSON: {}", message)});
    return false;
  }

  bool expected(const std::string& path, std::string_view what) {
    const size_t end = after_character(text_, at_);
    const std::string found =
        at_ < text_.size() ? quote(text_.substr(at_, end - at_)) : "the end of the file";
    return fault(path, at_, fmt::format("expected {}, and found {}", what, found));
  }

  void skip_space(const std::string& path) {
    for (; at_ < text_.size(); ++at_) {
      const bool is_block = text_.compare(at_, 2, "/*") == 0;
      if (is_block || text_.compare(at_, 2, "//") == 0) {
        fault(path, at_, "comments are not allowed");
        const size_t last = std::min(text_.find(is_block ? "*/" : "\n", at_ + 2), text_.size());
        const size_t count = std::min(last + (is_block ? 2 : 0), text_.size()) - at_;
        text_.replace(at_, count, count, ' ');
      }
      if (!is_space(text_[at_])) return;
    }
  }

  bool take_value(const std::string& path, int depth) {
    skip_space(path);
    if (depth > depth_max) return fault(path, at_, "it is nested too deeply");
    if (take('{')) return take_entries(path, '}', depth);
    if (take('[')) return take_entries(path, ']', depth);
    return next() == '"' ? take_string(path) : take_word(path);
  }

  bool take_entries(const std::string& path, char close, int depth) {
    skip_space(path);
    for (size_t index = 0; !take(close); ++index) {
      if (!(close == '}' ? take_member(path, depth) : take_value(item_path(path, index), depth + 1)))
        return false;
      if (!take_separator(path, close)) return false;
    }
    return true;
  }

  bool take_member(const std::string& path, int depth) {
    const size_t start = at_;
    if (next() != '"') return expected(path, "a key in double quotes");
    if (!take_string(path)) return false;
    const std::string member = member_path(path, std::string_view(text_).substr(start + 1, at_ - start - 2));
    skip_space(member);
    return take(':') ? take_value(member, depth + 1) : expected(member, "':'");
  }

  bool take_separator(const std::string& path, char close) {
    const size_t value_end = at_;
    skip_space(path);
    const size_t comma = at_;
    if (take(',')) {
      skip_space(path);
      if (next() != close) return true;
      fault(path, comma, fmt::format("remove the comma before '{}'", close));
      text_[comma] = ' ';
    } else if (at_ > value_end && (next() == '"' || (close == ']' && next() == '{'))) {
      fault(path, value_end, "a comma is missing");
      text_[value_end] = ',';
    } else if (next() != close) {
      return expected(path, fmt::format("',' or '{}'", close));
    }
    return true;
  }

  bool is_escape() const {
    const std::string_view rest = std::string_view(text_).substr(at_ + 1, 5);
    if (rest.starts_with('u'))
      return rest.size() == 5 &&
             rest.find_first_not_of("0123456789abcdefABCDEF", 1) == std::string_view::npos;
    return rest.find_first_of("\"\\/bfnrt") == 0;
  }

  bool take_string(const std::string& path) {
    const size_t start = at_++;
    for (; !take('"'); ++at_) {
      if (at_ == text_.size() || next() == '\n' || next() == '\r')
        return fault(path, start, "this string is not closed on its line");
      if (next() == '\\' && is_escape()) {
        ++at_;
      } else if (next() == '\\' || static_cast<unsigned char>(next()) < 0x20) {
        fault(path, at_,
              next() == '\\' ? "write a backslash twice"
                             : "write a control character as an escape, such as \\t");
        text_[at_] = '_';
      }
    }
    return true;
  }

  bool take_word(const std::string& path) {
    const size_t start = at_;
    while (is_letter(next()) || is_digit(next()) || next() == '+' || next() == '-' || next() == '.') ++at_;
    if (at_ == start) return expected(path, "a value");
    const std::string word = text_.substr(start, at_ - start);
    if (is_json_number(word)) return true;
    const std::string lowered = to_lower(word);
    if (lowered != "true" && lowered != "false" && lowered != "null")
      return fault(path, start, "a string needs double quotes");  // Not shown: it may be a password.
    if (word != lowered) fault(path, start, fmt::format("write {} in lower case", quote(word)));
    text_.replace(start, word.size(), lowered);
    return true;
  }

  std::string& text_;
  std::vector<SyntaxFault>& faults_;
  size_t at_ = 0;
};

}  // namespace

std::string as_utf8(std::string bytes, const std::string& name) {
  if (const std::string encoding = encoding_of(bytes); !encoding.empty()) {
    const auto file = std::make_shared<ScratchFile>(name);
    file->write(bytes);
    const std::unique_ptr<ByteStream> decoded = decode(stream_from(file, 0), encoding, name);
    bytes.clear();
    char piece[4096];
    while (const size_t count = decoded->read(piece, sizeof piece)) bytes.append(piece, count);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

MendedJson mend_json(std::string text) {
  MendedJson json{std::move(text)};
  json.is_whole = Mender(json).take_document();
  return json;
}

size_t end_of_value(std::string_view text, size_t start) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = start; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++at;
    if (in_string) continue;
    if (c == '{' || c == '[') ++depth;
    if ((c == '}' || c == ']') && --depth <= 0) return at + 1;
  }
  return text.size();
}

std::vector<std::string> member_names(const Json& object) {
  std::vector<std::string> names;
  names.reserve(object.members().size());
  for (const Json::Member& member : object.members()) names.push_back(member.first);
  return names;
}

std::string member_path(const std::string& path, std::string_view key) {
  const bool is_plain = !key.empty() && std::ranges::all_of(key, [](char c) {
    return is_letter(c) || is_digit(c) || c == '_';
  });
  return is_plain && key.size() < 100 ? fmt::format("{}.{}", path, key)
                                      : fmt::format("{}[{}]", path, quote(key));
}

std::string item_path(const std::string& path, size_t index) { return fmt::format("{}[{}]", path, index); }

}  // namespace inlet
