#include "connectors/odbc/order.h"

#include <algorithm>

#include "base/text.h"
#include "columns/format.h"
#include "columns/parse.h"
#include "connectors/sql/watermark_values.h"

namespace inlet::odbc {
namespace {

constexpr size_t date_length = 10;

}  // namespace

std::optional<std::string> exact_time(std::string_view text) {
  ParsedTimestamp parsed;
  if (!parse_timestamp(text, parsed) || parsed.micros < timestamp_min || parsed.micros > timestamp_max)
    return std::nullopt;
  std::string exact;
  append_timestamp(exact, parsed.micros);
  if (!parsed.was_cut) return exact;
  if (parsed.micros % micros_per_second == 0) exact += ".000000";
  std::string_view finer = text.substr(text.find('.') + 7);
  finer = finer.substr(0, finer.find_first_not_of("0123456789"));
  return exact.append(finer.substr(0, finer.find_last_not_of('0') + 1));
}

ColumnOrder::ColumnOrder(const Relation& relation, size_t index)
    : relation_(relation),
      field_(relation.schema()[index]),
      reading_(relation.readings()[index]),
      column_(relation.column(index)) {
  // The type may be one that the caller gave.
  reading_.is_number &= !is_time();
}

std::string ColumnOrder::literal(const std::string& text, std::vector<Parameter>& parameters) const {
  if (is_time()) {
    const std::optional<std::string> time = exact_time(text);
    if (!time) throw sql::not_a_watermark(text, field_.name, "a time such as '2026-03-01 10:00:00'");
    if (field_.type.id == TypeId::date && time->ends_with(" 00:00:00"))
      return fmt::format("{{d '{}'}}", time->substr(0, date_length));
    return fmt::format("{{ts '{}'}}", *time);
  }
  if (reading_.is_number) {
    sql::require_number(field_.name, text);
    return text;
  }
  // Given a parameter, SQLite's driver reads the whole result first.
  if (relation_.connection().family() == Family::sqlite)
    return fmt::format("CAST(x'{}' AS TEXT)", to_hex(text));
  parameters.emplace_back(text);
  return "?";
}

sql::OrderedColumn ColumnOrder::ordered(std::vector<Parameter>& parameters) const {
  sql::OrderedColumn column = {
      column_, [this, &parameters](const std::string& text) { return literal(text, parameters); }};
  relation_.connection().driver().order(reading_, column);
  return column;
}

std::optional<std::string> ColumnOrder::fetch_extreme(std::string_view function) const {
  std::vector<Parameter> none;
  const sql::OrderedColumn column = ordered(none);
  const std::string value = reading_.selecting(fmt::format("{}({})", function, column.expression));
  const std::string query =
      fmt::format("SELECT {} FROM {} WHERE {}", value, relation_.from(), sql::ordinary_condition(column));
  return relation_.fetch_row({query}, {reading_})[0];
}

std::string ColumnOrder::canonical(const std::string& text) const {
  Column value(field_.type);
  const std::optional<std::string> time = is_time() ? exact_time(text) : std::nullopt;
  if (append_parsed(value, time.value_or(text)) == Fit::none) {
    throw Error(ErrorKind::data,
                fmt::format("watermark column {} holds {}, which is not a {}", quote(field_.name),
                            quote(text), to_string(field_.type)),
                "correct the row");
  }
  if (!time || !field_.type.is_timestamp()) return text_of(value, 0);
  return field_.type.id == TypeId::timestamp ? *time + 'Z' : *time;
}

WatermarkProbe ColumnOrder::probe(const std::optional<std::string>& /*after*/, uint64_t /*step_rows*/,
                                  const LoadContext& /*context*/) {
  std::optional<std::string> high = fetch_extreme("MAX");
  if (high) high = canonical(*high);
  // ODBC tells nothing of open transactions; a look-back covers them.
  return {.high = high, .settled = high};
}

int ColumnOrder::compare(const std::string& a, const std::string& b) {
  std::vector<Parameter> unused;
  for (const std::string& text : {a, b}) literal(text, unused);
  if (a == b) return 0;
  if (is_time()) return exact_time(a)->compare(*exact_time(b));
  return reading_.is_number ? sql::compare_numbers(field_.name, a, b) : compare_at_server(a, b);
}

int ColumnOrder::compare_at_server(const std::string& a, const std::string& b) const {
  // The union gives `a` the column's collation. COUNT(*) makes the one row that not every SELECT has without
  // a table, and the limit keeps SQLite from taking the union apart.
  Query query;
  const std::string above = literal(b, query.parameters);
  const std::string below = literal(b, query.parameters);
  const std::string value = literal(a, query.parameters);
  query.text = fmt::format(
      "SELECT CASE WHEN c > {0} THEN 1 WHEN c < {1} THEN -1 ELSE 0 END FROM (SELECT {3} AS c FROM {4} WHERE"
      " 1 = 0 UNION ALL SELECT {2} FROM (SELECT COUNT(*) AS n FROM {4} WHERE 1 = 0) inlet_one{5}) "
      "inlet_value",
      above, below, value, column_, relation_.from(),
      relation_.connection().family() == Family::sqlite ? " LIMIT 1 OFFSET 0" : "");
  return static_cast<int>(
      number_in(relation_.fetch_row(query, {{TypeId::int32, Wire::int32}})[0].value_or("")));
}

std::vector<std::string> ColumnOrder::divide(const sql::KeyBounds& bounds, size_t parts) const {
  sql::KeyBounds measured;
  if (!bounds.lower) measured.lower = fetch_extreme("MIN");
  if (!bounds.upper) measured.upper = fetch_extreme("MAX");
  std::vector<Parameter> none;
  const sql::OrderedColumn column = ordered(none);
  return sql::key_ranges({column.expression, field_.type, column.literal}, bounds, measured, parts);
}

}  // namespace inlet::odbc
