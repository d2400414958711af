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

}  // namespace inlet::control_table
