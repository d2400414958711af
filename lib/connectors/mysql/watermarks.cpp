#include "connectors/mysql/watermarks.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/mysql/late_commits.h"

namespace inlet::mysql {
namespace {

enum class Order { number, time, text };

Order order_of(const ResultColumn& column) {
  if (column.is_ordered) {
    if (column.wire <= Wire::int64 || column.wire == Wire::decimal) return Order::number;
    if (column.wire == Wire::calendar) return Order::time;
    if (column.wire == Wire::text) return Order::text;
  }
  throw Error(ErrorKind::config, fmt::format("column {} cannot be a watermark", quote(column.name)),
              "choose an integer, decimal, date, timestamp or text column, or cast this one in a query");
}

int64_t time_of(const ResultColumn& column, const std::string& text) {
  return sql::parse_time(column.name, column.type.id, text);
}

std::string literal_of(const ResultColumn& column, const std::string& text) {
  const Order order = order_of(column);
  if (order == Order::text) return quote_literal(text);
  if (order == Order::number) {
    sql::require_number(column.name, text);
    return fmt::format("({})", text);
  }
  const int64_t micros = std::clamp(time_of(column, text), timestamp_min, timestamp_max);
  return fmt::format("TIMESTAMP '{}'", sql::format_time(TypeId::timestamp_ntz, micros));
}

/// The first real date after one such as 2026-03-00 or 2026-02-30.
std::string round_up(const std::string& impossible) {
  const std::string year = impossible.substr(0, 4);
  const int month = static_cast<int>(std::strtol(impossible.substr(5, 2).c_str(), nullptr, 10));
  const bool is_past_end = month > 0 && impossible.substr(8, 2) != "00";
  return fmt::format("{}-{:02}-01", year, std::max(month + (is_past_end ? 1 : 0), 1));
}

class ServerWatermarks : public Watermarks {
 public:
  ServerWatermarks(Session& session, Description description, const std::string& name)
      : session_(session),
        description_(std::move(description)),
        column_(description_.column_named(name)),
        order_(order_of(column_.sent)),
        ordered_(ordered_column(column_)) {}

  WatermarkProbe probe(const std::optional<std::string>& after, uint64_t step_rows,
                       const LoadContext& context) override {
    // The order matters. Whoever drew a lower value than the highest did so before it was read, and so has
    // either committed or is still there to be seen.
    const Result highest = session_.read(description_.select(fmt::format("MAX({})", column_.sql),
                                                             "WHERE " + sql::ordinary_condition(ordered_)),
                                         context.cancel);
    WatermarkProbe probe;
    probe.high = value_in(highest);
    if (!probe.high) return probe;
    // Above an impossible date, real ones may still come that are below its stand-in.
    const auto horizon = is_impossible(highest.text(0, 0))
                             ? std::nullopt
                             : fetch_horizon(session_, order_ == Order::time, context);
    if (horizon) probe.settled = order_ == Order::time ? settled_time(*probe.high, *horizon) : probe.high;

    if (step_rows == 0 || !column_.is_indexed || probe.high == after) return probe;
    if (std::optional<std::string> step = fetch_step(after, *probe.high, step_rows, context.cancel)) {
      if (probe.settled && compare(*step, *probe.settled) < 0) probe.settled = step;
      probe.high = std::move(step);
      probe.more = true;
    }
    return probe;
  }

  int compare(const std::string& a, const std::string& b) override {
    if (order_ == Order::text) return a == b ? 0 : fetch_comparison(a, b);
    if (order_ == Order::number) return sql::compare_numbers(column_.sent.name, a, b);
    return sql::compare_values(time_of(column_.sent, a), time_of(column_.sent, b));
  }

 private:
  bool is_impossible(const std::string& text) const {
    ParsedTimestamp parsed;
    return order_ == Order::time && text.size() >= 10 && !parse_timestamp(text, parsed);
  }

  std::optional<std::string> value_in(const Result& result) const {
    if (result.rows.empty() || !result.rows[0][0]) return std::nullopt;
    std::string text = result.text(0, 0);
    if (order_ == Order::time) {
      return sql::format_time(column_.sent.type.id,
                              time_of(column_.sent, is_impossible(text) ? round_up(text) : text));
    }
    // ZEROFILL pads a number's text.
    while (order_ == Order::number && text.size() > 1 && text[0] == '0' && is_digit(text[1]))
      text.erase(0, 1);
    sql::require_utf8_watermark(column_.sent.name, text);
    return text;
  }

  std::string settled_time(const std::string& high, const sql::Horizon& horizon) const {
    return sql::settled_time(column_.sent.type.id, column_.sent.digits < 6, time_of(column_.sent, high),
                             horizon);
  }

  std::optional<std::string> fetch_step(const std::optional<std::string>& after, const std::string& high,
                                        uint64_t step_rows, const CancelToken& cancel) {
    const std::string rows = description_.select(
        column_.sql, fmt::format("WHERE {} AND {} < {}",
                                 after ? fmt::format("{} > {}", column_.sql, ordered_.literal(*after))
                                       : sql::ordinary_condition(ordered_),
                                 column_.sql, ordered_.literal(high)));
    // The optimizer never expects more than half of a table in a range, so it is trusted only that far.
    if (fetch_estimate(session_.connection(), rows, cancel).rows <= step_rows / 4) return std::nullopt;
    return value_in(
        session_.read(fmt::format("{} ORDER BY 1 LIMIT 1 OFFSET {}", rows, step_rows - 1), cancel));
  }

  int fetch_comparison(const std::string& a, const std::string& b) {
    // The union gives the two values the column's collation.
    const std::string statement = fmt::format(
        "{0}SELECT (a > b) - (a < b) FROM (SELECT {1} AS a, {1} AS b FROM {2} WHERE FALSE"
        " UNION ALL SELECT {3}, {4}) AS pair",
        description_.with, column_.sql, description_.from, quote_literal(a), quote_literal(b));
    return static_cast<int>(session_.read(statement).integer(0, 0));
  }

  Session& session_;
  Description description_;
  SourceColumn column_;
  Order order_;
  sql::OrderedColumn ordered_;
};

}  // namespace

sql::OrderedColumn ordered_column(const SourceColumn& column) {
  sql::OrderedColumn ordered = {
      column.sql, [sent = column.sent](const std::string& text) { return literal_of(sent, text); }};
  // A zero date marks no progress, and `IS NULL` may match it, so it is in every range.
  if (order_of(column.sent) == Order::time) {
    const bool is_instant = column.sent.type.id == TypeId::timestamp;
    ordered.above_ordinary = {column.sql + (is_instant ? " < '1970-01-01 00:00:01'" : " < '0001-01-01'")};
  }
  return ordered;
}

std::unique_ptr<Watermarks> make_watermarks(Session& session, const Relation& /*relation*/,
                                            const Description& description, const std::string& column) {
  return std::make_unique<ServerWatermarks>(session, description, column);
}

}  // namespace inlet::mysql
