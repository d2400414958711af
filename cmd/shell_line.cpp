#include "shell_line.h"

#include <algorithm>

#include "base/environment.h"
#include "base/text.h"

namespace inlet::cmd {
namespace {

bool is_in(std::string_view set, char c) { return set.find(c) != npos; }

/// Takes NAME or {NAME} from the text after a dollar sign.
std::string take_variable(std::string_view& text) {
  const size_t brace = text.starts_with('{') ? 1 : 0;
  size_t end = brace;
  while (end < text.size() && (is_letter(text[end]) || is_digit(text[end]) || text[end] == '_')) ++end;
  if (end == brace) return "$";
  const char* value = filled_variable(std::string(text.substr(brace, end - brace)).c_str());
  text.remove_prefix(std::min(end + brace, text.size()));
  return value != nullptr ? value : "";
}

/// Whether a backslash takes the meaning from `c`, rather than standing for itself.
bool escapes(char c, char open_quote, bool is_fish) {
  if (open_quote == '\'') return is_fish && is_in("'\\", c);
  return open_quote == 0 || is_in("\"\\$`\n", c);
}

std::string bash_spelling(char c, char open_quote) {
  if (open_quote == '\'') return c == '\'' ? "'\\''" : std::string(1, c);
  // Within double quotes, a backslash would stay before an exclamation mark.
  if (open_quote == '"' && c == '!') return R"("\!")";
  const bool is_special = is_in(open_quote == 0 ? " !\"#$&'()*;<>?[\\]^`{|}~" : "\"$\\`", c);
  return is_special ? std::string{'\\', c} : std::string(1, c);
}

}  // namespace

ShellLine split_shell_line(std::string_view text, bool is_fish) {
  ShellLine line;
  bool is_in_word = false;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    if (line.open_quote == 0 && (is_space(c) || (c == '\\' && text.starts_with('\n')))) {
      if (is_in_word) line.words.emplace_back();
      is_in_word = false;
      continue;
    }
    std::string& word = line.words.back();
    if (c == '\\' && text.empty() && line.open_quote != '\'') {
      line.ends_in_backslash = true;
    } else if (c == '\\' && !text.empty() && escapes(text[0], line.open_quote, is_fish)) {
      word += text[0];
      text.remove_prefix(1);
    } else if (line.open_quote == 0 ? is_in("'\"", c) : c == line.open_quote) {
      line.open_quote = line.open_quote == 0 ? c : '\0';
    } else if (c == '$' && line.open_quote != '\'') {
      word += take_variable(text);
    } else if (c == '~' && !is_in_word && text.starts_with('/') && filled_variable("HOME") != nullptr) {
      word += filled_variable("HOME");
    } else {
      word += c;
    }
    is_in_word = true;
  }
  return line;
}

std::string bash_continuation(const ShellLine& line, std::string_view text) {
  std::string typed;
  for (const char c : text) typed += bash_spelling(c, line.open_quote);
  if (line.ends_in_backslash && typed.starts_with('\\')) typed.erase(0, 1);
  // Readline closes the quotation unless the last character looks as if it had.
  if (line.open_quote != 0 && typed.ends_with(line.open_quote)) typed += line.open_quote;
  return typed;
}

}  // namespace inlet::cmd
