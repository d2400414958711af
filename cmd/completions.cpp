#include "base/text.h"
#include "context.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

/// A command with the words that lead to it, such as "inlet runs list".
struct CommandPath {
  std::string path;
  const Command* command;
};

void gather(const Command& command, const std::string& path, std::vector<CommandPath>& places) {
  places.push_back({path, &command});
  for (const Command& subcommand : command.subcommands)
    gather(subcommand, path + " " + subcommand.name, places);
}

/// The words that may follow a command.
std::string words_after(const Command& command) {
  std::vector<std::string> words;
  words.reserve(command.subcommands.size());
  for (const Command& subcommand : command.subcommands) words.push_back(subcommand.name);
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_option()) words.push_back(parameter.name);
    if (!parameter.is_option()) words.insert(words.end(), parameter.choices.begin(), parameter.choices.end());
  }
  return join(words, " ") + " --help";
}

/// Shell code that sets `at` to the command named by the words of `list`.
std::string find_place(const std::vector<CommandPath>& places, std::string_view list) {
  std::vector<std::string> patterns;
  for (size_t i = 1; i < places.size(); ++i) patterns.push_back("\"" + places[i].path + "\"");
  return fmt::format(R"(  local at=inlet word
  for word in {}; do
    case "$at $word" in
      {}) at="$at $word" ;;
    esac
  done
)",
                     list, join(patterns, " | \\\n        "));
}

std::string bash_script(const std::vector<CommandPath>& places) {
  std::string values;
  std::string words;
  for (const auto& [path, command] : places) {
    words += fmt::format("    \"{}\") words=\"{}\" ;;\n", path, words_after(*command));
    for (const Parameter& parameter : command->parameters) {
      if (!parameter.is_option() || parameter.choices.empty()) continue;
      values +=
          fmt::format("    \"{} {}\") words=\"{}\" ;;\n", path, parameter.name, join(parameter.choices, " "));
    }
  }
  return fmt::format(R"(# shellcheck shell=bash
_inlet() {{
{}  local current=${{COMP_WORDS[COMP_CWORD]}} words=
  case $at in
{}  esac
  case "$at ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}  esac
  # With no reply, bash completes file names.
  [[ $words == -* && $current != -* ]] || mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _inlet inlet
)",
                     find_place(places, R"("${COMP_WORDS[@]:1:COMP_CWORD-1}")"), words, values);
}

std::string zsh_word(const std::string& text) { return "'" + replace_all(text, "'", "'\\''") + "'"; }

std::string zsh_specification(const Parameter& parameter) {
  const std::string action = !parameter.choices.empty()  ? "(" + join(parameter.choices, " ") + ")"
                             : parameter.value == "PATH" ? "_files"
                                                         : " ";
  if (!parameter.is_option()) return fmt::format(":{}:{}", parameter.name, action);
  const std::string option =
      fmt::format("{}{}[{}]", parameter.repeats ? "*" : "", parameter.name, parameter.help);
  return parameter.value.empty() ? option : fmt::format("{}:{}:{}", option, parameter.value, action);
}

std::string zsh_script(const std::vector<CommandPath>& places) {
  std::string cases;
  for (const auto& [path, command] : places) {
    std::string entries;
    for (const Command& subcommand : command->subcommands)
      entries += "\n        " + zsh_word(subcommand.name + ":" + subcommand.summary);
    for (const Parameter& parameter : command->subcommands.empty() ? command->parameters : Parameters())
      entries += "\n        " + zsh_word(zsh_specification(parameter));
    cases += fmt::format("    \"{}\")\n      entries=({})\n      {} ;;\n", path, entries,
                         command->subcommands.empty() ? "_arguments $entries" : "_describe command entries");
  }
  return fmt::format(R"(#compdef inlet
_inlet() {{
{}  local -a entries
  # _arguments counts from the command's last word.
  local depth=${{#${{at//[^ ]/}}}}
  shift $depth words
  (( CURRENT -= depth ))
  case $at in
{}  esac
}}
_inlet "$@"
)",
                     find_place(places, "${words[2,CURRENT-1]}"), cases);
}

std::string fish_word(const std::string& text) { return "'" + replace_all(text, "'", "\\'") + "'"; }

std::string fish_parameter(const Parameter& parameter) {
  const std::string choices =
      parameter.choices.empty() ? "" : " -a " + fish_word(join(parameter.choices, " "));
  if (!parameter.is_option()) return parameter.value == "PATH" ? " -F" : " -f" + choices;
  const char* value = parameter.value.empty() ? "" : parameter.value == "PATH" ? " -r" : " -x";
  return fmt::format(" -l {}{}{} -d {}", parameter.name.substr(2), value, choices, fish_word(parameter.help));
}

std::string fish_script(const std::vector<CommandPath>& places) {
  std::string paths;
  std::string rules;
  for (const auto& [path, command] : places) {
    paths += " " + fish_word(path);
    const std::string start = fmt::format("complete -c inlet -n '__inlet_at {}'", path);
    for (const Command& subcommand : command->subcommands) {
      rules += fmt::format("{} -f -a {} -d {}\n", start, subcommand.name, fish_word(subcommand.summary));
    }
    for (const Parameter& parameter : command->parameters) rules += start + fish_parameter(parameter) + "\n";
  }
  return fmt::format(R"(function __inlet_at
    set -l at inlet
    for word in (commandline -opc)[2..-1]
        contains -- "$at $word"{}; and set at "$at $word"
    end
    test "$at" = "$argv"
end
{})",
                     paths, rules);
}

int completions(const Arguments& arguments, Context& /*context*/) {
  const Command root = root_command();
  std::vector<CommandPath> places;
  gather(root, root.name, places);
  const std::string shell = arguments.text("SHELL");
  const std::string script = shell == "bash"  ? bash_script(places)
                             : shell == "zsh" ? zsh_script(places)
                                              : fish_script(places);
  print(fmt::format("{}# Written by `inlet completions {}`.\n", script, shell));
  return exit_done;
}

}  // namespace

Command completions_command() {
  return {"completions",
          "Print a shell's completion script",
          {"source <(inlet completions bash)"},
          {{"SHELL", "SHELL", "bash, zsh or fish", {"bash", "zsh", "fish"}}},
          completions};
}

}  // namespace inlet::cmd
