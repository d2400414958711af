#include "connectors/sql/layout.h"

#include <algorithm>

#include "base/error.h"
#include "base/ids.h"
#include "base/text.h"

namespace inlet::sql {
namespace {

/// A column that is like the history's start and end.
Field history_model(const Merge& merge, const Schema& offered) {
  if (!merge.keeps_every_version) return {"", TypeId::timestamp};
  if (!merge.is_offered_start() && merge.order_by.size() > 1) {
    throw Error(ErrorKind::unsupported, "a database's history cannot be ordered by several columns",
                "give sequence_by one column, or load into a Delta table");
  }
  Field field = offered[require_field(
      offered, merge.is_offered_start() ? merge.history->start : merge.order_by[0], "ordering column")];
  field.nullable = true;
  return field;
}

/// Those that are not on offer.
Schema history_fields(const LoadRequest& request) {
  if (!request.merge || !request.merge->history) return {};
  const HistoryColumns& names = *request.merge->history;
  Schema fields(request.merge->is_offered_start() ? 1 : 2, history_model(*request.merge, request.schema));
  fields.front().name = names.start;
  fields.back().name = names.end;
  if (!names.current.empty()) fields.push_back({names.current, TypeId::boolean});
  for (const Field& field : fields) {
    if (!find_field(request.schema, field.name)) continue;
    throw Error(ErrorKind::config,
                fmt::format("the source has a column {}, which the history needs", quote(field.name)),
                "rename it or leave it out");
  }
  return fields;
}

void require_scalar_order(const Field& field) {
  if (!field.type.is_nested()) return;
  throw Error(ErrorKind::unsupported,
              fmt::format("a database cannot order changes by {}, which is {}", quote(field.name),
                          to_string(field.type)),
              "order them by a column of single values, or load into a Delta table");
}

void check_name(const SinkDialect& dialect, std::string_view kind, const std::string& name) {
  const size_t limit = dialect.traits.name_bytes_max;
  if (limit == 0 || name.size() <= limit) return;
  throw Error(
      ErrorKind::destination,
      fmt::format("the name of {} {} is longer than the database's {} bytes", kind, quote(name), limit),
      "give it a shorter one");
}

/// Whether an overwrite leaves a column's type alone. A source with no more to say than the type of the
/// values has no reason to undo what the table's owner chose.
bool keeps_type(const TableColumn& existing, const TableColumn& wanted, const Field& offered) {
  const std::string type = to_lower(existing.type);
  if (type == to_lower(wanted.type) || type.starts_with(to_lower(wanted.type) + " collate ")) return true;
  if (existing.is_generated || existing.is_untyped) return true;
  return offered.declared.empty() && offered.length == 0 && existing.field.type == wanted.field.type;
}

class Planner {
 public:
  Planner(const SinkDialect& dialect, const LoadRequest& request, const SinkOptions& options)
      : dialect_(dialect),
        request_(request),
        redefines_(request.overwrite && options.creates_table && !request.keeps_columns) {
    offered_ = request.schema;
    for (Field& field : history_fields(request)) offered_.push_back(std::move(field));
  }

  Layout plan(const TableName& name, const Standing& standing) {
    const std::optional<TableDescription>& table = standing.table;
    layout_.table.name = name;
    taken_.assign(offered_.size(), std::nullopt);
    if (table) keep_columns(table->columns);
    for (size_t i = 0; i < offered_.size(); ++i) {
      if (is_needed_to_order(offered_[i].name)) require_scalar_order(offered_[i]);
      if (!taken_[i]) add_column(i, standing.has_rows && !request_.overwrite);
      if (taken_[i]->is_generated) {
        skip_generated(offered_[i].name);
      } else {
        (i < request_.schema.size() ? layout_.loaded : layout_.history).push_back(*taken_[i]);
      }
    }
    if (!table) layout_.change = Layout::Change::create;
    if (layout_.change == Layout::Change::none && !layout_.added.empty())
      layout_.change = Layout::Change::add_columns;
    if (request_.merge) index_keys();
    if (request_.merge && request_.merge->is_offered_start()) share_start();
    return std::move(layout_);
  }

 private:
  bool is_key(const std::string& name) const {
    return request_.merge && std::ranges::count(request_.merge->keys, name) > 0;
  }

  bool is_needed_to_order(const std::string& name) const {
    if (!request_.merge) return false;
    const Merge& merge = *request_.merge;
    if (merge.is_offered_start()) return equals_ignoring_case(name, merge.history->start);
    return merge.heeds_stored_order && std::ranges::count(merge.order_by, name) > 0;
  }

  /// The start is loaded and is part of the history. The merge rounds it to the column's precision.
  void share_start() {
    TableColumn& start =
        layout_.loaded[*find_field(fields_of(layout_.loaded), request_.merge->history->start)];
    layout_.history.insert(layout_.history.begin(), start);
    if (start.field.type.is_timestamp()) start.limits.step = 1;
  }

  TableColumn new_column(Field field) const {
    const bool is_indexed = is_key(field.name);
    // The source's constraints may go, and other tasks may leave a column out.
    field.nullable = field.nullable || !is_indexed || request_.merge->history;
    return dialect_.column_for(field, is_indexed);
  }

  void keep_columns(const std::vector<TableColumn>& columns) {
    std::vector<std::optional<size_t>> origins(columns.size());
    const Schema fields = fields_of(columns);
    for (size_t i = 0; i < offered_.size(); ++i) {
      if (const std::optional<size_t> match = find_field(fields, offered_[i].name)) origins[*match] = i;
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      if (origins[i]) {
        keep_offered(columns[i], *origins[i]);
      } else {
        keep_unoffered(columns[i]);
      }
    }
  }

  void keep_offered(const TableColumn& column, size_t origin) {
    const Field& offered = offered_[origin];
    TableColumn kept = column;
    if (redefines_ && !keeps_type(column, new_column(offered), offered)) {
      layout_.change = Layout::Change::reshape;
      kept = new_column(offered);
      kept.field.name = column.field.name;
      kept.field.nullable = column.field.nullable;
    }
    layout_.table.columns.push_back(kept);
    taken_[origin] = dialect_.adapt(std::move(kept), offered);
  }

  void keep_unoffered(const TableColumn& column) {
    const bool fills_itself = column.has_default || column.is_generated;
    if (redefines_ && !fills_itself) {
      layout_.change = Layout::Change::reshape;
      return;
    }
    layout_.table.columns.push_back(column);
    if (fills_itself || offered_.empty()) return;
    if (!column.field.nullable) {
      throw Error(
          ErrorKind::destination,
          fmt::format("the destination needs column {}, which the source lacks", quote(column.field.name)),
          "add it with a query, or give the destination's column a default");
    }
    layout_.warnings.push_back(
        fmt::format("column {} is not in the source, and is NULL in the new rows", quote(column.field.name)));
  }

  void add_column(size_t origin, bool keeps_rows) {
    Field field = offered_[origin];
    check_name(dialect_, "column", field.name);
    if (keeps_rows && origin >= request_.schema.size()) {
      throw Error(ErrorKind::destination,
                  fmt::format("the table keeps no history: it has no column {}", quote(field.name)),
                  "load into a new table, or add the history's columns to this one");
    }
    field.nullable = field.nullable || keeps_rows;
    const TableColumn column = new_column(field);
    layout_.table.columns.push_back(column);
    layout_.added.push_back(column);
    taken_[origin] = dialect_.adapt(column, field);
  }

  void skip_generated(const std::string& name) {
    if (is_key(name) || is_needed_to_order(name) || !find_field(request_.schema, name) ||
        request_.schema.size() == ++skipped_) {
      throw Error(ErrorKind::destination,
                  fmt::format("the load needs column {}, which the destination computes", quote(name)),
                  "use a column that takes values");
    }
    layout_.warnings.push_back(
        fmt::format("the destination computes column {}, so the source's is left out", quote(name)));
  }

  void index_keys() {
    std::vector<std::string> keys;
    bool has_nulls = false;
    for (const std::string& name : request_.merge->keys) {
      const Field& field = find_column(layout_.table.columns, name)->field;
      keys.push_back(field.name);
      has_nulls = has_nulls || field.nullable;
    }
    (has_nulls || request_.merge->history ? layout_.table.index : layout_.table.primary_key) = keys;
    layout_.table.index_name = unique_name();
  }

  const SinkDialect& dialect_;
  const LoadRequest& request_;
  bool redefines_;
  /// The request's columns, and then the history's.
  Schema offered_;
  /// The column that takes each.
  std::vector<std::optional<TableColumn>> taken_;
  size_t skipped_ = 0;
  Layout layout_;
};

}  // namespace

Layout plan_layout(const SinkDialect& dialect, const TableName& name, const Standing& standing,
                   const LoadRequest& request, const SinkOptions& options) {
  if (!request.partition_by.empty()) {
    throw Error(ErrorKind::unsupported, "partitioning a database's table is not supported",
                "create the partitioned table yourself, and load it without partition columns");
  }
  if (!standing.table && !options.creates_table) {
    throw Error(ErrorKind::destination, fmt::format("there is no table {}", quote(name.table)),
                "create it, or leave the option createTable on");
  }
  check_name(dialect, "table", name.table);
  return Planner(dialect, request, options).plan(name, standing);
}

void require_replaceable(const TableName& name, const std::vector<TableColumn>& columns) {
  for (const TableColumn& column : columns) {
    if (!column.has_default && !column.is_generated) continue;
    throw would_lose(name, "the default of " + quote(column.field.name));
  }
}

void inherit(Layout& layout, const Belongings& old, bool keeps_history) {
  NewTable& table = layout.table;
  if (!old.rules.empty()) throw would_lose(table.name, old.rules[0]);
  const auto remains = [&](const std::string& name) { return find_column(table.columns, name) != nullptr; };
  if (!old.primary_key.empty() && std::ranges::all_of(old.primary_key, remains)) {
    table.primary_key.clear();
    table.index.clear();
    for (const std::string& name : old.primary_key) {
      const Field& field = find_column(table.columns, name)->field;
      // Text of any length cannot be a key, and versions repeat theirs.
      if (keeps_history || (field.type.is_bytes() && field.length == 0))
        throw would_lose(table.name, "its primary key");
      table.primary_key.push_back(field.name);
    }
  }
  for (const std::string& index : old.indexes) {
    layout.warnings.push_back(
        fmt::format("the table was made again with other columns, and without its index {}", quote(index)));
  }
}

Error would_lose(const TableName& name, std::string_view what) {
  return {ErrorKind::destination,
          fmt::format("changing the columns of {} would lose {}", quote(name.table), what),
          "change them yourself, or keep them with --to-option keepColumns=true"};
}

const TableColumn* find_column(const std::vector<TableColumn>& columns, std::string_view name) {
  auto found =
      std::ranges::find_if(columns, [&](const TableColumn& column) { return column.field.name == name; });
  if (found == columns.end()) {
    found = std::ranges::find_if(
        columns, [&](const TableColumn& column) { return equals_ignoring_case(column.field.name, name); });
  }
  return found == columns.end() ? nullptr : &*found;
}

Schema fields_of(const std::vector<TableColumn>& columns) {
  Schema fields;
  fields.reserve(columns.size());
  for (const TableColumn& column : columns) fields.push_back(column.field);
  return fields;
}

std::string unique_name() {
  // With "_old" it still has no more than 30 characters, which some databases need.
  return "_inlet_" + digest(random_uuid()).substr(0, 16);
}

}  // namespace inlet::sql
