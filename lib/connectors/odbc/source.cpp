#include <atomic>

#include "connectors/odbc/connector.h"
#include "connectors/odbc/order.h"
#include "connectors/odbc/reader.h"
#include "connectors/sql/naming.h"
#include "connectors/sql/source_session.h"

namespace inlet {
namespace odbc {
namespace {

constexpr size_t splits_per_worker = 4;

struct SourceSettings {
  explicit SourceSettings(const Endpoint& endpoint)
      : SourceSettings(endpoint, OptionReader(endpoint.options)) {}

  SourceSettings(const Endpoint& endpoint, OptionReader options)
      : login(endpoint, options),
        partitioning(sql::Partitioning::take(options)),
        block_rows(options.take_count("fetchRows").value_or(1024)) {
    options.finish("an ODBC source");
    if (block_rows == 0) throw Error(ErrorKind::config, "fetchRows is 0", "give 1 or more");
    if (partitioning.column.empty() && (partitioning.bounds.lower || partitioning.bounds.upper)) {
      throw Error(ErrorKind::config, "lowerBound and upperBound need a partitionColumn with ODBC",
                  "name the column");
    }
    if (login.driver->traits.family == Family::sqlite) login.add("NoCreat", "1");
  }

  Login login;
  sql::Partitioning partitioning;
  size_t block_rows;
};

class OdbcSource : public Source {
 public:
  OdbcSource(const Endpoint& endpoint, const CancelToken& cancel)
      : endpoint_(endpoint),
        settings_(endpoint),
        session_(Connection::account_of(settings_.login, Role::source), cancel) {
    open_relation();
  }

  SourceIdentity identity() const override { return relation_->identity(); }

  void rule_out_replan() override { may_replan_ = false; }

  Schema fetch_schema(const Schema& known) override {
    end_scan();
    relation_->describe(known);
    partition_column_ = settings_.partitioning.find_column(relation_->schema());
    return relation_->schema();
  }

  std::vector<std::string> fetch_key() override {
    return sql::names_at(relation_->schema(), relation_->key());
  }

  std::unique_ptr<Watermarks> watermarks(const std::string& column) override {
    return std::make_unique<ColumnOrder>(order_of(column));
  }

  ScanPlan plan(const ScanRequest& request) override {
    end_scan();
    range_ = request.range;
    const bool may_overflow =
        has_overflowed_ || (!may_replan_ && relation_->connection().family() == Family::other);
    block_rows_ = may_overflow ? 1 : settings_.block_rows;
    ScanPlan plan;
    // Splits share no snapshot, and the few rows above a floor are not worth that risk.
    if (partition_column_ && request.workers > 1 && !(range_ && range_->floor)) {
      const ColumnOrder order(*relation_, *partition_column_);
      for (const std::string& condition :
           order.divide(settings_.partitioning.bounds, request.workers * splits_per_worker)) {
        plan.splits.push_back(Json::object({{"where", condition}}));
      }
    } else {
      plan.splits.push_back(Json::object());
    }
    release_snapshot();
    scan_.emplace().add(session_.share());
    scan_->grow_up_to(request.workers, [this](const CancelToken& cancel) { return open_spare(cancel); });
    return plan;
  }

  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context) override {
    Query query;
    std::string zone;
    std::vector<std::string> conditions;
    if (range_) {
      const ColumnOrder order = order_of(range_->column);
      const sql::OrderedColumn column = order.ordered(query.parameters);
      zone = sql::zone_expression(column, *range_);
      conditions.push_back(sql::range_condition(column, *range_));
    }
    if (const Json* where = split.find("where")) conditions.push_back(where->as_string());
    query.text = relation_->select(zone, conditions);
    const auto replan = [this] {
      has_overflowed_ = true;
      if (may_replan_ && block_rows_ > 1) throw Replan();
    };
    return std::make_unique<Reader>(*relation_, *scan_, query,
                                    Reader::Settings{block_rows_, range_.has_value(), replan}, context);
  }

  void end_scan() override {
    scan_.reset();
    if (relation_->connection().is_idle()) return release_snapshot();
    const Schema known = relation_->schema();
    open_relation();
    relation_->describe(known);
  }

 private:
  void open_relation() {
    relation_.reset();
    Connection& connection = session_.connection();
    if (!endpoint_.query.empty()) connection.spoil();
    relation_.emplace(connection, endpoint_);
  }

  sql::Lease<Connection> open_spare(const CancelToken& cancel) const {
    const CancelToken patience(&cancel, sql::SourceSession<Connection>::spare_seconds_max);
    sql::Lease<Connection> connection = session_.spare(patience);
    if (!connection) return nullptr;
    connection->watch(session_.cancel());
    if (!endpoint_.query.empty()) connection->spoil();
    return connection;
  }

  ColumnOrder order_of(const std::string& column) const {
    return {*relation_, require_field(relation_->schema(), column, "watermark column")};
  }

  /// Ends the transaction in which the catalog and the watermark were read, with its locks.
  void release_snapshot() { relation_->connection().end_transaction(false); }

  Endpoint endpoint_;
  SourceSettings settings_;
  sql::SourceSession<Connection> session_;
  std::optional<Relation> relation_;
  std::optional<sql::ScanConnections<Connection>> scan_;
  std::optional<size_t> partition_column_;
  std::optional<WatermarkRange> range_;
  size_t block_rows_ = 1;
  bool may_replan_ = true;
  std::atomic<bool> has_overflowed_ = false;
};

}  // namespace
}  // namespace odbc

std::vector<TableName> fetch_odbc_tables(const Endpoint& database, const CancelToken& cancel) {
  const auto connection = sql::borrow<odbc::Connection>(
      odbc::Connection::account_of(odbc::SourceSettings(database).login, odbc::Role::source), cancel);
  return odbc::Catalog(*connection).fetch_tables();
}

std::unique_ptr<Source> open_odbc_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<odbc::OdbcSource>(source, cancel);
}

}  // namespace inlet
