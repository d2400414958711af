#include "connectors/sqlserver/watermarks.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "connectors/sql/watermark_values.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

enum class Order { number, time, version, text };

Order order_of(const CatalogColumn& column) {
  const ColumnType& type = column.type;
  if (type.name == "rowversion") return Order::version;
  if (type.wire() == Wire::decimal || (type.wire() == Wire::integer && type.name != "bit"))
    return Order::number;
  if (type.wire() == Wire::moment && type.name != "time") return Order::time;
  if (type.name.ends_with("char")) return Order::text;
  throw Error(
      ErrorKind::config,
      fmt::format("column {} is a {}, which cannot be a watermark", quote(column.name), type.name),
      "choose a rowversion, integer, decimal, date, time stamp or text column, or cast this one in a query");
}

int64_t ticks_of(const CatalogColumn& column, const std::string& text) {
  const std::optional<ParsedTicks> parsed = parse_ticks(text);
  // It says what is wrong with the text.
  const int64_t micros = sql::parse_time(column.name, column.type.type().id, text);
  return parsed ? parsed->ticks : std::clamp(micros, timestamp_min, timestamp_max) * ticks_per_micro;
}

/// In hex as the server shows it, or as the number that a cast to bigint gives.
uint64_t version_of(const CatalogColumn& column, const std::string& text) {
  const bool is_hex = to_lower(text).starts_with("0x");
  const auto version = is_hex ? whole_number<uint64_t>(text.substr(2), 16) : whole_number<uint64_t>(text);
  if (version) return *version;
  throw sql::not_a_watermark(text, column.name, "a rowversion such as 0x00000000000007D1");
}

/// A `datetime` counts 1/300 s, and equals no datetime2 of its milliseconds. So its bound is a datetime: the
/// highest that is shown as at most the value.
std::string datetime_literal(int64_t ticks) {
  constexpr int64_t year_1753 = -79'257 * ticks_per_day;
  constexpr int64_t rounding = 3400;
  ticks = std::max(ticks, year_1753);
  const int64_t second = floor_div(ticks, ticks_per_second);
  const int64_t steps =
      std::min<int64_t>((ticks - second * ticks_per_second + rounding) * 300 / ticks_per_second, 299);
  std::string text;
  // With the T, no language reads it as year, day and month.
  append_timestamp(text, second * micros_per_second, 'T');
  return fmt::format("CAST('{}.{:03}' AS datetime)", text, (steps * 10 + 1) / 3);
}

std::string watermark_literal(const CatalogColumn& column, const std::string& text) {
  switch (order_of(column)) {
    case Order::number: sql::require_number(column.name, text); return fmt::format("({})", text);
    case Order::version: return fmt::format("0x{:016X}", version_of(column, text));
    case Order::text: return quote_text(text);
    case Order::time: break;
  }
  const int64_t ticks = std::clamp(ticks_of(column, text), timestamp_min * ticks_per_micro,
                                   (timestamp_max + 1) * ticks_per_micro - 1);
  if (column.type.name == "datetime") return datetime_literal(ticks);
  return column.type.name == "datetimeoffset"
             ? fmt::format("CAST('{} +00:00' AS datetimeoffset(7))", format_ticks(ticks))
             : fmt::format("CAST('{}' AS datetime2(7))", format_ticks(ticks));
}

class ServerWatermarks : public Watermarks {
 public:
  ServerWatermarks(Session& session, const Description& description, const std::string& name)
      : session_(session),
        from_(description.from),
        column_(description.column_named(name)),
        order_(order_of(column_)),
        ordered_(ordered_column(column_)) {}

  WatermarkProbe probe(const std::optional<std::string>& after, uint64_t step_rows,
                       const LoadContext& context) override {
    // Open transactions hold the rowversions from this one up. Other columns have no such guard.
    const bool is_version = order_ == Order::version;
    WatermarkProbe probe;
    probe.high =
        fetch_value(fmt::format("{0}SELECT TOP (1) {2} FROM {1} WHERE {2} {3} ORDER BY 1 DESC",
                                is_version ? "DECLARE @active binary(8) = MIN_ACTIVE_ROWVERSION(); " : "",
                                from_, ordered_.expression, is_version ? "< @active" : "IS NOT NULL"),
                    context.cancel);
    if (probe.high && step_rows > 0 && column_.is_indexed && probe.high != after) {
      if (std::optional<std::string> step = fetch_step(after, *probe.high, step_rows, context.cancel)) {
        probe.high = std::move(step);
        probe.more = true;
      }
    }
    probe.settled = probe.high;
    return probe;
  }

  int compare(const std::string& a, const std::string& b) override {
    switch (order_) {
      case Order::number: return sql::compare_numbers(column_.name, a, b);
      case Order::time: return sql::compare_values(ticks_of(column_, a), ticks_of(column_, b));
      case Order::version: return sql::compare_values(version_of(column_, a), version_of(column_, b));
      case Order::text: break;
    }
    if (a == b) return 0;
    const std::string query =
        fmt::format("SELECT CASE WHEN {0} < {1} THEN -1 WHEN {0} > {1} THEN 1 ELSE 0 END", quote_text(a),
                    ordered_.literal(b) + " COLLATE " + column_.type.collation);
    return static_cast<int>(integer_of(session_.connection().run(query, session_.cancel()).at(0).at(0)));
  }

 private:
  std::optional<std::string> fetch_value(const std::string& query, const CancelToken& cancel) {
    const std::vector<TextRow> rows = session_.connection().run(query, cancel);
    if (rows.empty()) return std::nullopt;
    const std::string& text = rows[0][0];
    if (order_ == Order::version) return "0x" + to_upper(text);
    if (column_.type.name == "date") return text.substr(0, text.find(' '));
    return column_.type.name == "datetimeoffset" ? text + 'Z' : text;
  }

  std::optional<std::string> fetch_step(const std::optional<std::string>& after, const std::string& high,
                                        uint64_t step_rows, const CancelToken& cancel) {
    const std::string& column = ordered_.expression;
    return fetch_value(
        fmt::format(
            "SELECT {0} FROM {1} WHERE {0} < {2}{3} ORDER BY 1 OFFSET {4} ROWS FETCH NEXT 1 ROWS ONLY",
            column, from_, ordered_.literal(high),
            after ? fmt::format(" AND {} > {}", column, ordered_.literal(*after)) : "", step_rows - 1),
        cancel);
  }

  Session& session_;
  std::string from_;
  CatalogColumn column_;
  Order order_;
  sql::OrderedColumn ordered_;
};

}  // namespace

sql::OrderedColumn ordered_column(const CatalogColumn& column) {
  // Under a SQL collation, narrow text sorts otherwise than Unicode, which its bounds are.
  const std::string name = quote_name(column.name);
  return {order_of(column) == Order::text ? column.type.selected(name) : name,
          [column](const std::string& text) { return watermark_literal(column, text); }};
}

std::unique_ptr<Watermarks> make_watermarks(Session& session, const Relation& /*relation*/,
                                            const Description& description, const std::string& column) {
  const bool is_version = description.column_named(column).type.name == "rowversion";
  if (is_version && session.connection().server(session.cancel()).is_replica) {
    throw Error(ErrorKind::unsupported,
                "a rowversion cannot be the watermark on a replica, which does not know the versions that "
                "open transactions hold",
                "read the primary, without ApplicationIntent=ReadOnly");
  }
  if (!description.from.empty()) return std::make_unique<ServerWatermarks>(session, description, column);
  // The engine then filters, and knows nothing of open transactions.
  if (!is_version) return nullptr;
  throw Error(ErrorKind::unsupported,
              "a rowversion cannot be the watermark of a query that has WITH or ORDER BY",
              "write the query without them, or make it a view");
}

}  // namespace inlet::sqlserver
