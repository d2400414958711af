#include "parser.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "base/error.h"
#include "base/secrets.h"
#include "base/text.h"
#include "connections/url.h"
#include "context.h"
#include "help.h"
#include "storage/storage.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

/// A command, and the words that lead to it.
struct Chosen {
  const Command* command;
  std::string path;
  std::vector<std::string> rest;
};

Error unknown_word(std::string_view kind, const std::string& word, const std::vector<std::string>& known,
                   const Chosen& chosen) {
  const std::optional<std::string> meant = nearest(word, known);
  return {
      ErrorKind::usage, fmt::format("`{}` has no {} {}", chosen.path, kind, quote(redact(word))),
      meant ? fmt::format("did you mean {}?", quote(*meant)) : fmt::format("see `{} --help`", chosen.path)};
}

bool takes_next_word(const Command& command, const std::string& word) {
  return std::ranges::any_of(common_parameters() + command.parameters, [&](const Parameter& option) {
    return !option.value.empty() && (word == option.name || word == std::string{'-', option.letter});
  });
}

/// The common options may come before a command's name too. `inlet help X` is `inlet X --help`.
Chosen choose_command(const Command& root, const std::vector<std::string>& words) {
  Chosen chosen{&root, root.name, {}};
  for (size_t i = 0; i < words.size(); ++i) {
    const std::vector<Command>& commands = chosen.command->subcommands;
    if (commands.empty() || words[i].starts_with('-')) {
      chosen.rest.push_back(words[i]);
      if (!commands.empty() && takes_next_word(*chosen.command, words[i]) && i + 1 < words.size())
        chosen.rest.push_back(words[++i]);
      continue;
    }
    if (words[i] == "help") {
      chosen.rest.emplace_back("--help");
      continue;
    }
    std::vector<std::string> names;
    names.reserve(commands.size());
    for (const Command& command : commands) names.push_back(command.name);
    const auto found = std::find(names.begin(), names.end(), words[i]);
    if (found == names.end()) throw unknown_word("command", words[i], names, chosen);
    chosen.command = &commands[static_cast<size_t>(found - names.begin())];
    chosen.path += " " + words[i];
  }
  return chosen;
}

CLI::Option* declare(CLI::App& app, const Parameter& parameter, std::vector<std::string>& values) {
  const std::string names =
      parameter.letter == 0 ? parameter.name : fmt::format("-{},{}", parameter.letter, parameter.name);
  const auto store = [&values](const CLI::results_t& results) {
    values = results;
    return true;
  };
  if (parameter.is_option() && parameter.value.empty()) {
    return app.add_option(names, store)
        ->expected(0)
        ->disable_flag_override()
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
  CLI::Option* option = app.add_option(names, store)->expected(1);
  if (parameter.repeats) option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (parameter.repeats && !parameter.is_option()) option->allow_extra_args();
  return option;
}

void check_choices(const Parameter& parameter, const std::vector<std::string>& values) {
  for (const std::string& value : values) {
    if (parameter.choices.empty() ||
        std::count(parameter.choices.begin(), parameter.choices.end(), value) > 0)
      continue;
    const std::optional<std::string> meant = nearest(value, parameter.choices);
    throw Error(ErrorKind::usage, fmt::format("{} {} is not supported", parameter.name, quote(value)),
                meant ? fmt::format("did you mean {}?", quote(*meant))
                      : "use one of " + join(parameter.choices, ", "));
  }
}

/// With "", or the first of its choices, after each option whose value has been left out.
std::vector<std::string> with_all_values(const Chosen& chosen) {
  std::vector<std::string> words;
  for (size_t i = 0; i < chosen.rest.size(); ++i) {
    words.push_back(chosen.rest[i]);
    const Parameters& parameters = chosen.command->parameters;
    const auto option = std::ranges::find(parameters, chosen.rest[i], &Parameter::name);
    if (option == parameters.end() || !option->optional || !option->is_option()) continue;
    const std::string next = i + 1 < chosen.rest.size() ? chosen.rest[i + 1] : "-";
    if (option->choices.empty()) {
      if (next.starts_with('-')) words.emplace_back();
    } else if (std::ranges::count(option->choices, next) == 0) {
      words.push_back(option->choices[0]);
    }
  }
  return words;
}

Error unexpected_argument(const std::string& word, const Chosen& chosen) {
  const Parameters& parameters = chosen.command->parameters;
  const auto place = std::ranges::find(chosen.rest, word);
  const auto before = place - chosen.rest.begin() < 2
                          ? parameters.end()
                          : std::ranges::find(parameters, place[-2], &Parameter::name);
  const bool takes_glob = std::ranges::any_of(
      parameters, [](const Parameter& one) { return one.name == "SOURCE" || one.name == "LOCATION"; });
  std::string advice = takes_glob ? "put a glob in quotes, so that the shell leaves it to inlet; " : "";
  if (before != parameters.end() && before->is_option() && !before->value.empty()) {
    advice = before->repeats
                 ? fmt::format("write {} before each value, and put a glob in quotes; ", before->name)
                 : fmt::format("put the value of {} in quotes; ", before->name);
  }
  return {ErrorKind::usage, fmt::format("unexpected argument {}", quote(redact(word))),
          fmt::format("{}see `{} --help`", advice, chosen.path)};
}

struct Sorted {
  std::map<std::string, std::vector<std::string>> values;
  /// The words that no parameter takes.
  std::vector<std::string> extras;
};

Sorted sort_words(const Chosen& chosen, const Parameters& parameters, bool is_finished) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  Sorted sorted;
  for (const Parameter& parameter : parameters) {
    declare(app, parameter, sorted.values[parameter.name])
        ->required(is_finished && !parameter.is_option() && !parameter.optional);
  }
  try {
    const std::vector<std::string> words = with_all_values(chosen);
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorKind::usage, redact(error.what()), fmt::format("see `{} --help`", chosen.path));
  }
  sorted.extras = app.remaining();
  return sorted;
}

/// A URL in the wrong place would be repeated by whichever error refuses it.
void remember_logins(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    const std::string value = word.starts_with("--") ? word.substr(word.find('=') + 1) : word;
    if ((scheme_of(value).empty() && !is_database(value)) || !has_literal_secret(value)) continue;
    remember_secret(value);
    // Quoting shortens a long one.
    remember_secret(quote(value));
  }
}

Arguments parse_arguments(const Chosen& chosen) {
  remember_logins(chosen.rest);
  auto [values, extras] = sort_words(chosen, chosen.command->parameters, true);
  std::vector<std::string> options;
  for (const Parameter& parameter : chosen.command->parameters) {
    if (parameter.is_option()) options.push_back(parameter.name);
  }
  for (const std::string& extra : extras) {
    if (extra == "--") continue;
    if (extra.starts_with('-'))
      throw unknown_word("option", extra.substr(0, extra.find('=')), options, chosen);
    throw unexpected_argument(extra, chosen);
  }
  for (const Parameter& parameter : chosen.command->parameters)
    check_choices(parameter, values[parameter.name]);
  return Arguments(std::move(values));
}

/// The parser itself says whose the word is, by where it puts a mark that stands in for it.
Cursor place_mark(Chosen chosen, const std::string& word, const std::vector<std::string>& after) {
  const std::string mark = "\x1f";
  const size_t equals = word.starts_with("--") ? word.find('=') : npos;
  if (equals != npos || !word.starts_with('-')) chosen.rest.push_back(word.substr(0, equals + 1) + mark);
  chosen.rest.insert(chosen.rest.end(), after.begin(), after.end());
  // The common options may come before a command's name, where no command has declared them yet.
  static const Parameters common = common_parameters();
  const Parameters& parameters = chosen.command->run != nullptr ? chosen.command->parameters : common;
  Sorted sorted = sort_words(chosen, parameters, false);
  const Parameter* marked = nullptr;
  for (const Parameter& parameter : parameters) {
    if (std::erase(sorted.values[parameter.name], mark) > 0) marked = &parameter;
  }
  return {*chosen.command, marked, Arguments(std::move(sorted.values))};
}

}  // namespace

std::vector<std::string> words_after_program(const Command& root, std::vector<std::string> words) {
  if (words.empty()) return words;
  const std::string program(base_name(words[0]));
  words.erase(words.begin());
  for (const Command& command : root.subcommands) {
    if (program == "inlet-" + command.name) words.insert(words.begin(), command.name);
  }
  return words;
}

std::optional<Cursor> find_cursor(const Command& root, const std::vector<std::string>& before,
                                  const std::string& word, const std::vector<std::string>& after) {
  // The words after the cursor may be unfinished too.
  for (const std::vector<std::string>& rest : {after, {}}) {
    try {
      return place_mark(choose_command(root, before), word, rest);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return std::nullopt;
}

std::optional<Invocation> parse_command_line(const Command& root, const std::vector<std::string>& words) {
  const bool only_parses = !words.empty() && words[0] == "--parse-only";
  const Chosen chosen = choose_command(root, {words.begin() + (only_parses ? 1 : 0), words.end()});
  const auto options_end = std::find(chosen.rest.begin(), chosen.rest.end(), "--");
  const auto asks = [&](std::string_view word) {
    return std::find(chosen.rest.begin(), options_end, word) != options_end;
  };
  if (asks("--help") || asks("-h")) {
    print(help_of(*chosen.command, chosen.path));
  } else if (chosen.command == &root && asks("--version")) {
    print("inlet " INLET_VERSION "\n");
  } else if (chosen.command->run == nullptr) {
    print_to_stderr(help_of(*chosen.command, chosen.path) + "\n");
    throw Error(ErrorKind::usage, fmt::format("`{}` needs a command", chosen.path));
  } else if (Arguments arguments = parse_arguments(chosen); !only_parses) {
    return Invocation{*chosen.command, std::move(arguments)};
  }
  return std::nullopt;
}

}  // namespace inlet::cmd
