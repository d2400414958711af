#include "command.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "context.h"

namespace inlet::cmd {
namespace {

void add_common_parameters(Command& command) {
  for (const Parameter& common : command.run != nullptr ? common_parameters() : Parameters()) {
    if (std::ranges::count(command.parameters, common.name, &Parameter::name) == 0)
      command.parameters.push_back(common);
  }
  for (Command& subcommand : command.subcommands) add_common_parameters(subcommand);
}

}  // namespace

Parameters operator+(Parameters a, const Parameters& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

const std::vector<std::string>& Arguments::all(const std::string& name) const {
  INLET_CHECK(values_.contains(name));
  return values_.at(name);
}

Arguments Arguments::with(const std::string& name, std::vector<std::string> values) const {
  Arguments changed = *this;
  changed.values_[name] = std::move(values);
  return changed;
}

Arguments Arguments::taking(const Parameters& parameters) const {
  Arguments wider = *this;
  for (const Parameter& parameter : parameters) wider.values_[parameter.name];
  return wider;
}

std::optional<std::string> Arguments::get(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return all(name).back();
}

std::optional<uint64_t> Arguments::count(const std::string& name, uint64_t least) const {
  const std::optional<std::string> digits = get(name);
  if (!digits) return std::nullopt;
  int64_t number = 0;
  const auto [end, fault] = std::from_chars(digits->data(), digits->data() + digits->size(), number);
  if (fault != std::errc() || end != digits->data() + digits->size() ||
      number < static_cast<int64_t>(least)) {
    throw Error(ErrorKind::usage, fmt::format("{} cannot be {}", name, quote(*digits)),
                fmt::format("give a whole number, {} or more", least));
  }
  return number;
}

Command root_command() {
  Command root{.name = "inlet",
               .summary = "Load databases and files into Delta Lake, exactly once",
               .examples = {"inlet copy orders.csv lake/orders",
                            "inlet copy postgres://me@db/shop lake/ --table orders --watermark updated_at",
                            "inlet run Nightly.CopyJob", "inlet cat lake/orders --limit 10"},
               .parameters = {{"--parse-only", "", "before a command: check its words, and run nothing"},
                              {"--version", "", "print the version"}},
               .subcommands = {
                   copy_command(),      autoload_command(),      run_command(),       refresh_command(),
                   verify_command(),    plan_command(),          cat_command(),       schema_command(),
                   copyjob_command(),   control_table_command(), pipelines_command(), connections_command(),
                   watermark_command(), runs_command(),          scheduler_command(), files_command(),
                   queues_command(),    table_command(),         work_command(),      completions_command()}};
  add_common_parameters(root);
  return root;
}

}  // namespace inlet::cmd
