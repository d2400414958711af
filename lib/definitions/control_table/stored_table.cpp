#include "definitions/control_table/stored_table.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "columns/parse.h"

namespace inlet::control_table {
namespace {

bool is_flag(const sql::TableColumn& column) {
  return column.field.type.id == TypeId::boolean || column.type == "bit(1)";
}

bool is_numeric(const sql::TableColumn& column) {
  const Type& type = column.field.type;
  return type.is_exact_number() || type.is_float();
}

Json cell_of(const sql::TableColumn& column, std::string text) {
  // MySQL gives a bit as a byte.
  if (is_flag(column) && text.size() == 1 && (text[0] == 0 || text[0] == 1)) return text[0] == 1;
  if (bool flag = false; is_flag(column) && parse_boolean(text, flag)) return flag;
  if ((is_flag(column) || is_numeric(column)) && is_json_number(text)) return Json::number(std::move(text));
  return text;
}

}  // namespace

/// SQL text, and the values that it refers to.
class StoredTable::Statement {
 public:
  explicit Statement(sql::SinkSession& session) : session_(session) {}

  std::string bind(sql::Value value) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      if (text->empty()) return "''";
      // PostgreSQL's client would cut the value short there.
      if (text->find('\0') != std::string::npos)
        throw Error(ErrorKind::config, fmt::format("{} holds a NUL character", quote(*text)), "remove it");
      bytes_ += text->size();
    }
    values_.push_back(std::move(value));
    return session_.dialect().parameter(values_.size());
  }

  std::string bind(const StoredColumn& column, const Json& cell) {
    if (cell.is_null()) return "NULL";
    const bool takes_numbers = is_flag(column.stored) || is_numeric(column.stored);
    if (int64_t number = 0; takes_numbers && parse_integer(cell.text(), number)) return bind(number);
    if (bool flag = false; takes_numbers && parse_boolean(cell.text(), flag)) return bind(int64_t{flag});
    return bind(cell.text());
  }

  /// Well within what any server takes in one statement.
  bool is_full() const { return values_.size() > 2000 || bytes_ > (256 << 10); }

  uint64_t execute(const std::string& text) {
    bytes_ = 0;
    return session_.execute(text, std::exchange(values_, {}));
  }

 private:
  sql::SinkSession& session_;
  std::vector<sql::Value> values_;
  size_t bytes_ = 0;
};

StoredTable::StoredTable(const Flavor& flavor, KnownColumns known, sql::TableDescription description)
    : flavor_(&flavor), known_(known), name_(description.name), quoted_(flavor.qualified(description.name)) {
  for (sql::TableColumn& column : description.columns) {
    const std::string& name = column.field.name;
    const KnownColumn* own = find_known(known, name);
    if (own != nullptr && find_column(name) != nullptr) {
      throw Error(ErrorKind::config, fmt::format("two columns are called {}, apart from case", quote(name)),
                  "drop or rename one");
    }
    if (own != nullptr && column.is_untyped)
      column.field.type =
          own->kind == CellKind::text || own->kind == CellKind::json ? TypeId::string : TypeId::int64;
    std::string quoted = flavor.quote_name(name);
    columns_.push_back(
        {own != nullptr ? std::string(own->name) : name, std::move(quoted), std::move(column)});
  }
}

std::optional<StoredTable> StoredTable::find(sql::SinkSession& session, const Flavor& flavor,
                                             const std::string& name, KnownColumns known,
                                             const std::vector<std::string>& required) {
  std::optional<sql::TableDescription> found =
      session.describe(session.resolve(flavor.parse_name(name, false)));
  if (!found && flavor.folds_names) found = session.describe(session.resolve(flavor.parse_name(name, true)));
  if (!found) return std::nullopt;
  StoredTable table(flavor, known, std::move(*found));
  for (const std::string& column : required) table.require_column(column);
  return table;
}

const StoredTable::StoredColumn* StoredTable::find_column(std::string_view name) const {
  auto found = std::ranges::find(columns_, name, &StoredColumn::name);
  if (found == columns_.end())
    found = std::ranges::find_if(columns_, [&](const auto& c) { return equals_ignoring_case(c.name, name); });
  return found == columns_.end() ? nullptr : &*found;
}

const StoredTable::StoredColumn& StoredTable::require_column(std::string_view name) const {
  if (const StoredColumn* column = find_column(name)) return *column;
  throw Error(ErrorKind::config, fmt::format("{} has no column {}", quote(name_.table), quote(name)),
              "add the column, or name another table with --control-table or --connection-table");
}

const StoredTable::StoredColumn& StoredTable::key() const {
  return require_column(find_column("Id") != nullptr ? "Id" : "Name");
}

std::vector<int64_t> StoredTable::fetch_ids(sql::SinkSession& session) const {
  std::vector<int64_t> ids;
  const std::string query = fmt::format("SELECT {0} FROM {1} WHERE {0} IS NOT NULL", key().quoted, quoted_);
  for (const sql::Row& row : session.query(query, {})) {
    if (is_numeric(key().stored) && parse_integer(row[0], ids.emplace_back())) continue;
    throw Error(ErrorKind::config, fmt::format("{} has the Id {}", quote(name_.table), quote(row[0])),
                "make Id a column of whole numbers");
  }
  std::ranges::sort(ids);
  return ids;
}

void StoredTable::select(sql::SinkSession& session, const std::string& rest,
                         const std::function<void(Cells)>& take) const {
  std::vector<std::string> list;
  list.reserve(columns_.size());
  // A session gives NULL as empty text.
  for (const StoredColumn& column : columns_)
    list.push_back(fmt::format("{0}, CASE WHEN {0} IS NULL THEN 1 ELSE 0 END", column.quoted));
  for (sql::Row& row :
       session.query(fmt::format("SELECT {} FROM {} {}", join(list, ", "), quoted_, rest), {})) {
    Cells cells = Json::object();
    for (size_t i = 0; i < columns_.size(); ++i) {
      cells.set(columns_[i].name,
                row[2 * i + 1] == "1" ? Json() : cell_of(columns_[i].stored, std::move(row[2 * i])));
    }
    take(std::move(cells));
  }
}

void StoredTable::read(sql::SinkSession& session, const std::function<void(Cells)>& take) const {
  constexpr size_t page_rows = 1000;
  if (find_column("Id") == nullptr) return select(session, "", take);
  const std::string& id = key().quoted;
  std::vector<int64_t> ids = fetch_ids(session);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  for (size_t first = 0; first < ids.size(); first += page_rows) {
    const int64_t last = ids[std::min(first + page_rows, ids.size()) - 1];
    select(session, fmt::format("WHERE {0} BETWEEN {1} AND {2} ORDER BY {0}", id, ids[first], last), take);
  }
  select(session, fmt::format("WHERE {} IS NULL", id), take);
}

std::optional<std::string> StoredTable::fetch_cell(sql::SinkSession& session, int64_t id,
                                                   const std::string& column) const {
  std::vector<sql::Row> rows =
      session.query(fmt::format("SELECT {0} FROM {1} WHERE {2} = {3} AND {0} IS NOT NULL",
                                require_column(column).quoted, quoted_, key().quoted, id),
                    {});
  if (rows.empty()) return std::nullopt;
  return std::move(rows[0][0]);
}

bool StoredTable::swap_cell(sql::SinkSession& session, int64_t id, const std::string& column,
                            const std::string& before, const std::string& after) const {
  const std::string& quoted = require_column(column).quoted;
  Statement statement(session);
  const std::string value = statement.bind(after);
  const std::string holds = fmt::format(fmt::runtime(flavor_->holds_text), quoted, statement.bind(before));
  return statement.execute(fmt::format("UPDATE {} SET {} = {} WHERE {} = {} AND {}{}", quoted_, quoted, value,
                                       key().quoted, id, holds, flavor_->without_sync)) > 0;
}

void StoredTable::lock(sql::SinkSession& session) const {
  for (const std::string_view lock : flavor_->locks)
    session.execute(fmt::format(fmt::runtime(lock), quoted_), {});
}

std::vector<std::string> StoredTable::add_columns(const std::vector<Cells>& rows) const {
  std::vector<std::string> names;
  names.reserve(columns_.size());
  for (const StoredColumn& column : columns_) names.push_back(column.name);
  std::vector<std::string> statements;
  for (const NewColumn& column : flavor_->missing_columns(rows, known_, names))
    statements.push_back(fmt::format("ALTER TABLE {} ADD {}", quoted_, flavor_->definition(column)));
  return statements;
}

void StoredTable::update(sql::SinkSession& session, const Cells& before, const Cells& after) const {
  Statement statement(session);
  std::vector<std::string> assignments;
  for (const StoredColumn& column : columns_) {
    const Json& cell = member_of(after, column.name);
    if (column.stored.is_generated || is_same_cell(before[column.name], cell)) continue;
    assignments.push_back(fmt::format("{} = {}", column.quoted, statement.bind(column, cell)));
  }
  if (assignments.empty()) return;
  statement.execute(fmt::format("UPDATE {} SET {} WHERE {} = {}", quoted_, join(assignments, ", "),
                                key().quoted, statement.bind(key(), before[key().name])));
}

void StoredTable::insert(sql::SinkSession& session, const std::vector<const Cells*>& rows,
                         std::optional<int64_t> first_id) const {
  Statement statement(session);
  std::vector<const StoredColumn*> filled;
  std::vector<std::string> tuples;
  const auto flush = [&] {
    if (tuples.empty()) return;
    std::vector<std::string> names;
    names.reserve(filled.size());
    for (const StoredColumn* column : filled) names.push_back(column->quoted);
    statement.execute(fmt::format("{} VALUES {}", session.dialect().insert_into(name_, join(names, ", ")),
                                  join(std::exchange(tuples, {}), ", ")));
  };
  for (const Cells* row : rows) {
    // A column that is left out takes the default that the user gave it.
    std::vector<const StoredColumn*> columns;
    for (const StoredColumn& column : columns_) {
      const bool is_id = column.name == "Id";
      const bool is_given = !member_of(*row, column.name).is_null() || (is_id && first_id);
      if (!column.stored.is_generated && (is_given || (!is_id && !column.stored.has_default)))
        columns.push_back(&column);
    }
    // SQL Server takes 1,000 rows in a VALUES.
    if (columns != filled || statement.is_full() || tuples.size() == 1000) flush();
    filled = std::move(columns);
    std::vector<std::string> values;
    values.reserve(filled.size());
    for (const StoredColumn* column : filled) {
      values.push_back(first_id && column->name == "Id"
                           ? statement.bind((*first_id)++)
                           : statement.bind(*column, member_of(*row, column->name)));
    }
    tuples.push_back(fmt::format("({})", join(values, ", ")));
  }
  flush();
}

std::vector<int64_t> StoredTable::write(sql::SinkSession& session, const std::vector<Cells>& before,
                                        const std::vector<Cells>& after) const {
  if (before == after) return {};
  const StoredColumn& by = key();
  std::map<std::string, const Cells*> unmatched;
  for (const Cells& row : before) {
    const Json& value = row[by.name];
    if (!value.is_null() && unmatched.emplace(value.text(), &row).second) continue;
    throw Error(ErrorKind::config,
                value.is_null() ? fmt::format("a row of {} has no {}", quote(name_.table), by.name)
                                : fmt::format("two rows of {} have the {} {}", quote(name_.table), by.name,
                                              quote(value.text())),
                "give each row its own with SQL");
  }
  std::vector<const Cells*> keyed;
  std::vector<const Cells*> unkeyed;
  for (const Cells& row : after) {
    const Json& value = row[by.name];
    if (const auto old = unmatched.find(value.text()); !value.is_null() && old != unmatched.end()) {
      update(session, *old->second, row);
      unmatched.erase(old);
    } else {
      (value.is_null() ? unkeyed : keyed).push_back(&row);
    }
  }
  for (const auto& [value, row] : unmatched) {
    Statement statement(session);
    statement.execute(
        fmt::format("DELETE FROM {} WHERE {} = {}", quoted_, by.quoted, statement.bind(by, (*row)[by.name])));
  }
  insert(session, keyed);
  if (by.name != "Id") return {};
  if (!keyed.empty() && by.stored.has_default && !flavor_->renumber.empty()) {
    session.execute(fmt::format(fmt::runtime(flavor_->renumber), quoted_, by.quoted,
                                flavor_->quote_text(quoted_), flavor_->quote_text(by.stored.field.name)),
                    {});
  }
  if (unkeyed.empty()) return {};
  const std::vector<int64_t> old_ids = fetch_ids(session);
  const int64_t next_id = old_ids.empty() ? 1 : old_ids.back() + 1;
  insert(session, unkeyed, by.stored.has_default ? std::nullopt : std::optional(next_id));
  std::vector<int64_t> new_ids;
  std::ranges::set_difference(fetch_ids(session), old_ids, std::back_inserter(new_ids));
  if (new_ids.size() != unkeyed.size()) {
    throw Error(ErrorKind::config, fmt::format("{} did not number exactly the new rows", quote(name_.table)),
                "try again if someone else was adding rows; otherwise give each row an Id");
  }
  return new_ids;
}

}  // namespace inlet::control_table
