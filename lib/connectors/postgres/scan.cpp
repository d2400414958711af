#include "connectors/postgres/scan.h"

#include <utility>

#include "base/text.h"
#include "connectors/postgres/splits.h"
#include "connectors/postgres/watermarks.h"

namespace inlet::postgres {
namespace {

/// A split is read by its pages: through an index, or with the server's own workers, the same work would be
/// done for each of them.
constexpr std::string_view split_settings =
    "SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL enable_indexscan = off;"
    " SET LOCAL enable_bitmapscan = off; SET LOCAL enable_tidscan = on; SET LOCAL enable_seqscan = on";

/// DDL that waits for the leader's lock makes a helper wait too, and the server cannot see that circle.
constexpr double join_seconds_max = 30;

}  // namespace

class Scan::Reader : public BatchReader {
 public:
  Reader(Scan& scan, const std::string& statement, const LoadContext& context)
      : cancel_(context.cancel),
        decoder_(scan.layout_, context.findings),
        connection_(scan.connections_, context.cancel) {
    if (!scan.is_small_) {
      connection_->start_copy(statement, cancel_);
      return;
    }
    connection_->start_copy(
        fmt::format("{} {}; {}", scan.session_.begin(*connection_, Session::Isolation::read_committed),
                    describe_statement(scan.relation_), statement),
        cancel_, [&](const Result& described) { scan.require_same_columns(described); });
  }

  bool read(Batch& batch) override {
    if (connection_.has_ended()) return false;
    while (!connection_.has_ended() && batch.rows() < Batch::rows_target &&
           batch.byte_size() < Batch::bytes_target) {
      cancel_.check();
      gather();
      decoder_.flush(batch);
    }
    if (connection_.has_ended() && !decoder_.is_complete()) throw malformed_data();
    return true;
  }

 private:
  void gather() {
    while (!decoder_.is_full()) {
      if (!connection_->read_copy(decoder_.input(), cancel_)) return connection_.end();
      decoder_.end_message();
    }
  }

  const CancelToken& cancel_;
  CopyDecoder decoder_;
  sql::ScanConnections<SourceConnection>::Turn connection_;
};

Scan::Scan(Session& session, const Relation& relation, const Description& description,
           const ScanRequest& request, const GivenSnapshot* given)
    : session_(session),
      relation_(relation),
      description_(description),
      is_small_(given == nullptr && Heaps::is_small(relation)) {
  choose_columns(description, request.range, session.connection().server_version());
  const std::optional<size_t> key = session.partitioning().find_column(description.schema);
  Lease connection = session.take();
  plan_.splits = {make_split(description.from)};
  if (is_small_) {
    if (!request.range || !request.range->floor) plan_.rows_estimate = relation.rows_estimate;
    connections_.add(std::move(connection));
    return;
  }

  // A table that is truncated or rewritten after a snapshot looks empty to it, so the locks come first.
  // LOCK takes no snapshot. What it cannot lock is locked by describing it, and read by one later statement
  // with a snapshot of its own.
  const bool by_heaps = relation.is_table() && relation.is_wholly_readable;
  INLET_CHECK(by_heaps || given == nullptr);
  const std::string adoption =
      given != nullptr ? fmt::format(" SET TRANSACTION SNAPSHOT {};", quote_literal(given->name)) : "";
  const std::string start =
      by_heaps
          ? fmt::format("{} LOCK TABLE {} IN ACCESS SHARE MODE;{} {}; {}",
                        session.begin(*connection, Session::Isolation::repeatable_read), relation.sql,
                        adoption, describe_statement(relation), Heaps::statement(relation))
          : session.begin(*connection, Session::Isolation::read_committed) + describe_statement(relation);
  const std::vector<Result> results = connection->run(start, session.cancel());
  require_same_columns(results.at(0));
  if (given != nullptr) given->inspect(*connection);

  if (by_heaps) plan_table(*connection, relation, results.at(1), request);
  if (!by_heaps && key && request.workers > 1) {
    if (auto reader =
            plan_by_key(*connection, relation, description, description.columns[*key], request.workers)) {
      exporter_ = std::exchange(connection, std::move(reader));
    }
  }
  connections_.add(std::move(connection));
  if (plan_.splits.size() > 1) {
    connections_.grow_up_to(request.workers,
                            [this](const CancelToken& cancel) { return join_snapshot(cancel); });
  }
}

Scan::Scan(Session& session, const Relation& relation, const Description& description,
           const ScanRequest& request, const Json& part)
    : session_(session),
      relation_(relation),
      description_(description),
      is_small_(false),
      plan_{part["splits"].items()},
      join_statements_(part["join"].as_string()) {
  choose_columns(description, request.range, session.connection().server_version());
  Lease connection = session.take();
  try {
    connection->run(session.begin(*connection, Session::Isolation::repeatable_read) + join_statements_,
                    session.cancel());
  } catch (const Error& error) {
    if (error.code() == "55P03") throw Indivisible{"a statement was waiting to alter its table"};
    throw error.within("cannot join the driver's snapshot");
  }
  connections_.add(std::move(connection));
  connections_.grow_up_to(request.workers,
                          [this](const CancelToken& cancel) { return join_snapshot(cancel); });
}

Division Scan::divide(size_t parts) const {
  const std::vector<Json>& splits = plan_.splits;
  if (splits.size() < 2)
    throw Indivisible{"it reads few rows, or a view or query that has no partitionColumn"};
  parts = std::min(parts, splits.size());
  Division division{{}, plan_.rows_estimate, true, join_seconds_max};
  const auto edge = [&](size_t part) {
    return splits.begin() + static_cast<ptrdiff_t>(splits.size() * part / parts);
  };
  for (size_t part = 0; part < parts; ++part) {
    division.parts.push_back(
        Json::object({{"join", join_statements_}, {"splits", Json::array({edge(part), edge(part + 1)})}}));
  }
  return division;
}

void Scan::require_same_columns(const Result& described) const {
  if (!still_describes(description_, relation_, described)) throw Replan();
}

void Scan::choose_columns(const Description& description, const std::optional<WatermarkRange>& range,
                          int server_version) {
  std::vector<std::string> selected;
  layout_.key = description.key;
  for (const SourceColumn& column : description.columns) {
    const bool is_needed =
        relation_.needed.has(column.name) || std::ranges::count(description.key, selected.size()) > 0;
    layout_.names.push_back(column.name);
    layout_.types.push_back(column.type);
    selected.push_back(is_needed ? column.type.select(column.sql) : "NULL::pg_catalog.text");
  }
  if (range) {
    const sql::OrderedColumn ordered =
        ordered_column(column_named(description, range->column), server_version);
    condition_ = sql::range_condition(ordered, *range);
    selected.push_back(fmt::format("({})::pg_catalog.\"char\"", sql::zone_expression(ordered, *range)));
    layout_.types.push_back({Wire::byte, TypeId::int8});
  }
  select_list_ = join(selected, ", ");
}

void Scan::plan_table(Connection& connection, const Relation& table, const Result& heaps_result,
                      const ScanRequest& request) {
  const Heaps heaps(heaps_result);
  plan_.rows_estimate = request.range && request.range->floor ? 0 : heaps.rows_estimate();
  if (!heaps.is_worth_splitting()) return;
  if (request.range || plan_.rows_estimate == 0) {
    const std::string explain = fmt::format("EXPLAIN SELECT * FROM {} WHERE {}", table.sql, condition_);
    const Estimate estimate = parse_estimate(
        connection.run("SET LOCAL max_parallel_workers_per_gather = 0; " + explain, session_.cancel()).at(0));
    plan_.rows_estimate = estimate.rows;
    if (!estimate.scans_a_table && estimate.rows <= heaps.rows_estimate() / 3) return;
  }
  if (request.workers < 2) return;

  // Before version 14, a range of pages is found by reading them all.
  std::vector<Json> splits = heaps.split(table, request.workers, connection.server_version() >= 140000);
  if (splits.size() < 2) return;
  const std::string snapshot =
      connection.run(fmt::format("{}; SELECT pg_export_snapshot()", split_settings), session_.cancel())
          .at(0)
          .text(0, 0);
  // Waiting for the lock would never end if DDL were queued behind the first connection's.
  join_statements_ = fmt::format("LOCK TABLE {} IN ACCESS SHARE MODE NOWAIT; SET TRANSACTION SNAPSHOT {}; {}",
                                 table.sql, quote_literal(snapshot), split_settings);
  plan_.splits = std::move(splits);
}

Scan::Lease Scan::plan_by_key(Connection& connection, const Relation& relation,
                              const Description& description, const SourceColumn& column, size_t workers) {
  const sql::KeyBounds& given = session_.partitioning().bounds;
  sql::KeyBounds measured;
  if (!given.is_complete()) {
    const std::vector<Result> ends = connection.run(
        fmt::format("SELECT min({0}), max({0}) FROM {1} WHERE {2}", column.sql, description.from, condition_),
        session_.cancel());
    measured = {ends.at(0).text(0, 0), ends.at(0).text(0, 1)};
  }
  const auto literal = [&](const std::string& text) {
    // Written bare, a number compares with a column of any width.
    const Type& type = column.type.type;
    return type.id == TypeId::date || type.is_timestamp() ? quote_literal(text) : fmt::format("({})", text);
  };
  // No more splits than workers, since each may cost the server the whole query.
  const std::vector<std::string> ranges =
      sql::key_ranges({column.sql, column.type.type, literal}, given, measured, workers);
  if (ranges.size() < 2) return nullptr;

  const std::string snapshot =
      connection.run("SELECT pg_export_snapshot()", session_.cancel()).at(0).text(0, 0);
  join_statements_ = fmt::format(
      "SET TRANSACTION SNAPSHOT {}; SET LOCAL lock_timeout = '1s'; {};"
      " SET LOCAL lock_timeout = 0",
      quote_literal(snapshot), describe_statement(relation));
  Lease reader = join_snapshot(session_.cancel());
  if (!reader) return nullptr;
  plan_.splits.clear();
  for (const std::string& range : ranges) plan_.splits.push_back(make_split(description.from, range));
  return reader;
}

std::unique_ptr<BatchReader> Scan::open(const Json& split, const LoadContext& context) {
  // The only split ends the transaction, which saves a round trip.
  const std::string statement =
      fmt::format("COPY (SELECT {} FROM {} WHERE {} AND {}) TO STDOUT (FORMAT binary){}", select_list_,
                  split["from"].as_string(), split["where"].as_string(), condition_,
                  plan_.splits.size() == 1 ? "; COMMIT" : "");
  return std::make_unique<Reader>(*this, statement, context);
}

Scan::Lease Scan::join_snapshot(const CancelToken& cancel) const {
  const CancelToken patience(&cancel, Session::spare_seconds_max);
  Lease connection = session_.spare(patience);
  if (!connection) return nullptr;
  try {
    connection->run(session_.begin(*connection, Session::Isolation::repeatable_read) + join_statements_,
                    patience);
    return connection;
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace inlet::postgres
