#include "connectors/mysql/scan.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/mysql/snapshot.h"
#include "connectors/mysql/watermarks.h"

namespace inlet::mysql {
namespace {

/// Less is read sooner than more connections are made.
constexpr uint64_t divided_bytes_min = 8 << 20;
constexpr uint64_t divided_rows_min = 50'000;
/// Enough that gaps in the key leave no worker with a long last one.
constexpr size_t splits_per_worker = 16;

/// Only for BIT(1) can the two forms in which the server sends bits be told apart.
bool needs_cast(const SourceColumn& column) {
  return column.sent.wire == Wire::bits && column.sent.type.id != TypeId::boolean;
}

std::string select_list(const Description& description) {
  std::vector<std::string> selected;
  selected.reserve(description.columns.size());
  for (const SourceColumn& column : description.columns) {
    selected.push_back(needs_cast(column) ? fmt::format("CAST({} AS UNSIGNED)", column.sql) : column.sql);
  }
  return join(selected, ", ");
}

/// A query's warnings tell of values that it cut or made NULL.
void pass_on_warnings(Connection& connection, const LoadContext& context) {
  if (connection.warnings() == 0) return;
  const Result warnings = connection.run("SHOW WARNINGS LIMIT 3", context.cancel).at(0);
  for (size_t row = 0; row < warnings.rows.size(); ++row) {
    if (warnings.text(row, "Level") == "Note") continue;
    context.findings.warn("MySQL warns: " + warnings.text(row, "Message"));
  }
}

}  // namespace

class Scan::Reader : public BatchReader {
 public:
  Reader(Scan& scan, const std::string& query, const LoadContext& context)
      : context_(context),
        connection_(scan.connections_, context.cancel),
        decoder_(scan.layout_, connection_->start_rows(query, context.cancel), context.findings) {}

  bool read(Batch& batch) override {
    if (connection_.has_ended()) return false;
    context_.cancel.check();
    for (size_t rows = 0, bytes = 0; rows < Batch::rows_target && bytes < Batch::bytes_target; ++rows) {
      const std::string_view packet = connection_->read_row(context_.cancel);
      if (packet.empty()) {
        pass_on_warnings(*connection_, context_);
        connection_.end();
        break;
      }
      decoder_.append(packet, batch);
      bytes += packet.size();
    }
    decoder_.flush();
    return true;
  }

 private:
  LoadContext context_;
  sql::ScanConnections<Connection>::Turn connection_;
  RowDecoder decoder_;
};

Scan::Scan(Session& session, const Relation& relation, Description description, const ScanRequest& request)
    : session_(session),
      description_(std::move(description)),
      layout_{description_.schema, request.range.has_value(), description_.key},
      select_list_(select_list(description_)) {
  if (request.range) {
    const sql::OrderedColumn ordered = ordered_column(description_.column_named(request.range->column));
    condition_ = sql::range_condition(ordered, *request.range);
    select_list_ += ", " + sql::zone_expression(ordered, *request.range);
  }
  session.partitioning().find_column(description_.schema);
  const std::optional<TableStatus>& table = relation.table;
  if (table && !request.range) plan_.rows_estimate = table->rows_estimate;

  const bool has_snapshots = table && table->engine == "InnoDB";
  if (!has_snapshots) undivided_ = "only an InnoDB table can be read by several connections alike";
  std::vector<std::string> parts;
  if (has_snapshots && request.workers > 1) parts = divide(*table, request);
  std::vector<sql::Lease<Connection>> connections;
  if (session.start_snapshot) {
    if (parts.empty()) parts = {"WHERE " + condition_};
    connections = session.start_snapshot(description_.from, std::min(request.workers, parts.size()));
  } else if (parts.size() > 1) {
    connections = share_snapshot(session, description_.from, std::min(request.workers, parts.size()));
    if (connections.empty())
      undivided_ = "sharing a snapshot needs LOCK TABLES, a pause in writes and spare connections";
  }
  if (connections.empty()) {
    parts = {"WHERE " + condition_};
    connections.push_back(session.take());
    if (table) begin_snapshot(*connections[0], description_.from, session.cancel());
  }
  if (fetch_description(*connections[0], relation, session.cancel()).columns != description_.columns)
    throw Replan();

  for (auto& connection : connections) connections_.add(std::move(connection));
  // A query that is run as it stands keeps its ORDER BY.
  const bool is_verbatim = !table && !request.range && std::ranges::none_of(description_.columns, needs_cast);
  for (const std::string& part : parts) {
    const std::string query = is_verbatim ? relation.query : description_.select(select_list_, part);
    plan_.splits.push_back(Json::object({{"query", query}}));
  }
}

std::vector<std::string> Scan::divide(const TableStatus& table, const ScanRequest& request) {
  const sql::Partitioning& partitioning = session_.partitioning();
  const std::optional<size_t> chosen = partitioning.find_column(description_.schema);
  if (!chosen && (description_.key.empty() || table.bytes_estimate < divided_bytes_min)) return {};
  const size_t index = chosen ? *chosen : description_.key[0];
  const SourceColumn& column = description_.columns[index];
  if (!column.sent.is_ordered || !sql::is_divisible(column.sent.type)) {
    undivided_ = "a BIT or YEAR column cannot be divided";
    return {};
  }
  if (request.range) {
    const Estimate estimate = fetch_estimate(
        session_.connection(), description_.select(select_list_, "WHERE " + condition_), session_.cancel());
    plan_.rows_estimate = estimate.rows;
    // Every split would walk the same stretch of that index.
    const bool by_other_index = !estimate.index.empty() && estimate.index != "PRIMARY";
    if (!chosen && (estimate.rows < divided_rows_min || by_other_index)) return {};
  }

  // By any other column, each split may read the whole table.
  const bool is_clustered = !description_.key.empty() && index == description_.key[0];
  const auto literal = [&](const std::string& text) {
    return column.sent.wire == Wire::calendar ? enclose(text, '\'') : text;
  };
  std::vector<std::string> parts =
      sql::key_ranges({column.sql, column.sent.type, literal}, partitioning.bounds,
                      partitioning.bounds.is_complete() ? sql::KeyBounds() : fetch_bounds(column, request),
                      request.workers * (is_clustered ? splits_per_worker : 1));
  for (std::string& part : parts) {
    part = fmt::format("{}WHERE {} AND {}", is_clustered ? "FORCE INDEX (PRIMARY) " : "", part, condition_);
  }
  return parts;
}

sql::KeyBounds Scan::fetch_bounds(const SourceColumn& column, const ScanRequest& request) {
  const Result ends =
      session_.read(description_.select(fmt::format("MIN({0}), MAX({0})", column.sql),
                                        "WHERE " + sql::ordinary_condition(ordered_column(column))));
  sql::KeyBounds bounds = {ends.text(0, 0), ends.text(0, 1)};
  if (request.range && &description_.column_named(request.range->column) == &column) {
    if (request.range->floor) bounds.lower = request.range->floor->value;
    bounds.upper = request.range->high;
  }
  return bounds;
}

std::unique_ptr<BatchReader> Scan::open(const Json& split, const LoadContext& context) {
  if (!session_.partitioning().column.empty() && !undivided_.empty()) {
    context.findings.warn(fmt::format("read on one connection in spite of partitionColumn: {}", undivided_));
  }
  return std::make_unique<Reader>(*this, split["query"].as_string(), context);
}

}  // namespace inlet::mysql
