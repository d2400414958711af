#include "definitions/copyjob/salesforce.h"

#include "connectors/salesforce/connector.h"

namespace inlet::copyjob {

bool is_salesforce(const Side& side) {
  return side.system.starts_with("salesforce") && !side.system.starts_with("salesforcemarketing");
}

Endpoint read_salesforce_source(const Node& source, const Side& side) {
  const Node dataset = source["datasetSettings"];
  const Node settings = dataset["querySettings"];
  const Node query = settings.exists() ? settings["query"].required() : source.either("query", "SOQLQuery");
  const Node report = dataset["reportId"];
  Endpoint endpoint = side.root;
  endpoint.schema = dataset["schema"].text();
  endpoint.table = dataset.either("objectApiName", "table").text();
  endpoint.query = query.text();
  if (!endpoint.query.empty()) {
    if (!report.text().empty()) report.warn("this has no effect beside a query");
    endpoint.schema.clear();
    if (std::string name = settings["queryName"].text(); !name.empty()) endpoint.table = std::move(name);
  } else if (!report.text().empty()) {
    if (!endpoint.table.empty()) report.error("name an object or a report, and not both");
    endpoint.schema = salesforce::reports_schema;
    endpoint.table = report.text();
  } else if (endpoint.table.empty() && !settings.exists()) {
    source.error("expected 'objectApiName', 'reportId' or 'querySettings' in 'datasetSettings'");
  }

  const Node deleted = source["includeDeletedObjects"];
  const bool queries_all = source["readBehavior"].one_of({"query", "queryAll"}) == "queryAll";
  if (!deleted.boolean().value_or(queries_all)) return endpoint;
  if (endpoint.schema == salesforce::reports_schema) {
    source.warn("a report has no deleted records to include");
  } else {
    endpoint.options[salesforce::deleted_option] = "true";
  }
  return endpoint;
}

}  // namespace inlet::copyjob
