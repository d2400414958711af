#include "connectors/sql/merge.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "columns/cast.h"

namespace inlet::sql {
namespace {

constexpr const char* sequence_column = "_inlet_sequence";
constexpr const char* deleted_column = "_inlet_deleted";
constexpr const char* start_column = "_inlet_start";
constexpr const char* end_column = "_inlet_end";
constexpr const char* true_column = "_inlet_true";
constexpr const char* false_column = "_inlet_false";

Column single(TypeId type, int64_t value) {
  Column column(type);
  column.append_integer(value);
  return column;
}

}  // namespace

/// The statements that apply the last changes to one table.
class Merger::Statements {
 public:
  Statements(const Merger& merger, const SinkDialect& dialect, const TableName& last, const TableName& table)
      : merger_(merger),
        dialect_(dialect),
        history_(merger.layout_.history),
        table_(table),
        join_{dialect.qualified(table), dialect.qualified(last), "",
              equals_ignoring_case(table.table, "s") ? "c" : "s"} {}

  std::vector<std::string> build(bool table_has_rows) {
    if (!table_has_rows) return {insert("", "")};
    std::vector<std::string> statements;
    for (const std::vector<bool>& nulls : merger_.null_patterns_) {
      join_.condition = match(nulls);
      if (history_.empty()) {
        replace_rows(statements);
      } else {
        statements.push_back(end_versions());
      }
      statements.push_back(insert_unmatched(nulls));
    }
    return statements;
  }

 private:
  std::string stored(const TableColumn& column) const {
    return join_.table + '.' + dialect_.quote(column.field.name);
  }
  std::string staged(std::string_view name) const { return join_.alias + '.' + dialect_.quote(name); }
  const TableColumn& key_column(size_t index) const { return merger_.columns_[merger_.key_[index]]; }

  /// The loaded columns that are no part of the key.
  std::vector<const TableColumn*> value_columns() const {
    std::vector<const TableColumn*> columns;
    for (size_t i = 0; i < merger_.layout_.loaded.size(); ++i) {
      if (std::ranges::count(merger_.key_, i) == 0) columns.push_back(&merger_.columns_[i]);
    }
    return columns;
  }

  std::string match(const std::vector<bool>& nulls) const {
    std::vector<std::string> terms;
    terms.reserve(nulls.size() + 1);
    for (size_t i = 0; i < nulls.size(); ++i) {
      const std::string left = stored(key_column(i));
      const std::string right = staged(key_column(i).field.name);
      terms.push_back(nulls[i] ? fmt::format("{} IS NULL AND {} IS NULL", left, right)
                               : fmt::format("{} = {}", left, right));
      const std::optional<std::string> exact_left = dialect_.exact_key(key_column(i), left);
      const std::optional<std::string> exact_right = dialect_.exact_key(key_column(i), right);
      if (!nulls[i] && exact_left && exact_right) terms.push_back(*exact_left + " = " + *exact_right);
    }
    if (!history_.empty()) terms.push_back(stored(history_[1]) + " IS NULL");
    return join(terms, " AND ");
  }

  Join join_where(const std::string& condition) const {
    Join narrowed = join_;
    narrowed.condition += " AND " + condition;
    return narrowed;
  }

  void replace_rows(std::vector<std::string>& statements) const {
    if (merger_.has_deletes_)
      statements.push_back(dialect_.delete_joined(join_where(staged(deleted_column) + " = 1")));
    std::vector<std::pair<std::string, std::string>> values;
    for (const TableColumn* column : value_columns())
      values.emplace_back(dialect_.quote(column->field.name), staged(column->field.name));
    if (!values.empty()) statements.push_back(dialect_.update_joined(join_, values));
  }

  std::string end_versions() const {
    std::vector<std::string> unchanged = {staged(deleted_column) + " = 0"};
    for (const TableColumn* column : value_columns()) {
      const auto names_it = [&](const std::string& name) {
        return equals_ignoring_case(name, column->field.name);
      };
      if (std::ranges::none_of(merger_.merge_.unversioned, names_it))
        unchanged.push_back(dialect_.same_value(*column, stored(*column), staged(column->field.name)));
    }
    // The end comes last: the condition reads it, and some servers let an assignment see the earlier ones.
    std::vector<std::pair<std::string, std::string>> values;
    if (history_.size() > 2)
      values.emplace_back(dialect_.quote(history_[2].field.name), staged(false_column));
    values.emplace_back(dialect_.quote(history_[1].field.name), staged(end_column));
    return dialect_.update_joined(
        join_where(fmt::format("CASE WHEN {} THEN 0 ELSE 1 END = 1", join(unchanged, " AND "))), values);
  }

  std::string insert_unmatched(const std::vector<bool>& nulls) const {
    std::string condition;
    for (size_t i = 0; i < nulls.size(); ++i)
      condition += fmt::format(" AND {} IS {}NULL", staged(key_column(i).field.name), nulls[i] ? "" : "NOT ");
    const auto given = std::ranges::find(nulls, false);
    if (given == nulls.end()) {
      return insert("", fmt::format("{} AND NOT EXISTS (SELECT 1 FROM {} WHERE {})", condition, join_.table,
                                    join_.condition));
    }
    // Unlike NOT EXISTS, a join is quick everywhere even if the table has no index on the key.
    return insert(fmt::format(" LEFT JOIN {} ON {}", join_.table, join_.condition),
                  fmt::format("{} AND {} IS NULL", condition, stored(key_column(given - nulls.begin()))));
  }

  std::string insert(const std::string& joined, const std::string& condition) const {
    std::vector<std::string> names;
    std::vector<std::string> values;
    const auto add = [&](const TableColumn& column, std::string_view from) {
      names.push_back(dialect_.quote(column.field.name));
      values.push_back(staged(from));
    };
    for (const TableColumn& column : merger_.layout_.loaded) add(column, column.field.name);
    if (!history_.empty()) add(history_[0], start_column);
    if (history_.size() > 2) add(history_[2], true_column);
    return fmt::format("{} SELECT {} FROM {} {}{} WHERE {} = 0{}",
                       dialect_.insert_into(table_, join(names, ", ")), join(values, ", "), join_.changes,
                       join_.alias, joined, staged(deleted_column), condition);
  }

  const Merger& merger_;
  const SinkDialect& dialect_;
  const std::vector<TableColumn>& history_;
  const TableName& table_;
  Join join_;
};

Merger::Merger(const SinkDialect& dialect, const Merge& merge, const Layout& layout)
    : merge_(merge), layout_(layout), columns_(layout.loaded) {
  for (const std::string& name : merge.keys) key_.push_back(find_column(columns_, name) - columns_.data());
  columns_.push_back(dialect.column_for({sequence_column, TypeId::int64}, false));
  columns_.push_back(dialect.column_for({deleted_column, TypeId::int32}, false));
  for (size_t i = 0; i < std::min<size_t>(layout.history.size(), 2); ++i) {
    const TableColumn& column = layout.history[i];
    add_constant(i == 0 ? start_column : end_column, column,
                 single(TypeId::timestamp, merge.time_micros - merge.time_micros % column.limits.step));
  }
  if (layout.history.size() > 2) {
    add_constant(true_column, layout.history[2], single(TypeId::boolean, 1));
    add_constant(false_column, layout.history[2], single(TypeId::boolean, 0));
  }
  staged_ = Batch(fields_of(columns_));
}

void Merger::add_constant(const char* name, const TableColumn& like, const Column& value) {
  Column& stored = constants_.emplace_back(like.field.type);
  if (!can_cast(value.type(), stored.type()) || !cast(value, stored).misfits.empty()) {
    throw Error(ErrorKind::destination,
                fmt::format("the history's column {} is {}", quote(like.field.name), like.type),
                fmt::format("make it a {}", to_string(value.type())));
  }
  columns_.push_back(like);
  columns_.back().field.name = name;
}

const Batch& Merger::stage(const Batch& changes) {
  staged_.clear();
  for (size_t i = 0; i < changes.columns.size(); ++i) cast(changes.columns[i], staged_.columns[i]);
  const std::vector<uint32_t> firsts(constants_.empty() ? 0 : changes.rows());
  for (size_t i = 0; i < constants_.size(); ++i)
    staged_.columns[changes.columns.size() + i].append_rows(constants_[i], firsts);

  has_deletes_ = has_deletes_ || std::ranges::count(changes.columns.back().values<uint8_t>(), 1) > 0;
  const bool has_nulls =
      std::ranges::any_of(key_, [&](size_t i) { return changes.columns[i].null_count() > 0; });
  std::vector<bool> nulls(key_.size());
  for (size_t row = 0; row < (has_nulls ? changes.rows() : 1); ++row) {
    for (size_t i = 0; i < key_.size(); ++i) nulls[i] = changes.columns[key_[i]].is_null(row);
    null_patterns_.insert(nulls);
  }
  return staged_;
}

std::string Merger::keep_last(const SinkDialect& dialect, const TableName& staged,
                              const TableName& last) const {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const TableColumn& column : columns_) names.push_back(dialect.quote(column.field.name));
  std::vector<std::string> key;
  key.reserve(key_.size());
  for (const size_t column : key_) {
    key.push_back(dialect.exact_key(columns_[column], names[column]).value_or(names[column]));
  }
  std::vector<std::string> order;
  for (const std::string& ordering : merge_.order_by) {
    const TableColumn* column = find_column(layout_.loaded, ordering);
    if (column == nullptr) continue;
    const std::string name = dialect.quote(column->field.name);
    order = dialect.sort_keys(*column, name);
    order.insert(order.begin(), fmt::format("CASE WHEN {} IS NULL THEN 0 ELSE 1 END", name));
  }
  order.push_back(dialect.quote(sequence_column));
  return fmt::format(
      "INSERT INTO {0} ({1}) SELECT {1} FROM (SELECT {1}, ROW_NUMBER() OVER (PARTITION BY {2} ORDER BY {3} "
      "DESC)"
      " AS {4} FROM {5}) ranked WHERE {4} = 1",
      dialect.qualified(last), join(names, ", "), join(key, ", "), join(order, " DESC, "),
      dialect.quote("_inlet_rank"), dialect.qualified(staged));
}

std::vector<std::string> Merger::apply(const SinkDialect& dialect, const TableName& last,
                                       const TableName& table, bool table_has_rows) const {
  return Statements(*this, dialect, last, table).build(table_has_rows);
}

}  // namespace inlet::sql
