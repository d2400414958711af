#include "connectors/sqlite/watermarks.h"

#include <sqlite3.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "base/time.h"
#include "columns/format.h"
#include "connectors/sql/watermark_values.h"

namespace inlet::sqlite {
namespace {

constexpr int64_t not_a_time = INT64_MAX;

/// inlet_time(value): microseconds since 1970, or not_a_time. SQLite's own functions keep only milliseconds.
void time_function(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const int kind = sqlite3_value_type(arguments[0]);
  if (kind == SQLITE_NULL) return;
  const auto* text =
      kind == SQLITE_TEXT ? reinterpret_cast<const char*>(sqlite3_value_text(arguments[0])) : nullptr;
  ParsedTimestamp parsed;
  const bool is_time =
      text != nullptr && is_digit(text[0]) &&
      parse_timestamp({text, static_cast<size_t>(sqlite3_value_bytes(arguments[0]))}, parsed) &&
      parsed.micros >= timestamp_min && parsed.micros <= timestamp_max;
  sqlite3_result_int64(context, is_time ? parsed.micros : not_a_time);
}

template <class T>
bool parse_whole_text(std::string_view text, T& value) {
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  return fault == std::errc() && end == text.data() + text.size();
}

}  // namespace

ColumnOrder::ColumnOrder(const Relation& relation, size_t index, size_t count, Field field, Declared declared)
    : database_(relation.database()),
      with_rows_(relation.with_rows(count)),
      column_(fmt::format("c{}", index + 1)),
      field_(std::move(field)),
      kind_(choose_kind(declared)),
      expression_(column_) {
  if (kind_ == Kind::time) {
    sqlite3_create_function(database_.handle(), "inlet_time", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr,
                            time_function, nullptr, nullptr);
    expression_ = fmt::format("inlet_time({})", column_);
  } else if (kind_ == Kind::text) {
    collation_ = fetch_collation();
    // The plus takes away an affinity that would turn a bound such as '12' into a number.
    expression_ =
        fmt::format("({}{} COLLATE {})", declared == Declared::text ? "" : "+", column_, collation_);
  }
}

ColumnOrder::Kind ColumnOrder::choose_kind(Declared declared) const {
  const Type& type = field_.type;
  if (type.id == TypeId::date || type.is_timestamp()) return Kind::time;
  if (!type.is_bytes() && declared != Declared::text) return Kind::number;
  // A column that strays have widened keeps the order that it was declared with.
  if (type.is_bytes() && declared == Declared::time) return Kind::time;
  if (type.is_bytes() && declared == Declared::number) return Kind::number;
  if (type.id == TypeId::string || (type.is_bytes() && declared == Declared::text)) return Kind::text;
  throw Error(ErrorKind::config, fmt::format("column {} cannot be a watermark", quote(field_.name)),
              "choose a column of numbers, times or text, or CAST this one in a query");
}

std::string ColumnOrder::fetch_collation() const {
  // The union gives the constant the column's collation, also through a view or a query.
  Statement test = database_.prepare(
      fmt::format("{} SELECT CASE WHEN c = 'A' THEN 'NOCASE' WHEN c = 'a ' THEN 'RTRIM' ELSE 'BINARY' END"
                  " FROM (SELECT {} AS c FROM inlet_rows WHERE 0 UNION ALL SELECT 'a' LIMIT 1 OFFSET 0)",
                  with_rows_, column_));
  test.step();
  return std::string(test.text(0));
}

sql::OrderedColumn ColumnOrder::ordered(std::vector<std::string>& values) const {
  sql::OrderedColumn column = {expression_, [&values](const std::string& text) {
                                 values.push_back(text);
                                 return fmt::format("?{}", values.size());
                               }};
  // Numbers sort below text, and text below blobs.
  switch (kind_) {
    case Kind::number:
      column.above_ordinary = {expression_ + " >= 9e999"};
      column.below_ordinary = {expression_ + " <= -9e999"};
      break;
    case Kind::time: column.above_ordinary = {fmt::format("{} = {}", expression_, not_a_time)}; break;
    case Kind::text: column.above_ordinary = {expression_ + " < ''", expression_ + " >= x''"}; break;
  }
  return column;
}

Statement ColumnOrder::prepare(const std::string& statement, const std::vector<std::string>& values) const {
  Statement prepared = database_.prepare(statement);
  int index = 0;
  for (const std::string& text : values) {
    int64_t integer = 0;
    double real = 0;
    if (kind_ == Kind::text) {
      prepared.bind(++index, text);
    } else if (kind_ == Kind::time) {
      prepared.bind(++index, parse_time(text));
    } else if (text.find('e') == std::string::npos && parse_integer(text, integer)) {
      prepared.bind(++index, integer);
    } else if (parse_whole_text(text, real) && std::isfinite(real)) {
      prepared.bind(++index, real);
    } else {
      throw sql::not_a_watermark(text, field_.name, "a number such as 120 or 12.5");
    }
  }
  return prepared;
}

int64_t ColumnOrder::parse_time(const std::string& text) const {
  ParsedTimestamp parsed;
  if (parse_timestamp(text, parsed)) return parsed.micros;
  throw sql::not_a_watermark(text, field_.name, "a time such as '2026-03-01 10:00:00'");
}

std::optional<std::string> ColumnOrder::first_value(Statement statement) const {
  if (!statement.step() || statement.is_null(0)) return std::nullopt;
  const Value value = Value::of(statement, 0);
  if (kind_ == Kind::time) {
    std::string text;
    append_timestamp(text, value.integer);
    if (field_.type.id == TypeId::date && value.integer % micros_per_day == 0) text.resize(10);
    return field_.type.id == TypeId::timestamp ? text + 'Z' : text;
  }
  if (kind_ == Kind::text) sql::require_utf8_watermark(field_.name, value.bytes);
  // Beyond 2^53, a real's shortest digits would be read back as another number, an integer.
  const bool is_small = std::abs(value.real) < 1e15;
  Column typed(field_.type);
  if (field_.type.id == TypeId::decimal && is_small && append_guessed(typed, value) == Fit::exact) {
    return text_of(typed, 0);
  }
  return value.to_text();
}

std::string ColumnOrder::times_from(const std::string& text) const {
  // Every spelling of a time starts with its date, in a zone less than a day from UTC.
  std::string day;
  append_date(day, static_cast<int32_t>(
                       std::max<int64_t>(floor_div(parse_time(text), micros_per_day) - 1, date_min)));
  return fmt::format("{} >= '{}'", column_, day);
}

bool ColumnOrder::has_index() const {
  const std::string& compared = kind_ == Kind::time ? column_ : expression_;
  Statement plan = database_.prepare(
      fmt::format("EXPLAIN QUERY PLAN {0} SELECT * FROM inlet_rows WHERE {1} > ? AND {1} < ? ORDER BY {1}",
                  with_rows_, compared));
  return plan.step() && plan.text(3).starts_with("SEARCH ") && !plan.step();
}

std::optional<std::string> ColumnOrder::fetch_highest(const std::string& condition) const {
  std::vector<std::string> none;
  return first_value(
      database_.prepare(fmt::format("{} SELECT max({}) FROM inlet_rows WHERE {} AND {}", with_rows_,
                                    expression_, condition, sql::ordinary_condition(ordered(none)))));
}

WatermarkProbe ColumnOrder::probe(const std::optional<std::string>& after, uint64_t step_rows,
                                  const LoadContext& /*context*/) {
  WatermarkProbe probe;
  if (kind_ == Kind::time && after) probe.high = fetch_highest(times_from(*after));
  if (!probe.high) probe.high = fetch_highest("1");
  if (probe.high && step_rows > 0 && kind_ != Kind::time && probe.high != after && has_index()) {
    if (std::optional<std::string> step = fetch_step(after, *probe.high, step_rows)) {
      probe.high = std::move(step);
      probe.more = true;
    }
  }
  // SQLite has one writer at a time, so rows are committed in the order in which they are stamped.
  probe.settled = probe.high;
  return probe;
}

std::optional<std::string> ColumnOrder::fetch_step(const std::optional<std::string>& after,
                                                   const std::string& high, uint64_t step_rows) const {
  std::vector<std::string> values;
  const sql::OrderedColumn column = ordered(values);
  std::string condition =
      fmt::format("{} AND {} < {}", sql::ordinary_condition(column), expression_, column.literal(high));
  if (after) condition += fmt::format(" AND {} > {}", expression_, column.literal(*after));
  const std::string statement =
      fmt::format("{} SELECT {} FROM inlet_rows WHERE {} ORDER BY {} LIMIT 1 OFFSET {}", with_rows_, column_,
                  condition, expression_, step_rows - 1);
  return first_value(prepare(statement, values));
}

int ColumnOrder::compare(const std::string& a, const std::string& b) {
  Statement order =
      prepare(fmt::format("SELECT (?1 > ?2 COLLATE {0}) - (?1 < ?2 COLLATE {0})", collation_), {a, b});
  order.step();
  return static_cast<int>(order.integer(0));
}

bool ColumnOrder::may_be_step(const WatermarkRange& range) const {
  return kind_ != Kind::time && has_index() && fetch_highest("1") != range.high;
}

Statement ColumnOrder::select(const WatermarkRange& range) const {
  std::vector<std::string> values;
  const sql::OrderedColumn column = ordered(values);
  const std::string head =
      fmt::format("SELECT *, {} FROM inlet_rows WHERE ", sql::zone_expression(column, range));
  if (!range.floor || !range.high || !has_index() || (kind_ == Kind::time && has_stray_time())) {
    return prepare(fmt::format("{} {}{}", with_rows_, head, sql::range_condition(column, range)), values);
  }
  // Given the alternatives as one condition, the planner often reads the whole table.
  std::vector<std::string> alternatives = sql::range_alternatives(column, range);
  if (kind_ == Kind::time) {
    alternatives = {column_ + " IS NULL", times_from(range.floor->value) + " AND " + alternatives.back()};
  }
  return prepare(fmt::format("{} {}{}", with_rows_, head, join(alternatives, " UNION ALL " + head)), values);
}

bool ColumnOrder::has_stray_time() const {
  // Text that is no time may sort anywhere, so this reads all of the index, though none of the table.
  return database_
      .prepare(fmt::format("{} SELECT 1 FROM inlet_rows WHERE {} = {}", with_rows_, expression_, not_a_time))
      .step();
}

}  // namespace inlet::sqlite
