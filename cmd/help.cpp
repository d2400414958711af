#include "help.h"

#include "base/error.h"
#include "base/text.h"

namespace inlet::cmd {
namespace {

std::string spelling(const Parameter& parameter) {
  if (!parameter.is_option()) return parameter.name;
  const std::string letter = parameter.letter == 0 ? "" : fmt::format("-{}, ", parameter.letter);
  const std::string value = parameter.choices.empty() ? parameter.value : join(parameter.choices, "|");
  if (parameter.optional) return fmt::format("{}{} [{}]", letter, parameter.name, value);
  return letter + parameter.name + (value.empty() ? "" : " " + value);
}

std::string help_entry(const std::string& term, const std::string& meaning) {
  constexpr size_t width = 24;
  return fmt::format("  {:{}}{}  {}\n", term, width,
                     term.size() > width ? "\n" + std::string(width + 2, ' ') : "", meaning);
}

}  // namespace

std::string help_of(const Command& command, const std::string& path) {
  std::string usage = path + (command.subcommands.empty() ? ""
                              : command.run != nullptr    ? " [COMMAND]"
                                                          : " COMMAND");
  std::string entries;
  for (const Command& subcommand : command.subcommands)
    entries += help_entry(subcommand.name, subcommand.summary);
  for (const Parameter& parameter : command.parameters) {
    if (!parameter.is_option())
      usage += parameter.optional ? " [" + parameter.name + "]" : " " + parameter.name;
    entries +=
        help_entry(spelling(parameter), parameter.help + (parameter.repeats ? " (may be repeated)" : ""));
  }
  const std::string examples =
      command.examples.empty() ? "" : "\nExamples:\n  " + join(command.examples, "\n  ") + "\n";
  const std::vector<std::string_view> words = split(path, ' ');
  return fmt::format("{}\n{}\nUsage: {} [OPTION]...\n\n{}\nMore: man inlet{}\n", command.summary, examples,
                     usage, entries, words.size() > 1 ? fmt::format("-{}", words[1]) : "");
}

}  // namespace inlet::cmd
