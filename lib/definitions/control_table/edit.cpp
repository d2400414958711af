#include "definitions/control_table/edit.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "definitions/control_table/roots.h"
#include "definitions/control_table/summary.h"
#include "definitions/syntax.h"

namespace inlet::control_table {
namespace {

constexpr size_t messages_max = 20;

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

}  // namespace inlet::control_table
