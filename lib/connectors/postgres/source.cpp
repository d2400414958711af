#include "connectors/postgres/connector.h"
#include "connectors/postgres/scan.h"
#include "connectors/postgres/watermarks.h"
#include "connectors/sql/scanning_source.h"

namespace inlet {

std::vector<TableName> fetch_postgres_tables(const Endpoint& database, const CancelToken& cancel) {
  postgres::Session session(database, cancel);
  return postgres::fetch_table_names(session);
}

std::unique_ptr<Source> open_postgres_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<sql::ScanningSource<postgres::Session, postgres::Scan>>(source, cancel);
}

}  // namespace inlet
