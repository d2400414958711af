#include "connectors/sql/merge_text.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::sql {

MergeText::MergeText(const MergeShape& of_merge, const SinkDialect& of_database, const TableName& table,
                     const TableName& changes)
    : shape(of_merge),
      dialect(of_database),
      table_(table),
      join_{dialect.qualified(table), dialect.qualified(changes), "",
            equals_ignoring_case(table.table, "s") ? "c" : "s"} {}

std::string MergeText::stored(const TableColumn& column) const {
  return join_.table + '.' + dialect.quote(column.field.name);
}

std::string MergeText::staged(std::string_view name) const { return join_.alias + '.' + dialect.quote(name); }

std::vector<std::string> MergeText::names() const {
  std::vector<std::string> quoted = names_of(fields_of(shape.columns));
  for (std::string& name : quoted) name = dialect.quote(name);
  return quoted;
}

std::vector<const TableColumn*> MergeText::value_columns() const {
  std::vector<const TableColumn*> columns;
  for (size_t i = 0; i < shape.layout.loaded.size(); ++i) {
    const bool is_start = shape.merge.is_offered_start() && i == shape.order[0];
    if (!is_start && std::ranges::count(shape.key, i) == 0) columns.push_back(&shape.columns[i]);
  }
  return columns;
}

std::string MergeText::key_list() const {
  std::vector<std::string> key;
  for (const size_t index : shape.key) {
    const std::string name = dialect.quote(shape.columns[index].field.name);
    key.push_back(dialect.exact_key(shape.columns[index], name).value_or(name));
  }
  return join(key, ", ");
}

std::vector<std::string> MergeText::sort_keys(const TableColumn& column) const {
  const std::string name = dialect.quote(column.field.name);
  std::vector<std::string> keys = dialect.sort_keys(column, name);
  keys.insert(keys.begin(), fmt::format("CASE WHEN {} IS NULL THEN 0 ELSE 1 END", name));
  return keys;
}

std::string MergeText::match(const std::vector<bool>& nulls) const {
  std::vector<std::string> terms;
  for (size_t i = 0; i < nulls.size(); ++i) {
    const TableColumn& column = shape.columns[shape.key[i]];
    const std::string left = stored(column);
    const std::string right = staged(column.field.name);
    terms.push_back(nulls[i] ? fmt::format("{} IS NULL AND {} IS NULL", left, right)
                             : fmt::format("{} = {}", left, right));
    const std::optional<std::string> exact_left = dialect.exact_key(column, left);
    const std::optional<std::string> exact_right = dialect.exact_key(column, right);
    if (!nulls[i] && exact_left && exact_right) terms.push_back(*exact_left + " = " + *exact_right);
  }
  return join(terms, " AND ");
}

std::vector<std::string> MergeText::same_contents() const {
  std::vector<std::string> terms = {staged(merge_column::deleted) + " = 0"};
  for (const TableColumn* column : value_columns()) {
    const auto names_it = [&](const std::string& name) {
      return equals_ignoring_case(name, column->field.name);
    };
    if (std::ranges::none_of(shape.merge.unversioned, names_it))
      terms.push_back(dialect.same_value(*column, stored(*column), staged(column->field.name)));
  }
  return terms;
}

std::string MergeText::is_below(const std::vector<Comparison>& values) const {
  std::string cases;
  const auto decide = [&](const std::string& below, const std::string& above) {
    cases += fmt::format(" WHEN {} THEN 1 WHEN {} THEN 0", below, above);
  };
  for (const auto& [column, left, right] : values) {
    decide(fmt::format("{} IS NULL AND {} IS NOT NULL", left, right),
           fmt::format("{} IS NOT NULL AND {} IS NULL", left, right));
    const std::vector<std::string> lefts = dialect.sort_keys(column, left);
    const std::vector<std::string> rights = dialect.sort_keys(column, right);
    for (size_t i = 0; i < lefts.size(); ++i)
      decide(lefts[i] + " < " + rights[i], lefts[i] + " > " + rights[i]);
  }
  return fmt::format("CASE{} ELSE 0 END = 1", cases);
}

Join MergeText::where(const std::string& condition) const {
  Join narrowed = join_;
  narrowed.condition = condition;
  return narrowed;
}

MergeText::Values MergeText::ending(const std::string& end) const {
  const std::vector<TableColumn>& history = shape.layout.history;
  // The end comes last: conditions read it, and some servers let an assignment see the earlier ones.
  Values values;
  if (history.size() > 2) values.emplace_back(dialect.quote(history[2].field.name), staged(merge_column::no));
  values.emplace_back(dialect.quote(history[1].field.name), end);
  return values;
}

std::string MergeText::insert(const std::string& joined, const std::string& condition, bool are_ended) const {
  const std::vector<TableColumn>& history = shape.layout.history;
  std::vector<std::string> targets;
  std::vector<std::string> values;
  const auto add = [&](const TableColumn& column, std::string_view from) {
    targets.push_back(dialect.quote(column.field.name));
    values.push_back(staged(from));
  };
  for (const TableColumn& column : shape.layout.loaded) add(column, column.field.name);
  if (!history.empty() && !shape.merge.is_offered_start()) add(history[0], merge_column::start);
  if (are_ended) add(history[1], merge_column::end);
  if (history.size() > 2) add(history[2], are_ended ? merge_column::no : merge_column::yes);
  return fmt::format("{} SELECT {} FROM {} {}{} WHERE {} = 0{}{}",
                     dialect.insert_into(table_, join(targets, ", ")), join(values, ", "), join_.changes,
                     join_.alias, joined, staged(merge_column::deleted), condition.empty() ? "" : " AND ",
                     condition);
}

std::string MergeText::copy(const TableName& to, const Values& replaced, const std::string& from) const {
  std::vector<std::string> values = names();
  for (const auto& [name, value] : replaced)
    values[find_column(shape.columns, name) - shape.columns.data()] = value;
  return fmt::format("INSERT INTO {} ({}) SELECT {} FROM {}", dialect.qualified(to), join(names(), ", "),
                     join(values, ", "), from);
}

std::string MergeText::layer(const TableName& table) const { return dialect.qualified(table) + " layer"; }

std::string MergeText::with(const std::string& from, const Values& added) const {
  std::string columns = "layer.*";
  for (const auto& [name, value] : added) columns += fmt::format(", {} AS {}", value, dialect.quote(name));
  return fmt::format("(SELECT {} FROM {}) layer", columns, from);
}

}  // namespace inlet::sql
