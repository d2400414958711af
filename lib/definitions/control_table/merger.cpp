#include "definitions/control_table/merger.h"

#include <algorithm>

#include "base/text.h"
#include "definitions/control_table/summary.h"

namespace inlet::control_table {
namespace {

std::string source_of(const Cells& row) { return object_label(nested(row["SourceObjectSettings"])); }

/// What makes two rows without Ids the same row, whatever else was edited.
std::string identity_of(const Cells& row, Role role) {
  if (role == Role::connection) return "@" + row["Name"].text();
  return Json(std::vector{row["TopLevelPipelineName"].text(), row["SourceConnectionSettingsName"].text(),
                          source_of(row), row["SinkConnectionSettingsName"].text(),
                          object_label(nested(row["SinkObjectSettings"]))})
      .dump();
}

/// Whatever the order of keys, which a column of a JSON type does not keep.
bool is_same_json(const Json& a, const Json& b) {
  if (a.is_array() && b.is_array()) return std::ranges::equal(a.items(), b.items(), is_same_json);
  if (!a.is_object() || !b.is_object()) return a == b;
  return a.members().size() == b.members().size() &&
         std::ranges::all_of(a.members(), [&](const auto& member) {
           const Json* other = b.find(member.first);
           return other != nullptr && is_same_json(member.second, *other);
         });
}

/// The old row keeps its Id, and those of the user's own columns that the new one does not mention.
Cells overwritten(Cells old, Cells row, Role role) {
  for (const KnownColumn& column : columns_of(role)) {
    if (row.find(column.name) == nullptr && old.find(column.name) != nullptr) row.set(column.name, {});
  }
  for (const auto& [column, cell] : row.members()) {
    const Json& held = member_of(old, column);
    const bool is_same =
        !held.is_null() && (is_same_cell(held, cell) || is_same_json(nested(held), nested(cell)));
    if (column != "Id" && !is_same) set_member(old, column, cell);
  }
  return old;
}

}  // namespace

Merger::Merger(Tables& tables, ImportRules rules, Outcome& outcome)
    : tables_(tables),
      rules_(rules),
      outcome_(outcome),
      old_rows_(tables.rows.size()),
      old_connections_(tables.connections.size()) {
  for (const Role role : {Role::main, Role::connection}) {
    for (size_t i = 0; i < rows(role).size(); ++i) by_identity_.emplace(identity_of(rows(role)[i], role), i);
  }
  for (size_t i = 0; i < old_rows_; ++i) {
    if (const std::optional<int64_t> id = id_of(tables.rows[i])) by_id_.emplace(*id, i);
  }
}

void Merger::insert(const GivenRow& given) try {
  Cells row = to_cells(given.content, columns_of(given.role));
  // Nothing refers to a connection by its Id.
  if (rules_.renumbers || given.role == Role::connection) row.erase("Id");
  if (const std::optional<int64_t> id = id_of(row)) return insert_numbered(std::move(row), *id);

  std::vector<Cells>& table = rows(given.role);
  auto [match, end] = by_identity_.equal_range(identity_of(row, given.role));
  while (match != end && table[match->second].is_null()) ++match;
  if (match == end) return table.push_back(std::move(row));
  Cells& old = table[match->second];
  by_identity_.erase(match);
  Cells result = overwritten(old, std::move(row), given.role);
  if (result == old) {
    ++kept_;
  } else if (rules_.replaces) {
    old = std::move(result);
  } else {
    ++differing_;
  }
} catch (const Error& error) {
  throw error.within(given.where);
}

void Merger::insert_numbered(Cells row, int64_t id) {
  const auto [place, is_new] = by_id_.emplace(id, tables_.rows.size());
  if (is_new || tables_.rows[place->second].is_null()) {
    place->second = tables_.rows.size();
    return tables_.rows.push_back(std::move(row));
  }
  Cells& old = tables_.rows[place->second];
  const bool is_old = place->second < old_rows_;
  if (!is_old || (!rules_.replaces && source_of(old) != source_of(row))) {
    throw Error(ErrorKind::config,
                fmt::format("the Id {} is that of the row for {}", id, quote(source_of(old))),
                fmt::format("add the rows under other Ids with --new-ids{}",
                            is_old ? ", or overwrite that one with --replace" : ""));
  }
  Cells result = overwritten(old, std::move(row), Role::main);
  if (result == old) ++kept_;
  old = std::move(result);
}

void Merger::remove(Role role, size_t index) {
  if (rules_.replaces || index >= (role == Role::main ? old_rows_ : old_connections_)) {
    rows(role)[index] = {};
  } else {
    ++undeleted_;
  }
}

void Merger::finish() {
  if (kept_ > 0) outcome_.notes.push_back(fmt::format("the tables had {} already", count_of(kept_, "row")));
  if (differing_ > 0) {
    warn(fmt::format(
        "kept the edits and watermarks of {} that the file has otherwise; --replace overwrites them",
        count_of(differing_, "row")));
  }
  if (undeleted_ > 0)
    warn(fmt::format("kept {} that the script deletes; --replace lets it", count_of(undeleted_, "row")));
}

}  // namespace inlet::control_table
