#pragma once

#include "control_table.h"

namespace inlet::cmd {

/// The options of add and set that stand for a change to a row.
Parameters row_parameters();

/// What the command line says a row is to have.
class Changes {
 public:
  Changes(const Arguments& arguments, std::vector<std::string> assignments, Context& context);

  bool empty() const { return patch_.members().empty() && assignments_.empty() && !query_; }

  control_table::Cells apply(control_table::Cells row, control_table::Role role) const;

  std::vector<control_table::NamedEnd> ends;

 private:
  void read_loading(const Arguments& arguments);

  void read_writing(const Arguments& arguments);

  Json patch_;
  std::optional<std::string> query_;
  std::vector<std::string> assignments_;
};

inline Json wrapped(const char* key, Json value) { return Json::object({{key, std::move(value)}}); }

}  // namespace inlet::cmd
