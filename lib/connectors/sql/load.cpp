#include "connectors/sql/load.h"

#include "base/error.h"
#include "base/text.h"
#include "connectors/sql/merge.h"
#include "connectors/sql/screen.h"
#include "connectors/sql/script.h"

namespace inlet::sql {
namespace {

using Change = Layout::Change;

/// Rows go straight into the table, under its lock, unless they are merged, or that would hold up the source,
/// which may be in the same database. They are then staged, and the table is touched only at the commit.
class Load : public Transaction {
 public:
  Load(Link& link, Inspection seen, LoadRequest request, SinkOptions options)
      : link_(link),
        traits_(link.dialect().traits),
        seen_(std::move(seen)),
        request_(std::move(request)),
        options_(std::move(options)),
        layout_(plan_layout(link.dialect(), seen_.name, seen_.standing, request_, options_)),
        schema_(fields_of(layout_.loaded)),
        target_(seen_.name) {
    if (needs_successor()) require_replaceable(seen_.name, layout_.table.columns);
    if (request_.overwrite && seen_.standing.table) link_.use([&] { prepare_overwrite(); });
    if (request_.merge) merger_.emplace(link.dialect(), *request_.merge, layout_);
    if (!options_.script.empty()) script_.emplace(options_.script, traits_);
  }
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() override { abandon(); }

  const Schema& schema() const override { return schema_; }
  /// A transaction is one connection, which one reader keeps busy. More only take cores from the server.
  bool keeps_order() const override { return true; }

  bool commits_when_empty() const override { return (script_ && is_full_load()) || ends_all(); }

  std::unique_ptr<BatchWriter> open_writer(const LoadContext& context) override {
    return std::make_unique<Writer>(*this, context.findings);
  }

  CommitOutcome commit(const Commit& commit, const LoadContext& context) override {
    try {
      if (!finish_rows()) {
        abandon();
        return CommitOutcome::conflict;
      }
      save_position(commit);
      context.cancel.check();
      if (!session().commit()) {
        claims_.clear();
        abandon();
        return CommitOutcome::unknown;
      }
    } catch (const Error& error) {
      if (give_up(error)) return CommitOutcome::conflict;
      throw;
    }
    is_open_ = false;
    // Readers do not have the rows yet. The next look at the table installs it, or meets the same fault.
    if (needs_successor() && !install_successor()) return CommitOutcome::unknown;
    tidy(context.findings);
    return CommitOutcome::committed;
  }

 private:
  class Writer : public BatchWriter {
   public:
    Writer(Load& load, Findings& findings) : load_(load), findings_(findings) {}

    void screen(Batch& batch) override {
      screen_rows(load_.layout_.loaded, load_.merger_ ? load_.merger_->key() : std::vector<size_t>(), batch,
                  findings_);
    }
    void write(const Batch& batch) override {
      for (std::string& warning : std::exchange(load_.layout_.warnings, {}))
        findings_.warn(std::move(warning));
      load_.write(batch);
    }
    Json finish() override { return Json::object(); }

   private:
    Load& load_;
    Findings& findings_;
  };

  SinkSession& session() { return link_.session(); }
  const SinkDialect& dialect() { return link_.dialect(); }
  Ledger ledger() { return {session(), seen_.name, seen_.task_key}; }
  void execute(const std::string& statement) { session().execute(statement, {}); }

  bool ends_all() const { return request_.merge && request_.merge->ends_all; }
  /// Otherwise it is incremental, or only moves a position.
  bool is_full_load() const { return !request_.incremental && !request_.source.empty(); }

  /// Whether a new table is filled under another name, because its DDL cannot be part of the transaction.
  bool needs_successor() const {
    return !traits_.transactional_ddl &&
           (layout_.change == Change::create || layout_.change == Change::reshape);
  }
  bool stages_rows() const {
    const bool alters = layout_.change == Change::add_columns || layout_.change == Change::reshape;
    return merger_ || traits_.has_one_writer || (alters && !needs_successor()) ||
           (request_.overwrite && !options_.staging_schema.empty());
  }
  /// Otherwise staging is committed on its own, and its tables are dropped afterwards.
  bool stages_in_transaction() const { return traits_.transactional_ddl && !traits_.has_one_writer; }

  /// Throws if the overwrite would take more than the table's rows and columns.
  void prepare_overwrite() {
    const TableName& table = seen_.standing.table->name;
    if (needs_successor()) {
      const bool keeps_history = request_.merge && request_.merge->history;
      return inherit(layout_, dialect().fetch_belongings(session(), table), keeps_history);
    }
    if (!seen_.standing.has_rows) return;
    for (const TableName& other : dialect().fetch_cascades(session(), table)) {
      if (session().query(dialect().select_any_row(other), {}).empty()) continue;
      throw Error(ErrorKind::destination,
                  fmt::format("overwriting {} would delete or change rows of {}, through its foreign key",
                              quote(table.table), quote(other.table)),
                  "upsert instead, or empty that table first");
    }
  }

  void write(const Batch& batch) {
    try {
      if (!loader_) open_loader();
      loader_->write(merger_ ? merger_->stage(batch) : batch);
    } catch (const Error& error) {
      if (give_up(error)) throw Replan();
      throw;
    }
  }

  void open_loader() {
    start();
    if (!prepare_script()) throw Replan();
    if (!stages_rows()) {
      if (!open_table()) throw Replan();
      loader_ = session().load(target_, layout_.loaded);
      return;
    }
    if (!traits_.has_one_writer) create_ledger();
    if (stages_in_transaction()) begin();
    for (const std::vector<size_t>& index :
         merger_ ? merger_->staging_indexes() : std::vector<std::vector<size_t>>(1))
      create_staging_table(index);
    if (!stages_in_transaction()) traits_.has_one_writer ? session().begin_staging() : session().begin();
    loader_ = session().load(staging_[0].name, staging_[0].columns);
  }

  void start() {
    link_.allow_writes();
    is_open_ = true;
  }

  /// Has the script run: now, or else once the table is locked. False if the load must start again.
  bool prepare_script() {
    if (!script_ || std::exchange(runs_script_, true)) return true;
    if (layout_.change == Change::create && (needs_successor() || !script_->joins_transaction)) {
      // The script may name the table, so that is first made by a commit of its own.
      Findings findings;
      const CancelToken never;
      Load(link_, seen_, request_, {options_.creates_table, options_.staging_schema})
          .commit({}, {findings, never});
      return false;
    }
    if (script_->joins_transaction) return true;
    if (!seen_.standing.allows(ledger().fetch_standing())) return false;
    run_script();
    // This ends any transaction that the script has left open.
    link_.close();
    Standing now = ledger().fetch_standing();
    if (now.has_positions() && now.position != seen_.standing.position) return false;
    seen_.standing = std::move(now);
    return true;
  }

  /// A table that the script drops is made again as it was.
  void run_script() {
    const std::optional<TableDescription> before = session().describe(seen_.name);
    script_->run(session());
    const std::optional<TableDescription> after = session().describe(seen_.name);
    if (!before || (after && same_columns(*before, *after))) return;
    if (after || !options_.creates_table) {
      throw Error(ErrorKind::config,
                  fmt::format("preCopyScript {} {}", after ? "changes the columns of" : "drops",
                              quote(seen_.name.table)),
                  "change the table apart from the load");
    }
    NewTable table = layout_.table;
    table.columns = before->columns;
    execute_all(session(), dialect().create_table(table));
  }

  void begin() {
    if (!std::exchange(has_begun_, true)) session().begin();
  }

  void create_ledger() {
    // Tasks that start together may race for the schema, the ledger and the table's row in it.
    constexpr int attempts_max = 4;
    for (int attempt = 1; !has_ledger_ && !seen_.standing.record; ++attempt) {
      try {
        ledger().create(options_.creates_table);
        has_ledger_ = true;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::destination || attempt == attempts_max || !staging_.empty()) throw;
        link_.close();
      }
    }
  }

  void create_claimed(const NewTable& table) {
    create_ledger();
    claims_.push_back(ledger().claim(table.name, seen_.standing.position));
    execute_all(session(), dialect().create_table(table));
  }

  void create_staging_table(const std::vector<size_t>& index) {
    NewTable table{TableName{seen_.name.schema, unique_name()},
                   merger_ ? merger_->columns() : layout_.loaded};
    for (TableColumn& column : table.columns) column.field.nullable = true;
    for (const size_t column : index) table.index.push_back(table.columns[column].field.name);
    table.index_name = unique_name();
    if (!options_.staging_schema.empty()) {
      table.name.schema = options_.staging_schema;
    } else if (const std::optional<TableName> temporary = dialect().temporary_name(table.name.table)) {
      table.name = *temporary;
      table.is_temporary = true;
    }
    if (table.is_temporary || stages_in_transaction()) {
      execute_all(session(), dialect().create_table(table));
    } else {
      create_claimed(table);
    }
    staging_.push_back(std::move(table));
  }

  /// Locks the table and makes it ready for the rows. False if it is not as it was inspected.
  bool open_table() {
    create_ledger();
    if (!traits_.transactional_ddl) change_table_ahead();
    begin();
    if (!ledger().lock()) return false;
    locked_ = ledger().fetch_standing();
    if (!seen_.standing.allows(*locked_)) return false;
    if (request_.overwrite && locked_->has_positions() && !ledger().fetch_other_tasks().empty()) return false;
    // Unlike TRUNCATE, this is in every database's transactions, and readers go on seeing the old rows.
    if (request_.overwrite && locked_->has_rows && !needs_successor())
      execute("DELETE FROM " + dialect().qualified(target_));
    if (traits_.transactional_ddl) change_table();
    if (runs_script_ && script_->joins_transaction) run_script();
    return true;
  }

  void add_columns() {
    for (TableColumn column : layout_.added) {
      column.field.nullable = true;
      execute(dialect().add_column(target_, column));
    }
  }

  void change_table_ahead() {
    if (needs_successor()) {
      NewTable table = layout_.table;
      target_.table = table.name.table = unique_name();
      create_claimed(table);
    } else if (layout_.change == Change::add_columns) {
      add_columns();
      if (std::optional<TableDescription> now = session().describe(target_))
        seen_.standing.table->columns = std::move(now->columns);
    }
  }

  void change_table() {
    if (layout_.change == Change::none) return;
    if (layout_.change == Change::add_columns) return add_columns();
    if (layout_.change == Change::reshape) {
      const std::vector<std::string> statements =
          dialect().reshape_table(*locked_->table, layout_.table.columns);
      if (!statements.empty()) return execute_all(session(), statements);
      require_replaceable(target_, layout_.table.columns);
      execute(dialect().drop_table(target_, false));
    }
    execute_all(session(), dialect().create_table(layout_.table));
  }

  /// Brings all the rows into the table, in an open transaction. False as open_table.
  bool finish_rows() {
    start();
    if (is_full_load() && !prepare_script()) return false;
    if (!loader_ && ends_all()) open_loader();
    if (loader_) loader_->finish();
    loader_.reset();
    if (staging_.empty()) return locked_ || open_table();
    if (!stages_in_transaction() && !session().commit()) throw lost_commit();
    if (merger_) merger_->prepare(session(), staging_);
    if (!open_table()) return false;
    if (merger_) {
      const bool has_rows = runs_script_ || (locked_->has_rows && !request_.overwrite);
      merger_->apply(session(), staging_, target_, has_rows);
    } else {
      copy_staged_rows();
    }
    if (stages_in_transaction()) drop_staging_tables();
    return true;
  }

  void copy_staged_rows() {
    const std::string columns = dialect().name_list(layout_.loaded);
    execute(fmt::format("{} SELECT {} FROM {}", dialect().insert_into(target_, columns), columns,
                        dialect().qualified(staging_[0].name)));
  }

  /// Those that are not claimed.
  void drop_staging_tables() {
    for (const NewTable& table : std::exchange(staging_, {})) {
      if (table.is_temporary || stages_in_transaction())
        execute(dialect().drop_table(table.name, table.is_temporary));
    }
  }

  void save_position(const Commit& commit) {
    const bool is_new = runs_script_ || layout_.change == Change::create || layout_.change == Change::reshape;
    const std::optional<TableDescription> table = is_new ? session().describe(target_) : locked_->table;
    const TableRecord record{table ? table->incarnation : "", locked_->ledger->incarnation,
                             !session().query(dialect().select_any_row(target_), {}).empty(),
                             locked_->epoch()};
    ledger().save(*locked_, record, commit);
    if (needs_successor()) ledger().promote(claims_.back());
    // Once the position moves, no load of this task that has begun can commit, so its tables may go too.
    if (commit.position) {
      leftovers_ = ledger().fetch_claims();
    } else {
      leftovers_.assign(claims_.begin(), claims_.end() - (needs_successor() ? 1 : 0));
    }
  }

  bool install_successor() {
    try {
      link_.use([&] { ledger().install(target_.table); });
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void tidy(Findings& findings) {
    try {
      drop_staging_tables();
      for (const Claim& claim : leftovers_) ledger().release(claim);
    } catch (const Error& error) {
      link_.close();
      findings.warn("the load is committed, but the next run must tidy up after it: " + error.message());
    }
  }

  /// Abandons the load. True if the error may be the work of another writer, which has changed the table.
  bool give_up(const Error& error) {
    abandon();
    if (error.kind() != ErrorKind::destination) return false;
    try {
      return !seen_.standing.allows(link_.use([&] { return ledger().fetch_standing(); }));
    } catch (const Error&) {
      return false;
    }
  }

  void abandon() noexcept {
    if (!std::exchange(is_open_, false)) return;
    loader_.reset();
    link_.close();
    if (claims_.empty()) return;
    try {
      // The load's own token may be the reason for stopping.
      constexpr double seconds_max = 5;
      const CancelToken deadline(nullptr, seconds_max);
      const std::unique_ptr<SinkSession> cleaner = link_.database().connect(deadline, true);
      for (const Claim& claim : claims_) Ledger(*cleaner, seen_.name, seen_.task_key).release(claim);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the claims stay, for the task's next commit
    }
  }

  Link& link_;
  SinkDialect::Traits traits_;
  Inspection seen_;
  LoadRequest request_;
  SinkOptions options_;
  Layout layout_;
  Schema schema_;
  std::optional<Merger> merger_;
  std::optional<Script> script_;

  /// The session holds something of this load.
  bool is_open_ = false;
  bool has_ledger_ = false;
  bool has_begun_ = false;
  /// An incremental load with no rows does not.
  bool runs_script_ = false;
  /// The table, or its successor.
  TableName target_;
  /// The rows as they came, and those that a merge works in.
  std::vector<NewTable> staging_;
  /// This load's. A successor is the last.
  std::vector<Claim> claims_;
  std::vector<Claim> leftovers_;
  /// As it was found under the lock.
  std::optional<Standing> locked_;
  std::unique_ptr<TableLoader> loader_;
};

}  // namespace

std::unique_ptr<Transaction> begin_load(Link& link, const Inspection& seen, const LoadRequest& request,
                                        const SinkOptions& options) {
  return std::make_unique<Load>(link, seen, request, options);
}

}  // namespace inlet::sql
