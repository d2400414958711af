#include "base/text.h"
#include "base/time.h"
#include "connectors/sqlserver/changes/delivery.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

/// Each changed key with its row as it is now, and then whether it has none.
std::string tracked_query(const Description& description, int64_t version) {
  std::vector<std::string> matches;
  matches.reserve(description.key.size());
  for (const size_t column : description.key)
    matches.push_back(fmt::format("t.{0} = c.{0}", quote_name(description.columns[column].name)));
  const std::string list = description.list([](const CatalogColumn& column) {
    const std::string name = quote_name(column.name);
    return column.key_place > 0 ? fmt::format("COALESCE(t.{0}, c.{0})", name) : "t." + name;
  });
  return fmt::format(
      "SELECT {0}, CASE WHEN t.{1} IS NULL THEN 1 ELSE 0 END FROM CHANGETABLE(CHANGES {2}, {3}) AS c LEFT "
      "JOIN {2} AS t ON {4}",
      list, quote_name(description.columns[description.key.at(0)].name), description.from, version,
      join(matches, " AND "));
}

/// CHANGETABLE answers a version that is too old with what it has left, and no error.
void require_tracked(const FollowedTable& table, const TableMark& mark, const LogState& log) {
  const int64_t version = Point::parse(mark.position).version;
  if (!table.tracking) throw table.gap("no longer has change tracking");
  if (!table.tracking->min_valid_version) {
    throw Error(
        ErrorKind::source,
        fmt::format("the user may no longer read the tracked changes of {}", quote(table.object.name.table)),
        "grant it VIEW CHANGE TRACKING on the table");
  }
  if (table.tracking->begin_version != mark.layout["begin"].as_int())
    throw table.gap("was truncated, or its change tracking was turned off and on");
  if (version > log.end.version) throw table.gap("is in a database that was restored");
  if (version < *table.tracking->min_valid_version)
    throw table.gap("has had changes cleaned away that were not yet loaded");
}

}  // namespace

void read_tracked(Connection& connection, const FollowedTable& table, const LogState& log, Follower& follower,
                  const CancelToken& cancel) {
  const TableMark mark = follower.mark();
  const Description description = table.describe(nullptr);
  const Json layout = table.next_layout(mark.layout, description, log, follower.table().source.needed);
  require_tracked(table, mark, log);
  const int64_t version = Point::parse(mark.position).version;
  if (version == log.end.version) return;

  const LogPosition position = log.end.position();
  const int64_t time_micros = now_micros();
  for (Delivery changes(connection, tracked_query(description, version), description, follower, cancel);
       changes.next();)
    changes.add(changes.extra(0).number == 1 ? ChangeKind::remove : ChangeKind::update, position,
                time_micros);
  // Only a snapshot keeps the clean-up from running meanwhile.
  if (!connection.server(cancel).allows_snapshots)
    require_tracked(FollowedTable::fetch(connection, table.object.name, log, cancel), mark, log);
  if (layout != mark.layout) follower.set_layout(layout);
}

}  // namespace inlet::sqlserver
