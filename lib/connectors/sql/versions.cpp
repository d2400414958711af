#include <algorithm>

#include "base/text.h"
#include "connectors/sql/merge_text.h"

// A key's stored rows and changes are events on one line, and each version ends where the next event starts.
// delta/merge/timelines.cpp has the same rules. No statement may name a staging table twice, so the events go
// back and forth between them.
namespace inlet::sql {
namespace {

/// The sequences of the events that are no changes.
constexpr int stored_end_event = -3;
constexpr int ended_row_event = -2;
constexpr int current_row_event = -1;

class VersionStatements {
 public:
  VersionStatements(const MergeShape& shape, const SinkDialect& dialect, const std::vector<NewTable>& staging,
                    const TableName& table)
      : shape_(shape),
        dialect_(dialect),
        history_(shape.layout.history),
        events_(staging[0].name),
        keyed_(staging[1].name),
        numbered_(staging[2].name),
        text_(shape, dialect, table, keyed_) {}

  std::vector<std::string> build(bool table_has_rows) {
    if (table_has_rows) add_stored_events();
    fill(numbered_, {{merge_column::epoch, number()}, {merge_column::rank, name("_inlet_order")}},
         events_that_count());
    drop_repeats();
    find_ends();
    for (const std::vector<bool>& nulls : shape_.null_patterns) {
      if (table_has_rows) end_stored_rows(text_.match(nulls));
    }
    const std::string is_change = text_.staged(merge_column::sequence) + " >= 0 AND ";
    statements_.push_back(
        text_.insert("", is_change + text_.staged(merge_column::end) + " IS NOT NULL", true));
    statements_.push_back(text_.insert("", is_change + text_.staged(merge_column::epoch) + " = 0"));
    return std::move(statements_);
  }

 private:
  std::string name(std::string_view column) const { return dialect_.quote(column); }

  std::string over(const std::string& function, const std::string& order) const {
    return fmt::format("{} OVER (PARTITION BY {}{}{})", function, text_.key_list(),
                       order.empty() ? "" : " ORDER BY ", order);
  }
  static std::string flag(const std::string& condition) {
    return fmt::format("CASE WHEN {} THEN 1 ELSE 0 END", condition);
  }
  std::string start_order() const {
    return join(text_.sort_keys(*find_column(shape_.columns, merge_column::start)), ", ");
  }
  std::string line_order() const {
    return fmt::format("{}, {}, {}", name("_inlet_turn"), name("_inlet_order"), sequence_);
  }

  std::string is_removal() const {
    if (!shape_.merge.heeds_stored_order) return "0 = 1";
    return fmt::format("{} = 1 AND {} IS NULL", name(merge_column::deleted), start_);
  }

  void fill(const TableName& table, const MergeText::Values& replaced, const std::string& from) {
    statements_.push_back("DELETE FROM " + dialect_.qualified(table));
    statements_.push_back(text_.copy(table, replaced, from));
    std::ranges::move(dialect_.analyze(table), std::back_inserter(statements_));
  }

  /// Each key's current rows, and those that had not ended before its first change.
  void add_stored_events() {
    const std::string removals_last = shape_.merge.heeds_stored_order ? flag(is_removal()) + ", " : "";
    const std::string places = text_.with(
        text_.layer(events_), {{"_inlet_place", over("ROW_NUMBER()", removals_last + start_order())}});
    fill(keyed_, {}, fmt::format("{} WHERE {} = 1", places, name("_inlet_place")));
    const std::string start = text_.stored(history_[0]);
    const std::string end = text_.stored(history_[1]);
    for (const std::vector<bool>& nulls : shape_.null_patterns) {
      const std::string match = text_.match(nulls);
      add_events(current_row_event, start, fmt::format("{} AND {} IS NULL", match, end));
      if (!shape_.merge.heeds_stored_order) continue;
      const std::string lowest = text_.staged(merge_column::start);
      const std::string is_recent =
          fmt::format("{} AND ({} = 0 OR {} IS NOT NULL) AND {}", match, text_.staged(merge_column::deleted),
                      lowest, text_.is_below({{history_[1], lowest, end}}));
      add_events(ended_row_event, start, is_recent + " AND " + text_.is_below({{history_[1], start, end}}));
      add_events(stored_end_event, end, is_recent);
    }
  }

  void add_events(int kind, const std::string& start, const std::string& condition) {
    MergeText::Values values;
    for (size_t i = 0; i < shape_.columns.size(); ++i) {
      const TableColumn& column = shape_.columns[i];
      values.emplace_back(column.field.name, i < shape_.layout.loaded.size()
                                                 ? text_.stored(column)
                                                 : text_.staged(column.field.name));
    }
    values.insert(values.end(), {{merge_column::sequence, std::to_string(kind)},
                                 {merge_column::deleted, kind == stored_end_event ? "1" : "0"},
                                 {merge_column::start, start}});
    const Join joined = text_.where(condition);
    statements_.push_back(text_.copy(
        events_, values,
        fmt::format("{} {} JOIN {} ON {}", joined.changes, joined.alias, joined.table, condition)));
  }

  /// With `_inlet_order`, which rises with the start. A later `_inlet_turn` comes later, whatever its starts.
  std::string events_that_count() const {
    const bool is_ordered = shape_.merge.heeds_stored_order;
    const std::string so_far = " ROWS UNBOUNDED PRECEDING";
    const std::string turn =
        is_ordered ? over(fmt::format("SUM({})", flag(is_removal())), sequence_ + so_far) : sequence_;
    std::string from = text_.with(
        text_.layer(events_), {{"_inlet_turn", turn}, {"_inlet_order", over("DENSE_RANK()", start_order())}});
    if (is_ordered) {
      // No version that has ended bounds the current one, nor a row that a log has added again.
      const std::string any_current =
          fmt::format("MAX({})", flag(fmt::format("{} = {}", sequence_, current_row_event)));
      from = text_.with(from, {{"_inlet_passed", over(any_current, line_order() + so_far)},
                               {"_inlet_exists", shape_.merge.follows_log ? over(any_current, "") : "1"}});
      from += fmt::format(" WHERE {} >= {} OR ({} = 0 AND {} = 1)", sequence_, current_row_event,
                          name("_inlet_passed"), name("_inlet_exists"));
    }
    from = text_.with(
        from, {{"_inlet_next", over(fmt::format("LEAD({})", sequence_), line_order())},
               {"_inlet_next_order", over(fmt::format("LEAD({})", name("_inlet_order")), line_order())}});
    return fmt::format("{0} WHERE {1} < 0 OR {2} IS NULL OR {2} < 0 OR (NOT ({3}) AND {4} <> {5})", from,
                       sequence_, name("_inlet_next"), is_removal(), name("_inlet_order"),
                       name("_inlet_next_order"));
  }

  /// Rises by one along a key's line, and by more between keys.
  std::string number() const {
    return fmt::format("ROW_NUMBER() OVER (ORDER BY {0}, {1}) + DENSE_RANK() OVER (ORDER BY {0})",
                       text_.key_list(), line_order());
  }

  /// The changes that equal the version before them.
  void drop_repeats() {
    fill(events_, {}, dialect_.qualified(numbered_));
    const MergeText pair(shape_, dialect_, events_, numbered_);
    const auto later = [&](const char* column) { return pair.stored(*find_column(shape_.columns, column)); };
    statements_.push_back(dialect_.delete_joined(
        pair.where(fmt::format("{} = {} - 1 AND {} >= 0 AND {} = 0 AND {}", pair.staged(merge_column::epoch),
                               later(merge_column::epoch), later(merge_column::sequence),
                               later(merge_column::deleted), join(pair.same_contents(), " AND ")))));
  }

  /// Keeps the changes and the stored rows that get an end. merge_column::epoch then says whether an event
  /// does.
  void find_ends() {
    const std::string rank = name(merge_column::rank);
    const auto next = [&](const std::string& column) {
      return over(fmt::format("LEAD({})", column), name(merge_column::epoch));
    };
    const std::string from = text_.with(text_.layer(events_), {{"_inlet_next", next(sequence_)},
                                                               {"_inlet_next_rank", next(rank)},
                                                               {"_inlet_next_start", next(start_)}});
    const std::string following = name("_inlet_next");
    const std::string rises = fmt::format("{} > {}", name("_inlet_next_rank"), rank);
    const std::string end = fmt::format("CASE WHEN {} THEN {} WHEN {} IS NOT NULL THEN {} END", rises,
                                        name("_inlet_next_start"), following, start_);
    fill(keyed_, {{merge_column::end, end}, {merge_column::epoch, flag(following + " IS NOT NULL")}},
         fmt::format("{0} WHERE {1} = 0 AND ({2} >= 0 OR {3} >= 0 OR ({2} = {4} AND {5}))", from,
                     name(merge_column::deleted), sequence_, following, current_row_event, rises));
  }

  void end_stored_rows(const std::string& match) {
    const std::string kind = text_.staged(merge_column::sequence);
    const std::string new_end = text_.staged(merge_column::end);
    const std::string end = text_.stored(history_[1]);
    const std::string start = text_.stored(history_[0]);
    const std::string is_row =
        fmt::format("{0} AND {1} AND (({2} = {3} AND {4} IS NULL) OR ({2} = {5} AND {6}))", match,
                    dialect_.same_value(history_[0], start, text_.staged(merge_column::start)), kind,
                    current_row_event, end, ended_row_event, text_.is_below({{history_[1], new_end, end}}));
    statements_.push_back(
        dialect_.delete_joined(text_.where(fmt::format("{} AND {} IS NULL", is_row, new_end))));
    statements_.push_back(dialect_.update_joined(text_.where(is_row), text_.ending(new_end)));
  }

  const MergeShape& shape_;
  const SinkDialect& dialect_;
  const std::vector<TableColumn>& history_;
  const TableName& events_;
  const TableName& keyed_;
  const TableName& numbered_;
  MergeText text_;
  std::string sequence_ = name(merge_column::sequence);
  std::string start_ = name(merge_column::start);
  std::vector<std::string> statements_;
};

}  // namespace

std::vector<std::string> keep_versions(const MergeShape& shape, const SinkDialect& dialect,
                                       const std::vector<NewTable>& staging, const TableName& table,
                                       bool table_has_rows) {
  return VersionStatements(shape, dialect, staging, table).build(table_has_rows);
}

}  // namespace inlet::sql
