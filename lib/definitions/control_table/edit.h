#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "definitions/control_table/cells.h"

// What every command that changes the control tables shares: it checks the rows, saves them, and reports.
namespace inlet::control_table {

enum class Role { main, connection };

/// The table that has these columns, if they tell.
std::optional<Role> role_of(const std::vector<std::string>& columns);
KnownColumns columns_of(Role role);
std::vector<Cells>& rows_of(Tables& tables, Role role);

/// A row that a file or the user gave.
struct GivenRow {
  Role role;
  /// Cells, or a document.
  Json content;
  /// For messages: "'rows.csv' row 3".
  std::string where = {};
};

/// What object settings name, for people and for telling rows apart: "sales.orders" or "raw/in/orders.csv".
std::string object_label(const Json& settings);
/// Whether a `--table` pattern names the row's source.
bool has_source(const Cells& row, const std::string& pattern);
/// A row in a line, without any password.
Json summarize(const Cells& row, Role role);

struct Outcome {
  struct Changed {
    /// "added", "updated" or "removed".
    std::string status;
    Role role;
    Cells row;
  };
  std::vector<Changed> changes = {};
  std::vector<std::string> warnings = {};
  std::vector<std::string> notes = {};
};

/// Which faulty rows stop an edit. One that was as faulty before never does, so that it can be disabled.
enum class Refuse { any, enabled, none };

/// Leaves each row at its index: it appends new ones, and makes those to remove null. It may be called twice.
using Edit = std::function<void(Tables& tables, Outcome& outcome)>;

/// Edits `after`, a copy of `before`. Throws one error that lists the faults of the rows added or changed.
Outcome rehearse(const Tables& before, Tables& after, Refuse refuse, const Connections& connections,
                 const Edit& edit);
/// The same on a store's tables, all or nothing.
Outcome save(Store& store, Store::IfMissing if_missing, Refuse refuse, const Connections& connections,
             const Edit& edit);

/// The row with each member of `patch`. Objects are merged at any depth, so other keys survive.
Cells patched(Cells row, const Json& patch, Role role);
/// The patch for `COLUMN[.KEY]...=VALUE`. VALUE is JSON if it can be, except where the row has a string.
Json patch_of(const Cells& row, std::string_view assignment, Role role);
/// The row without `COLUMN[.KEY]...`. None if it has no such thing.
std::optional<Cells> without(Cells row, std::string_view path, Role role);

}  // namespace inlet::control_table
