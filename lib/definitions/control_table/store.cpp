#include "definitions/control_table/store.h"

#include <utility>

#include "base/text.h"
#include "connections/url.h"
#include "connectors/connector.h"
#include "connectors/sql/link.h"
#include "connectors/sql/pool.h"
#include "definitions/control_table/stored_table.h"

namespace inlet::control_table {
namespace {

constexpr double patience_seconds_first = 10;
constexpr double patience_seconds_later = 1;

const Flavor& flavor_of(const Endpoint& database, const std::string& shown) {
  const std::string scheme = connector_name(database.location);
  const Flavor* flavor = is_database(database.location) ? find_flavor(scheme) : nullptr;
  if (flavor != nullptr) return *flavor;
  throw Error(is_database(database.location) ? ErrorKind::unsupported : ErrorKind::usage,
              fmt::format("{} cannot hold control tables", quote(shown)),
              "give --control as postgres://..., mysql://..., sqlserver://..., sqlite:PATH, or @CONNECTION "
              "for one of those");
}

/// The state file too is used as any SQLite database, so that its tables can have any names and columns.
class DatabaseStore : public Store {
 public:
  DatabaseStore(const Place& place, StateFile& state, const Connections& connections,
                const CancelToken& cancel)
      : place_(place),
        state_(state),
        database_(is_state() ? Endpoint{"sqlite:" + state.path()} : connections.resolve({place.location})),
        flavor_(flavor_of(database_, redact(place.location))),
        patience_(&cancel),
        link_({[this](const CancelToken& token, bool writes) { return connect(token, writes); }, nullptr},
              patience_) {}

  void read_rows(const std::function<void(Cells)>& take) override {
    link_.use([&] { main().read(link_.session(), take); });
    // The rows' own loads may need the server's last connection.
    link_.close();
  }

  std::optional<std::vector<Cells>> find_connection_rows() override {
    return persevere([&] {
      const std::optional<StoredTable> table = find_connections();
      return table ? std::optional(rows_of(table)) : std::nullopt;
    });
  }

  std::optional<std::string> fetch_cell(int64_t id, const std::string& column) override {
    return beside_loads([&] { return main().fetch_cell(link_.session(), id, column); });
  }

  bool swap_cell(int64_t id, const std::string& column, const std::string& before,
                 const std::string& after) override {
    return beside_loads([&] { return main().swap_cell(link_.session(), id, column, before, after); });
  }

  std::vector<int64_t> edit(IfMissing if_missing, const Change& change) override {
    if (if_missing == IfMissing::fail) link_.use([&] { main(); });
    link_.allow_writes();
    std::optional<std::vector<int64_t>> ids;
    for (int tries = 0; !ids && tries < 3; ++tries) ids = link_.use([&] { return try_edit(change); });
    link_.close();
    main_.reset();
    if (ids) return *ids;
    throw Error(ErrorKind::destination, "the control tables keep changing their columns", "try again");
  }

 private:
  bool is_state() const { return place_.location.empty(); }

  std::unique_ptr<sql::SinkSession> connect(const CancelToken& cancel, bool writes) {
    // This checks the file's version, and creates it for its owner alone.
    if (is_state()) writes ? state_.write() : state_.read();
    std::unique_ptr<sql::SinkSession> session = open_session(database_, writes, cancel);
    // As the rest of the state file: with its write-ahead log, a commit need not wait for the disk.
    if (is_state() && !writes) session->execute("PRAGMA synchronous = NORMAL", {});
    return session;
  }

  /// A server may have dropped the connection while it was idle.
  template <class Work>
  std::invoke_result_t<Work> persevere(const Work& work) {
    try {
      return link_.use(work);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::connection && !error.retryable()) throw;
      return link_.use(work);
    }
  }

  /// For work between a run's reports, which must hold up neither them nor the loads.
  template <class Work>
  std::invoke_result_t<Work> beside_loads(const Work& work) {
    auto result = persevere([&] {
      // The wait for a connection has a limit of its own.
      link_.session();
      return within_patience(work);
    });
    if (!is_state() && sql::has_met_full_server()) link_.close();
    return result;
  }

  template <class Work>
  std::invoke_result_t<Work> within_patience(const Work& work) {
    patience_.set_timeout(patience_seconds_);
    try {
      auto result = work();
      patience_.set_timeout(0);
      return result;
    } catch (const Error& error) {
      patience_.set_timeout(0);
      if (error.kind() != ErrorKind::timeout) throw;
      // Thousands of rows may be under the same lock.
      const double waited = std::exchange(patience_seconds_, patience_seconds_later);
      throw Error(ErrorKind::timeout,
                  fmt::format("the row was not free within {} s; another session may have it locked", waited),
                  "end that session's transaction");
    }
  }

  std::optional<StoredTable> find_main() {
    return StoredTable::find(link_.session(), flavor_, place_.main_table, main_columns,
                             {"Id", "SourceObjectSettings"});
  }

  std::optional<StoredTable> find_connections() {
    return StoredTable::find(link_.session(), flavor_, place_.connection_table, connection_columns,
                             {"Name", "ConnectionSettings"});
  }

  const StoredTable& main() {
    if (!main_) main_ = find_main();
    if (main_) return *main_;
    throw Error(
        ErrorKind::config,
        fmt::format("{} has no control table {}",
                    is_state() ? "the state file" : quote(redact(place_.location)), quote(place_.main_table)),
        fmt::format("name another with --control-table, or create it: inlet control-table init{}",
                    options_of(place_)));
  }

  std::vector<Cells> rows_of(const std::optional<StoredTable>& table) {
    std::vector<Cells> rows;
    if (table) table->read(link_.session(), [&](Cells row) { rows.push_back(std::move(row)); });
    return rows;
  }

  /// Creates the table, or the columns that it lacks. False if there was no need.
  bool make_room(const std::optional<StoredTable>& table, const std::string& name, KnownColumns known,
                 const std::vector<Cells>& rows) {
    sql::SinkSession& session = link_.session();
    std::vector<std::string> statements;
    if (table) {
      statements = table->add_columns(rows);
    } else {
      const TableName created = session.resolve(flavor_.parse_name(name, true));
      session.ensure_schema(created.schema);
      statements = {flavor_.create_table(created, flavor_.all_columns(rows, known))};
    }
    sql::execute_all(session, statements);
    return !statements.empty();
  }

  /// None if DDL has ended the transaction, and with it the locks.
  std::optional<std::vector<int64_t>> try_edit(const Change& change) {
    sql::SinkSession& session = link_.session();
    session.begin();
    std::optional<StoredTable> rows = find_main();
    std::optional<StoredTable> connections = find_connections();
    if (rows) rows->lock(session);
    if (connections) connections->lock(session);
    const Tables before = {rows_of(rows), rows_of(connections)};
    Tables after = before;
    change(before, after);

    // Who has only a main table may lack the right to create the other.
    const bool needs_connections = connections || !rows || !after.connections.empty();
    bool is_altered = make_room(rows, place_.main_table, main_columns, after.rows);
    if (needs_connections)
      is_altered |= make_room(connections, place_.connection_table, connection_columns, after.connections);
    if (is_altered && !session.dialect().traits.transactional_ddl) return std::nullopt;
    if (is_altered) {
      rows = find_main();
      connections = find_connections();
      if (!rows || (needs_connections && !connections)) {
        throw Error(ErrorKind::config, "the database does not keep the control tables' names as they are",
                    "choose shorter names");
      }
    }
    std::vector<int64_t> ids = rows->write(session, before.rows, after.rows);
    if (connections) connections->write(session, before.connections, after.connections);
    if (session.commit()) return ids;
    throw Error(ErrorKind::connection, "the connection was lost while the control tables were being saved",
                fmt::format("see whether they were: inlet control-table list{}", options_of(place_)));
  }

  Place place_;
  StateFile& state_;
  Endpoint database_;
  const Flavor& flavor_;
  CancelToken patience_;
  double patience_seconds_ = patience_seconds_first;
  sql::Link link_;
  std::optional<StoredTable> main_;
};

}  // namespace

std::string options_of(const Place& place) {
  const Place usual;
  std::string options;
  if (!place.location.empty()) options += " --control " + shell_word(redact(place.location));
  if (place.main_table != usual.main_table) options += " --control-table " + shell_word(place.main_table);
  if (place.connection_table != usual.connection_table)
    options += " --connection-table " + shell_word(place.connection_table);
  return options;
}

std::string run_command_for(const Place& place) {
  return fmt::format("inlet run{}{}", place.main_table == Place().main_table ? " --control-table" : "",
                     options_of(place));
}

std::vector<Cells> Store::fetch_connection_rows() {
  return find_connection_rows().value_or(std::vector<Cells>());
}

std::unique_ptr<Store> open_store(const Place& place, StateFile& state, const Connections& connections,
                                  const CancelToken& cancel) {
  return std::make_unique<DatabaseStore>(place, state, connections, cancel);
}

}  // namespace inlet::control_table
