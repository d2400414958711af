#include "base/error.h"
#include "base/text.h"
#include "connectors/sql/destination.h"
#include "connectors/sql/load.h"
#include "connectors/sql/lookup.h"

namespace inlet::sql {
namespace {

class DatabaseSink : public Sink {
 public:
  DatabaseSink(SinkDatabase database, const TableName& name, SinkOptions options, const CancelToken& cancel)
      : link_(std::move(database), cancel), options_(std::move(options)), cancel_(cancel) {
    SinkSession& session = link_.session();
    seen_.name = session.resolve(name);
    if (!options_.staging_schema.empty())
      options_.staging_schema = session.resolve({options_.staging_schema, unique_name()}).schema;
    const std::string table = session.dialect().qualified(seen_.name);
    identity_ = session.identity() + ' ' + (session.ignores_case() ? to_lower(table) : table);
  }

  std::string identity() const override { return identity_; }

  bool takes_one_commit() const override { return !options_.script.empty(); }

  DestinationState inspect(const std::string& task_key) override {
    seen_.task_key = task_key;
    for (;; cancel_.check()) {
      if (std::optional<DestinationState> state = link_.use([&] { return try_inspect(); })) return *state;
    }
  }

  void tidy() override {
    // With these a load makes no table outside its transaction.
    const SinkDialect::Traits traits = link_.dialect().traits;
    if (seen_.standing.position.is_null() || (traits.transactional_ddl && !traits.has_one_writer)) return;
    for (const Claim& claim : link_.use([&] { return ledger().fetch_stale_claims(); })) {
      link_.allow_writes();
      link_.use([&] { ledger().release(claim); });
    }
  }

  std::vector<std::string> fetch_other_tasks() override {
    if (!seen_.standing.has_positions()) return {};
    return link_.use([&] { return ledger().fetch_other_tasks(); });
  }

  std::shared_ptr<const ReadFile> open_annex(const std::string& name) override {
    if (!seen_.standing.has_positions()) return nullptr;
    return link_.use([&] { return ledger().fetch_annex(name); });
  }

  std::unique_ptr<Transaction> begin(const LoadRequest& request) override {
    return begin_load(link_, seen_, request, options_);
  }

  bool save_progress(const Json& progress) override {
    link_.allow_writes();
    return link_.use([&] { return ledger().save_progress(progress); });
  }

  std::unique_ptr<Source> read_back() override {
    Endpoint table = link_.database().source;
    table.schema = seen_.standing.table->name.schema;
    table.table = seen_.standing.table->name.table;
    return link_.database().open_source(table, cancel_);
  }

  std::unique_ptr<Source> look_up(const Lookup& lookup) override {
    if (!link_.database().looks_up_by_query) return read_back();
    Endpoint rows = link_.database().source;
    rows.query = lookup_query(link_.dialect(), *seen_.standing.table, lookup);
    return link_.database().open_source(rows, cancel_);
  }

 private:
  Ledger ledger() { return {link_.session(), seen_.name, seen_.task_key}; }

  /// None if it must look again.
  std::optional<DestinationState> try_inspect() {
    const Standing& standing = seen_.standing = ledger().fetch_standing();
    if (!standing.successor.empty()) {
      install_successor();
      return std::nullopt;
    }
    if (!standing.table) return DestinationState();
    DestinationState state{true, standing.has_rows};
    for (const TableColumn& column : standing.table->columns) {
      if (column.is_untyped) state.untyped.push_back(column.field.name);
      if (!column.is_untyped) state.schema.push_back(column.field);
    }
    if (!standing.position.is_null()) {
      state.position = ledger().open_position(standing.position);
      if (!state.position) return std::nullopt;
      if (state.position->incremental) state.progress = ledger().fetch_progress();
      // A script may have emptied it for a load that then failed, and that is now done again.
      if (state.position->incremental && options_.script.empty() &&
          standing.position["epoch"].as_int() != standing.epoch())
        state.gap = "the table was emptied";
    }
    // These two stop a task, and half of another run's commit looks the same.
    const bool is_alarming = !state.gap.empty() || (state.has_rows && !state.position);
    if (is_alarming && !standing.allows(ledger().fetch_standing())) return std::nullopt;
    return state;
  }

  /// Finishes a commit whose run was killed, or is about to do the same.
  void install_successor() {
    constexpr int failures_max = 3;
    link_.allow_writes();
    try {
      ledger().install(seen_.standing.successor);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::destination || ++install_failures_ > failures_max) throw;
      link_.close();
    }
  }

  Link link_;
  SinkOptions options_;
  const CancelToken& cancel_;
  Inspection seen_;
  std::string identity_;
  int install_failures_ = 0;
};

}  // namespace

std::unique_ptr<Sink> open_database_sink(SinkDatabase database, const Endpoint& destination,
                                         OptionReader& options, const CancelToken& cancel) {
  SinkOptions own{options.take_bool("createTable").value_or(true), options.take("stagingSchema").value_or(""),
                  options.take("preCopyScript").value_or("")};
  options.finish("a database destination");
  if (destination.table.empty())
    throw Error(ErrorKind::config, "the destination is a database, and names no table", "give --to-table");
  if (is_inlet_table(to_lower(destination.table))) {
    throw Error(ErrorKind::config,
                fmt::format("the name {} is kept for inlet's own tables", quote(destination.table)),
                "choose one that does not start with _inlet_");
  }
  return std::make_unique<DatabaseSink>(std::move(database), TableName{destination.schema, destination.table},
                                        std::move(own), cancel);
}

}  // namespace inlet::sql
