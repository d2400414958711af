#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/postgres/catalog.h"
#include "connectors/postgres/copy_decoder.h"
#include "connectors/postgres/session.h"
#include "task/shared_scan.h"

namespace inlet::postgres {

/// Another session's snapshot, under which to read a table that the role may read whole.
struct GivenSnapshot {
  std::string name;
  /// Called in the scan's transaction, once the table is locked. It may throw.
  std::function<void(Connection&)> inspect;
};

/// One reading of a relation, on as many connections as there are readers, all under one snapshot.
class Scan {
 public:
  /// Takes the session's connection, and plans on it. This or open throws Replan if the columns are no
  /// longer those described. The arguments outlive the scan.
  Scan(Session& session, const Relation& relation, const Description& description, const ScanRequest& request,
       const GivenSnapshot* given = nullptr);
  /// Reads one part of another process's scan, under its snapshot.
  Scan(Session& session, const Relation& relation, const Description& description, const ScanRequest& request,
       const Json& part);

  const ScanPlan& plan() const { return plan_; }
  /// As SharedScan::divide. The parts can be read until the scan is finished.
  Division divide(size_t parts) const;
  /// Thread-safe. Waits for another reader to finish if the server allows no more connections.
  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context);
  /// Gives a connection back to the session.
  void finish() { session_.end_scan(connections_); }

 private:
  class Reader;
  using Lease = sql::Lease<SourceConnection>;

  void choose_columns(const Description& description, const std::optional<WatermarkRange>& range,
                      int server_version);
  void plan_table(Connection& connection, const Relation& table, const Result& heaps_result,
                  const ScanRequest& request);
  /// Divides a view or a query. Returns a connection for its splits, or null if it stays whole.
  Lease plan_by_key(Connection& connection, const Relation& relation, const Description& description,
                    const SourceColumn& column, size_t workers);

  /// Null if the server will not have it.
  Lease join_snapshot(const CancelToken& cancel) const;

  void require_same_columns(const Result& described) const;

  Session& session_;
  const Relation& relation_;
  const Description& description_;
  /// The transaction begins with the only split, so that all of it takes one round trip.
  bool is_small_;
  RowLayout layout_;
  std::string select_list_;
  std::string condition_ = "true";
  ScanPlan plan_;
  /// What another connection runs to see the same rows. Empty if there is only one split.
  std::string join_statements_;

  /// Holds the snapshot of a divided view or query. It took its locks first, and so cannot keep to it itself.
  Lease exporter_;
  sql::ScanConnections<SourceConnection> connections_;
};

}  // namespace inlet::postgres
