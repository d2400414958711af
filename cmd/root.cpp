#include <algorithm>
#include "command.h"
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
