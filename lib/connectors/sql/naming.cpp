#include "connectors/sql/naming.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace inlet::sql {
namespace {

/// Escapes the separators of an object's name.
std::string escaped(std::string_view part) {
  return replace_all(replace_all(replace_all(part, "%", "%25"), "/", "%2F"), ".", "%2E");
}

std::string dotted(const TableName& name) {
  return name.schema.empty() ? name.table : name.schema + "." + name.table;
}

std::string shown(const std::optional<std::string>& value) {
  if (!value) return "NULL";
  return value->size() <= 40 && is_json_number(*value) ? *value : quote(*value);
}

}  // namespace

SourceIdentity identity_of(std::string_view scheme, std::string_view database, const TableName& name,
                           const std::string& query) {
  const TableName named = query.empty() ? name : TableName{"", name.table.empty() ? "query" : name.table};
  return {.name = fmt::format("{}/{}", database, dotted(named)),
          .object = fmt::format("{}:{}/{}", scheme, escaped(database),
                                dotted({escaped(named.schema), escaped(named.table)})),
          .filter = query};
}

std::vector<std::string> names_at(const Schema& schema, const std::vector<size_t>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const size_t column : columns) names.push_back(schema[column].name);
  return names;
}

Error unnamed_table(std::string_view product) {
  return {ErrorKind::config, fmt::format("the {} source names no table", product), "give --table or --query"};
}

Error missing_table(const TableName& wanted, std::string_view database,
                    const std::vector<TableName>& tables) {
  std::vector<std::string> bare;
  std::vector<std::string> full;
  for (const TableName& table : tables) {
    bare.push_back(table.table);
    full.push_back(dotted(table));
  }
  std::optional<std::string> meant = nearest(dotted(wanted), full);
  if (const std::optional<std::string> table = nearest(wanted.table, bare); table && !meant) {
    meant = full[std::ranges::find(bare, *table) - bare.begin()];
  }
  return {ErrorKind::source,
          fmt::format("there is no table or view {} in {}", quote(dotted(wanted)), quote(database)),
          meant ? fmt::format("did you mean {}?", quote(*meant)) : "check the name and the database"};
}

Error not_a_table(const TableName& name) {
  return {ErrorKind::destination, fmt::format("{} is not an ordinary table", quote(name.table)),
          "name a table that has transactions, or something that does not exist yet"};
}

Error changing_columns(const SourceIdentity& source) {
  return Error(ErrorKind::source, fmt::format("the columns of {} are being changed", quote(source.name)),
               "run again when that is done")
      .as_retryable();
}

BadRow RowText::bad_row(const std::vector<size_t>& key, size_t column, std::string_view fault,
                        std::string hint) const {
  return {.where = label(key),
          .column = names[column],
          .reason = fmt::format("{} {}", quote(values[column].value_or("")), fault),
          .hint = std::move(hint),
          .raw = json()};
}

std::string RowText::label(const std::vector<size_t>& key) const {
  constexpr size_t stand_ins = 3;
  std::vector<std::string> parts;
  for (size_t i = 0; i < (key.empty() ? std::min(stand_ins, names.size()) : key.size()); ++i) {
    const size_t column = key.empty() ? i : key[i];
    parts.push_back(fmt::format("{}={}", names[column], shown(values[column])));
  }
  return "row with " + join(parts, ", ");
}

std::string RowText::json() const {
  Json row = Json::object();
  for (size_t i = 0; i < names.size(); ++i) row.set(names[i], values[i]);
  return row.dump();
}

}  // namespace inlet::sql
