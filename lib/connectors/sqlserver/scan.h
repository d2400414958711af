#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/sqlserver/relation.h"

namespace inlet::sqlserver {

/// One reading of a relation: a single statement, or its partitions or ranges of a key on several
/// connections.
class Scan {
 public:
  /// The session outlives the scan.
  Scan(Session& session, const Relation& relation, Description description, const ScanRequest& request);

  const ScanPlan& plan() const { return plan_; }
  /// Thread-safe. Waits for another reader to finish if every connection is in use.
  std::unique_ptr<BatchReader> open(const Json& split, const LoadContext& context);
  void finish();

 private:
  class Reader;
  struct Division {
    std::vector<std::string> conditions = {};
    /// A row that is updated stays in its part.
    bool is_by_key = false;
  };

  Division divide(const Relation& relation, const ScanRequest& request);
  std::vector<std::string> divide_by(const CatalogColumn& column, size_t workers);
  /// Borrows the connections. False if the rows must be read by one statement after all.
  bool connect(const Division& division, size_t workers);

  Session& session_;
  Description description_;
  bool has_zone_;
  bool takes_snapshots_;
  std::string condition_ = "1 = 1";
  ScanPlan plan_;
  sql::ScanConnections<Connection> connections_;
};

}  // namespace inlet::sqlserver
