#include "connectors/sql/lookup.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "columns/format.h"
#include "connectors/sql/layout.h"

namespace inlet::sql {
namespace {

constexpr size_t listed_keys_max = 5000;

bool needs_no_escape(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return is_letter(c) || is_digit(c) || std::string_view(" _-.:@/+").find(c) != npos;
  });
}

/// Empty if the values cannot narrow the query.
std::string key_condition(const std::string& column, const Type& stored, const Column& values) {
  const bool are_integers = values.type().is_integer() && stored.is_integer();
  const bool are_texts = values.type().id == TypeId::string && stored.id == TypeId::string;
  if (values.size() == 0 || values.null_count() > 0 || !(are_integers || are_texts)) return "";
  std::set<std::string> literals;
  for (size_t row = 0; row < values.size() && literals.size() <= listed_keys_max; ++row) {
    if (are_texts && !needs_no_escape(values.bytes(row))) return "";
    literals.insert(are_texts ? enclose(values.bytes(row), '\'') : text_of(values, row));
  }
  if (literals.size() <= listed_keys_max)
    return fmt::format("{} IN ({})", column, join({literals.begin(), literals.end()}, ", "));
  if (are_texts) return "";
  int64_t lowest = INT64_MAX;
  int64_t highest = INT64_MIN;
  for (size_t row = 0; row < values.size(); ++row) {
    lowest = std::min(lowest, static_cast<int64_t>(values.integer(row)));
    highest = std::max(highest, static_cast<int64_t>(values.integer(row)));
  }
  return fmt::format("{} BETWEEN {} AND {}", column, lowest, highest);
}

}  // namespace

std::string lookup_query(const SinkDialect& dialect, const TableDescription& table, const Lookup& lookup) {
  const Schema stored = fields_of(table.columns);
  const auto field_named = [&](const std::string& name) -> const Field& {
    return stored[require_field(stored, name, "destination's column")];
  };
  std::vector<std::string> selected;
  std::vector<std::string> conditions;
  selected.reserve(lookup.columns.size() + 1);
  for (const std::string& name : lookup.columns) selected.push_back(dialect.quote(field_named(name).name));
  if (!lookup.end.empty()) {
    selected.push_back(dialect.quote(field_named(lookup.end).name));
    conditions.push_back(selected.back() + " IS NULL");
  }
  for (size_t i = 0; i < lookup.key.size(); ++i) {
    const Field& field = field_named(lookup.key[i]);
    std::string condition = key_condition(dialect.quote(field.name), field.type, lookup.keys.columns[i]);
    if (!condition.empty()) conditions.push_back(std::move(condition));
  }
  return fmt::format("SELECT {} FROM {}{}{}", join(selected, ", "), dialect.qualified(table.name),
                     conditions.empty() ? "" : " WHERE ", join(conditions, " AND "));
}

}  // namespace inlet::sql
