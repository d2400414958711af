#include "definitions/control_table/patch.h"

#include <algorithm>

#include "base/text.h"
#include "definitions/syntax.h"

namespace inlet::control_table {
namespace {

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

}  // namespace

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
