#include "connectors/postgres/changes/table_feed.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/postgres/changes/checks.h"

namespace inlet::postgres {
namespace {

template <class Column>
size_t place_of(const std::vector<Column>& columns, const std::string& name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? npos : found - columns.begin();
}

bool have_same_types(const std::vector<ColumnFacts>& a, const std::vector<ColumnFacts>& b) {
  return std::ranges::equal(a, b, [](const ColumnFacts& x, const ColumnFacts& y) {
    return x.number == y.number && x.type == y.type && x.modifier == y.modifier;
  });
}

}  // namespace

TableFeed::TableFeed(Follower& follower, StreamControl& control)
    : follower_(follower),
      control_(control),
      mark_(parse_lsn(follower.mark().position)),
      layout_(follower.mark().layout),
      told_layout_(follower.mark().layout) {
  for (const Oid leaf : layout_.leaves()) filled_.insert(leaf);
}

void TableFeed::review(SeenTable table) {
  seen_ = std::move(table);
  const std::vector<Error> faults =
      table_faults(follower_.table(), seen_.facts, control_.names(), control_.server_version());
  layout_.advance(follower_.table(), seen_.facts, control_);
  if (!faults.empty()) throw Error(faults.front());
  announce();
}

void TableFeed::reach(Lsn position) {
  flush();
  if (position < seen_.position) return;
  layout_.settle(seen_.facts);
  announce();
}

void TableFeed::announce() {
  if (Json layout = layout_.to_json(); layout != told_layout_) {
    told_layout_ = std::move(layout);
    follower_.set_layout(told_layout_);
  }
  if (!columns_.empty() && have_same_types(layout_.columns(), told_columns_)) return;
  flush();
  bindings_.clear();
  told_columns_ = layout_.columns();
  columns_ = resolve_columns(control_, told_columns_);
  key_.clear();
  for (const std::string& name : key_of(follower_.table(), seen_.facts)) {
    if (const size_t place = place_of(told_columns_, name); place != npos) key_.push_back(place);
  }
  Schema schema;
  std::vector<std::string> primary_key;
  for (const SourceColumn& column : columns_) schema.push_back(field_of(column));
  for (const std::string& name : seen_.facts.primary_key) {
    if (const size_t place = place_of(told_columns_, name); place != npos)
      primary_key.push_back(columns_[place].name);
  }
  follower_.set_columns(schema, primary_key);
}

bool TableFeed::knows(const std::vector<LoggedColumn>& columns) const {
  return std::ranges::all_of(columns, [&](const LoggedColumn& column) {
    const size_t place = place_of(told_columns_, column.name);
    if (place == npos) return place_of(seen_.facts.generated, column.name) != npos;
    return told_columns_[place].type == column.type && told_columns_[place].modifier == column.modifier;
  });
}

void TableFeed::bind(Oid part, const std::vector<LoggedColumn>& columns) {
  Binding binding{columns.size(), std::vector<size_t>(columns_.size(), npos)};
  for (size_t i = 0; i < columns.size(); ++i) {
    const LoggedColumn& logged = columns[i];
    const size_t place = place_of(told_columns_, logged.name);
    if (place == npos) {
      if (layout_.has_ghosts() || place_of(seen_.facts.generated, logged.name) != npos) continue;
      throw gap_error(fmt::format("the column {} has been renamed", quote(logged.name)));
    }
    if (!follower_.table().source.needed.has(columns_[place].name) && std::ranges::count(key_, place) == 0)
      continue;
    const ColumnFacts& column = told_columns_[place];
    if ((logged.type != column.type || logged.modifier != column.modifier) &&
        !reads_as(resolve_columns(control_, {{0, logged.name, logged.type, logged.modifier}})[0],
                  columns_[place]))
      throw gap_error(fmt::format("the column {} has changed its type", quote(logged.name)));
    binding.places[place] = i;
  }
  for (const size_t column : key_)
    binding.has_key &= binding.places[column] != npos && columns[binding.places[column]].identifies;
  bindings_[part] = std::move(binding);
  filled_.insert(part);
}

void TableFeed::spread(const Binding& binding, const Tuple& tuple, Tuple& row) const {
  if (tuple.size() != binding.width) throw malformed_data();
  row.resize(columns_.size());
  for (size_t i = 0; i < row.size(); ++i)
    row[i] = binding.places[i] == npos ? TupleValue() : tuple[binding.places[i]];
}

void TableFeed::add(const LogMessage& change, const CommitStamp& commit) {
  const Binding& binding = bindings_.at(change.table);
  if (change.kind != LogMessage::Kind::insert && !binding.has_key && !follower_.table().appends)
    throw gap_error("rows were changed while the table's replica identity did not hold its key");
  if (change.has_old_row) spread(binding, change.old_row, old_row_);
  if (change.kind == LogMessage::Kind::remove) return add_removal(commit);
  spread(binding, change.new_row, new_row_);
  ChangeKind kind = change.kind == LogMessage::Kind::insert ? ChangeKind::insert : ChangeKind::update;
  // Without an old row, no column of the replica identity has changed.
  if (change.has_old_row) {
    for (size_t i = 0; i < new_row_.size(); ++i) {
      if (new_row_[i].form == TupleValue::Form::unchanged && old_row_[i].is_present())
        new_row_[i] = old_row_[i];
    }
    const auto differs = [&](size_t i) {
      return old_row_[i].form != new_row_[i].form || old_row_[i].bytes != new_row_[i].bytes;
    };
    if (binding.has_key && std::ranges::any_of(key_, differs)) {
      add_removal(commit);
      kind = ChangeKind::rekey;
    }
  }
  rows().add(kind, new_row_, commit);
}

void TableFeed::add_removal(const CommitStamp& commit) {
  if (key_.empty()) return rows().add(ChangeKind::remove, old_row_, commit);
  // A value that cannot be stored must not keep its row from being removed.
  key_row_.assign(old_row_.size(), {});
  for (const size_t column : key_) key_row_[column] = old_row_[column];
  rows().add(ChangeKind::remove, key_row_, commit);
}

void TableFeed::truncate(const std::vector<Oid>& parts, const CommitStamp& commit) {
  const auto is_truncated = [&](Oid part) { return std::ranges::find(parts, part) != parts.end(); };
  if (!is_truncated(seen_.facts.root().oid) && !std::ranges::all_of(filled_, is_truncated)) {
    if (follower_.table().appends) return;
    throw gap_error("a partition has been truncated, and the log lacks its rows");
  }
  flush();
  follower_.truncate(commit.position, commit.time + epoch_days * micros_per_day);
}

void TableFeed::flush() {
  if (rows_) rows_->flush();
  rows_.reset();
}

ChangeRows& TableFeed::rows() {
  if (!rows_) rows_ = std::make_unique<ChangeRows>(columns_, key_, follower_, control_);
  return *rows_;
}

}  // namespace inlet::postgres
