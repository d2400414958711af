#include "formats/json/lenient.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace inlet::json {
namespace {

bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_mark(char c) {
  return is_space(c) || c == ',' || c == ':' || c == '{' || c == '}' || c == '[' || c == ']';
}

class Rewriter {
 public:
  Rewriter(std::string_view text, Liberties allowed, std::string& out)
      : text_(text), allowed_(allowed), out_(out) {}

  Liberties run() {
    while (!text_.empty()) {
      if (is_mark(text_[0])) {
        out_ += take();
      } else if (is_quote(text_[0])) {
        rewrite_string();
      } else if (const size_t length = length_of_comment(text_); length > 0) {
        taken_ |= liberty::comments;
        text_.remove_prefix(length);
        out_ += ' ';
      } else {
        rewrite_word();
      }
    }
    return taken_;
  }

 private:
  char take() {
    const char c = text_[0];
    text_.remove_prefix(1);
    return c;
  }

  /// Nothing follows the text, so `//` runs to its end. So does a `/*` that is never closed, as a word.
  static size_t length_of_comment(std::string_view text) {
    const size_t length = comment_length(text);
    return length != npos ? length : text.starts_with("//") ? text.size() : 0;
  }

  void rewrite_string() {
    const char mark = take();
    if (mark == '\'') taken_ |= liberty::single_quotes;
    out_ += '"';
    while (!text_.empty()) {
      const char c = take();
      if (c == mark) {
        out_ += '"';
        return;
      }
      if (c == '\\' && !text_.empty()) {
        rewrite_escape(take());
      } else {
        if (is_control(c)) taken_ |= liberty::control_characters;
        put(c);
      }
    }
  }

  void rewrite_escape(char c) {
    if (std::string_view(R"("\/bfnrtu)").find(c) != npos) {
      out_ += {'\\', c};
      return;
    }
    taken_ |=
        c == '\'' && (allowed_ & liberty::any_escape) == 0 ? liberty::single_quotes : liberty::any_escape;
    put(c);
  }

  static bool is_control(char c) { return static_cast<unsigned char>(c) < ' '; }

  void put(char c) {
    if (is_control(c)) {
      out_ += "\\u00" + to_hex({&c, 1});
      return;
    }
    if (c == '"') out_ += '\\';
    out_ += c;
  }

  void rewrite_word() {
    size_t length = text_.starts_with("/*") ? text_.size() : 1;
    while (length < text_.size() && !is_mark(text_[length]) && !is_quote(text_[length]) &&
           text_[length] != '/')
      ++length;
    const std::string_view word = text_.substr(0, length);
    text_.remove_prefix(length);
    if (is_at_colon()) {
      taken_ |= liberty::bare_keys;
      append_json_string(out_, word);
    } else if (word == "INF" || word == "+INF" || word == "-INF" || word == "+Infinity") {
      taken_ |= liberty::not_finite;
      out_ += word[0] == '-' ? "-Infinity" : "Infinity";
    } else {
      rewrite_number(word);
    }
  }

  bool is_at_colon() const {
    std::string_view rest = text_;
    while (!rest.empty()) {
      const size_t length = is_space(rest[0]) ? 1 : length_of_comment(rest);
      if (length == 0) break;
      rest.remove_prefix(length);
    }
    return rest.starts_with(':');
  }

  void rewrite_number(std::string_view word) {
    if (word.starts_with('-')) {
      out_ += '-';
      word.remove_prefix(1);
    }
    for (; word.size() > 1 && word[0] == '0' && is_digit(word[1]); word.remove_prefix(1))
      taken_ |= liberty::padded_numbers;
    out_ += word;
  }

  std::string_view text_;
  Liberties allowed_;
  std::string& out_;
  Liberties taken_ = 0;
};

}  // namespace

Liberties make_strict(std::string_view text, Liberties allowed, std::string& out) {
  out.clear();
  return Rewriter(text, allowed, out).run();
}

std::string how_to_allow(Liberties liberties) {
  std::string hint = "allow it with";
  for (const auto& [one, option] : liberty::options) {
    if ((liberties & one) != 0) hint += fmt::format(" --option {}=true", option);
  }
  return hint;
}

size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return text.find_first_of("\r\n");
  if (!text.starts_with("/*")) return text == "/" ? npos : 0;
  const size_t end = text.find("*/", 2);
  return end == npos ? npos : end + 2;
}

}  // namespace inlet::json
