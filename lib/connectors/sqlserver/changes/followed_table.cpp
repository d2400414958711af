#include "connectors/sqlserver/changes/followed_table.h"

#include <algorithm>

#include "base/text.h"
#include "connectors/sqlserver/changes/capture_job.h"
#include "connectors/sqlserver/text.h"

namespace inlet::sqlserver {
namespace {

std::vector<CaptureInstance> fetch_instances(Connection& connection, int64_t table,
                                             const CancelToken& cancel) {
  std::vector<CaptureInstance> instances;
  // A change table has NULL in every computed column.
  for (const TextRow& row : connection.run(
           fmt::format(
               "SELECT t.capture_instance, t.start_lsn, c.column_id FROM cdc.change_tables AS t"
               " JOIN cdc.captured_columns AS c ON c.object_id = t.object_id"
               " WHERE t.source_object_id = {} AND c.is_computed = 0 ORDER BY t.create_date, t.object_id",
               table),
           cancel)) {
    const std::string name = row[0] + "_CT";
    if (instances.empty() || instances.back().change_table.table != name)
      instances.push_back({TableName{"cdc", name}, parse_lsn(row[1])});
    instances.back().columns.push_back(integer_of(row[2]));
  }
  std::erase_if(instances, [&](const CaptureInstance& instance) {
    return !has_right(connection, instance.change_table, "SELECT", cancel);
  });
  return instances;
}

Json columns_json(const Description& description) {
  Json listed = Json::array();
  for (const CatalogColumn& column : description.columns)
    listed.push(Json::array({column.id, column.name, column.type.declared()}));
  return listed;
}

/// Whether every value of the one type is the same value of the other.
bool only_lengthens(const ColumnType& before, ColumnType now) {
  if (now.name.find("var") < 2 && (now.length == 0 || (before.length > 0 && now.length > before.length)))
    now.length = before.length;
  return now == before;
}

/// What has happened to a column that no change tells of, or empty.
std::string untold_change(const CatalogColumn& column, const Json& before, const ColumnChoice& needed) {
  const bool is_needed = column.key_place > 0 || needed.has(column.name);
  for (const Json& item : before.items()) {
    const std::vector<Json>& old = item.items();
    const bool has_name = equals_ignoring_case(old[1].text(), column.name);
    if (old[0].as_int() != column.id) {
      if (has_name && is_needed) return "dropped and added again";
    } else if (!has_name) {
      return "renamed from " + quote(old[1].text());
    } else {
      return !is_needed || only_lengthens(ColumnType::parse(old[2].text()), column.type)
                 ? ""
                 : fmt::format("changed from {} to {}", old[2].text(), column.type.declared());
    }
  }
  // The default that filled a NOT NULL column is often dropped at once.
  const bool fills_rows =
      column.has_default || !column.is_nullable || column.is_computed || column.type.name == "rowversion";
  return fills_rows && is_needed ? "added with values for the rows that it had" : "";
}

}  // namespace

FollowedTable FollowedTable::fetch(Connection& connection, const TableName& name, const LogState& log,
                                   const CancelToken& cancel) {
  FollowedTable table{require_object(connection, name, cancel), {}};
  table.columns = fetch_columns(connection, table.object, cancel);
  const TextRow row =
      connection
          .run(fmt::format("SELECT (SELECT begin_version FROM sys.change_tracking_tables WHERE object_id = "
                           "{0}), CHANGE_TRACKING_MIN_VALID_VERSION({0}),"
                           " (SELECT is_tracked_by_cdc FROM sys.tables WHERE object_id = {0})",
                           table.object.id),
               cancel)
          .at(0);
  if (!row[0].empty()) {
    table.tracking = {integer_of(row[0])};
    if (!row[1].empty() && has_right(connection, table.object.name, "VIEW CHANGE TRACKING", cancel))
      table.tracking->min_valid_version = integer_of(row[1]);
  }
  table.is_captured = log.captures && row[2] == "1";
  if (table.is_captured && may_read_capture(connection, cancel))
    table.instances = fetch_instances(connection, table.object.id, cancel);
  return table;
}

std::vector<Error> FollowedTable::obstacles(const CapturedTable& wanted, const LogState& log,
                                            const std::string& user) const {
  const std::string name = quote(object.name.table);
  const std::string quoted = quote_table(object.name);
  if (object.name.is_view)
    return {{ErrorKind::config, name + " is a view, which has no changes",
             "name tables, or load it by a watermark column"}};
  std::vector<Error> found;
  if (wanted.appends)
    found.emplace_back(ErrorKind::unsupported,
                       "SQL Server's changes cannot be appended, since some may come twice",
                       "use the mode upsert or scd2");
  const Description all = describe(instances.empty() ? nullptr : &instances.back());
  if (all.key.empty() && wanted.key.empty() && is_captured)
    found.emplace_back(ErrorKind::config, name + " has no primary key that is captured",
                       "name the columns that identify a row with --key");
  if (!instances.empty()) return found;

  const auto is_in_key = [&](const std::string& column) {
    const std::optional<size_t> place = find_field(all.schema, column);
    return place && all.columns[*place].key_place > 0;
  };
  const bool has_own_key = !wanted.key.empty() && (wanted.key.size() != all.key.size() ||
                                                   !std::ranges::all_of(wanted.key, is_in_key));
  const std::string capture =
      fmt::format("{}EXEC sys.sp_cdc_enable_table @source_schema = {}, @source_name = {}, @role_name = NULL;",
                  log.captures ? "" : "EXEC sys.sp_cdc_enable_db; ", quote_text(object.name.schema),
                  quote_text(object.name.table));
  const auto refuse = [&](const std::string& message, const std::string& statements) {
    found.emplace_back(ErrorKind::source, message, "have an administrator run: " + statements);
  };
  if (tracking && tracking->min_valid_version && !has_own_key) return found;
  if (is_captured) {
    refuse("the user may not read the captured changes of " + name,
           fmt::format("GRANT SELECT ON SCHEMA::cdc TO {0}; GRANT VIEW DATABASE STATE TO {0};",
                       quote_name(user)));
  } else if (all.key.empty() || has_own_key) {
    refuse(name + " has no change data capture, which it needs unless its primary key identifies its rows",
           capture);
  } else if (tracking) {
    refuse("the user may not read the tracked changes of " + name,
           fmt::format("GRANT VIEW CHANGE TRACKING ON {} TO {};", quoted, quote_name(user)));
  } else {
    const std::string_view database =
        "ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON (CHANGE_RETENTION = 7 DAYS, AUTO_CLEANUP = ON); ";
    refuse(name + " has neither change tracking nor change data capture",
           fmt::format("{}ALTER TABLE {} ENABLE CHANGE_TRACKING;\nor, for every version of a row: {}",
                       log.tracks ? "" : database, quoted, capture));
  }
  return found;
}

Description FollowedTable::describe(const CaptureInstance* instance) const {
  std::vector<CatalogColumn> arriving = columns;
  const auto is_left_out = [&](const CatalogColumn& column) {
    return instance != nullptr && std::ranges::count(instance->columns, column.id) == 0;
  };
  const bool has_key = std::ranges::none_of(
      columns, [&](const CatalogColumn& column) { return column.key_place > 0 && is_left_out(column); });
  std::erase_if(arriving, is_left_out);
  for (CatalogColumn& column : arriving) column.key_place = has_key ? column.key_place : 0;
  return {object, std::move(arriving)};
}

void FollowedTable::warn_of_uncaptured(const Description& captured, Findings& findings) const {
  for (const CatalogColumn& column : columns) {
    if (std::ranges::count(captured.columns, column.id, &CatalogColumn::id) > 0) continue;
    findings.warn(fmt::format("column {} is left out: {}", quote(column.name),
                              column.is_computed
                                  ? "change data capture has no values for a computed column"
                                  : "the capture instance lacks it; add a second instance to get it"));
  }
}

Json FollowedTable::first_layout(const LogState& log) const {
  Json layout = Json::object({{"table", object.incarnation}, {"fork", log.fork}});
  if (instances.empty())
    return layout.set("begin", tracking.value_or(Tracking()).begin_version)
        .set("columns", columns_json(describe(nullptr)));
  if (instances.back().start == 0)
    throw Error(ErrorKind::source, fmt::format("the capture of {} has not begun", quote(object.name.table)),
                "see that SQL Server Agent runs, and run again when the capture job has")
        .as_retryable();
  // A new instance may start above the highest LSN. What lies between is in the snapshot.
  return layout.set("start", quote_lsn(instances.back().start).substr(2))
      .set("columns", columns_json(describe(&instances.back())));
}

Json FollowedTable::next_layout(const Json& before, const Description& now, const LogState& log,
                                const ColumnChoice& needed) const {
  // A user who may not list the server's databases sees no fork.
  const std::string fork = before["fork"].text();
  if (!fork.empty() && !log.fork.empty() && fork != log.fork) throw gap("is in a database that was restored");
  if (before["table"].text() != object.incarnation) throw gap("was dropped and created again");
  for (const CatalogColumn& column : now.columns) {
    const std::string change = untold_change(column, before["columns"], needed);
    if (!change.empty()) throw gap(fmt::format("has had its column {} {}", quote(column.name), change));
  }
  // The destination keeps a dropped column's values, so its name stays taken.
  Json listed = columns_json(now);
  for (const Json& item : before["columns"].items()) {
    if (std::ranges::count(columns, item.items()[0].as_int(), &CatalogColumn::id) == 0) listed.push(item);
  }
  return Json(before).set("columns", std::move(listed));
}

Error FollowedTable::gap(std::string_view what) const {
  return {ErrorKind::gap, fmt::format("the table {} {}", quote(object.name.table), what),
          "load it afresh with `inlet refresh`"};
}

}  // namespace inlet::sqlserver
