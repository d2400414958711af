#pragma once

#include <string>
#include <string_view>
#include <vector>

// A command line as it stands in a shell's editor, where it may end anywhere.
namespace inlet::cmd {

struct ShellLine {
  /// Without their quotes, and with `~` and exported variables expanded. The last is the one that is being
  /// typed, so it is "" after a space.
  std::vector<std::string> words = {""};
  /// The quotation mark that is still open, if any.
  char open_quote = 0;
  bool ends_in_backslash = false;
};

/// fish differs in that a backslash escapes within single quotes too.
ShellLine split_shell_line(std::string_view text, bool is_fish);

/// What to type in bash after `line`, so that its last word gains `text`.
std::string bash_continuation(const ShellLine& line, std::string_view text);

}  // namespace inlet::cmd
