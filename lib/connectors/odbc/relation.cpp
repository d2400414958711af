#include "connectors/odbc/relation.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/odbc/cursor.h"
#include "connectors/sql/naming.h"

namespace inlet::odbc {

namespace {

/// For a result, SQLite's driver leaves out a declared type's precision and scale.
void add_declarations(const std::vector<TextRow>& listed, std::vector<Described>& columns) {
  for (const TextRow& row : listed) {
    const auto column = std::ranges::find(columns, row.at(3), &Described::name);
    if (column != columns.end()) column->type_name = to_lower(row.at(5));
  }
}

}  // namespace

Relation::Relation(Connection& connection, const Endpoint& endpoint)
    : connection_(connection), catalog_(connection) {
  if (!endpoint.query.empty()) {
    query_ = sql::bare_query(endpoint.query, connection.driver().traits.syntax);
    from_ = fmt::format("({}) inlet_rows", query_);
  } else if (endpoint.table.empty()) {
    throw sql::unnamed_table("ODBC");
  } else {
    TableName wanted = catalog_.without_database({endpoint.schema, endpoint.table});
    if (wanted.schema.empty()) wanted.schema = catalog_.fetch_default_schema();
    table_ = catalog_.find(wanted);
    if (!table_) throw sql::missing_table(wanted, catalog_.database(), catalog_.fetch_tables());
    from_ = catalog_.qualified(*table_);
    query_ = "SELECT * FROM " + from_;
    from_ += " inlet_rows";
  }
  identity_ = sql::identity_of("odbc", catalog_.database(), table_.value_or(TableName{"", endpoint.table}),
                               endpoint.query);
  identity_.server = catalog_.fetch_server();
}

void Relation::describe(const Schema& known) {
  Statement statement(connection_);
  statement.prepare(query_);
  std::vector<Described> columns = statement.describe();
  if (table_ && connection_.family() == Family::sqlite)
    add_declarations(catalog_.fetch_columns(*table_), columns);
  if (columns.empty()) throw Error(ErrorKind::config, "the query gives no columns", "give one SELECT");
  names_.clear();
  for (const Described& column : columns) names_.push_back(column.name);

  schema_.clear();
  readings_.clear();
  for (std::string& name : distinct_names(names_)) {
    Reading reading = connection_.driver().reading(columns[schema_.size()], connection_.text_wire());
    const std::optional<size_t> given = find_field(known, name);
    if (connection_.family() == Family::sqlite && given && !known[*given].type.is_nested())
      reading.type = known[*given].type;
    schema_.push_back({std::move(name), reading.type});
    readings_.push_back(std::move(reading));
  }

  key_.clear();
  if (!table_ || table_->is_view) return;
  for (const std::string& name : catalog_.fetch_key(*table_)) {
    const auto found = std::ranges::find(names_, name);
    if (found == names_.end()) return key_.clear();
    key_.push_back(found - names_.begin());
  }
}

std::string Relation::column(size_t index) const {
  const std::string& name = names_[index];
  const auto is_namesake = [&](const std::string& other) {
    return catalog_.ignores_case() ? equals_ignoring_case(name, other) : name == other;
  };
  if (name.empty() || std::ranges::count_if(names_, is_namesake) > 1) {
    throw Error(ErrorKind::config, fmt::format("column {} of the query has no name of its own", index + 1),
                "give each column one with AS");
  }
  // Alone, a quoted name that is no column would be a string to SQLite.
  return "inlet_rows." + connection_.quote_name(name);
}

std::string Relation::select(const std::string& extra, const std::vector<std::string>& conditions) const {
  const bool is_plain = std::ranges::all_of(readings_, [](const Reading& r) { return r.expression.empty(); });
  // Not every query can be a subquery, and not every subquery keeps its order.
  if (!table_ && is_plain && extra.empty() && conditions.empty()) return query_;
  std::vector<std::string> values;
  values.reserve(readings_.size() + 1);
  for (size_t i = 0; i < readings_.size(); ++i) values.push_back(readings_[i].selecting(column(i)));
  if (!extra.empty()) values.push_back(extra);
  return fmt::format("SELECT {} FROM {}{}{}", join(values, ", "), from_, conditions.empty() ? "" : " WHERE ",
                     join(conditions, " AND "));
}

std::vector<std::optional<std::string>> Relation::fetch_row(const Query& query,
                                                            const std::vector<Reading>& readings) const {
  Statement statement(connection_);
  Cursor cursor(statement.execute(query.text, query.parameters), readings, 1);
  std::vector<std::optional<std::string>> values(readings.size());
  if (cursor.fetch() == 0) return values;
  for (size_t i = 0; i < values.size(); ++i) values[i] = cursor.columns()[i].text(0);
  return values;
}

}  // namespace inlet::odbc
