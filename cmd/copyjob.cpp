#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "context.h"
#include "definitions/copyjob/init.h"
#include "definitions/copyjob/item.h"
#include "engine/check.h"
#include "sources.h"
#include "storage/local.h"
#include "storage/local_only.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

using Severity = Diagnostic::Severity;

size_t count(const copyjob::Item& item, Severity severity) {
  return static_cast<size_t>(std::ranges::count(item.diagnostics, severity, &Diagnostic::severity));
}

const char* level_of(const Diagnostic& diagnostic) {
  return diagnostic.severity == Severity::error ? "error" : "warning";
}

Json to_json(const Diagnostic& diagnostic) {
  const Place& place = diagnostic.place;
  Json json = Json::object({{"severity", level_of(diagnostic)},
                            {"file", place.file},
                            {"path", place.path},
                            {"line", place.line},
                            {"column", place.column},
                            {"message", diagnostic.message}});
  if (!place.part.empty()) json.set("part", place.part);
  if (!diagnostic.suggestion.empty()) json.set("suggestion", diagnostic.suggestion);
  if (diagnostic.severity == Severity::unsupported) json.set("unsupported", true);
  return json;
}

void print_json(const std::string& path, const copyjob::Item& item) {
  Json diagnostics = Json::array();
  for (const Diagnostic& diagnostic : item.diagnostics) diagnostics.push(to_json(diagnostic));
  const size_t errors = count(item, Severity::error);
  const Json report = Json::object({{"file", path},
                                    {"name", item.name},
                                    {"valid", errors == 0},
                                    {"runnable", errors + count(item, Severity::unsupported) == 0},
                                    {"activities", item.activities.size()},
                                    {"errors", errors},
                                    {"warnings", item.diagnostics.size() - errors},
                                    {"diagnostics", diagnostics}});
  print(report.dump() + '\n');
}

void print_text(const std::string& path, const copyjob::Item& item) {
  for (const Diagnostic& found : item.diagnostics)
    print(printable(fmt::format("{}: {}: {}: {}", to_string(found.place), level_of(found), found.place.path,
                                found.message)) +
          '\n');
  const size_t errors = count(item, Severity::error);
  std::string verdict = errors > 0 ? count_of(errors, "error") : "valid";
  if (item.diagnostics.size() > errors)
    verdict += ", " + count_of(item.diagnostics.size() - errors, "warning");
  if (errors == 0 && count(item, Severity::unsupported) > 0) verdict += "; inlet cannot run all of it";
  print(fmt::format("{}: {}\n", printable(path), verdict));
}

/// The escapes of GitHub's workflow commands.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    const bool is_special = c == '%' || c == '\r' || c == '\n' || special.find(c) != std::string_view::npos;
    result += is_special ? percent_encode({&c, 1}) : std::string(1, c);
  }
  return result;
}

void print_annotations(const copyjob::Item& item) {
  for (const Diagnostic& found : item.diagnostics) {
    const Place& place = found.place;
    // The lines of an encoded part are not those of its file.
    const bool is_encoded = !place.part.empty();
    print(fmt::format("::{} file={}{}::{}\n", level_of(found), escaped(place.file, ":,"),
                      is_encoded ? "" : fmt::format(",line={},col={}", place.line, place.column),
                      escaped(is_encoded ? to_string(found) : place.path + ": " + found.message, "")));
  }
}

/// A file that cannot be read is one more fault, and does not hide those of the others.
copyjob::Item examine(const std::string& path, bool connects, Context& context) {
  try {
    copyjob::Item item =
        copyjob::read_item(copyjob::read_definition(path, context.cancel), copyjob::Schedules::check);
    if (connects && count(item, Severity::error) == 0)
      check_live(item, context.state, context.connections, context.cancel);
    return item;
  } catch (const Error& error) {
    context.cancel.check();
    return {"", {}, {{Severity::error, Place{path}, error.message()}}};
  }
}

int validate(const Arguments& arguments, Context& context) {
  if (!arguments.has("JOB") && is_terminal(STDIN_FILENO))
    throw Error(ErrorKind::usage, "there is nothing to validate", "give a file, a folder, or - for stdin");
  bool is_valid = true;
  for (const std::string& given :
       arguments.has("JOB") ? arguments.all("JOB") : std::vector<std::string>{"-"}) {
    for (const std::string& path : copyjob::find_items(given)) {
      const copyjob::Item item = examine(path, arguments.has("--connect"), context);
      is_valid = is_valid && count(item, Severity::error) == 0;
      if (arguments.text("--output") == "github") {
        print_annotations(item);
      } else {
        (context.json ? print_json : print_text)(path == "-" ? "stdin" : path, item);
      }
    }
  }
  return is_valid ? exit_done : exit_failed;
}

void write_item(const std::string& folder, const std::string& content) {
  refuse_store(folder, "a job");
  const std::shared_ptr<Storage> storage = open_storage(folder);
  if (!storage->put(copyjob::content_file, content, IfExists::keep)) {
    throw Error(ErrorKind::config, fmt::format("{} holds a job already", quote(folder)),
                "choose another folder, or remove that job");
  }
  const std::string name(base_name(canonical_path(folder)));
  storage->put(".platform",
               copyjob::draft_platform(name.substr(0, name.rfind(".CopyJob"))).dump_indented() + '\n',
               IfExists::keep);
}

int init_copy_job(const Arguments& arguments, Context& context) {
  const copyjob::InitRequest request{Endpoint{arguments.text("SOURCE")},
                                     arguments.all("--table"),
                                     arguments.get("--lakehouse").value_or("lakehouse"),
                                     arguments.text("--watermark"),
                                     arguments.text("--mode"),
                                     arguments.all("--key"),
                                     arguments.has("--mappings")};
  if (request.source.location.empty() || request.lakehouse.empty())
    throw Error(ErrorKind::usage, "the source or the lakehouse's name is empty");
  if (!request.keys.empty() && (request.mode == "append" || request.mode == "overwrite"))
    throw Error(ErrorKind::usage, "--key is for --mode upsert and scd2");
  const copyjob::Draft draft = copyjob::draft_job(request, context.connections, context.cancel);
  const std::string content = draft.content.dump_indented() + '\n';
  const std::string folder = arguments.text("FOLDER");
  folder.empty() || folder == "-" ? print(content) : write_item(folder, content);
  for (const std::string& note : draft.notes) print_note(note);
  return exit_done;
}

Parameter output_with_annotations() {
  Parameter output = common_parameters()[0];
  output.choices.emplace_back("github");
  return output;
}

}  // namespace

Command copyjob_command() {
  const Parameters validating = {
      {.name = "JOB",
       .value = "PATH",
       .help = "a definition, its folder, a workspace's folder, a REST envelope, or - for stdin",
       .repeats = true,
       .optional = true},
      {"--connect", "", "also check the connections, tables, columns and keys"},
      output_with_annotations()};
  const Parameters drafting = {
      {.name = "SOURCE",
       .value = "PATH",
       .help = "a database, @CONNECTION, or files with a data extension",
       .suggest = suggest_locations},
      {.name = "FOLDER",
       .value = "PATH",
       .help = "the item folder to write (default: print the definition)",
       .optional = true},
      table_pattern_parameter(),
      {"--lakehouse", "NAME", "the destination's artifactId (default: lakehouse)"},
      {"--watermark", "COL", "load incrementally the tables that have this column"},
      {"--mode",
       "MODE",
       "how to write (default: what suits each table)",
       {"append", "overwrite", "upsert", "scd2"}},
      {.name = "--key", .value = "COL", .help = "a key column (default: the primary key)", .repeats = true},
      {"--mappings", "", "list every column and its type, to edit"}};
  return {.name = "copyjob",
          .summary = "Check or write a Fabric Copy job definition",
          .examples = {"inlet copyjob validate Nightly.CopyJob --connect",
                       "inlet copyjob init @shop Nightly.CopyJob --watermark updated_at"},
          .subcommands = {{"validate",
                           "Report every fault of a definition",
                           {"inlet copyjob validate Nightly.CopyJob --connect",
                            "inlet copyjob validate workspace -o github"},
                           validating,
                           validate},
                          {"init",
                           "Write a definition for a live source",
                           {"inlet copyjob init @shop Nightly.CopyJob --watermark updated_at"},
                           drafting,
                           init_copy_job}}};
}

}  // namespace inlet::cmd
