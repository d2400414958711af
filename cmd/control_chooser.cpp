#include "control_chooser.h"

#include <algorithm>
#include "base/text.h"
#include "columns/parse.h"
#include "definitions/control_table/summary.h"

namespace inlet::cmd {

using control_table::Cells;
using control_table::GivenRow;
using control_table::Role;
using control_table::Tables;

Chooser::Chooser(const Arguments& arguments, const std::vector<std::string>& ids) : arguments_(arguments) {
  for (const std::string& word : ids) {
    for (const std::string_view id : split(word, ',')) {
      if (parse_integer(id, ids_.emplace_back())) continue;
      throw Error(ErrorKind::usage, fmt::format("{} is not an Id", quote(id)),
                  "name rows by their Id, or by their source with --table");
    }
  }
  arguments.refuse_together("--connection", {"--table", "--all"});
  arguments.refuse_together("--all", {"--table"});
  if (!ids_.empty() && (arguments.has("--connection") || arguments.has("--all")))
    throw Error(ErrorKind::usage, "an Id cannot be used together with --connection or --all");
}

bool Chooser::empty() const {
  return ids_.empty() && role() == Role::main && !arguments_.has("--table") && !arguments_.has("--all");
}

std::vector<Cells*> Chooser::choose(Tables& tables, const GivenRow& given) {
  if (!empty() && role() == Role::connection)
    return {find_connection(tables, arguments_.text("--connection"))};
  if (empty() && given.role == Role::connection)
    return {find_connection(tables, control_table::member_of(given.content, "Name").text())};
  if (empty()) {
    int64_t id = 0;
    if (parse_integer(control_table::member_of(given.content, "Id").text(), id))
      return {find_row(tables, id)};
    throw Error(ErrorKind::usage, "the row has no Id", "give it one, or name rows on the command line");
  }
  std::vector<Cells*> rows;
  rows.reserve(ids_.size());
  for (const int64_t id : ids_) rows.push_back(find_row(tables, id));
  for (const std::string& pattern : arguments_.all("--table")) {
    const size_t count = rows.size();
    for (Cells& row : tables.rows) {
      if (control_table::has_source(row, pattern)) rows.push_back(&row);
    }
    if (rows.size() == count) throw missing(fmt::format("for the source {}", quote(pattern)), "");
  }
  for (size_t i = 0; arguments_.has("--all") && i < tables.rows.size(); ++i) rows.push_back(&tables.rows[i]);
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  return rows;
}

void Chooser::index(const Tables& tables) {
  places_.clear();
  for (size_t i = 0; i < tables.rows.size(); ++i) {
    if (const std::optional<int64_t> id = control_table::id_of(tables.rows[i])) places_.emplace(*id, i);
  }
}

Error Chooser::missing(const std::string& which, std::string_view option) const {
  return {
      ErrorKind::config, fmt::format("there is no row {}, so nothing was changed", which),
      fmt::format("see the rows: inlet control-table list{}{}", option, options_of(read_place(arguments_)))};
}

Cells* Chooser::find_row(Tables& tables, int64_t id) const {
  if (!places_.contains(id)) throw missing(fmt::format("with the Id {}", id), "");
  return &tables.rows[places_.at(id)];
}

Cells* Chooser::find_connection(Tables& tables, const std::string& name) const {
  for (Cells& row : tables.connections) {
    if (!row.is_null() && row["Name"].text() == name) return &row;
  }
  throw missing(fmt::format("for the connection {}", quote(name)), " --connections");
}

}  // namespace inlet::cmd
