#include "connectors/mysql/connector.h"
#include "connectors/mysql/scan.h"
#include "connectors/mysql/watermarks.h"
#include "connectors/sql/scanning_source.h"

namespace inlet {

std::vector<TableName> fetch_mysql_tables(const Endpoint& database, const CancelToken& cancel) {
  mysql::Session session(database, cancel);
  return mysql::fetch_table_names(session, database.schema);
}

std::unique_ptr<Source> open_mysql_source(const Endpoint& source, const CancelToken& cancel) {
  return std::make_unique<sql::ScanningSource<mysql::Session, mysql::Scan>>(source, cancel);
}

}  // namespace inlet
