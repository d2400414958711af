// SQL and its parts: scripts, conditions, queries and the names of types.
#include "base/text.h"
#include "columns/ddl.h"
#include "columns/parse.h"
#include "columns/predicate.h"
#include "connectors/mysql/columns.h"
#include "connectors/postgres/declarations.h"
#include "connectors/salesforce/soql.h"
#include "connectors/sql/statement.h"
#include "connectors/sqlite/values.h"
#include "connectors/sqlserver/types.h"
#include "definitions/control_table/flavor.h"
#include "definitions/control_table/import.h"
#include "support.h"
#include "targets.h"

namespace inlet::fuzz {
namespace {

/// A script, JSON or CSV.
void import_control_rows(std::string_view input) {
  control_table::Tables tables;
  control_table::Outcome outcome;
  control_table::Merger merger(tables, {}, outcome);
  control_table::import_file(std::string(input), "rows", {}, merger, CancelToken());
  merger.finish();
}

/// The first line has a letter for each trait of the syntax.
void split_script(std::string_view input) {
  const std::string_view traits = take_line(input);
  const auto has = [&](char letter) { return traits.find(letter) != npos; };
  const sql::Syntax syntax{has('p'), has('b'), has('d'), has('n'), has('m'), has('s')};
  if (sql::split_statements(input, syntax).size() == 1) sql::as_subquery(input, syntax);
}

void test_condition(std::string_view input) {
  static const Schema schema = parse_columns_ddl(
      "b boolean, y tinyint, i int, l bigint, f float, g double, n decimal(9,2), w decimal(38,20), s string, "
      "x binary, d date, t timestamp, z timestamp_ntz, a array<int>");
  static const Batch batch = [] {
    Batch rows(schema);
    for (Column& column : rows.columns) {
      for (const char* text : {"1", "-9223372036854775808", "999999999999999999.5", "NaN", "9999-12-31"}) {
        if (append_parsed(column, text) == Fit::none) column.append_null();
      }
    }
    return rows;
  }();
  const Predicate condition = Predicate::parse(input);
  require(RowTest(condition, schema).run(batch).size() == batch.rows(), "a row has no answer");
}

void refine_soql(std::string_view input) {
  const salesforce::Soql query = salesforce::Soql::parse(input);
  (query.is_refinable() ? query.where("a") : query).text();
}

void read_type_name(std::string_view input) {
  mysql::column_of_type("c", input);
  if (const auto declaration = postgres::Declaration::parse(input)) declaration->text();
  sqlite::parse_declaration(input);
  sqlserver::ColumnType::parse(input).declared();
}

}  // namespace

void fuzz_sql(std::string_view input) {
  dispatch(input, {{"import", import_control_rows},
                   {"split", split_script},
                   {"condition", test_condition},
                   {"soql", refine_soql},
                   {"name", [](std::string_view name) { control_table::split_name(name); }},
                   {"type", read_type_name}});
}

}  // namespace inlet::fuzz
