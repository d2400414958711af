#include "connectors/sql/merge.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "columns/cast.h"
#include "connectors/sql/link.h"

namespace inlet::sql {
namespace {

Column single(TypeId type, int64_t value) {
  Column column(type);
  column.append_integer(value);
  return column;
}

/// Fills an empty column for one of the history's.
void cast_to_history(const Column& values, const TableColumn& history, Column& to) {
  if (can_cast(values.type(), to.type()) && cast(values, to).misfits.empty()) return;
  throw Error(ErrorKind::destination,
              fmt::format("the history's column {} is {}", quote(history.field.name), history.type),
              fmt::format("make it a {}", to_string(values.type())));
}

/// As a column that counts in such steps holds them.
void round_times_down(Column& times, int64_t step) {
  auto* values = reinterpret_cast<int64_t*>(times.data().data());
  for (size_t row = 0; step > 1 && times.type().is_timestamp() && row < times.size(); ++row)
    values[row] -= (values[row] % step + step) % step;
}

/// The statements of a merge in which only each key's last change counts.
class LastChanges {
 public:
  LastChanges(const MergeShape& shape, const SinkDialect& dialect, const TableName& table,
              const TableName& last)
      : shape_(shape),
        dialect_(dialect),
        history_(shape.layout.history),
        text_(shape, dialect, table, last) {}

  /// merge_column::epoch counts the removals up to each change.
  std::string keep_last(const TableName& staged, const TableName& last) const {
    const std::string sequence = dialect_.quote(merge_column::sequence);
    std::string from = text_.layer(staged);
    std::vector<std::string> order;
    MergeText::Values replaced;
    if (shape_.merge.heeds_stored_order && shape_.has_deletes) {
      const std::string counted =
          fmt::format("SUM({}) OVER (PARTITION BY {} ORDER BY {} ROWS UNBOUNDED PRECEDING)", is_removal(),
                      text_.key_list(), sequence);
      from = text_.with(from, {{"_inlet_removals", counted}});
      order = {dialect_.quote("_inlet_removals"), "1 - " + is_removal()};
      replaced.emplace_back(merge_column::epoch, order[0]);
    }
    for (const size_t column : shape_.order)
      std::ranges::move(text_.sort_keys(shape_.columns[column]), std::back_inserter(order));
    order.push_back(sequence);
    const std::string place = fmt::format("ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {} DESC)",
                                          text_.key_list(), join(order, " DESC, "));
    return text_.copy(last, replaced,
                      fmt::format("{} WHERE {} = 1", text_.with(from, {{"_inlet_place", place}}),
                                  dialect_.quote("_inlet_place")));
  }

  std::vector<std::string> apply(bool table_has_rows) const {
    if (!table_has_rows) return {text_.insert("", "")};
    std::vector<std::string> statements;
    for (const std::vector<bool>& nulls : shape_.null_patterns) {
      std::string match = text_.match(nulls);
      if (history_.empty()) {
        replace_rows(shape_.merge.heeds_stored_order ? match + " AND " + is_in_time() : match, statements);
      } else {
        match += fmt::format(" AND {} IS NULL", text_.stored(history_[1]));
        statements.push_back(end_versions(match));
      }
      statements.push_back(insert_unmatched(text_.where(match), nulls));
    }
    return statements;
  }

 private:
  /// 1 or 0.
  std::string is_removal() const {
    std::string condition = dialect_.quote(merge_column::deleted) + " = 1";
    for (const size_t column : shape_.order) {
      if (shape_.orders_deletes(column))
        condition += fmt::format(" AND {} IS NULL", dialect_.quote(shape_.columns[column].field.name));
    }
    return fmt::format("CASE WHEN {} THEN 1 ELSE 0 END", condition);
  }

  std::string is_in_time() const {
    std::vector<MergeText::Comparison> values;
    for (const size_t index : shape_.order) {
      const TableColumn& column = shape_.columns[index];
      values.push_back({column, text_.staged(column.field.name), text_.stored(column)});
    }
    return fmt::format("({} > 0 OR NOT ({}))", text_.staged(merge_column::epoch), text_.is_below(values));
  }

  void replace_rows(const std::string& match, std::vector<std::string>& statements) const {
    if (shape_.has_deletes) {
      statements.push_back(dialect_.delete_joined(
          text_.where(fmt::format("{} AND {} = 1", match, text_.staged(merge_column::deleted)))));
    }
    MergeText::Values values;
    for (const TableColumn* column : text_.value_columns())
      values.emplace_back(dialect_.quote(column->field.name), text_.staged(column->field.name));
    if (!values.empty()) statements.push_back(dialect_.update_joined(text_.where(match), values));
  }

  std::string end_versions(const std::string& match) const {
    return dialect_.update_joined(text_.where(fmt::format("{} AND CASE WHEN {} THEN 0 ELSE 1 END = 1", match,
                                                          join(text_.same_contents(), " AND "))),
                                  text_.ending(text_.staged(merge_column::end)));
  }

  std::string insert_unmatched(const Join& matched, const std::vector<bool>& nulls) const {
    const auto key_column = [&](size_t i) -> const TableColumn& { return shape_.columns[shape_.key[i]]; };
    std::string condition;
    for (size_t i = 0; i < nulls.size(); ++i)
      condition +=
          fmt::format("{} IS {}NULL AND ", text_.staged(key_column(i).field.name), nulls[i] ? "" : "NOT ");
    const auto given = std::ranges::find(nulls, false);
    if (given == nulls.end()) {
      return text_.insert("", fmt::format("{}NOT EXISTS (SELECT 1 FROM {} WHERE {})", condition,
                                          matched.table, matched.condition));
    }
    // Unlike NOT EXISTS, a join is quick everywhere even if the table has no index on the key.
    return text_.insert(
        fmt::format(" LEFT JOIN {} ON {}", matched.table, matched.condition),
        fmt::format("{}{} IS NULL", condition, text_.stored(key_column(given - nulls.begin()))));
  }

  const MergeShape& shape_;
  const SinkDialect& dialect_;
  const std::vector<TableColumn>& history_;
  MergeText text_;
};

}  // namespace

Merger::Merger(const SinkDialect& dialect, const Merge& merge, const Layout& layout)
    : shape_{merge, layout, layout.loaded} {
  std::vector<TableColumn>& columns = shape_.columns;
  for (const std::string& name : merge.keys)
    shape_.key.push_back(find_column(columns, name) - columns.data());
  for (const std::string& name :
       merge.is_offered_start() ? std::vector{merge.history->start} : merge.order_by) {
    if (const TableColumn* column = find_column(columns, name))
      shape_.order.push_back(column - columns.data());
  }
  columns.push_back(dialect.column_for({merge_column::sequence, TypeId::int64}, false));
  columns.push_back(dialect.column_for({merge_column::deleted, TypeId::int32}, false));
  if (merge.heeds_stored_order || merge.keeps_every_version) {
    for (const char* name : {merge_column::epoch, merge_column::rank})
      add_constant(name, dialect.column_for({name, TypeId::int64}, false), single(TypeId::int64, 0));
  }
  if (!layout.history.empty()) add_history_columns();
  staged_ = Batch(fields_of(columns));
}

void Merger::add_history_columns() {
  const std::vector<TableColumn>& history = shape_.layout.history;
  for (size_t i = 0; i < 2; ++i) {
    Column time = single(TypeId::timestamp, shape_.merge.time_micros);
    round_times_down(time, history[i].limits.step);
    if (shape_.merge.keeps_every_version && !history[i].field.type.is_timestamp()) {
      time = Column(history[i].field.type);
      time.append_null();
    }
    add_constant(i == 0 ? merge_column::start : merge_column::end, history[i], time);
  }
  if (history.size() == 2) return;
  add_constant(merge_column::yes, history[2], single(TypeId::boolean, 1));
  add_constant(merge_column::no, history[2], single(TypeId::boolean, 0));
}

void Merger::add_constant(const char* name, const TableColumn& like, const Column& value) {
  cast_to_history(value, like, constants_.emplace_back(like.field.type));
  shape_.columns.push_back(like);
  shape_.columns.back().field.name = name;
}

void Merger::add_constants(Batch& rows, size_t count) const {
  const std::vector<uint32_t> firsts(constants_.empty() ? 0 : count);
  for (size_t i = 0; i < constants_.size(); ++i)
    rows.columns[rows.columns.size() - constants_.size() + i].append_rows(constants_[i], firsts);
}

std::vector<std::vector<size_t>> Merger::staging_indexes() const {
  std::vector<std::vector<size_t>> indexes = {{}, shape_.key};
  if (shape_.merge.keeps_every_version) {
    const auto epoch = find_column(shape_.columns, merge_column::epoch) - shape_.columns.data();
    indexes.push_back({static_cast<size_t>(epoch)});
  }
  if (shape_.merge.ends_all) indexes.emplace_back();
  return indexes;
}

const Batch& Merger::stage(const Batch& changes) {
  staged_.clear();
  for (size_t i = 0; i < changes.columns.size(); ++i) {
    const CastFaults faults = cast(changes.columns[i], staged_.columns[i]);
    INLET_CHECK(faults.misfits.empty());
  }
  add_constants(staged_, changes.rows());
  if (shape_.merge.keeps_every_version) stage_starts(changes.columns.back());

  shape_.has_deletes |= std::ranges::count(changes.columns.back().values<uint8_t>(), 1) > 0;
  const std::vector<size_t>& key = shape_.key;
  const bool has_nulls =
      std::ranges::any_of(key, [&](size_t i) { return changes.columns[i].null_count() > 0; });
  std::vector<bool> nulls(key.size());
  for (size_t row = 0; row < (has_nulls ? changes.rows() : 1); ++row) {
    for (size_t i = 0; i < key.size(); ++i) nulls[i] = changes.columns[key[i]].is_null(row);
    shape_.null_patterns.insert(nulls);
  }
  return staged_;
}

/// A removal has no start.
void Merger::stage_starts(const Column& deleted) {
  const Merge& merge = shape_.merge;
  const TableColumn& history = shape_.layout.history[0];
  Column& given = staged_.columns[shape_.order[0]];
  if (merge.is_offered_start()) round_times_down(given, history.limits.step);
  Column& starts = staged_.columns[find_column(shape_.columns, merge_column::start) - shape_.columns.data()];
  starts.clear();
  cast_to_history(given, history, starts);
  round_times_down(starts, history.limits.step);
  if (!merge.heeds_stored_order || shape_.orders_deletes(shape_.order[0])) return;
  for (size_t row = 0; row < starts.size(); ++row) {
    if (deleted.value<uint8_t>(row) != 0) starts.set_null(row);
  }
}

void Merger::prepare(SinkSession& session, const std::vector<NewTable>& staging) const {
  if (shape_.merge.keeps_every_version) return;
  const TableName& staged = staging[0].name;
  const TableName& last = staging[1].name;
  session.execute(LastChanges(shape_, session.dialect(), staged, last).keep_last(staged, last), {});
  execute_all(session, session.dialect().analyze(last));
}

void Merger::apply(SinkSession& session, const std::vector<NewTable>& staging, const TableName& table,
                   bool table_has_rows) const {
  const bool ends_all = shape_.merge.ends_all && shape_.merge.history;
  if (ends_all && table_has_rows) end_all(session, staging.back().name, table);
  const bool meets_rows = table_has_rows && !ends_all;
  const SinkDialect& dialect = session.dialect();
  execute_all(session, shape_.merge.keeps_every_version
                           ? keep_versions(shape_, dialect, staging, table, meets_rows)
                           : LastChanges(shape_, dialect, table, staging[1].name).apply(meets_rows));
}

/// The spare table gets one row, for the sake of its constants.
void Merger::end_all(SinkSession& session, const TableName& spare, const TableName& table) const {
  Batch row(fields_of(shape_.columns));
  for (size_t i = 0; i < row.columns.size() - constants_.size(); ++i) row.columns[i].append_null();
  add_constants(row, 1);
  std::vector<TableColumn> columns = shape_.columns;
  for (TableColumn& column : columns) column.field.nullable = true;
  std::unique_ptr<TableLoader> loader = session.load(spare, columns);
  loader->write(row);
  loader->finish();
  loader.reset();

  const SinkDialect& dialect = session.dialect();
  const MergeText text(shape_, dialect, table, spare);
  const std::vector<TableColumn>& history = shape_.layout.history;
  const std::string start = text.stored(history[0]);
  const std::string is_current = text.stored(history[1]) + " IS NULL";
  std::string end = text.staged(merge_column::end);
  if (shape_.merge.keeps_every_version) {
    const std::string has_no_end = fmt::format("{} AND {} IS NULL AND {} IS NULL", is_current, start, end);
    session.execute(dialect.delete_joined(text.where(has_no_end)), {});
    end = fmt::format("CASE WHEN {} THEN {} ELSE {} END", text.is_below({{history[0], end, start}}), start,
                      end);
  }
  session.execute(dialect.update_joined(text.where(is_current), text.ending(end)), {});
}

}  // namespace inlet::sql
