#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cancel.h"
#include "base/options.h"
#include "connectors/sql/statement.h"
#include "task/sink.h"

// How a database becomes a destination: it gives a SinkDialect and a SinkSession, and open_database_sink does
// the rest. inlet-databases(7) says what that is.
namespace inlet::sql {

/// The values of its field's type that a column cannot hold exactly. The sink sets their rows aside, so a
/// loader never sees one. Field::length counts too. For a list they hold for its elements.
struct ColumnLimits {
  /// For text, in UTF-8. 0 for no limit.
  uint64_t bytes_max = 0;
  /// Bounds of the stored integer (see Column::integer) of an integer, decimal, date or timestamp.
  std::optional<Int128> lowest = {};
  std::optional<Int128> highest = {};
  /// That integer is a multiple of this: 1000 for a column of milliseconds.
  int64_t step = 1;
  bool refuses_nul = false;
  bool refuses_nan = false;
  bool refuses_infinity = false;
  /// Anything else. For a value that is not NULL: empty if it fits, or else what completes "'value' ...",
  /// such as "is not a uuid".
  std::function<std::string(const Column&, size_t row)> check = {};
};

struct TableColumn {
  /// The name, whether it takes NULL, and the type in which its values are given to a loader. The engine
  /// converts exactly to that type; a nested value becomes a string as JSON.
  Field field;
  /// As in CREATE TABLE, with any collation, and without NOT NULL. Staging tables are made from it. An
  /// overwrite keeps a column whose `type` is that of SinkDialect::column_for, ignoring case.
  std::string type;
  ColumnLimits limits = {};
  /// The server fills it in if a load leaves it out.
  bool has_default = false;
  /// The server computes it, and takes no value for it.
  bool is_generated = false;
  /// It takes values of any type, so the field's is only a stand-in until SinkDialect::adapt.
  bool is_untyped = false;
};

struct TableDescription {
  /// As the database spells it.
  TableName name;
  std::vector<TableColumn> columns;
  /// Changes when the table is dropped and created again, and at no other time, not even when it is
  /// truncated, altered or renamed. Empty if the database has no such thing.
  std::string incarnation = {};
};

struct NewTable {
  TableName name;
  std::vector<TableColumn> columns;
  /// Columns for the primary key, or for an index that is not unique. At most one of the two is given.
  std::vector<std::string> primary_key = {};
  std::vector<std::string> index = {};
  /// A name for that index, which nothing else in the schema has.
  std::string index_name = {};
  /// Only if the name came from SinkDialect::temporary_name.
  bool is_temporary = false;
};

/// A statement on the rows of `table` that have a match in `changes`. All of it is SQL text. The condition
/// calls the first by that text and the second by `alias`. An index of `changes` serves it.
struct Join {
  std::string table;
  std::string changes;
  std::string condition;
  /// Differs from the table's name.
  std::string alias = "s";
};

/// What a table has beside its columns, and loses if another takes its place.
struct Belongings {
  std::vector<std::string> primary_key = {};
  /// The names of its indexes that are not unique.
  std::vector<std::string> indexes = {};
  /// What decides which rows it or another table holds, each as in "the trigger 'audit'".
  std::vector<std::string> rules = {};
};

class SinkSession;

/// How one database spells things. The defaults are standard SQL. Thread-safe.
class SinkDialect {
 public:
  struct Traits {
    /// False if DDL commits. The sink then runs none inside a transaction: it fills a new table under another
    /// name, and renames it after the commit.
    bool transactional_ddl = false;
    /// A transaction that writes shuts out all others, so rows wait in a temporary table until the commit.
    bool has_one_writer = false;
    /// The longest name of a table or column, in bytes; 0 for no limit.
    size_t name_bytes_max = 0;
    /// The characters in a row of `_inlet_positions`. They are ASCII.
    uint32_t chunk_length = 4000;
    /// For finding the statements of a user's script. With none, it is sent whole.
    std::optional<Syntax> syntax = {};
  };

  explicit SinkDialect(Traits of_database) : traits(of_database) {}
  virtual ~SinkDialect() = default;

  /// The column to create for a field, exactly as SinkSession::describe will give it. It heeds Field::length,
  /// and a Field::declared of its own kind. Keys must be indexable, and compare as bytes do.
  virtual TableColumn column_for(const Field& field, bool is_key) const = 0;

  /// A column that exists, as it is to be given the values of `offered`. As it is.
  virtual TableColumn adapt(TableColumn column, const Field& offered) const;

  /// "name"
  virtual std::string quote(std::string_view name) const;
  /// The quoted name, after the quoted schema if there is one.
  std::string qualified(const TableName& name) const;
  /// Their quoted names, parted by commas.
  std::string name_list(const std::vector<TableColumn>& columns) const;
  /// `?`. They count from 1, and each is used once, in order.
  virtual std::string parameter(size_t number) const;
  /// Where a temporary table of this name goes. By default nowhere, and the sink stages in ordinary tables.
  /// No statement names a temporary table twice.
  virtual std::optional<TableName> temporary_name(const std::string& table) const;

  /// CREATE [TEMPORARY] TABLE, and then any CREATE INDEX.
  virtual std::vector<std::string> create_table(const NewTable& table) const;
  /// `"name" type [NOT NULL]`
  std::string definition(const TableColumn& column) const;
  /// DROP TABLE
  virtual std::string drop_table(const TableName& table, bool is_temporary) const;
  /// ALTER TABLE ... ADD
  virtual std::string add_column(const TableName& table, const TableColumn& column) const;
  /// For an overwrite, where DDL is transactional: statements that give an emptied table these columns and
  /// keep the rest of it. With none, the default, the table is replaced.
  virtual std::vector<std::string> reshape_table(const TableDescription& table,
                                                 const std::vector<TableColumn>& columns) const;
  /// For a table that is to be replaced, where DDL commits. None are known.
  virtual Belongings fetch_belongings(SinkSession& /*session*/, const TableName& /*table*/) const {
    return {};
  }
  /// The other tables whose foreign keys delete or change their rows when this table's are deleted. None.
  virtual std::vector<TableName> fetch_cascades(SinkSession& /*session*/, const TableName& /*table*/) const {
    return {};
  }
  /// Renames each first to its second, in order and within one schema; in one step if possible. Used only
  /// where DDL commits. ALTER TABLE ... RENAME TO
  virtual std::vector<std::string> rename_tables(
      const std::vector<std::pair<TableName, TableName>>& renames) const;
  /// Statements that tell the planner about a staging table just filled, without committing. None.
  virtual std::vector<std::string> analyze(const TableName& table) const;

  /// A query that gives a row if the table has any, and few rows. SELECT 1 FROM ... FETCH FIRST 1 ROWS ONLY
  virtual std::string select_any_row(const TableName& table) const;
  /// What comes before a SELECT that fills these quoted columns. INSERT INTO table (columns)
  virtual std::string insert_into(const TableName& table, const std::string& columns) const;
  /// Expressions that sort a column's values in their own order. The value itself.
  virtual std::vector<std::string> sort_keys(const TableColumn& column, const std::string& value) const;
  /// A condition, never unknown when they are equal: both are NULL, or the very same value, whatever the
  /// collation. `(left = right OR (left IS NULL AND right IS NULL))`
  virtual std::string same_value(const TableColumn& column, const std::string& left,
                                 const std::string& right) const;
  /// Where a key's `=` or its sorting may take two values for one, an expression that tells them apart. None.
  virtual std::optional<std::string> exact_key(const TableColumn& column, const std::string& value) const;
  /// Sets each quoted column to an expression, which may use the alias. A row has one match at most. By
  /// default with a subquery for each column, which names `changes` many times.
  virtual std::string update_joined(const Join& join,
                                    const std::vector<std::pair<std::string, std::string>>& values) const;
  /// DELETE FROM ... WHERE EXISTS
  virtual std::string delete_joined(const Join& join) const;

  const Traits traits;
};

/// SinkDialect::update_joined for a database that has UPDATE ... SET ... FROM.
std::string update_from(const Join& join, const std::vector<std::pair<std::string, std::string>>& values);

/// A row of a result, as text. NULL is empty.
using Row = std::vector<std::string>;

/// Rows on their way into one table, by the database's fastest way. Its session does nothing else meanwhile.
/// If it is destroyed unfinished, its session is next.
class TableLoader {
 public:
  virtual ~TableLoader() = default;

  /// The batch has the columns that SinkSession::load was given, in their fields' types.
  virtual void write(const Batch& batch) = 0;
  /// This or write throws unless every row was stored, and exactly: a server's warning is an error.
  virtual void finish() = 0;
};

/// One connection, used by one thread at a time. Outside begin and commit, each statement commits.
///
/// It waits for locks without limit, and every wait ends, and stops the server's work, once the token that it
/// was opened with is cancelled. Errors are of kind `destination` or `connection`; a deadlock is retryable.
/// After any exception it is only destroyed. Destroying it rolls back, and drops its temporary tables;
/// a server's connection then goes back to the pool, if it can be reset.
class SinkSession {
 public:
  virtual ~SinkSession() = default;

  /// It lasts as long as the session, and is the same for each session of a database.
  virtual const SinkDialect& dialect() const = 0;
  /// Names the server and database, with no secret, and alike for two spellings where possible.
  virtual std::string identity() = 0;
  /// Fills in the default schema, if the database has schemas. Where names ignore case, two spellings of one
  /// table give one result, whether or not it exists, apart from ASCII case; see `ignores_case`.
  virtual TableName resolve(const TableName& name) = 0;
  /// Whether `Orders` and `orders` are one table.
  virtual bool ignores_case() { return false; }
  /// Creates a schema that is missing, where that is in order. Called inside a transaction if DDL may be.
  virtual void ensure_schema(const std::string& /*schema*/) {}
  /// None if there is no such table. Throws for one that cannot be loaded in a transaction, such as a view.
  /// Called inside transactions too.
  virtual std::optional<TableDescription> describe(const TableName& name) = 0;

  /// One statement. Returns the rows that an INSERT, UPDATE or DELETE changed.
  virtual uint64_t execute(const std::string& statement, const std::vector<Value>& values) = 0;
  /// One of a user's statements, or a whole script; see Traits::syntax.
  virtual void execute_script(const std::string& text) { execute(text, {}); }
  /// The results are small, and hold only integers and ASCII text.
  virtual std::vector<Row> query(const std::string& statement, const std::vector<Value>& values) = 0;
  /// Only inside a transaction. The columns are some of the table's, from describe or column_for.
  virtual std::unique_ptr<TableLoader> load(const TableName& table,
                                            const std::vector<TableColumn>& columns) = 0;

  /// Starts a transaction in which each statement sees the latest commits (READ COMMITTED).
  virtual void begin() = 0;
  /// Starts one that writes only to temporary tables. Used only where Traits::has_one_writer.
  virtual void begin_staging() { begin(); }
  /// False if the outcome is unknown, as when the connection is lost or the wait is cancelled; the session is
  /// then only destroyed. Throws only if nothing was committed.
  virtual bool commit() = 0;
};

struct SinkDatabase {
  /// Opens a session, which the token outlives. With `writes` false it creates nothing, not even a file.
  std::function<std::unique_ptr<SinkSession>(const CancelToken& cancel, bool writes)> connect;
  /// Opens a source. To read the destination back, the sink gives it `source` with a table or a query.
  std::unique_ptr<Source> (*open_source)(const Endpoint&, const CancelToken&);
  Endpoint source = {};
  /// False if `writes` makes no difference to a session.
  bool reopens_to_write = true;
  /// A query's values come as its table's do, so a look-up need not read all the rows.
  bool looks_up_by_query = false;
};

/// The sink for `destination`'s table. It takes its own options from `options`, from which the connector has
/// taken any of its own, and refuses the rest.
std::unique_ptr<Sink> open_database_sink(SinkDatabase database, const Endpoint& destination,
                                         OptionReader& options, const CancelToken& cancel);

/// Whether a table is one of the sink's own, which a list of tables leaves out.
inline bool is_inlet_table(std::string_view table) { return table.starts_with("_inlet_"); }

}  // namespace inlet::sql
