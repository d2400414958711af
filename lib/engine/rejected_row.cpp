#include "engine/rejected_row.h"

#include "base/error.h"
#include "base/text.h"

namespace inlet {
namespace {

/// Null if the text is no JSON object.
Json record_in(const std::string& raw) {
  try {
    Json record = Json::parse(raw);
    return record.is_object() ? record : Json();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

BadRow with_only(const ColumnChoice& copied, BadRow row) {
  if (copied.has_all()) return row;
  const Json record = record_in(row.raw);
  Json kept = Json::object();
  for (const auto& [name, value] : record.members()) {
    if (copied.has(name)) {
      kept.set(name, value);
    } else if (const size_t label = row.where.find("row with ");
               label != npos && row.where.find(" " + name + "=", label) != npos) {
      row.where = row.where.substr(0, label) + "a row";
    }
  }
  row.raw = record.is_null() ? "" : kept.dump();
  const bool is_copied = copied.has(row.column) || copied.has(row.column.substr(0, row.column.find('.')));
  if (!row.column.empty() && !is_copied) row.reason = "a value that is not to be copied cannot be read";
  // The fault of a whole record may quote any part of it.
  if (const size_t quoted = row.reason.find(" '"); row.column.empty() && quoted != npos)
    row.reason = row.reason.substr(0, quoted) + " ...";
  return row;
}

Json rejected_line(const std::string& task, const BadRow& row) {
  Json line = Json::object({{"task", task},
                            {"where", row.where},
                            {"column", row.column},
                            {"reason", row.reason},
                            {"raw", row.raw}});
  if (!is_utf8(row.raw)) line.set("raw_base64", to_base64(row.raw));
  return line;
}

}  // namespace inlet
