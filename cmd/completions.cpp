#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <set>

#include "base/text.h"
#include "completion_scripts.h"
#include "context.h"
#include "parser.h"
#include "shell_line.h"
#include "storage/local.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

constexpr unsigned completion_seconds_max = 2;

/// What may stand in the word that is being typed.
struct Offer {
  /// The start of the word that is no part of a suggestion or a path, such as "--state=" or "sqlite:".
  std::string lead = {};
  Suggestions suggestions = {};
  bool has_files = false;
};

/// A key press must not wait for a server, a lock or a pipe, and not every wait can be cancelled. Since
/// nothing is written, the process can simply end.
void limit_waiting() {
  std::signal(SIGALRM, [](int) { std::_Exit(exit_done); });
  alarm(completion_seconds_max);
  if (std::freopen("/dev/null", "r", stdin) == nullptr) close(STDIN_FILENO);
}

Offer offer_options(const Command& command) {
  Offer offer{.suggestions = {{"--help", "show examples and options"}}};
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_option()) offer.suggestions.push_back({parameter.name, parameter.help});
  }
  return offer;
}

Offer offer_values(const Cursor& cursor, const std::string& word, const CancelToken& cancel) {
  const Parameter& parameter = *cursor.parameter;
  Offer offer{.lead = word.starts_with(parameter.name + "=") ? parameter.name + "=" : "",
              .has_files = parameter.value == "PATH" || parameter.value == "CONN"};
  for (const std::string& choice : parameter.choices) offer.suggestions.push_back({choice});
  const std::string before_path = parameter.name == "--json" ? "@" : "sqlite:";
  if (offer.has_files && word.starts_with(offer.lead + before_path)) {
    offer.lead += before_path;
  } else if (parameter.suggest != nullptr) {
    try {
      Context context(cursor.arguments, cancel);
      offer.suggestions = parameter.suggest(cursor.arguments, context);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the command will say it, once it is run
    }
  }
  return offer;
}

Offer find_offer(const ShellLine& line, const ShellLine& rest, const CancelToken& cancel) {
  const Command root = root_command();
  const std::vector<std::string> before =
      words_after_program(root, {line.words.begin(), line.words.end() - 1});
  const std::string& word = line.words.back();
  const bool is_redirected = !before.empty() && (before.back() == "<" || before.back().ends_with('>'));
  const std::optional<Cursor> cursor =
      is_redirected ? std::nullopt : find_cursor(root, before, word, rest.words);
  if (!cursor) return {.has_files = true};
  if (cursor->parameter != nullptr) return offer_values(*cursor, word, cancel);
  if (word.starts_with('-') || cursor->command.subcommands.empty()) return offer_options(cursor->command);
  Offer offer;
  for (const Command& command : cursor->command.subcommands)
    offer.suggestions.push_back({command.name, command.summary});
  return offer;
}

/// Whole words, each once. No shell takes control characters in them.
Suggestions fitting_words(const Offer& offer, const std::string& word) {
  std::set<std::string> seen;
  Suggestions fitting;
  for (const bool takes_aliases : {false, true}) {
    for (const Suggestion& one : offer.suggestions) {
      const std::string whole = offer.lead + one.word;
      const bool fits = one.is_alias == takes_aliases && !one.word.empty() && whole.starts_with(word);
      if (fits && printable(whole) == whole && seen.insert(whole).second)
        fitting.push_back({whole, one.meaning});
    }
    if (!fitting.empty()) break;
  }
  return fitting;
}

void add_files(Offer& offer, const std::string& word) {
  const std::string path = word.substr(offer.lead.size());
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  for (const FileInfo& file : open_local_storage(folder.empty() ? "." : folder)->list("")) {
    if (!file.path.starts_with('.') || path.starts_with(folder + "."))
      offer.suggestions.push_back({folder + file.path + (file.is_folder ? "/" : "")});
  }
}

void print_offer(const Arguments& arguments, const CancelToken& cancel) {
  limit_waiting();
  const std::string shell = arguments.text("SHELL");
  const ShellLine line = split_shell_line(arguments.text("--line"), shell == "fish");
  // What touches the cursor belongs to the word that is being typed.
  ShellLine rest = split_shell_line(
      (line.open_quote == 0 ? "x" : std::string(1, line.open_quote)) + arguments.text("--rest"),
      shell == "fish");
  rest.words.erase(rest.words.begin());
  const std::string& word = line.words.back();
  Offer offer = line.words.size() > 1 ? find_offer(line, rest, cancel) : Offer();
  // bash lists files only if it gets nothing else, and takes @ for the start of a host's name.
  if (shell == "bash" && offer.has_files &&
      (offer.lead.ends_with('@') || !fitting_words(offer, word).empty()))
    add_files(offer, word);
  std::string text = offer.has_files ? fmt::format("files {}\n", offer.lead) : "words\n";
  for (const Suggestion& one : fitting_words(offer, word)) {
    text += shell == "bash" ? bash_continuation(line, one.word.substr(word.size()))
                            : fmt::format("{}\t{}", one.word, printable(one.meaning));
    text += '\n';
  }
  print(text);
}

int completions(const Arguments& arguments, Context& context) {
  const std::string shell = arguments.text("SHELL");
  if (arguments.has("--line")) {
    print_offer(arguments, context.cancel);
  } else if (arguments.has("--rest")) {
    throw Error(ErrorKind::usage, "--rest goes with --line");
  } else {
    print(shell == "bash" ? bash_script : shell == "zsh" ? zsh_script : fish_script);
  }
  return exit_done;
}

}  // namespace

Command completions_command() {
  return {"completions",
          "Print a shell's completion script",
          {"source <(inlet completions bash)", "inlet completions fish --line 'inlet run shop --table '"},
          {{"SHELL", "SHELL", "bash, zsh or fish", {"bash", "zsh", "fish"}},
           {"--line", "TEXT", "print what may follow this start of a command line, as the scripts ask"},
           {"--rest", "TEXT", "what the line has after the cursor"}},
          completions};
}

}  // namespace inlet::cmd
