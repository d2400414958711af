#include "connectors/salesforce/connector.h"

#include "base/text.h"
#include "connectors/salesforce/describe.h"
#include "connectors/salesforce/query_source.h"
#include "connectors/salesforce/report.h"

namespace inlet::salesforce {

Tracking fetch_tracking(const Endpoint& object, const CancelToken& cancel) {
  // A continuous pipeline asks this of every object whenever it looks for new ones.
  constexpr double age_max = 86'400;
  const std::shared_ptr<const ObjectInfo> info =
      describe(Client(object.location), object.table, cancel, age_max);
  Tracking tracking;
  if (info->find(tracking.deleted) == nullptr) tracking.deleted.clear();
  tracking.cursor.clear();
  for (const char* name : {"SystemModstamp", "LastModifiedDate", "CreatedDate", "LoginTime"}) {
    const FieldInfo* field = info->find(name);
    if (tracking.cursor.empty() && field != nullptr && field->is_ordered) tracking.cursor = field->name;
  }
  return tracking;
}

std::vector<TableName> fetch_tables(const Endpoint& org, const CancelToken& cancel) {
  return fetch_objects(Client(org.location), cancel);
}

std::unique_ptr<Source> open_source(const Endpoint& source, const CancelToken& cancel) {
  if (equals_ignoring_case(source.schema, reports_schema)) return open_report(source, cancel);
  if (source.schema.empty() || equals_ignoring_case(source.schema, objects_schema))
    return open_query_source(source, cancel);
  throw Error(ErrorKind::source, fmt::format("Salesforce has no schema {}", quote(source.schema)),
              fmt::format("name {} or {}", quote(objects_schema), quote(reports_schema)));
}

std::unique_ptr<Sink> refuse_sink(const Endpoint& /*destination*/, const CancelToken& /*cancel*/) {
  throw Error(ErrorKind::unsupported, "Salesforce is not supported as a destination",
              "load into a Delta table, a database or files");
}

}  // namespace inlet::salesforce
