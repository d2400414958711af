#include "base/text.h"
#include "connections/url.h"
#include "context.h"
#include "copying.h"
#include "definitions/autoloader/compile.h"
#include "storage/scratch.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

autoloader::Stream read_stream(const Arguments& arguments, const Context& context) {
  autoloader::Stream stream{{}, arguments.get("--schema"), arguments.has("--on-bad-row")};
  if (const std::optional<std::string> path = arguments.get("--options"))
    stream.options = autoloader::parse_options_file(read_input(*path, context.cancel), *path);
  autoloader::override_options(stream.options, arguments.pairs("--option"));
  return stream;
}

Trigger read_trigger(const Arguments& arguments) {
  const std::string text = arguments.get("--trigger").value_or("once");
  if (const std::optional<Trigger> trigger = parse_trigger(text)) return *trigger;
  throw Error(ErrorKind::usage, fmt::format("--trigger cannot be {}", quote(text)),
              "give once, continuous, or a span of time such as 30s");
}

int autoload(const Arguments& arguments, Context& context) {
  Task task{Endpoint{arguments.text("SOURCE")}, {arguments.text("DEST")}};
  if (task.source.location.empty() || task.destination.location.empty())
    throw Error(ErrorKind::usage, "the source or the destination is empty");
  if (is_database(task.source.location))
    throw Error(ErrorKind::usage, "the source is a database, not files", "load it with `inlet copy`");
  if (arguments.has("--lookback"))
    throw Error(ErrorKind::usage, "--lookback is for watermarks; a late file is loaded whatever its time");
  if (arguments.has("--detach-after"))
    throw Error(ErrorKind::usage, "--detach-after is for a database's changes, and these are files");
  const Trigger trigger = read_trigger(arguments);
  for (const std::string& warning : autoloader::compile(read_stream(arguments, context), task))
    print_warning(warning);
  read_write_options(arguments, task);
  return run_or_plan("autoload", {task, {}, arguments.text("--to-table")}, trigger, arguments, context);
}

}  // namespace

Command autoload_command() {
  const Parameters own = {
      {.name = "SOURCE",
       .value = "PATH",
       .help = "a folder, a glob in quotes, or @CONNECTION/FOLDER",
       .suggest = suggest_locations},
      {.name = "DEST",
       .value = "PATH",
       .help = "a Delta table, a database or a folder of files",
       .suggest = suggest_locations},
      {.name = "--option",
       .value = "K=V",
       .help = "an option of Auto Loader, such as cloudFiles.format=json",
       .repeats = true},
      {"--options", "PATH", "a JSON object of such options; --option overrides it"},
      {"--schema", "DDL", "the files' columns, such as 'id BIGINT, name STRING' (default: inferred)"},
      {"--trigger", "WHEN", "once (default), continuous, or an interval such as 30s"}};
  return {"autoload",
          "Load each new file once, with Auto Loader's options",
          {"inlet autoload landing lake/events --option cloudFiles.format=json",
           "inlet autoload 'landing/*/orders' lake/orders --options orders.json --trigger continuous"},
          own + copying_parameters(),
          autoload};
}

}  // namespace inlet::cmd
