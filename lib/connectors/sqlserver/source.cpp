#include "connectors/sql/scanning_source.h"
#include "connectors/sqlserver/connector.h"
#include "connectors/sqlserver/scan.h"
#include "connectors/sqlserver/watermarks.h"

namespace inlet {

std::vector<TableName> fetch_sqlserver_tables(const Endpoint& database, const CancelToken& cancel) {
  sqlserver::Session session(database, cancel);
  return sqlserver::fetch_table_names(session.connection(), database.schema, cancel);
}

std::unique_ptr<Source> open_sqlserver_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<sql::ScanningSource<sqlserver::Session, sqlserver::Scan>>(source, cancel);
}

}  // namespace inlet
