#pragma once

#include <map>
#include "control_table.h"
#include "definitions/control_table/import.h"

namespace inlet::cmd {

/// The rows that a command line or JSON names.
class Chooser {
 public:
  Chooser(const Arguments& arguments, const std::vector<std::string>& ids);

  bool empty() const;
  control_table::Role role() const {
    return arguments_.has("--connection") ? control_table::Role::connection : control_table::Role::main;
  }

  /// The rows that the command line names, or if it names none, the one that `given` does. They are those of
  /// `tables`.
  std::vector<control_table::Cells*> choose(control_table::Tables& tables,
                                            const control_table::GivenRow& given);

  /// Call it before the first choice among these tables.
  void index(const control_table::Tables& tables);

 private:
  Error missing(const std::string& which, std::string_view option) const;

  control_table::Cells* find_row(control_table::Tables& tables, int64_t id) const;

  control_table::Cells* find_connection(control_table::Tables& tables, const std::string& name) const;

  const Arguments& arguments_;
  std::vector<int64_t> ids_;
  std::map<int64_t, size_t> places_;
};

}  // namespace inlet::cmd
