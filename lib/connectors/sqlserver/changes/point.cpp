#include "connectors/sqlserver/changes/point.h"

#include <fmt/format.h>

#include "base/text.h"
#include "connectors/sql/chunks.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {

Lsn parse_lsn(std::string_view hex) {
  Lsn lsn = 0;
  for (const char byte : sql::from_hex(hex)) lsn = lsn << 8 | static_cast<uint8_t>(byte);
  return lsn;
}

std::string quote_lsn(Lsn lsn) { return fmt::format("0x{:020x}", lsn); }

Point Point::parse(const LogPosition& position) {
  const size_t slash = position.find('/');
  return {parse_lsn(position.substr(0, slash)), integer_of(position.substr(slash + 1))};
}

LogPosition Point::position() const { return fmt::format("{:020x}/{:019}", lsn, version); }

LogState fetch_log_state(Connection& connection, const CancelToken& cancel) {
  const std::string_view fork =
      connection.server(cancel).is_azure
          ? "NULL"
          : "(SELECT recovery_fork_guid FROM sys.database_recovery_status WHERE database_id = DB_ID())";
  const TextRow row = connection
                          .run(fmt::format("SELECT CHANGE_TRACKING_CURRENT_VERSION(), (SELECT is_cdc_enabled "
                                           "FROM sys.databases WHERE name = DB_NAME()), {}",
                                           fork),
                               cancel)
                          .at(0);
  LogState state{{0, integer_of(row[0])}, !row[0].empty(), row[1] == "1", row[2]};
  // The function is an error where there is no capture.
  if (state.captures)
    state.end.lsn = parse_lsn(connection.run("SELECT sys.fn_cdc_get_max_lsn()", cancel).at(0).at(0));
  return state;
}

bool has_right(Connection& connection, const TableName& table, std::string_view right,
               const CancelToken& cancel) {
  const bool is_table = !table.table.empty();
  const std::string name = is_table ? quote_table(table) : quote_name(connection.server(cancel).database);
  return connection
             .run(fmt::format("SELECT HAS_PERMS_BY_NAME({}, '{}', '{}')", quote_text(name),
                              is_table ? "OBJECT" : "DATABASE", right),
                  cancel)
             .at(0)
             .at(0) == "1";
}

}  // namespace inlet::sqlserver
