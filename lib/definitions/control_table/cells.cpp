#include "definitions/control_table/cells.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "columns/parse.h"

namespace inlet::control_table {
namespace {

const Json::Member* find_member(const Json& object, std::string_view name) {
  if (!object.is_object()) return nullptr;
  const Json::Member* found = nullptr;
  for (const Json::Member& member : object.members()) {
    if (member.first == name) return &member;
    if (found == nullptr && equals_ignoring_case(member.first, name)) found = &member;
  }
  return found;
}

Json to_cell(const Json& value, const KnownColumn* column) {
  Json cell = value.is_object() || value.is_array() ? Json(value.dump()) : value;
  if (column == nullptr || cell.is_null()) return cell;
  if (column->kind == CellKind::text || column->kind == CellKind::json) return cell.text();
  const std::string_view text = trim(cell.text());
  if (text.empty()) return {};
  if (column->kind == CellKind::flag) {
    if (bool flag = false; parse_boolean(text, flag)) return flag ? 1 : 0;
    // Spreadsheets and data frames write 1.0.
    if (int64_t number = 0; parse_integer(text, number) && (number == 0 || number == 1)) return number;
  } else if (int64_t number = 0; parse_integer(text, number)) {
    return number;
  }
  throw Error(ErrorKind::config, fmt::format("{} cannot be {}", column->name, quote(text)),
              column->kind == CellKind::flag ? "give 1 or 0" : "give a whole number");
}

Error bad_cell(std::string_view column, std::string_view expected, const Json& cell) {
  return {ErrorKind::config, fmt::format("{}: expected {}, not {}", column, expected,
                                         quote(cell.is_string() ? cell.text() : cell.dump()))};
}

}  // namespace

const KnownColumn* find_known(KnownColumns columns, std::string_view name) {
  const auto found = std::ranges::find_if(
      columns, [&](const KnownColumn& column) { return equals_ignoring_case(column.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

const Json& member_of(const Json& object, std::string_view name) {
  static const Json absent;
  const Json::Member* member = find_member(object, name);
  return member != nullptr ? member->second : absent;
}

void set_member(Json& object, std::string_view name, Json value) {
  const Json::Member* member = find_member(object, name);
  object.set(member != nullptr ? std::string_view(member->first) : name, std::move(value));
}

std::optional<int64_t> id_of(const Cells& row) {
  int64_t id = 0;
  return parse_integer(row["Id"].text(), id) ? std::optional(id) : std::nullopt;
}

bool is_enabled(const Cells& row) {
  const Json& cell = member_of(row, "CopyEnabled");
  const std::string text = to_lower(trim(cell.text()));
  if (text == "1" || text == "true") return true;
  if (text.empty() || text == "0" || text == "false") return false;
  throw bad_cell("CopyEnabled", "1 or 0", cell);
}

int64_t priority_of(const Cells& row) {
  const Json& cell = member_of(row, "TaskId");
  const std::string_view text = trim(cell.text());
  if (text.empty()) return 0;
  if (const auto priority = whole_number<int64_t>(text)) return *priority;
  throw bad_cell("TaskId", "a whole number", cell);
}

/// Data Factory only searches the text, so a list that someone typed without brackets works there too.
std::vector<std::string> triggers_of(const Cells& row) {
  const Json list = nested(member_of(row, "TriggerName"));
  std::vector<std::string> names;
  if (list.is_array() && std::ranges::all_of(list.items(), &Json::is_string)) return list.as_strings();
  if (list.is_array() || list.is_object() || list.text().find_first_of("[]") != std::string::npos)
    throw bad_cell("TriggerName", R"(a list such as ["Manual"])", list);
  const std::string text = replace_all(list.text(), "\"", "");
  for (const std::string_view name : split(text, ',')) {
    if (!trim(name).empty()) names.emplace_back(trim(name));
  }
  return names;
}

bool is_same_cell(const Json& a, const Json& b) {
  if (a.is_null() || b.is_null()) return a.is_null() == b.is_null();
  if (a.is_boolean() == b.is_boolean()) return a.text() == b.text();
  bool other = false;
  return parse_boolean((a.is_boolean() ? b : a).text(), other) && other == (a.is_boolean() ? a : b).as_bool();
}

Cells to_cells(const Json& document, KnownColumns columns) {
  Cells row = Json::object();
  for (const auto& [name, value] : document.members()) {
    if (trim(name).empty()) throw Error(ErrorKind::config, "a column has no name", "name it, or remove it");
    const KnownColumn* known = find_known(columns, trim(name));
    const std::string_view column = known != nullptr ? known->name : name;
    if (find_member(row, column) != nullptr)
      throw Error(ErrorKind::config, fmt::format("the column {} is given twice", quote(name)), "remove one");
    row.set(column, to_cell(value, known));
  }
  return row;
}

Json nested(const Json& cell) {
  const std::string_view text = trim(cell.text());
  if (!cell.is_string() || !(text.starts_with('{') || text.starts_with('['))) return cell;
  try {
    return Json::parse(text);
  } catch (const Error&) {
    return cell;
  }
}

Json to_document(const Cells& row, KnownColumns columns) {
  Json document = Json::object();
  for (const auto& [name, cell] : row.members()) {
    const KnownColumn* known = find_known(columns, name);
    if (known == nullptr || (known->kind == CellKind::json && !cell.is_null())) {
      document.set(name, nested(cell));
    } else if (bool flag = false; known->kind == CellKind::flag && parse_boolean(cell.text(), flag)) {
      document.set(name, flag ? 1 : 0);
    } else if (!cell.is_null()) {
      document.set(name, cell);
    }
  }
  return document;
}

}  // namespace inlet::control_table
