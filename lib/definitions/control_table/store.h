#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/cancel.h"
#include "base/json.h"
#include "connections/connections.h"

namespace inlet::control_table {

/// Where the two control tables are.
struct Place {
  /// A database, as the user named it, or empty for the state file.
  std::string location = {};
  /// Either may have a schema before it.
  std::string main_table = "MainControlTable";
  std::string connection_table = "ConnectionControlTable";
};

/// The options that name the place in a command that a message suggests, each after a space.
std::string options_of(const Place& place);
/// The command that runs its rows.
std::string run_command_for(const Place& place);

/// One row, as an object with a member for each column: Data Factory's columns as it spells them, and others
/// as the database does. A cell is NULL, a number, a boolean or text; JSON in a cell is still text, since a
/// user may have saved any.
using Cells = Json;

struct Tables {
  std::vector<Cells> rows = {};
  std::vector<Cells> connections = {};
};

/// The control tables of one place. Not thread-safe. It connects at first use, and again after a failure.
class Store {
 public:
  virtual ~Store() = default;

  /// In order of `Id`, holding few at a time. Throws, with the command that creates it, if the table does not
  /// exist.
  virtual void read_rows(const std::function<void(Cells)>& take) = 0;
  /// None if that table does not exist.
  virtual std::optional<std::vector<Cells>> find_connection_rows() = 0;
  /// The same, but empty then.
  std::vector<Cells> fetch_connection_rows();

  /// The text of one cell of the main table. None if it is NULL or the row is gone.
  virtual std::optional<std::string> fetch_cell(int64_t id, const std::string& column) = 0;
  /// Sets it, unless it no longer holds `before`, so that a user's edit is never lost. A column of a JSON
  /// type may then spell it otherwise than `after`. The write may be lost if the server crashes, and is given
  /// up if another session keeps the row locked.
  virtual bool swap_cell(int64_t id, const std::string& column, const std::string& before,
                         const std::string& after) = 0;

  enum class IfMissing { fail, create };
  /// `after` starts as a copy of `before`.
  using Change = std::function<void(const Tables& before, Tables& after)>;
  /// Stores what `change` makes of the tables, all or nothing, while other writers wait. It may be called
  /// twice. A row with no `Id` is new, and gets one; a member that has no column gets one. Returns the new
  /// Ids, in the order of their rows.
  virtual std::vector<int64_t> edit(IfMissing if_missing, const Change& change) = 0;
};

/// The arguments outlive the store.
std::unique_ptr<Store> open_store(const Place& place, StateFile& state, const Connections& connections,
                                  const CancelToken& cancel);

}  // namespace inlet::control_table
