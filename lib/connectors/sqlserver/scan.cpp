#include "connectors/sqlserver/scan.h"

#include <algorithm>

#include "base/parallel.h"
#include "connectors/sqlserver/decoder.h"
#include "connectors/sqlserver/text.h"
#include "connectors/sqlserver/watermarks.h"

namespace inlet::sqlserver {
namespace {

/// Fewer are read sooner than more connections are made.
constexpr uint64_t divided_rows_min = 50'000;
/// Enough that gaps in the key leave no worker with a long last one.
constexpr size_t splits_per_worker = 8;
/// How long new writers may be held up, while the lock is awaited and then held.
constexpr double hold_seconds_max = 0.5;

/// SQL Server cannot hand a snapshot to another session. But those that start while no one can write to the
/// table see the same rows of it.
bool share_snapshot(Session& session, const std::string& table,
                    const std::vector<sql::Lease<Connection>>& readers) {
  const sql::Lease<Connection> guard = session.take();
  try {
    guard->begin(false, session.cancel());
    guard->run(fmt::format("SET LOCK_TIMEOUT {}; SELECT TOP (1) 1 FROM {} WITH (TABLOCK, HOLDLOCK)",
                           static_cast<int>(1000 * hold_seconds_max), table),
               session.cancel());
    const CancelToken patience(&session.cancel(), 4 * hold_seconds_max);
    run_in_parallel(readers.size(), [&](size_t i) {
      readers[i]->begin(true, patience);
      readers[i]->run("SELECT TOP (1) 1 FROM " + table, patience);
    });
    // An answer proves that the lock was held until now.
    guard->commit(patience);
    return true;
  } catch (const Error&) {
    session.cancel().check();
    return false;
  }
}

}  // namespace

class Scan::Reader : public BatchReader {
 public:
  Reader(Scan& scan, const std::string& query, const LoadContext& context)
      : scan_(scan),
        cancel_(context.cancel),
        connection_(scan.connections_, context.cancel),
        rows_(*connection_, query, scan.description_, context) {}

  bool read(Batch& batch) override {
    if (connection_.has_ended()) return false;
    cancel_.check();
    const size_t zone = scan_.description_.columns.size();
    for (size_t rows = 0, bytes = 0; rows < Batch::rows_target && bytes < Batch::bytes_target; ++rows) {
      if (!rows_.next()) {
        connection_.end();
        break;
      }
      bytes += rows_.append(batch);
      if (scan_.has_zone_) batch.columns[zone].append(static_cast<int8_t>(rows_.cell(zone).number));
    }
    rows_.flush();
    return true;
  }

 private:
  const Scan& scan_;
  const CancelToken& cancel_;
  sql::ScanConnections<Connection>::Turn connection_;
  RowReader rows_;
};

Scan::Scan(Session& session, const Relation& relation, Description description, const ScanRequest& request)
    : session_(session),
      description_(std::move(description)),
      has_zone_(request.range.has_value()),
      takes_snapshots_(relation.object &&
                       takes_snapshots(session.connection(), *relation.object, session.cancel())) {
  std::string list = description_.list([](const CatalogColumn& column) { return quote_name(column.name); });
  if (request.range) {
    const sql::OrderedColumn ordered = ordered_column(description_.column_named(request.range->column));
    condition_ = sql::range_condition(ordered, *request.range);
    list += ", " + sql::zone_expression(ordered, *request.range);
  }
  Division division = divide(relation, request);
  if (division.conditions.size() < 2 || !connect(division, request.workers)) {
    division.conditions = {"1 = 1"};
    sql::Lease<Connection> connection = session.take();
    // Such a query is a batch of the user's, which may change the session's settings.
    if (description_.from.empty()) connection->spoil();
    if (takes_snapshots_) connection->begin(true, session.cancel());
    connections_.add(std::move(connection));
  }
  for (const std::string& part : division.conditions) {
    const std::string query =
        fmt::format("SELECT {} FROM {} WHERE {} AND {}", list, description_.from, part, condition_);
    plan_.splits.push_back(Json::object({{"query", description_.from.empty() ? relation.query : query}}));
  }
}

Scan::Division Scan::divide(const Relation& relation, const ScanRequest& request) {
  const std::optional<size_t> chosen = session_.partitioning().find_column(description_.schema);
  if (description_.from.empty()) return {};
  if (chosen) return {divide_by(description_.columns[*chosen], request.workers)};
  // Each split of a later load would walk the same stretch of the watermark's index.
  if (!relation.object || relation.object->name.is_view || (request.range && request.range->floor)) return {};
  Partitions partitions = fetch_partitions(session_.connection(), *relation.object, session_.cancel());
  plan_.rows_estimate = partitions.rows_estimate;
  if (request.workers < 2 || partitions.rows_estimate < divided_rows_min) return {};
  if (!partitions.conditions.empty()) {
    const auto is_divider = [&](size_t i) { return description_.columns[i].id == partitions.column; };
    return {std::move(partitions.conditions), std::ranges::any_of(description_.key, is_divider)};
  }
  if (description_.key.empty() || !sql::is_divisible(description_.schema[description_.key[0]].type))
    return {};
  return {divide_by(description_.columns[description_.key[0]], request.workers), true};
}

std::vector<std::string> Scan::divide_by(const CatalogColumn& column, size_t workers) {
  if (workers < 2) return {};
  const sql::OrderedColumn ordered = ordered_column(column);
  const sql::KeyBounds& given = session_.partitioning().bounds;
  sql::KeyBounds measured;
  if (!given.is_complete()) {
    const std::string query =
        fmt::format("SELECT MIN({0}), MAX({0}) FROM {1}", ordered.expression, description_.from);
    const TextRow ends = session_.connection().run(query, session_.cancel()).at(0);
    measured = {ends[0], ends[1]};
  }
  // By any other column, each split may read the whole table.
  return sql::key_ranges({ordered.expression, column.type.type(), ordered.literal}, given, measured,
                         workers * (column.key_place == 1 ? splits_per_worker : 1));
}

bool Scan::connect(const Division& division, size_t workers) {
  const Connection::Server server = session_.connection().server(session_.cancel());
  const bool is_asked = !session_.partitioning().column.empty();
  const size_t count = std::min(workers, division.conditions.size());
  if (takes_snapshots_ && !server.is_replica) {
    std::vector<sql::Lease<Connection>> readers = session_.spares(count);
    if (readers.size() > 1 && share_snapshot(session_, description_.from, readers)) {
      for (sql::Lease<Connection>& reader : readers) connections_.add(std::move(reader));
      return true;
    }
  }
  // Where one statement would have no snapshot either, ranges of a key give up nothing.
  if (!is_asked && (server.allows_snapshots || server.reads_snapshots || !division.is_by_key)) return false;
  connections_.add(session_.take());
  for (sql::Lease<Connection>& reader : session_.spares(count - 1)) connections_.add(std::move(reader));
  return true;
}

std::unique_ptr<BatchReader> Scan::open(const Json& split, const LoadContext& context) {
  if (!session_.partitioning().column.empty() && description_.from.empty())
    context.findings.warn(
        "read on one connection in spite of partitionColumn: the query cannot stand inside another");
  return std::make_unique<Reader>(*this, split["query"].as_string(), context);
}

void Scan::finish() {
  for (const sql::Lease<Connection>& connection : connections_.take_all())
    connection->commit(session_.cancel());
}

}  // namespace inlet::sqlserver
