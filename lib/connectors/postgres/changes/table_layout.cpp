#include "connectors/postgres/changes/table_layout.h"

#include <algorithm>

#include "base/text.h"

namespace inlet::postgres {
namespace {

const ColumnFacts* column_numbered(const std::vector<ColumnFacts>& columns, int number) {
  const auto found = std::ranges::find(columns, number, &ColumnFacts::number);
  return found == columns.end() ? nullptr : &*found;
}

std::vector<std::string> distinct_names_of(const std::vector<ColumnFacts>& columns) {
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const ColumnFacts& column : columns) names.push_back(column.name);
  return distinct_names(std::move(names));
}

Error column_gap(const ColumnFacts& column, std::string_view what) {
  return gap_error(fmt::format("the column {} {}", quote(column.name), what));
}

/// Whether a new partition had no rows when it became one. That is known only of one that was created in the
/// same transaction.
bool began_empty(const TableFacts& table, const PartFacts& part, StreamControl& control) {
  if (part.created_by != part.attached_by) return false;
  if (part.kind == 'p') return true;
  const bool is_readable =
      control.query(fmt::format("SELECT has_table_privilege({}::oid, 'SELECT')", part.oid)).boolean(0, 0);
  return control
             .query(fmt::format(
                 "SELECT 1 FROM {} WHERE tableoid = {} AND xmin = '{}' AND cmin::text::int8 < {} LIMIT 1",
                 is_readable ? part.name : table.root().name, part.oid, part.attached_by, part.attached_at))
             .rows() == 0;
}

}  // namespace

TableLayout::TableLayout(std::string server, const TableFacts& facts)
    : server_(std::move(server)),
      oid_(facts.root().oid),
      membership_(facts.membership.value().token),
      columns_(facts.columns) {
  remember_table(facts);
}

TableLayout::TableLayout(const Json& json)
    : server_(json["server"].string_or()),
      oid_(json["table"].int_or(0)),
      membership_(json["published"].string_or()),
      primary_key_(json["key"].as_strings()),
      last_column_(static_cast<int>(json["last_column"].int_or(0))),
      has_ghosts_(json["ghosts"].bool_or(false)) {
  for (const Json& column : json["columns"].items()) {
    const std::vector<Json>& items = column.items();
    columns_.push_back({static_cast<int>(items.at(0).as_int()), items.at(1).as_string(),
                        static_cast<Oid>(items.at(2).as_int()), static_cast<int32_t>(items.at(3).as_int()),
                        items.at(4).as_int(), items.at(5).as_string()});
  }
  for (const Json& part : json["parts"].items()) {
    const std::vector<Json>& items = part.items();
    parts_[items.at(0).as_int()] = {static_cast<Oid>(items.at(1).as_int()), items.at(2).as_int()};
  }
}

Json TableLayout::to_json() const {
  Json columns = Json::array();
  for (const ColumnFacts& column : columns_)
    columns.push(Json::array(
        {column.number, column.name, column.type, column.modifier, column.altered_by, column.labels}));
  Json parts = Json::array();
  for (const auto& [oid, part] : parts_) parts.push(Json::array({oid, part.file, part.attached_by}));
  return Json::object({{"server", server_},
                       {"table", oid_},
                       {"published", membership_},
                       {"key", primary_key_},
                       {"columns", columns},
                       {"last_column", last_column_},
                       {"ghosts", has_ghosts_},
                       {"parts", parts}});
}

std::vector<Oid> TableLayout::leaves() const {
  std::vector<Oid> oids;
  for (const auto& [oid, part] : parts_) {
    if (part.file != 0) oids.push_back(oid);
  }
  return oids;
}

void TableLayout::advance(const CapturedTable& table, const TableFacts& facts, StreamControl& control) {
  require_same_table(facts);
  require_same_parts(table, facts, control);
  advance_old_columns(table.source.needed, facts, control);
  add_new_columns(table.source.needed, facts);
  if (table.key.empty() && !table.appends && facts.primary_key != primary_key_)
    throw gap_error("the table's primary key has changed");
  remember_table(facts);
}

void TableLayout::settle(const TableFacts& facts) {
  std::erase_if(columns_, [&](const ColumnFacts& column) {
    return column_numbered(facts.columns, column.number) == nullptr;
  });
  has_ghosts_ = false;
}

void TableLayout::remember_table(const TableFacts& facts) {
  primary_key_ = facts.primary_key;
  last_column_ = facts.last_column;
  parts_.clear();
  for (const PartFacts& part : facts.parts) parts_[part.oid] = {part.file, part.attached_by};
}

void TableLayout::require_same_table(const TableFacts& facts) const {
  if (facts.root().oid != oid_) throw gap_error("the table has been replaced by another of its name");
  if (!facts.membership || facts.membership->token != membership_)
    throw gap_error("the table has been taken out of its publication, or that has been altered");
}

void TableLayout::require_same_parts(const CapturedTable& table, const TableFacts& facts,
                                     StreamControl& control) const {
  size_t kept = 0;
  for (const PartFacts& part : facts.parts) {
    const auto known = parts_.find(part.oid);
    const bool is_kept = known != parts_.end() && known->second.attached_by == part.attached_by;
    kept += is_kept ? 1 : 0;
    if (!is_kept && facts.is_partitioned() && !began_empty(facts, part, control))
      throw gap_error(fmt::format("the partition {} has been attached, and the log lacks its earlier rows",
                                  quote(part.name)));
  }
  if (table.appends || !facts.is_partitioned()) return;
  if (kept < parts_.size())
    throw gap_error("a partition has been detached or dropped, and the log lacks its rows");
  if (facts.membership.value().is_via_root && is_rewritten(facts))
    throw gap_error(
        "a partition has been truncated or rewritten, which publish_via_partition_root does not tell");
}

bool TableLayout::is_rewritten(const TableFacts& facts) const {
  return std::ranges::any_of(facts.parts, [&](const PartFacts& part) {
    const auto known = parts_.find(part.oid);
    return known != parts_.end() && known->second.file != part.file;
  });
}

void TableLayout::advance_old_columns(const ColumnChoice& needed, const TableFacts& facts,
                                      StreamControl& control) {
  const std::vector<std::string> old_names = distinct_names_of(columns_);
  const std::vector<std::string> new_names = distinct_names_of(facts.columns);
  for (size_t i = 0; i < columns_.size(); ++i) {
    ColumnFacts& column = columns_[i];
    const ColumnFacts* now = column_numbered(facts.columns, column.number);
    if (now == nullptr) continue;
    if (now->name != column.name || new_names[now - facts.columns.data()] != old_names[i])
      throw column_gap(column, "has been renamed to " + quote(new_names[now - facts.columns.data()]));
    if (needed.has(old_names[i])) require_same_values(column, *now, facts, control);
    column = *now;
  }
}

void TableLayout::require_same_values(const ColumnFacts& column, const ColumnFacts& now,
                                      const TableFacts& facts, StreamControl& control) const {
  if (now.type != column.type || now.modifier != column.modifier) {
    const std::vector<SourceColumn> types = resolve_columns(control, {column, now});
    if (is_rewritten(facts) || !reads_as(types[0], types[1]))
      throw column_gap(column, "has changed its type");
  }
  if (!now.labels.starts_with(column.labels)) throw column_gap(column, "has an enum whose label was renamed");
  // ALTER TYPE with USING may give every row another value of the same type.
  if (now.altered_by != column.altered_by && is_rewritten(facts))
    throw column_gap(column, "has been altered and the table rewritten");
}

void TableLayout::add_new_columns(const ColumnChoice& needed, const TableFacts& facts) {
  for (int number = last_column_ + 1; number <= facts.last_column; ++number)
    has_ghosts_ |= column_numbered(facts.columns, number) == nullptr &&
                   column_numbered(facts.generated, number) == nullptr;
  for (const ColumnFacts& column : facts.columns) {
    if (column_numbered(columns_, column.number) != nullptr) continue;
    if (column.number <= last_column_) throw column_gap(column, "is no longer generated");
    const auto is_backfilled = [&](const PartFacts& part) {
      return std::ranges::count(part.backfilled, column.name) > 0;
    };
    const bool is_needed = needed.has(distinct_names_of(facts.columns)[&column - facts.columns.data()]);
    if (is_needed && std::ranges::any_of(facts.parts, is_backfilled))
      throw column_gap(column, "has been added with a default, which older rows show");
    if (is_needed && is_rewritten(facts)) throw column_gap(column, "has been added and the table rewritten");
    // The log names columns, and does not number them.
    if (has_ghosts_)
      throw column_gap(column, "has been added, and cannot be told from one that was added and dropped");
    const auto is_replaced = [&](const ColumnFacts& old) {
      return equals_ignoring_case(old.name, column.name) &&
             column_numbered(facts.columns, old.number) == nullptr;
    };
    if (std::ranges::any_of(columns_, is_replaced))
      throw column_gap(column, "has been dropped and added again");
    columns_.push_back(column);
  }
}

std::vector<SourceColumn> resolve_columns(StreamControl& control, const std::vector<ColumnFacts>& columns) {
  const std::vector<std::string> names = distinct_names_of(columns);
  std::vector<SourceColumn> resolved(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    resolved[i].name = names[i];
    resolved[i].type_oid = columns[i].type;
    resolved[i].type_modifier = columns[i].modifier;
  }
  control.use([&](Connection& connection) { resolve_types(connection, resolved, control.cancel()); });
  return resolved;
}

bool reads_as(const SourceColumn& from, const SourceColumn& to) {
  const ColumnType& old = from.type;
  const ColumnType& now = to.type;
  if (old.conversion != ColumnType::Conversion::none || old.type.is_nested())
    return old == now && from.type_oid == to.type_oid;
  if (old.wire != Wire::decimal || now.wire != Wire::decimal || now.type.is_nested()) return old == now;
  return old.type.scale == now.type.scale && old.type.precision <= now.type.precision;
}

}  // namespace inlet::postgres
