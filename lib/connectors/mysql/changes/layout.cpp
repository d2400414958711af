#include "connectors/mysql/changes/layout.h"

#include <algorithm>

#include "columns/widen.h"
#include "connectors/mysql/columns.h"
#include "connectors/mysql/spelling.h"

namespace inlet::mysql::binlog {
namespace {

Type type_read_from(std::string_view type) {
  // The labels of an ENUM or SET may be bytes.
  if (type.ends_with(" COLLATE binary")) return TypeId::binary;
  // Only a destination takes it for a boolean.
  return type == "tinyint(1)" ? TypeId::int8 : column_of_type({}, type).field.type;
}

/// The size of a VARCHAR or a TEXT, or of their binary kinds; -1 for any other type. A TEXT counts bytes, of
/// which a character has up to `character_bytes`.
int64_t string_capacity(const Spelling& type, int character_bytes) {
  if (type.name == "varchar" || type.name == "char") return type.number(0) * character_bytes;
  if (type.name == "varbinary" || type.name == "binary") return type.number(0);
  const int rank = std::max(type.rank({"tiny", "", "medium", "long"}, "text"),
                            type.rank({"tiny", "", "medium", "long"}, "blob"));
  return rank < 0 ? -1 : (int64_t{1} << 8 * (rank + 1)) - 1;
}

/// Even a strict sql_mode cuts trailing spaces to make a value fit.
bool keeps_strings(const Spelling& before, const Spelling& after) {
  if (after.name == "binary") return before.name == "binary" && before.number(0) == after.number(0);
  if (after.name == "char" && before.name != "char") return false;
  const bool counts_bytes = after.name.ends_with("text");
  return string_capacity(before, counts_bytes ? 4 : 1) <= string_capacity(after, 1);
}

bool keeps_labels(const Spelling& before, const Spelling& after) {
  const std::vector<std::string> labels = labels_of(after.arguments);
  auto next = labels.begin();
  for (const std::string& label : labels_of(before.arguments)) {
    // A SET shows its members in the order of its labels.
    next = std::find(before.name == "set" ? next : labels.begin(), labels.end(), label);
    if (next == labels.end()) return false;
  }
  return true;
}

bool keeps_type(std::string_view type_before, std::string_view type_after, bool is_strict) {
  const Spelling before(type_before), after(type_after);
  const Type held = type_read_from(type_before), holder = type_read_from(type_after);
  if (widened(held, holder) != holder) return false;
  const auto integer_rank = [](const Spelling& type) {
    return type.rank({"tiny", "small", "medium", "", "big"}, "int");
  };
  if (integer_rank(before) >= 0 && integer_rank(after) >= 0) {
    const int signs = static_cast<int>(before.is_unsigned()) - static_cast<int>(after.is_unsigned());
    return is_strict || (signs >= 0 && integer_rank(after) >= integer_rank(before) + signs);
  }
  if (after.name == "decimal" && holder.id == TypeId::decimal && before.name != "bit" &&
      before.name != "year")
    return is_strict || before.is_unsigned() || !after.is_unsigned();
  if (string_capacity(before, 1) >= 0 && string_capacity(after, 1) >= 0) return keeps_strings(before, after);
  if (before.name != after.name) return false;
  if (before.name == "enum" || before.name == "set") return keeps_labels(before, after);
  if (held.is_timestamp() || before.name == "bit") return before.number(0) <= after.number(0);
  const auto fills = [](const Spelling& type) { return type.rest.find("zerofill") != npos; };
  return before.name == "year" ||
         (before.arguments == after.arguments && before.is_unsigned() == after.is_unsigned() &&
          fills(before) == fills(after));
}

}  // namespace

Layout Layout::from_json(const Json& json) {
  Layout layout = {.server = json["server"].as_string(),
                   .database = json["database"].as_string(),
                   .table = json["table"].as_string(),
                   .charset = json["charset"].as_string(),
                   .key = json["key"].as_strings(),
                   .dropped = json["dropped"].as_strings()};
  for (const Json& column : json["columns"].items()) {
    layout.columns.push_back({column["name"].as_string(), column["type"].as_string(),
                              column["charset"].string_or(), column["required"].bool_or(false),
                              column["counts"].bool_or(false), column["altered"].bool_or(false)});
  }
  return layout;
}

Json Layout::to_json() const {
  Json list = Json::array();
  for (const LayoutColumn& column : columns) {
    Json item = Json::object({{"name", column.name}, {"type", column.type}});
    if (!column.charset.empty()) item.set("charset", column.charset);
    if (column.is_required) item.set("required", true);
    if (column.counts) item.set("counts", true);
    if (column.is_altered) item.set("altered", true);
    list.push(std::move(item));
  }
  return Json::object({{"server", server},
                       {"database", database},
                       {"table", table},
                       {"charset", charset},
                       {"columns", std::move(list)},
                       {"key", key},
                       {"dropped", dropped}});
}

const LayoutColumn* Layout::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      columns, [&](const LayoutColumn& column) { return equals_ignoring_case(column.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

Schema Layout::schema(std::string_view prefix) const {
  Schema fields;
  for (const LayoutColumn& column : columns) {
    fields.push_back({.name = column.name,
                      .type = type_read_from(column.type),
                      .declared = column.is_altered ? "" : std::string(prefix) + column.type});
  }
  return fields;
}

bool is_capturable(std::string_view type) {
  const Spelling spelling(type);
  // MariaDB marks times in its old format, whose sizes the log does not give.
  if (spelling.rest.find("mariadb-5.3") != npos || type.starts_with("year(2)")) return false;
  return type_read_from(type).id != TypeId::string || string_capacity(spelling, 1) >= 0 ||
         spelling.rank({"decimal", "time", "enum", "set", "json", "uuid", "inet4", "inet6"}, "") >= 0;
}

bool keeps_values(const LayoutColumn& before, const LayoutColumn& after, bool is_strict) {
  if (after.counts && !before.counts) return false;
  // A TIMESTAMP may replace NULL by the time in any mode.
  if (after.is_required && !before.is_required && (!is_strict || after.type.starts_with("timestamp")))
    return false;
  if (before.charset != after.charset && after.charset != "utf8mb4" && !is_strict) return false;
  return before.type == after.type || keeps_type(before.type, after.type, is_strict);
}

}  // namespace inlet::mysql::binlog
