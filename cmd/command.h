#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/options.h"

// Commands are declared as data, from which the parser, the help and the completions are all made.
namespace inlet::cmd {

enum ExitCode { exit_done = 0, exit_failed = 1, exit_usage = 2, exit_busy = 75 };

class Arguments;
class Context;

/// A word that a shell may complete to.
struct Suggestion {
  std::string word;
  std::string meaning = {};
  /// It is offered only if no other fits what has been typed.
  bool is_alias = false;
};

using Suggestions = std::vector<Suggestion>;

struct Parameter {
  /// "--table" for an option, "SOURCE" for a positional argument.
  std::string name;
  /// What an option's value is called; empty for a flag. PATH and CONN complete as file names.
  std::string value;
  std::string help;
  std::vector<std::string> choices = {};
  char letter = 0;
  bool repeats = false;
  /// A positional argument may be left out, and so may an option's value, which is then "".
  bool optional = false;
  /// Finds the names that it may take, from the rest of an unfinished command line; see suggestions.h.
  Suggestions (*suggest)(const Arguments& typed, Context& context) = nullptr;

  bool is_option() const { return name.starts_with("--"); }
};

using Parameters = std::vector<Parameter>;
Parameters operator+(Parameters a, const Parameters& b);

/// What the user gave for each parameter of one command. A value of the wrong form is a usage error.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> values) : values_(std::move(values)) {}

  /// Whether the command has such a parameter at all.
  bool takes(const std::string& name) const { return values_.contains(name); }
  bool has(const std::string& name) const { return !all(name).empty(); }
  const std::vector<std::string>& all(const std::string& name) const;
  std::optional<std::string> get(const std::string& name) const;
  /// "" if absent.
  std::string text(const std::string& name) const { return get(name).value_or(""); }
  /// A whole number of at least `least`.
  std::optional<uint64_t> count(const std::string& name, uint64_t least = 0) const;
  /// A span of time, as a whole number of `unit_micros`.
  std::optional<int64_t> span(const std::string& name, int64_t unit_micros = 1) const;
  /// The same with its fraction.
  std::optional<double> seconds(const std::string& name) const;
  /// In microseconds since 1970, and in UTC unless it has an offset.
  std::optional<int64_t> instant(const std::string& name) const;
  /// The values of an option such as --option K=V.
  Options pairs(const std::string& name) const;
  void refuse_together(const std::string& name, const std::vector<std::string>& others) const;

  /// The same, with these values for one parameter.
  Arguments with(const std::string& name, std::vector<std::string> values) const;
  /// The same, for a command that takes these parameters too.
  Arguments taking(const Parameters& parameters) const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

struct Command {
  std::string name;
  std::string summary;
  /// Shell lines, of which at least one calls this very command.
  std::vector<std::string> examples = {};
  Parameters parameters = {};
  /// Returns the exit code. Absent where a subcommand is needed.
  int (*run)(const Arguments& arguments, Context& context) = nullptr;
  std::vector<Command> subcommands = {};
};

/// The whole tree.
Command root_command();

Command autoload_command();
Command cat_command();
Command completions_command();
Command connections_command();
Command control_table_command();
Command copy_command();
Command copyjob_command();
Command files_command();
Command pipelines_command();
Command plan_command();
Command queues_command();
Command refresh_command();
Command run_command();
Command runs_command();
Command scheduler_command();
Command schema_command();
Command table_command();
Command verify_command();
Command watermark_command();
Command work_command();

}  // namespace inlet::cmd
