#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.h"

namespace inlet::cmd {

struct Invocation {
  const Command& command;
  Arguments arguments;
};

/// Takes the program's name off. Through a link named inlet-run, the first word is then `run`.
std::vector<std::string> words_after_program(const Command& root, std::vector<std::string> words);

/// Finds the command that the words name. None if they only asked to be checked, or for help or the version,
/// which has been printed. Throws a usage error.
std::optional<Invocation> parse_command_line(const Command& root, const std::vector<std::string>& words);

/// A place in a command line that is still being typed.
struct Cursor {
  const Command& command;
  /// The one that takes the word there. Null if only a command or an option can stand there.
  const Parameter* parameter;
  /// The other words.
  Arguments arguments;
};

/// None if the words around `word` make no sense.
std::optional<Cursor> find_cursor(const Command& root, const std::vector<std::string>& before,
                                  const std::string& word, const std::vector<std::string>& after);

}  // namespace inlet::cmd
