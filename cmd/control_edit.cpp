#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "control_changes.h"
#include "control_chooser.h"
#include "definitions/control_table/import.h"
#include "definitions/control_table/patch.h"
#include "definitions/control_table/summary.h"
#include "definitions/control_table/wizard.h"
#include "definitions/syntax.h"
#include "storage/scratch.h"
#include "suggestions.h"
#include "terminal.h"

namespace inlet::cmd {
namespace {

using control_table::Cells;
using control_table::GivenRow;
using control_table::Outcome;
using control_table::Role;
using control_table::Tables;
using IfMissing = control_table::Store::IfMissing;

Parameter connection_parameter() {
  return {"--connection", "NAME", "this row of the connection table instead"};
}

Parameter change_parameter() {
  return {.name = "CHANGE",
          .value = "CHANGE",
          .help = "COLUMN=VALUE or COLUMN.KEY=VALUE (default: JSON on stdin)",
          .repeats = true,
          .optional = true};
}

Parameters choice_parameters() {
  return {{.name = "--table",
           .value = "PATTERN",
           .help = "the rows of this source",
           .repeats = true,
           .suggest = suggest_control_rows},
          {"--all", "", "every row"},
          connection_parameter()};
}

std::vector<GivenRow> read_stdin(const Context& context, std::string_view wanted) {
  std::vector<GivenRow> rows;
  if (!is_terminal(STDIN_FILENO))
    rows = control_table::parse_json_rows(as_utf8(read_input("-", context.cancel), "stdin"), "stdin");
  if (!rows.empty()) return rows;
  throw Error(ErrorKind::usage, fmt::format("give {}, or JSON on stdin", wanted),
              "see `man inlet-control-table`");
}

/// A slip of the finger must not become a column. `model` has the table's columns.
void refuse_misspelling(const Cells& row, const Cells& model, Role role) {
  std::vector<std::string> columns = member_names(model);
  for (const control_table::KnownColumn& column : columns_of(role)) columns.emplace_back(column.name);
  for (const std::string& name : member_names(row)) {
    if (std::ranges::any_of(columns, [&](const auto& column) { return equals_ignoring_case(column, name); }))
      continue;
    if (const std::optional<std::string> meant = nearest(name, columns)) {
      throw Error(
          ErrorKind::config, fmt::format("the table has no column {}", quote(name)),
          fmt::format("did you mean {}? SQL or `import` can add a column of any name", quote(*meant)));
    }
  }
}

int finish(const Arguments& arguments, Context& context, IfMissing if_missing,
           const std::vector<control_table::NamedEnd>& ends, const control_table::Edit& edit) {
  print_outcome(save(*open_store(read_place(arguments), context), if_missing, control_table::Refuse::any,
                     context.connections, edit),
                context);
  for (const control_table::NamedEnd& end : ends) add_connection(end, context);
  return exit_done;
}

Json table_settings(const std::string& name) {
  const size_t dot = name.find('.');
  if (dot == std::string::npos) return wrapped("table", name);
  return Json::object({{"schema", name.substr(0, dot)}, {"table", name.substr(dot + 1)}});
}

/// A last part with an extension is a file.
Json path_settings(const std::string& path) {
  const size_t start = path.rfind('/') + 1;
  if (path.find('.', start) == std::string::npos)
    return Json::object({{"folderPath", path}, {"fileName", {}}});
  return Json::object({{"folderPath", start > 0 ? Json(path.substr(0, start - 1)) : Json()},
                       {"fileName", path.substr(start)}});
}

/// The two object settings, as far as the options of add give them.
Json read_objects(const Arguments& arguments) {
  arguments.refuse_together("--table", {"--path"});
  arguments.refuse_together("--to-table", {"--to-path"});
  arguments.refuse_together("--connection", {"--table", "--path", "--to-table", "--to-path", "--format"});
  Json row = Json::object();
  Json source = arguments.has("--table")  ? table_settings(arguments.text("--table"))
                : arguments.has("--path") ? path_settings(arguments.text("--path"))
                                          : Json();
  Json sink = arguments.has("--to-table")  ? table_settings(arguments.text("--to-table"))
              : arguments.has("--to-path") ? path_settings(arguments.text("--to-path"))
              : arguments.has("--table")   ? source
                                           : Json();
  if (arguments.has("--format") && !arguments.has("--to-path"))
    throw Error(ErrorKind::usage, "--format is for files, which --to-path names");
  if (arguments.has("--format")) sink.set("format", arguments.text("--format"));
  if (source.is_null() && arguments.has("--query")) source = Json::object();
  if (!source.is_null()) row.set("SourceObjectSettings", std::move(source));
  if (!sink.is_null()) row.set("SinkObjectSettings", std::move(sink));
  return row;
}

int add_rows(const Arguments& arguments, Context& context) {
  const Changes changes(arguments, arguments.all("CHANGE"), context);
  const Json objects = read_objects(arguments);
  std::vector<GivenRow> given = {{Role::main, objects}};
  if (arguments.has("--connection")) {
    given = {{Role::connection, wrapped("Name", arguments.text("--connection"))}};
  } else if (objects.members().empty() &&
             changes.apply(Json::object(), Role::main).find("SourceObjectSettings") == nullptr) {
    given = read_stdin(context, "the row's source with --table, --path or --query");
  }
  return finish(
      arguments, context, IfMissing::create, changes.ends, [&](Tables& tables, Outcome& /*outcome*/) {
        for (const auto& [role, content, where] : given) try {
            std::vector<Cells>& rows = rows_of(tables, role);
            Cells row =
                patched(role == Role::main ? control_table::default_row() : Json::object(), content, role);
            if (role == Role::main || where.empty()) row = changes.apply(std::move(row), role);
            refuse_misspelling(row, rows.empty() ? Json() : rows[0], role);
            const auto has_name = [&](const Cells& other) { return other["Name"] == row["Name"]; };
            if (role == Role::connection && std::ranges::any_of(rows, has_name)) {
              throw Error(ErrorKind::config,
                          fmt::format("the connection table has {} already", quote(row["Name"].text())),
                          "change it with `inlet control-table set --connection NAME`");
            }
            rows.push_back(std::move(row));
          } catch (const Error& error) {
            throw where.empty() ? error : error.within(where);
          }
      });
}

Cells changed(const Cells& old, const GivenRow& given, Role role, const Changes& changes,
              const Arguments& arguments, Outcome& outcome) {
  Cells row = old;
  for (const std::string& path : arguments.all("--unset")) {
    const bool is_setting =
        role == Role::connection && find_known(columns_of(role), split(path, '.')[0]) == nullptr;
    if (std::optional<Cells> rest = without(row, (is_setting ? "ConnectionSettings." : "") + path, role)) {
      row = std::move(*rest);
    } else if (const std::string said = fmt::format("a row has no {} to unset", quote(path));
               std::ranges::count(outcome.warnings, said) == 0) {
      outcome.warnings.push_back(said);
    }
  }
  row = patched(std::move(row), given.content, role);
  if (role == Role::main || given.where.empty()) row = changes.apply(std::move(row), role);
  refuse_misspelling(row, old, role);
  if (!control_table::is_same_cell(row["Id"], old["Id"])) throw Error(ErrorKind::usage, "a row keeps its Id");
  return row;
}

int set_cells(const Arguments& arguments, Context& context) {
  std::vector<std::string> ids;
  std::vector<std::string> assignments;
  for (const char* name : {"ID", "CHANGE"}) {
    for (const std::string& word : arguments.all(name))
      (word.find('=') == std::string::npos ? ids : assignments).push_back(word);
  }
  Chooser chooser(arguments, ids);
  const Changes changes(arguments, assignments, context);
  std::vector<GivenRow> given = {{chooser.role(), Json::object()}};
  if (chooser.empty() || (changes.empty() && !arguments.has("--unset")))
    given =
        read_stdin(context, chooser.empty() ? "an Id, --table or --all" : "a change such as CopyEnabled=0");
  return finish(arguments, context, IfMissing::fail, changes.ends, [&](Tables& tables, Outcome& outcome) {
    chooser.index(tables);
    for (const GivenRow& each : given) try {
        const Role role = chooser.empty() ? each.role : chooser.role();
        for (Cells* row : chooser.choose(tables, each))
          *row = changed(*row, each, role, changes, arguments, outcome);
      } catch (const Error& error) {
        throw each.where.empty() ? error : error.within(each.where);
      }
  });
}

int remove_rows(const Arguments& arguments, Context& context) {
  Chooser chooser(arguments, arguments.all("ID"));
  std::vector<GivenRow> given = {{chooser.role(), Json::object()}};
  if (chooser.empty()) given = read_stdin(context, "an Id, --table or --all");
  return finish(arguments, context, IfMissing::fail, {}, [&](Tables& tables, Outcome& /*outcome*/) {
    chooser.index(tables);
    for (const GivenRow& each : given) {
      for (Cells* row : chooser.choose(tables, each)) *row = {};
    }
  });
}

}  // namespace

Command control_add_command() {
  const Parameters objects = {change_parameter(),
                              {.name = "--table",
                               .value = "NAME",
                               .help = "the source's [SCHEMA.]TABLE",
                               .suggest = suggest_source_tables},
                              {"--path", "NAME", "the source's file or folder, below its connection"},
                              {"--to-table", "NAME", "the sink's [SCHEMA.]TABLE (default: the source's)"},
                              {"--to-path", "NAME", "the sink's file or folder, below its connection"},
                              {"--format", "FORMAT", "the format there", {"delta", "parquet", "csv", "json"}},
                              connection_parameter()};
  return {"add",
          "Add a row, from options or from JSON on stdin",
          {"inlet control-table add --source @shop --table sales.orders --sink @lake --watermark updated_at",
           "inlet control-table add --connection LS_Sql ServerName=db1 DatabaseName=shop"},
          objects + row_parameters() + place_parameters(),
          add_rows};
}

Command control_set_command() {
  const Parameters changing = {
      {.name = "ID", .value = "ID", .help = "a row's Id, or several with commas", .optional = true},
      change_parameter(),
      {.name = "--unset",
       .value = "COLUMN[.KEY]",
       .help = "make a column NULL, or remove a key",
       .repeats = true}};
  return {"set",
          "Change rows, from options or from JSON on stdin",
          {"inlet control-table set 7 --start 2026-01-01",
           "inlet control-table set --table 'sales.*' TaskId=5 "
           "CopyActivitySettings.enableSkipIncompatibleRow=true"},
          changing + choice_parameters() + row_parameters() + place_parameters(),
          set_cells};
}

Command control_remove_command() {
  const Parameters ids = {{.name = "ID",
                           .value = "ID",
                           .help = "a row's Id (default: JSON on stdin)",
                           .repeats = true,
                           .optional = true}};
  return {"remove",
          "Remove rows",
          {"inlet control-table remove 7 8", "inlet control-table remove --table 'staging.*'"},
          ids + choice_parameters() + place_parameters(),
          remove_rows};
}

}  // namespace inlet::cmd
