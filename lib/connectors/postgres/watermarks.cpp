#include "connectors/postgres/watermarks.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "columns/parse.h"
#include "connectors/postgres/late_commits.h"
#include "connectors/sql/naming.h"

namespace inlet::postgres {
namespace {

enum class Order { integer, numeric, time, text };

constexpr Oid name_oid = 19;
constexpr Oid text_oid = 25;
constexpr Oid character_oid = 1042;
constexpr Oid varying_oid = 1043;

Order order_of(const SourceColumn& column) {
  const Oid oid = column.type_oid;
  if (oid == name_oid || oid == text_oid || oid == character_oid || oid == varying_oid) return Order::text;
  if (!column.type.type.is_nested()) {
    switch (column.type.wire) {
      case Wire::int2:
      case Wire::int4:
      case Wire::int8: return Order::integer;
      case Wire::decimal:
      case Wire::numeric_text: return Order::numeric;
      case Wire::date:
      case Wire::timestamp: return Order::time;
      default: break;
    }
  }
  throw Error(ErrorKind::config, fmt::format("column {} cannot be a watermark", quote(column.name)),
              "choose an integer, numeric, date, timestamp or text column, or cast this one in a query");
}

int64_t time_of(const SourceColumn& column, const std::string& text) {
  return sql::parse_time(column.name, column.type.type.id, text);
}

std::string literal_of(const SourceColumn& column, const std::string& text) {
  switch (order_of(column)) {
    case Order::integer:
    case Order::numeric:
      // Written bare, a whole number is given an integer type, which an index can compare with any other.
      sql::require_number(column.name, text);
      return fmt::format("({})", text);
    case Order::time: {
      const int64_t micros = std::clamp(time_of(column, text), timestamp_min, timestamp_max);
      const bool within_day = column.type.type.id == TypeId::date && micros % micros_per_day != 0;
      return within_day ? "timestamp " + quote_literal(sql::format_time(TypeId::timestamp_ntz, micros))
                        : quote_literal(sql::format_time(column.type.type.id, micros));
    }
    case Order::text: break;
  }
  return quote_literal(text);
}

class ServerWatermarks : public Watermarks {
 public:
  ServerWatermarks(Session& session, Relation relation, std::string from, SourceColumn column)
      : session_(session),
        relation_(std::move(relation)),
        from_(std::move(from)),
        column_(std::move(column)),
        order_(order_of(column_)),
        ordered_(ordered_column(column_, session.connection().server_version())) {}

  WatermarkProbe probe(const std::optional<std::string>& after, uint64_t step_rows,
                       const LoadContext& context) override {
    // The order matters. Whoever drew a lower value than the highest did so before it was read, and so has
    // either committed or is still there to be seen.
    const LateCommits late(relation_, column_, order_ == Order::time);
    const std::string select_high =
        fmt::format("SELECT max({}) FROM {} WHERE {}", column_.sql, from_, sql::ordinary_condition(ordered_));
    WatermarkProbe probe;
    std::optional<sql::Horizon> horizon = known_horizon();
    const std::vector<Result> results =
        session_.read(horizon ? select_high : select_high + "; " + late.statements(session_), context.cancel);
    probe.high = value_in(results.at(0));
    if (!horizon) {
      horizon = late.judge(session_, std::span(results).subspan(1), context);
    } else if (probe.high && time_of(column_, *probe.high) >= horizon->oldest_start) {
      horizon = late.judge(session_, session_.read(late.statements(session_), context.cancel), context);
    }
    if (!probe.high) return probe;
    if (horizon) probe.settled = order_ == Order::time ? settled_time(*probe.high, *horizon) : probe.high;

    constexpr uint64_t row_bytes_min = 24;
    const bool is_one_step =
        step_rows == 0 || (relation_.bytes && *relation_.bytes / row_bytes_min <= step_rows);
    if (is_one_step || !relation_.is_table() || probe.high == after) return probe;
    if (std::optional<std::string> step = fetch_step(after, *probe.high, step_rows, context.cancel)) {
      if (probe.settled && (order_ != Order::time || compare(*step, *probe.settled) < 0))
        probe.settled = step;
      probe.high = std::move(step);
      probe.more = true;
    }
    return probe;
  }

  int compare(const std::string& a, const std::string& b) override {
    if (order_ == Order::text) return a == b ? 0 : fetch_comparison(a, b);
    if (order_ != Order::time) return sql::compare_numbers(column_.name, a, b);
    return sql::compare_values(time_of(column_, a), time_of(column_, b));
  }

 private:
  /// What the look for an earlier table found. It settles an instant that lies before it just as a new look
  /// would, and spares the server a list of its sessions for each table that is at rest.
  std::optional<sql::Horizon> known_horizon() {
    const std::optional<int64_t> quiet_before = session_.connection().quiet_before;
    if (!quiet_before || !relation_.is_table() || column_.type.type.id != TypeId::timestamp)
      return std::nullopt;
    return sql::Horizon{*quiet_before, 0};
  }

  std::optional<std::string> value_in(const Result& result) const {
    if (result.rows() == 0 || result.is_null(0, 0)) return std::nullopt;
    std::string text = result.text(0, 0);
    if (order_ == Order::time) return sql::format_time(column_.type.type.id, time_of(column_, text));
    sql::require_utf8_watermark(column_.name, text);
    return text;
  }

  std::string settled_time(const std::string& high, const sql::Horizon& horizon) const {
    const bool is_rounded = column_.type_modifier >= 0 && column_.type_modifier < 6;
    return sql::settled_time(column_.type.type.id, is_rounded, time_of(column_, high), horizon);
  }

  std::optional<std::string> fetch_step(const std::optional<std::string>& after, const std::string& high,
                                        uint64_t step_rows, const CancelToken& cancel) {
    const std::string rows = fmt::format("SELECT {0} FROM {1} WHERE {2} AND {0} < {3}", column_.sql, from_,
                                         after ? fmt::format("{} > {}", column_.sql, ordered_.literal(*after))
                                               : sql::ordinary_condition(ordered_),
                                         ordered_.literal(high));
    const std::vector<Result> results = session_.read(
        fmt::format("SET LOCAL max_parallel_workers_per_gather = 0; EXPLAIN {};"
                    " SELECT FROM pg_index WHERE indrelid = {} AND indkey[0] = {} AND indisvalid"
                    " AND indpred IS NULL AND pg_index_column_has_property(indexrelid, 1, 'orderable')",
                    rows, relation_.oid(), column_.origin_column),
        cancel);
    if (parse_estimate(results.at(0)).rows <= step_rows || results.at(1).rows() == 0) return std::nullopt;
    return value_in(
        session_.read(fmt::format("{} ORDER BY 1 OFFSET {} LIMIT 1", rows, step_rows - 1), cancel).at(0));
  }

  int fetch_comparison(const std::string& a, const std::string& b) {
    // The union gives the two values the column's collation.
    const std::string_view type = column_.type_oid == character_oid ? "bpchar" : "text";
    const std::string statement = fmt::format(
        "SELECT (a > b)::int - (a < b)::int FROM (SELECT {0}::{2}, {0}::{2} FROM {1} WHERE false"
        " UNION ALL SELECT {3}, {4}) AS pair(a, b)",
        column_.sql, from_, type, quote_literal(a), quote_literal(b));
    return static_cast<int>(session_.read(statement).at(0).integer(0, 0));
  }

  Session& session_;
  Relation relation_;
  std::string from_;
  SourceColumn column_;
  Order order_;
  sql::OrderedColumn ordered_;
};

}  // namespace

const SourceColumn& column_named(const Description& description, const std::string& name) {
  const auto found = std::ranges::find(description.columns, name, &SourceColumn::name);
  INLET_CHECK(found != description.columns.end());
  return *found;
}

sql::OrderedColumn ordered_column(const SourceColumn& column, int server_version) {
  sql::OrderedColumn ordered = {column.sql,
                                [column](const std::string& text) { return literal_of(column, text); }};
  const Order order = order_of(column);
  if (order == Order::time) {
    ordered.above_ordinary = {column.sql + " >= '10000-01-01'"};
    ordered.below_ordinary = {column.sql + " < '0001-01-01'"};
  } else if (order == Order::numeric && server_version >= 140000) {
    ordered.above_ordinary = {column.sql + " >= 'Infinity'"};
    ordered.below_ordinary = {column.sql + " <= '-Infinity'"};
  } else if (order == Order::numeric) {
    ordered.above_ordinary = {column.sql + " >= 'NaN'"};
  }
  return ordered;
}

std::unique_ptr<Watermarks> make_watermarks(Session& session, const Relation& relation,
                                            const Description& description, const std::string& column) {
  return std::make_unique<ServerWatermarks>(session, relation, description.from,
                                            column_named(description, column));
}

}  // namespace inlet::postgres
