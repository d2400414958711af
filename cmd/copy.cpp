#include "definitions/copy.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "columns/predicate.h"
#include "connections/url.h"
#include "connectors/delta/connector.h"
#include "connectors/files/sink.h"
#include "context.h"
#include "copying.h"
#include "formats/format.h"
#include "sources.h"
#include "suggestions.h"

namespace inlet::cmd {
namespace {

/// What the options of a folder of files mean for the rest of the task.
void complete_for_files(Task& task) {
  OptionReader to(task.destination.options);
  if (equals_ignoring_case(to.take("format").value_or(""), "binary") && !is_database(task.source.location) &&
      !OptionReader(task.source.options).take("format")) {
    task.source.options["format"] = "binary";
  }
  if (to.take("fileName") && task.write.mode == WriteMode::append && task.read.method == ReadMethod::full) {
    throw Error(ErrorKind::usage,
                "appending with the option 'fileName' would lose the rows that the file has",
                "leave fileName out, so that each load adds a file; or replace it with --mode overwrite");
  }
}

/// Such a name would otherwise become the folder of a Delta table.
void refuse_foreign_file(const Endpoint& destination) {
  const std::string& location = destination.location;
  const std::string extension = location.ends_with('/') ? "" : data_extension(location);
  const auto is_among = [&](std::string_view list) {
    return std::ranges::count(split(list, ' '), extension) > 0;
  };
  const bool is_sqlite = is_among("db sqlite sqlite3");
  if ((!is_sqlite && !is_among("xls xlsx ods duckdb")) || location.find_first_of(":@$") != npos ||
      OptionReader(destination.options).take("format") || is_delta_table(location))
    return;
  throw Error(ErrorKind::usage,
              fmt::format("{} is named like a file that inlet does not write", quote(location)),
              is_sqlite ? fmt::format("for a SQLite database write sqlite:{}", location)
                        : "end the name in .csv, .jsonl or .parquet, or in none of these for a Delta table");
}

/// Such a file's name would otherwise become that of a folder for the table.
void refuse_table_in_file(const Arguments& arguments) {
  const std::string& location = arguments.text("DEST");
  if (!arguments.has("--to-table") || location == "-" || location.ends_with('/') ||
      location.find_first_of(":@$") != npos || location.find("{table}") != npos ||
      !is_file_destination({location}))
    return;
  throw Error(ErrorKind::usage, "the destination is one file, so --to-table has nothing to name",
              "leave --to-table out, or put {table} in the file's name");
}

Task read_model(const Arguments& arguments) {
  refuse_table_in_file(arguments);
  if (arguments.text("DEST").empty()) throw Error(ErrorKind::usage, "the destination is empty");
  Task task{read_source(arguments, arguments.text("SOURCE")), {arguments.text("DEST")}};
  if (const std::optional<std::string> column = arguments.get("--watermark")) {
    task.read = {ReadMethod::watermark, *column};
    task.write.mode = WriteMode::append;
  }
  if (arguments.has("--cdc")) {
    if (task.read.method != ReadMethod::full)
      throw Error(ErrorKind::usage, "--cdc is a way of reading, so it goes with no other");
    task.read.method = ReadMethod::changes;
    task.write.mode = WriteMode::upsert;
  }
  if (arguments.has("--new-files")) {
    if (task.read.method != ReadMethod::full)
      throw Error(ErrorKind::usage, "--new-files is a way of reading, so it goes with no other");
    task.read.method = ReadMethod::new_files;
    task.write.mode = WriteMode::append;
  }
  task.write.keys = arguments.all("--key");
  if (arguments.has("--key")) task.write.mode = WriteMode::upsert;
  if (arguments.has("--mode")) task.write.mode = parse_write_mode(arguments.text("--mode"));
  if (!task.write.merges()) task.read.key = std::exchange(task.write.keys, {});
  if (!task.read.key.empty() && task.read.method != ReadMethod::watermark) {
    throw Error(ErrorKind::usage, "--key goes with --mode upsert or scd2, or with --watermark");
  }
  read_write_options(arguments, task);
  task.read.filter = arguments.text("--where");
  if (arguments.has("--where")) Predicate::parse(task.read.filter);
  task.copied.except = arguments.all("--exclude-column");
  complete_for_files(task);
  if (!arguments.has("--to-table")) refuse_foreign_file(task.destination);
  return task;
}

int copy(const Arguments& arguments, Context& context) {
  const CopyRequest request{read_model(arguments), arguments.all("--table"), arguments.text("--to-table")};
  const Trigger trigger{arguments.has("--continuous") ? Trigger::Kind::continuous : Trigger::Kind::once};
  return run_or_plan("copy", request, trigger, arguments, context);
}

}  // namespace

Command copy_command() {
  const Parameters own = {
      {.name = "SOURCE",
       .value = "PATH",
       .help = "postgres://..., sqlite:PATH, a file, a glob, a Delta table, @CONNECTION or - for stdin",
       .suggest = suggest_locations},
      {.name = "DEST",
       .value = "PATH",
       .help =
           "a Delta table, a database, a file or -; it may hold {schema} and {table}, and a final / means "
           "DEST{table}",
       .suggest = suggest_locations},
      table_pattern_parameter(),
      {"--mode",
       "MODE",
       "what to do with a destination that exists",
       {"append", "overwrite", "upsert", "scd2"}},
      {.name = "--key",
       .value = "COLUMN",
       .help = "merge by this column (default: the primary key)",
       .repeats = true},
      {"--where", "CONDITION", "load only the rows that meet this SQL condition"},
      {.name = "--exclude-column", .value = "COLUMN", .help = "leave this column out", .repeats = true},
      {"--watermark", "COLUMN", "load only the rows that this rising column shows to be new"},
      {"--new-files", "", "load only the files that no earlier run has loaded"},
      {"--cdc", "", "follow the inserts, updates and deletes of a database or a Delta table"},
      {"--continuous", "", "keep loading what is new, until stopped"}};
  return {"copy",
          "Load tables or files into Delta tables or databases",
          {"inlet copy orders.csv lake/orders", "inlet copy sqlite:shop.db lake/ --mode overwrite",
           "inlet copy postgres://me@db/shop lake/ --table orders --watermark updated_at",
           "inlet copy postgres://me@db/shop lake/ --cdc --continuous"},
          own + source_parameters() + copying_parameters(),
          copy};
}

}  // namespace inlet::cmd
