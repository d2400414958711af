#include "definitions/control_table/edit.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "columns/parse.h"
#include "connections/url.h"
#include "definitions/control_table/roots.h"
#include "definitions/job.h"
#include "definitions/syntax.h"
#include "storage/storage.h"
#include "task/source.h"

namespace inlet::control_table {
namespace {

constexpr size_t messages_max = 20;

TableName table_of(const Json& settings) {
  std::string table = member_of(settings, "table").text();
  if (table.empty()) table = member_of(settings, "tableName").text();
  if (table.size() > 1 && table.starts_with('`') && table.ends_with('`'))
    table = table.substr(1, table.size() - 2);
  return {member_of(settings, "schema").text(), table};
}

/// As is_enabled, for a row that may be faulty.
bool seems_enabled(const Cells& row) {
  bool flag = false;
  return parse_boolean(row["CopyEnabled"].text(), flag) && flag;
}

/// `SecretName` and its like only say where a secret is.
bool may_be_secret(std::string_view key) {
  const std::string name = to_lower(key);
  if (name.ends_with("name")) return false;
  return std::ranges::any_of(split("pass,pwd,secret,key,token,sas,sig,credential,connectionstring", ','),
                             [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

Json summarize_connection(const Cells& row) {
  Json settings = Json::object();
  if (const Json given = nested(row["ConnectionSettings"]); given.is_object()) {
    for (const auto& [key, value] : given.members())
      settings.set(
          key, may_be_secret(key) || value.is_object() || value.is_array() ? "***" : redact(value.text()));
  }
  return Json::object({{"connection", row["Name"]}, {"settings", std::move(settings)}});
}

Json merged(Json target, const Json& patch) {
  if (!target.is_object() || !patch.is_object()) return patch;
  for (const auto& [key, value] : patch.members())
    set_member(target, key, merged(member_of(target, key), value));
  return target;
}

std::vector<std::string_view> parse_path(std::string_view path) {
  std::vector<std::string_view> keys = split(path, '.');
  if (!path.empty() && std::ranges::count(keys, "") == 0) return keys;
  throw Error(ErrorKind::usage, fmt::format("{} is no column or key", quote(path)),
              "write it as CopyEnabled or CopySinkSettings.writeBehavior");
}

bool erase_path(Json& object, std::span<const std::string_view> keys) {
  if (!object.is_object()) return false;
  for (const std::string& key : member_names(object)) {
    if (!equals_ignoring_case(key, keys[0])) continue;
    if (keys.size() == 1) {
      object.erase(key);
      return true;
    }
    Json inner = object[key];
    if (!erase_path(inner, keys.subspan(1))) return false;
    object.set(key, std::move(inner));
    return true;
  }
  return false;
}

/// Keeps the first few, and counts the rest.
std::vector<std::string> shortened(std::vector<std::string> messages) {
  if (messages.size() <= messages_max) return messages;
  const size_t more = messages.size() - messages_max;
  messages.resize(messages_max);
  messages.push_back(fmt::format("and {} more", more));
  return messages;
}

class Checker {
 public:
  Checker(Refuse refuse, Roots roots) : refuse_(refuse), roots_(std::move(roots)) {}

  void check(Role role, const Cells& row, const Cells* before) {
    const CompiledRow found = examine(role, row);
    const CompiledRow known = before != nullptr ? examine(role, *before) : CompiledRow();
    const bool is_strict =
        refuse_ == Refuse::any || (refuse_ == Refuse::enabled && (role != Role::main || seems_enabled(row)));
    // A new row has no Id to be known by.
    const std::string subject =
        role == Role::main && !id_of(row)
            ? fmt::format("the row for {}: ", quote(object_label(nested(row["SourceObjectSettings"]))))
            : "";
    for (const std::string& error : found.errors)
      (is_strict && std::ranges::count(known.errors, error) == 0 ? errors_ : warnings_)
          .push_back(subject + error);
    for (const std::string& lack : found.unsupported) warnings_.push_back(subject + lack);
    for (const std::string& warning : found.warnings) {
      if (std::ranges::count(known.warnings, warning) == 0) warnings_.push_back(subject + warning);
    }
  }

  /// Gives the warnings.
  std::vector<std::string> finish() const {
    if (errors_.empty()) return shortened(warnings_);
    throw Error(ErrorKind::config, join(shortened(errors_), "\n  ") + "\n  nothing was changed",
                refuse_ == Refuse::enabled ? "correct that, or take the rows as they are with --force"
                                           : "inlet-control-table(5) describes the columns");
  }

 private:
  CompiledRow examine(Role role, const Cells& row) {
    if (role == Role::main) return examine_main(row);
    CompiledRow found;
    const Json& settings = row["ConnectionSettings"];
    if (row["Name"].text().empty()) found.errors.emplace_back("a connection's row has no Name");
    if (!settings.is_null() && !nested(settings).is_object()) {
      found.errors.push_back(
          fmt::format("connection {}: ConnectionSettings is not a JSON object", quote(row["Name"].text())));
    }
    return found;
  }

  CompiledRow examine_main(const Cells& row) {
    CompiledRow found = compile_row(row, {.source = root_of(row["SourceConnectionSettingsName"].text()),
                                          .sink = root_of(row["SinkConnectionSettingsName"].text())});
    try {
      if (triggers_of(row).empty() && is_enabled(row))
        found.warnings.push_back(prefix_of(found.task) +
                                 "TriggerName: it names no trigger, so no run takes the row");
      priority_of(row);
    } catch (const Error& error) {
      found.errors.push_back(prefix_of(found.task) + error.message());
    }
    return found;
  }

  /// Rows may come before their connections do, or be run on another machine.
  Root root_of(const std::string& name) {
    try {
      return name.empty() ? Root() : roots_.named(name);
    } catch (const Error&) {
      return {};
    }
  }

  Refuse refuse_;
  Roots roots_;
  std::vector<std::string> errors_;
  std::vector<std::string> warnings_;
};

/// Checks and reports what differs, and drops the rows that were removed.
void review(Role role, const std::vector<Cells>& before, std::vector<Cells>& after, Checker& checker,
            Outcome& outcome) {
  std::set<int64_t> ids;
  std::set<std::string> columns;
  if (!before.empty()) {
    for (const std::string& column : member_names(before[0])) columns.insert(to_lower(column));
  }
  for (size_t i = 0; i < after.size(); ++i) {
    const Cells* old = i < before.size() ? &before[i] : nullptr;
    const Cells& row = after[i];
    const std::optional<int64_t> id = id_of(row);
    if (id && !ids.insert(*id).second && old == nullptr) {
      throw Error(ErrorKind::config, fmt::format("two rows would have the Id {}", *id),
                  "leave the Id out, and the row gets a new one");
    }
    if (old != nullptr && row.is_null()) outcome.changes.push_back({"removed", role, *old});
    if (row.is_null() || (old != nullptr && row == *old)) continue;
    checker.check(role, row, old);
    outcome.changes.push_back({old != nullptr ? "updated" : "added", role, row});
    for (const std::string& column : before.empty() ? std::vector<std::string>() : member_names(row)) {
      if (find_known(columns_of(role), column) == nullptr && columns.insert(to_lower(column)).second)
        outcome.notes.push_back(fmt::format("the table has a new column, {}", quote(column)));
    }
  }
  std::erase_if(after, [](const Cells& row) { return row.is_null(); });
}

}  // namespace

std::optional<Role> role_of(const std::vector<std::string>& columns) {
  std::optional<Role> role;
  for (const std::string& column : columns) {
    // Many other tables have an Id, a TaskId or a Name.
    const KnownColumn* known = find_known(main_columns, trim(column));
    if (known != nullptr && known->kind != CellKind::id && known->kind != CellKind::integer)
      return Role::main;
    if (equals_ignoring_case(trim(column), "ConnectionSettings")) role = Role::connection;
  }
  return role;
}

KnownColumns columns_of(Role role) {
  return role == Role::main ? KnownColumns(main_columns) : KnownColumns(connection_columns);
}

std::vector<Cells>& rows_of(Tables& tables, Role role) {
  return role == Role::main ? tables.rows : tables.connections;
}

std::string object_label(const Json& settings) {
  const TableName name = table_of(settings);
  if (!name.table.empty()) return name.schema.empty() ? name.table : name.schema + '.' + name.table;
  std::string path;
  for (const char* key : {"container", "fileSystem", "bucketName", "folderPath", "fileName"})
    path = join_path(path, member_of(settings, key).text());
  return path;
}

bool has_source(const Cells& row, const std::string& pattern) {
  const Json settings = nested(row["SourceObjectSettings"]);
  const TableName name = table_of(settings);
  if (!name.table.empty()) return names_table(pattern, name.schema, name.table);
  const std::string path = object_label(settings);
  const std::string file(base_name(path));
  return names_table(pattern, "", path) || names_table(pattern, "", file) ||
         names_table(pattern, "", file.substr(0, file.find('.')));
}

Json summarize(const Cells& row, Role role) {
  if (role == Role::connection) return summarize_connection(row);
  const Json loading = nested(row["DataLoadingBehaviorSettings"]);
  const Json triggers = nested(row["TriggerName"]);
  std::vector<std::string> trigger_names;
  for (const Json& trigger : triggers.is_array() ? triggers.items() : std::vector{triggers})
    trigger_names.push_back(trigger.text());
  const bool is_delta = equals_ignoring_case(member_of(loading, "dataLoadingBehavior").text(), "DeltaLoad");
  return Json::object({{"id", row["Id"]},
                       {"source", object_label(nested(row["SourceObjectSettings"]))},
                       {"sink", object_label(nested(row["SinkObjectSettings"]))},
                       {"load", is_delta ? "DeltaLoad" : "FullLoad"},
                       {"watermark", member_of(loading, "watermarkColumnName")},
                       {"start", member_of(loading, "watermarkColumnStartValue")},
                       {"triggers", join(trigger_names, ",")},
                       {"task_id", row["TaskId"]},
                       {"enabled", seems_enabled(row)}});
}

Outcome rehearse(const Tables& before, Tables& after, Refuse refuse, const Connections& connections,
                 const Edit& edit) {
  Outcome outcome;
  edit(after, outcome);
  Checker checker(refuse, Roots(after.connections, connections));
  review(Role::main, before.rows, after.rows, checker, outcome);
  review(Role::connection, before.connections, after.connections, checker, outcome);
  for (std::string& warning : checker.finish()) outcome.warnings.push_back(std::move(warning));
  return outcome;
}

Outcome save(Store& store, Store::IfMissing if_missing, Refuse refuse, const Connections& connections,
             const Edit& edit) {
  Outcome outcome;
  const std::vector<int64_t> ids = store.edit(if_missing, [&](const Tables& before, Tables& after) {
    outcome = rehearse(before, after, refuse, connections, edit);
  });
  auto id = ids.begin();
  for (Outcome::Changed& changed : outcome.changes) {
    if (changed.role == Role::main && !id_of(changed.row) && id != ids.end()) changed.row.set("Id", *id++);
  }
  return outcome;
}

Cells patched(Cells row, const Json& patch, Role role) {
  const Cells given = to_cells(patch, columns_of(role));
  for (const auto& [column, cell] : given.members()) {
    const Json& old_cell = member_of(row, column);
    const Json old = nested(old_cell);
    const Json value = nested(cell);
    const KnownColumn* known = find_known(columns_of(role), column);
    if (known != nullptr && known->kind == CellKind::json && value.is_object() && !old.is_object() &&
        !trim(old.text()).empty() && old.text() != "null") {
      throw Error(ErrorKind::config, fmt::format("{} holds no JSON object to change", column),
                  fmt::format("replace all of it: add --unset {}", column));
    }
    // A cell that stays the same keeps its spelling.
    const Json result = merged(old, value);
    if (!old_cell.is_null() && (result == old || is_same_cell(old_cell, cell))) continue;
    set_member(row, column, value.is_object() ? Json(result.dump()) : cell);
  }
  return row;
}

Json patch_of(const Cells& row, std::string_view assignment, Role role) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw Error(ErrorKind::usage, fmt::format("{} sets nothing", quote(assignment)),
                "write it as COLUMN=VALUE or COLUMN.KEY=VALUE");
  }
  const std::vector<std::string_view> keys = parse_path(assignment.substr(0, equals));
  const std::string_view text = assignment.substr(equals + 1);
  const KnownColumn* known = find_known(columns_of(role), keys[0]);
  if (known != nullptr && known->kind != CellKind::json && keys.size() > 1)
    throw Error(ErrorKind::usage, fmt::format("{} holds no JSON, so it has no keys", known->name));
  Json old = nested(member_of(row, keys[0]));
  for (size_t i = 1; i < keys.size(); ++i) old = Json(member_of(old, keys[i]));

  Json value = text;
  try {
    Json parsed = Json::parse(text);
    if (!old.is_string() || !(parsed.is_number() || parsed.is_boolean())) value = std::move(parsed);
  } catch (const Error& error) {
    // Other text may start so too, as a dated folder does.
    if (text.starts_with("{\"") || text.starts_with("[\"")) throw error.within(assignment.substr(0, equals));
  }
  for (size_t i = keys.size(); i-- > 0;) value = Json::object({{std::string(keys[i]), value}});
  return value;
}

std::optional<Cells> without(Cells row, std::string_view path, Role role) {
  const std::vector<std::string_view> keys = parse_path(path);
  const KnownColumn* known = find_known(columns_of(role), keys[0]);
  if (known != nullptr && known->kind == CellKind::id) throw Error(ErrorKind::usage, "a row keeps its Id");
  Json value = nested(member_of(row, keys[0]));
  if (value.is_null() || (keys.size() > 1 && !erase_path(value, std::span(keys).subspan(1))))
    return std::nullopt;
  set_member(row, keys[0], keys.size() > 1 ? Json(value.dump()) : Json());
  return row;
}

}  // namespace inlet::control_table
