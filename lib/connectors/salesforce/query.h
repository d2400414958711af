#pragma once

#include <memory>
#include <string>

#include "connectors/salesforce/client.h"
#include "connectors/salesforce/records.h"
#include "connectors/salesforce/soql.h"

// The two ways to run a query. The client and the token outlive what is opened.
namespace inlet::salesforce {

struct Query {
  /// Completes "cannot ...".
  std::string action() const;

  Soql soql;
  /// With the records in the recycle bin, and archived ones.
  bool takes_deleted = false;
};

struct Answer {
  Json page;
  /// By Salesforce's clock.
  int64_t time_micros = 0;
};

/// The first page of a REST query for `text`, which stands in for the query's own.
Answer ask(const Client& client, const Query& query, const std::string& text, const CancelToken& cancel);

/// Through the REST API, which answers at once and takes a request for 2,000 records at most. If Salesforce
/// drops the query's cursor it throws Replan, or else a retryable error.
std::unique_ptr<Records> open_rest_query(const Client& client, Query query, bool may_replan,
                                         const CancelToken& cancel);

/// Through a job of Bulk API 2.0, for which it waits. The job is removed with the result. A refusal of the
/// query, or its failure, is a source error.
std::unique_ptr<Records> open_bulk_query(const Client& client, const Query& query, const CancelToken& cancel);

}  // namespace inlet::salesforce
