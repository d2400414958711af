#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "definitions/control_table/cells.h"
#include "task/source.h"

// All that differs between the databases that can hold control tables, beyond their sink's session.
namespace inlet::control_table {

struct NewColumn {
  /// As it is to be created.
  std::string name;
  CellKind kind;
};

/// In the patterns, `{0}`, `{1}` and so on stand for the SQL text that their comments list.
struct Flavor {
  /// As `--sql` spells it.
  std::string_view name;
  std::vector<std::string_view> schemes;
  bool has_schemas = true;
  /// Names without quotes mean lower case, so those that inlet creates are in it.
  bool folds_names = false;
  std::string (*quote_name)(std::string_view name);
  std::string (*quote_text)(std::string_view text);

  std::string_view id_type;
  std::string_view text_type;
  std::string_view boolean_type;
  std::string_view table_options = {};
  /// What comes before a new table's columns. The table, and its name again as a string.
  std::string_view create_table_start = "CREATE TABLE IF NOT EXISTS {0}";
  /// The schema, its name as a string, and the statement that creates it as one.
  std::string_view create_schema = "CREATE SCHEMA IF NOT EXISTS {0};\n";

  /// Keep other writers out until the transaction and its session end. The table.
  std::vector<std::string_view> locks = {};
  /// A condition: the cell holds exactly this text. The column, the parameter.
  std::string_view holds_text;
  /// Added to a condition, so that its statement's commit does not wait for the disk.
  std::string_view without_sync = {};
  /// Moves the numbering past Ids that were given. The table, the column, and both names again as strings.
  std::string_view renumber = {};

  std::string_view script_head = {};
  /// Sets a row's start value. The procedure, the table.
  std::string_view procedure;

  /// From `[SCHEMA.]TABLE`, in any database's quotes or none. `folded` gives the name to create.
  TableName parse_name(std::string_view text, bool folded) const;
  std::string qualified(const TableName& table) const;

  /// The members of `rows` that are none of `present`, each with a type that holds their values.
  std::vector<NewColumn> missing_columns(const std::vector<Cells>& rows, KnownColumns known,
                                         std::vector<std::string> present) const;
  /// Data Factory's columns, and then the others of `rows`.
  std::vector<NewColumn> all_columns(const std::vector<Cells>& rows, KnownColumns known) const;
  std::string definition(const NewColumn& column) const;
  std::string create_table(const TableName& table, const std::vector<NewColumn>& columns) const;
};

/// The parts of a name such as a.b, [a].[b] or `a`.`b`. None if it is not one. If it `folds`, those without
/// quotes are in lower case.
std::vector<std::string> split_name(std::string_view text, bool folds = false);

/// By its name or a URL's scheme. Null if there is none.
const Flavor* find_flavor(std::string_view name);
std::vector<std::string> flavor_names();

}  // namespace inlet::control_table
