#include "connections/url.h"
#include "connectors/delta/upkeep.h"
#include "context.h"
#include "sources.h"
#include "suggestions.h"

namespace inlet::cmd {
namespace {

std::shared_ptr<Storage> open_table(const Arguments& arguments, const Context& context) {
  const Endpoint table = context.connections.resolve(as_lake_table({arguments.text("TABLE")}, context));
  if (is_database(table.location))
    throw Error(ErrorKind::usage, "`inlet table` takes a Delta table, not a database");
  return open_storage(table.location);
}

int history(const Arguments& arguments, Context& context) {
  const size_t limit = arguments.count("--limit", 1).value_or(SIZE_MAX);
  context.print_list(delta::fetch_history(open_table(arguments, context), limit, context.cancel),
                     {"version", "timestamp", "operation", "engine"});
  return exit_done;
}

int optimize(const Arguments& arguments, Context& context) {
  delta::OptimizeOptions options{.dry_run = arguments.has("--dry-run")};
  if (const std::optional<uint64_t> bytes = arguments.count("--target-size", 1))
    options.target_bytes = *bytes;
  context.print_list({delta::optimize(open_table(arguments, context), options, context.cancel)},
                     {"table", "version", "files_removed", "files_added", "bytes_rewritten"});
  return exit_done;
}

int vacuum(const Arguments& arguments, Context& context) {
  delta::VacuumOptions options{.force = arguments.has("--force"), .dry_run = arguments.has("--dry-run")};
  if (const std::optional<int64_t> micros = arguments.span("--retain"))
    options.retain_millis = *micros / 1000;
  context.print_list({delta::vacuum(open_table(arguments, context), options, context.cancel)},
                     {"table", "files_removed", "bytes_removed"});
  return exit_done;
}

}  // namespace

Command table_command() {
  const Parameter table{
      .name = "TABLE", .value = "PATH", .help = "a Delta table", .suggest = suggest_objects};
  const Parameter dry_run{"--dry-run", "", "count what would change, and change nothing", {}, 'n'};
  return {.name = "table",
          .summary = "Look after a Delta table",
          .examples = {"inlet table history lake/orders --limit 5",
                       "inlet table optimize lake/orders && inlet table vacuum lake/orders"},
          .subcommands = {
              {"history",
               "List its commits, newest first",
               {"inlet table history lake/orders --limit 5"},
               {table, {"--limit", "N", "list at most N commits"}},
               history},
              {"optimize",
               "Rewrite small files as large ones",
               {"inlet table optimize lake/orders"},
               {table,
                {"--target-size", "BYTES", "the size of a file (default: the table's, or 256 MiB)"},
                dry_run},
               optimize},
              {"vacuum",
               "Remove the files that no recent version needs",
               {"inlet table vacuum lake/orders --retain 30d --dry-run"},
               {table,
                {"--retain", "SPAN", "keep what versions this recent need (default: the table's, or 7d)"},
                {"--force", "", "allow less than the table's own retention"},
                dry_run},
               vacuum}}};
}

}  // namespace inlet::cmd
