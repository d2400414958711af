#include "connectors/connector.h"

#include "base/error.h"
#include "base/text.h"
#include "connections/url.h"
#include "connectors/delta/connector.h"
#include "connectors/files/sink.h"
#include "connectors/files/source.h"
#include "connectors/mysql/connector.h"
#include "connectors/odbc/connector.h"
#include "connectors/postgres/connector.h"
#include "connectors/salesforce/connector.h"
#include "connectors/sql/destination.h"
#include "connectors/sqlite/connector.h"
#include "connectors/sqlserver/connector.h"

namespace inlet {
namespace {

/// Each function does what its namesake in connector.h says. The last two are optional.
struct DatabaseConnector {
  std::string_view scheme;
  std::vector<TableName> (*fetch_tables)(const Endpoint&, const CancelToken&);
  std::unique_ptr<Source> (*open_source)(const Endpoint&, const CancelToken&);
  std::unique_ptr<Sink> (*open_sink)(const Endpoint&, const CancelToken&);
  std::unique_ptr<sql::SinkSession> (*open_session)(const Endpoint&, bool, const CancelToken&) = nullptr;
  std::unique_ptr<ChangeStream> (*open_stream)(const Endpoint&, const StreamName&,
                                               const CancelToken&) = nullptr;
};

constexpr DatabaseConnector databases[] = {
    {"mariadb", fetch_mysql_tables, open_mysql_source, open_mysql_sink, open_mysql_session,
     open_mysql_stream},
    {"mysql", fetch_mysql_tables, open_mysql_source, open_mysql_sink, open_mysql_session, open_mysql_stream},
    {"odbc", fetch_odbc_tables, open_odbc_source, open_odbc_sink},
    {"postgres", fetch_postgres_tables, open_postgres_source, open_postgres_sink, open_postgres_session,
     open_postgres_stream},
    {"postgresql", fetch_postgres_tables, open_postgres_source, open_postgres_sink, open_postgres_session,
     open_postgres_stream},
    {salesforce::scheme, salesforce::fetch_tables, salesforce::open_source, salesforce::refuse_sink},
    {"sqlite", fetch_sqlite_tables, open_sqlite_source, open_sqlite_sink, open_sqlite_session},
    {"sqlserver", fetch_sqlserver_tables, open_sqlserver_source, open_sqlserver_sink, open_sqlserver_session,
     open_sqlserver_stream},
};

const DatabaseConnector& connector_of(const Endpoint& database) {
  const std::string scheme = connector_name(database.location);
  for (const DatabaseConnector& connector : databases) {
    if (connector.scheme == scheme) return connector;
  }
  throw Error(ErrorKind::unsupported, fmt::format("{} databases are not supported", quote(scheme)),
              "use postgres://, mysql://, sqlserver:// or sqlite:, or the database's driver with odbc:");
}

}  // namespace

std::string connector_name(std::string_view database) {
  return is_sqlserver_through_odbc(database) ? "sqlserver" : to_lower(database.substr(0, database.find(':')));
}

std::vector<TableName> fetch_tables(const Endpoint& database, const CancelToken& cancel) {
  std::vector<TableName> tables = connector_of(database).fetch_tables(database, cancel);
  std::erase_if(tables, [](const TableName& name) { return sql::is_inlet_table(to_lower(name.table)); });
  return tables;
}

std::unique_ptr<Source> open_source(const Endpoint& source, const CancelToken& cancel) {
  if (is_database(source.location)) return connector_of(source).open_source(source, cancel);
  if (!source.query.empty()) {
    throw Error(ErrorKind::unsupported, "a query needs a database, and this source is files or Delta tables",
                "connect it to a database, or name a table");
  }
  return is_delta_table(source.location) ? open_delta_source(source, cancel)
                                         : open_file_source(source, cancel);
}

std::unique_ptr<Sink> open_sink(const Endpoint& destination, const CancelToken& cancel) {
  if (is_database(destination.location)) return connector_of(destination).open_sink(destination, cancel);
  if (is_file_destination(destination)) return open_file_sink(destination, cancel);
  return open_delta_sink(destination, cancel);
}

std::unique_ptr<ChangeStream> open_change_stream(const Endpoint& database, const StreamName& name,
                                                 const CancelToken& cancel) {
  const DatabaseConnector& connector = connector_of(database);
  if (connector.open_stream != nullptr) return connector.open_stream(database, name, cancel);
  throw Error(ErrorKind::unsupported,
              fmt::format("the changes of {} databases cannot be captured", quote(connector.scheme)),
              "load it by a watermark column, or in full");
}

std::unique_ptr<sql::SinkSession> open_session(const Endpoint& database, bool writes,
                                               const CancelToken& cancel) {
  const DatabaseConnector& connector = connector_of(database);
  INLET_CHECK(connector.open_session != nullptr);
  return connector.open_session(database, writes, cancel);
}

}  // namespace inlet
